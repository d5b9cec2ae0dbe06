"""Finds a kernel's machine code and links it into the process.

It tries a library that `genlib build` made, then an object in the cache, then the compiler.
"""

import binascii
import contextlib
import ctypes
import functools
import itertools
import os
import sys
import types
from typing import Any, NamedTuple

from genlib.runtime.guard import imported, uninterrupted
from genlib.runtime.native import cache, cpus, keys
from genlib.runtime.native.protocol import Variant

_libraries = itertools.count()


class Listed(NamedTuple):
    """A kernel, as a manifest lists it."""

    role: str  # rows, columns, fields, finish, into, map, convert, move, channels, order or blocks
    owner: str  # the state, result or operation that it has that role for
    name: str
    digest: str = ""  # of all the generated code that it uses; equal kernels share machine code


class Module:
    """A source file of kernels. It is read once; those bytes are both hashed and compiled."""

    def __init__(
        self,
        name: str,
        path: str,
        listing: str = "",
        checksum: str = "",
        source: bytes = b"",
        crc: int | None = None,
    ) -> None:
        self.name, self.path, self._listing = name, path, listing
        self._checksum, self._given, self._crc = checksum, source, crc
        self.addresses: dict[Kernel, int] = {}

    @functools.cached_property
    def kernels(self) -> dict[tuple[str, str], Listed]:
        """By role and owner."""
        listed = (Listed(*line.split()) for line in self._listing.strip().splitlines())
        return {entry[:2]: entry for entry in listed}

    def kernel(self, role: str, owner: str, variant: Variant = None) -> "Kernel":
        return Kernel(self, self.kernels[role, owner], variant)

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
    def is_as_generated(self) -> bool:
        """Only then do the listed digests hold."""
        return binascii.crc32(self._source.replace(b"\r\n", b"\n")) == self._crc

    @functools.cached_property
    def digest(self) -> str:
        return keys.digest(self.name, self._source)

    @functools.cached_property
    def loaded(self) -> types.ModuleType:
        module = types.ModuleType(self.name)
        module.__package__ = self.name.rpartition(".")[0]
        vars(module)["__source__"] = self._source  # from which its loops are translated
        with uninterrupted():
            exec(compile(self._source, self.path, "exec", dont_inherit=True), vars(module))
        return module


class Recipe(NamedTuple):
    """A factory of loops, to be given the parts of listed kernels and then `options`."""

    loops: str  # its module in `genlib.loops`
    factory: str
    others: tuple[Listed, ...]
    options: tuple[Any, ...]


class Kernel(NamedTuple):
    """One function of a module, or what a recipe makes of it, compiled for one variant."""

    module: Module
    listed: Listed
    variant: Variant = None
    recipe: Recipe | None = None

    def address(self) -> int:
        if self not in self.module.addresses:
            with uninterrupted():
                self.module.addresses[self] = _load_built(self) or _load_compiled(self)
        return self.module.addresses[self]

    @property
    def key(self) -> str:
        if self.recipe:
            loops, factory, others, options = self.recipe
            parts = (Kernel(self.module, each).key for each in (self.listed, *others))
            return keys.digest(loops, factory, *parts, options, self.variant)
        if self.listed.digest and self.module.is_as_generated:
            return keys.digest(self.listed.digest, self.variant)
        return keys.digest(self.module.digest, self.listed.name, self.variant)

    @property
    def symbol(self) -> str:
        return f"genlib_{self.key}"

    def library_name(self, cpu: str) -> str:
        return f"{keys.toolchain()}-{self.key}.{cpu}.so"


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
        code = imported("genlib.compiler.misses").compile_into_cache(kernel, name)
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
