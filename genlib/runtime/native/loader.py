"""Finds a kernel's machine code and links it into the process.

It tries a library that `genlib build` made, then an object in the cache, then the compiler.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import gc
import itertools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from genlib.runtime.native import cache, cpus, keys

Variant = str | int | None

_libraries = itertools.count()

# Held across `fork` too, so that a child never inherits a compiler in mid-flight.
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Module:
    """A source file of kernels. It is read once; those bytes are both hashed and compiled."""

    def __init__(self, name: str, path: str, checksum: str = "", source: bytes = b"") -> None:
        self.name, self.path, self._checksum = name, path, checksum
        self._given = source
        self._addresses: dict[tuple[str, Variant], int] = {}

    def address(self, kernel: str, variant: Variant = None) -> int:
        if (kernel, variant) not in self._addresses:
            with _lock:
                if (kernel, variant) not in self._addresses:
                    wanted = Kernel(self, kernel, variant)
                    self._addresses[kernel, variant] = _load_built(wanted) or _load_compiled(wanted)
        return self._addresses[kernel, variant]

    @functools.cached_property
    def _source(self) -> bytes:
        source = self._given or keys.read(self.path)
        if self._checksum.encode() not in source:
            raise ImportError(
                f"{self.path} does not match the manifest that this process imported; "
                "run `genlib generate` to the end, then restart Python"
            )
        return source

    @functools.cached_property
    def digest(self) -> str:
        return keys.digest(self.name, self._source)

    @functools.cached_property
    def namespace(self) -> dict[str, Any]:
        namespace = {"__name__": self.name, "__package__": self.name.rpartition(".")[0]}
        exec(compile(self._source, self.path, "exec", dont_inherit=True), namespace)
        return namespace


class Kernel(NamedTuple):
    """One function of a module, compiled for one variant."""

    module: Module
    name: str
    variant: Variant = None

    @property
    def key(self) -> str:
        return keys.digest(self.module.digest, self.name, self.variant)

    @property
    def symbol(self) -> str:
        return f"genlib_{self.name}_{self.key}"

    def library_name(self, cpu: str) -> str:
        return f"{keys.toolchain()}-{self.key}.{cpu}.so"

    def object_code(self) -> bytes:
        with _compiling() as objects:
            return bytes(objects.object_code(self._function(), self.variant, self.symbol))

    def assembly(self) -> str:
        with _compiling() as objects:
            return str(objects.assembly(self._function(), self.variant, self.name))

    def _function(self) -> Any:
        return self.module.namespace[f"_{self.name}"]


@contextlib.contextmanager
def _compiling() -> Iterator[Any]:
    with _lock:
        # Numba makes so many objects that looking for cycles takes a tenth of its time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            from genlib.compiler import objects

            yield objects
        finally:
            if collecting:
                gc.enable()


def _load_built(kernel: Kernel) -> int | None:
    place = os.path.abspath(cache.folder())
    for name in map(kernel.library_name, cpus.usable()):
        # Loading a truncated library would kill the process, so it is checked first.
        if cache.read(place, name) and cache.is_safe_folder(place):
            with contextlib.suppress(OSError):  # it has just been deleted, or may not be run there
                function = ctypes.CDLL(os.path.join(place, name))[kernel.symbol]
                return ctypes.cast(function, ctypes.c_void_p).value
    return None


def _load_compiled(kernel: Kernel) -> int:
    name = f"{keys.toolchain()}-{kernel.key}.{keys.host()}.o"
    code = cache.read(cache.folder(), name)
    if code is None:
        code = kernel.object_code()
        if keys.compiler_matches():
            cache.write(name, code)
    return int(_link(code, kernel.symbol)[kernel.symbol])


@functools.cache
def _linker() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # The older linker that Numba uses mixes up the offset tables of separate objects.
    return llvm.create_lljit_compiler(use_jit_link=sys.platform != "win32")


@functools.cache  # which also keeps the code loaded: a package may be imported again
def _link(code: bytes, symbol: str) -> Any:
    import llvmlite.binding as llvm

    library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    return library.export_symbol(symbol).link(_linker(), f"{symbol}_{next(_libraries)}")
