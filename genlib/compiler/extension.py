"""Lets `@njit` code call generated functions. Numba runs `start` before it first compiles.

That happens in any program that has genlib installed, so nothing more is imported until a call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from genlib.runtime.guard import imported

_waiting: list[tuple[Callable[..., Any], Any]] = []
_has_started = False


def offer(function: Callable[..., Any], declared: Any) -> None:
    """`declared` is its entry in the registry."""
    _waiting.append((function, declared))
    if _has_started:
        start()


def start() -> None:
    global _has_started
    from numba.extending import overload

    _has_started = True
    while _waiting:
        function, declared = _waiting.pop()
        overload(function, strict=False)(_typer(declared))


def _typer(declared: Any) -> Callable[..., Any]:
    def implementation(*args: Any, **options: Any) -> Any:
        return imported("genlib.compiler.njit_calls").implementation(declared, args, options)

    return implementation
