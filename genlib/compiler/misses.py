"""Compiles a kernel that the cache lacks. Numba is imported only then."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import sys
import time
from typing import TYPE_CHECKING, Any

from genlib.compiler import entries
from genlib.runtime.guard import uninterrupted
from genlib.runtime.native import keys
from genlib.runtime.native.loader import Kernel

if TYPE_CHECKING:
    from genlib.compiler.objects import Form

_PATIENCE = 2  # seconds
_NOTICE = "genlib: compiling kernels for their first use; later runs will find them in the cache"
_waited = 0.0


def compile_into_cache(kernel: Kernel, name: str) -> bytes:
    start = time.monotonic()
    code: bytes = compiled(kernel)
    _note_wait(time.monotonic() - start)
    if compiler_matches():
        entries.write(name, code)
    return code


def _note_wait(seconds: float) -> None:
    global _waited
    is_due, _waited = _waited <= _PATIENCE < _waited + seconds, _waited + seconds
    with contextlib.suppress(AttributeError, OSError, ValueError):  # it is absent, or closed
        if is_due and sys.stderr.isatty():
            print(_NOTICE, file=sys.stderr)


def compiled(kernel: Kernel, form: Form = "object") -> Any:
    """An object file's bytes, or its assembly."""
    label = kernel.recipe.factory if kernel.recipe else kernel.listed.name
    with uninterrupted():
        # Compiling makes so many objects that looking for cycles takes a tenth of its time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            from genlib.compiler.objects import emit

            function = _function(kernel._replace(variant=None))
            return emit(
                function, kernel.variant, label if form == "assembly" else kernel.symbol, form
            )
        finally:
            if collecting:
                gc.enable()


def compiler_matches() -> bool:
    """False if the sources or the CPU settings have changed since the first key."""
    from numba.core import config

    cpu, features, _ = keys.settings()
    same_cpu = cpu == config.CPU_NAME and (features or "") == (config.CPU_FEATURES or "")
    return bool(same_cpu and keys.toolchain() == keys.toolchain.__wrapped__())


@functools.cache  # so that both byte orders share their parts
def _function(kernel: Kernel) -> Any:
    if kernel.recipe is None:
        return getattr(kernel.module.loaded, f"_{kernel.listed.name}")
    loops, factory, others, options = kernel.recipe
    parts = (_function(Kernel(kernel.module, each)).parts for each in (kernel.listed, *others))
    return getattr(importlib.import_module(f"genlib.loops.{loops}"), factory)(*parts, *options)
