"""Finds a kernel's machine code, in the cache or by compiling, and links it into the process."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import itertools
import os
import sys
import threading
from typing import Any

from genlib.runtime.native import cache

Variant = str | int | None

_HERE = os.path.dirname(os.path.abspath(__file__))
_GENLIB = os.path.dirname(os.path.dirname(_HERE))
_CPU_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")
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
                    self._addresses[kernel, variant] = self._load(kernel, variant)
        return self._addresses[kernel, variant]

    def assembly(self, kernel: str, variant: Variant = None) -> str:
        from genlib.runtime.native import compiler

        with _lock:
            return compiler.assembly(self._namespace[kernel], variant, kernel.lstrip("_"))

    def _load(self, kernel: str, variant: Variant) -> int:
        identity = repr((_toolchain(), self._digest, self.name, kernel, variant))
        key = hashlib.sha256(identity.encode()).hexdigest()[:40]
        symbol = f"genlib{kernel}_{key}"
        code = cache.read(key)
        if code is None:
            from genlib.runtime.native import compiler

            code = compiler.object_code(self._namespace[kernel], variant, symbol)
            if _compiler_matches_key():
                cache.write(key, code)
        return int(_link(code, symbol)[symbol])

    @functools.cached_property
    def _source(self) -> bytes:
        source = self._given or _read(self.path)
        if self._checksum.encode() not in source:
            raise ImportError(
                f"{self.path} does not match the manifest that this process imported; "
                "run `genlib generate` to the end, then restart Python"
            )
        return source

    @functools.cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self._source).hexdigest()

    @functools.cached_property
    def _namespace(self) -> dict[str, Any]:
        namespace = {"__name__": self.name, "__package__": self.name.rpartition(".")[0]}
        exec(compile(self._source, self.path, "exec", dont_inherit=True), namespace)
        return namespace


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _inlined_sources() -> str:
    """A digest of everything of genlib's that can end up inside a kernel."""
    paths = [os.path.join(_GENLIB, "abi.py")]
    for folder in (_HERE, os.path.join(_GENLIB, "lanes")):
        paths += [os.path.join(folder, n) for n in sorted(os.listdir(folder)) if n.endswith(".py")]
    return hashlib.sha256(b"\0".join(map(_read, paths))).hexdigest()


@functools.cache
def _toolchain() -> tuple[Any, ...]:
    """What the machine code depends on besides its own module, found without importing Numba."""
    import llvmlite
    import llvmlite.binding as llvm

    numba = importlib.util.find_spec("numba")
    if numba is None or numba.origin is None:
        raise ImportError("genlib needs Numba to compile its kernels")
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on this platform
        features = ""
    return (
        _inlined_sources(),
        tuple(map(os.environ.get, _CPU_SETTINGS)),
        _read(os.path.join(os.path.dirname(numba.origin), "_version.py")),
        llvmlite.__version__,
        (sys.version, bytes.__basicsize__, object.__basicsize__),
        (llvm.get_process_triple(), llvm.get_host_cpu_name(), features),
    )


@functools.cache
def _compiler_matches_key() -> bool:
    """False if the sources or the CPU settings changed between the first key and the import."""
    from numba.core import config

    sources, (cpu, features, _), *_ = _toolchain()
    same_cpu = cpu == config.CPU_NAME and (features or "") == (config.CPU_FEATURES or "")
    return bool(same_cpu and sources == _inlined_sources())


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
