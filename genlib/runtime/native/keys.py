"""What machine code depends on besides its own module, found without importing Numba."""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec, source_hash

from genlib.runtime.native import cpus

_HERE = os.path.dirname(os.path.abspath(__file__))
GENLIB = os.path.dirname(os.path.dirname(_HERE))
_VOCABULARY = ("coefficients", "compounds", "expr", "maths", "parse", "types", "vocabulary")
_INLINED = ("abi", *(f"spec/{x}" for x in _VOCABULARY))


def digest(*parts: object, length: int = 32) -> str:
    """By Python's own hash of sources, since importing `hashlib` would be a fifth of start-up."""
    pieces = (part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    text = b"\0".join(pieces)
    return "".join(source_hash(text + b"\1" * n).hex() for n in range(length // 16))


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def sources(*folders: str) -> list[bytes]:
    """The files directly in some folders, in a fixed order."""
    paths = [os.path.join(each, name) for each in folders for name in sorted(os.listdir(each))]
    return [read(path) for path in paths if path.endswith((".py", ".j2", ".toml"))]


@functools.cache
def toolchain() -> str:
    """Equal for two installs that make the same code for the same CPU. It leads entries' names."""
    # The suffix names the architecture, the system and the interpreter's binary interface.
    platform = EXTENSION_SUFFIXES[0], sys.byteorder, bytes.__basicsize__, object.__basicsize__
    folders = _HERE, *(f"{GENLIB}/{x}" for x in ("compiler", "lanes", "loops", "loops/order"))
    inlined = [*(read(f"{GENLIB}/{name}.py") for name in _INLINED), *sources(*folders)]
    return digest(*inlined, _version("numba"), _version("llvmlite"), platform, length=16)


@functools.cache
def host() -> str:
    """The exact CPU that a kernel compiled now is for."""
    import llvmlite.binding as llvm

    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on this platform
        features = ""
    return digest(settings(), llvm.get_host_cpu_name(), features, length=16)


@functools.cache
def settings() -> tuple[str | None, ...]:
    return tuple(map(os.environ.get, cpus.SETTINGS))


def _version(package: str) -> bytes:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ImportError(f"genlib needs {package} to compile its kernels")
    return read(os.path.join(os.path.dirname(spec.origin), "_version.py"))
