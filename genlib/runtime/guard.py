"""Keeps Ctrl-C and `fork` out of imports and compiles, which neither could leave half done."""

import _signal  # type: ignore[import-not-found]  # `signal` adds enums, and a millisecond
import _thread
import contextlib
import importlib
import os
from collections.abc import Iterator
from typing import Any

_lock = _thread.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """One thread at a time. A `fork` waits for the end, and Ctrl-C takes effect there."""
    pending: list[Any] = []
    with _lock:
        handler = _signal.getsignal(_signal.SIGINT)
        try:
            if callable(handler):
                _signal.signal(_signal.SIGINT, lambda *arguments: pending.append(arguments))
        except ValueError:  # only the main thread may, and only it is interrupted
            handler = None
        try:
            yield
        finally:
            if callable(handler):
                _signal.signal(_signal.SIGINT, handler)
                if pending:
                    handler(*pending[0])


_imported: dict[str, Any] = {}


def imported(name: str) -> Any:
    """A module that genlib loads on first use."""
    if name not in _imported:
        with uninterrupted():
            _imported[name] = importlib.import_module(name)
    return _imported[name]
