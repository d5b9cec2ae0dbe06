"""A launch's machine code: from genlib's cache on disk, or else from NVIDIA's compiler."""

from __future__ import annotations

import functools
import os
import re
from importlib.metadata import version
from typing import Any

import numpy as np

from genlib.executors.cuda.launches import Launch, type_code
from genlib.lanes.gpu import cuda
from genlib.runtime.guard import imported, uninterrupted
from genlib.runtime.native import cache, keys

Capability = tuple[int, int]

_LIBRARIES = ("nvvm", "nvJitLink")
# Those of Numba's settings that change the code.
_SETTINGS = ("BOUNDSCHECK", "CUDA_DEBUGINFO_DEFAULT", "FORCE_CUDA_CC", "OPT")


def _own_sources() -> str:
    return keys.digest(*keys.sources(f"{keys.GENLIB}/lanes/gpu", os.path.dirname(__file__)))


_AS_IMPORTED = _own_sources()


def cubin(launch: Launch, capability: Capability) -> bytes:
    """It has one kernel, called `launch.name`."""
    name = entry_name(launch, capability)
    code = cache.read(cache.folder(), name)
    if code is None:
        code = assembled(ptx(launch, capability), capability)
        if _own_sources() == _AS_IMPORTED:  # or else it may not be what its key says
            imported("genlib.compiler.entries").write(name, code)
    return code


def entry_name(launch: Launch, capability: Capability) -> str:
    """Like that of an object for a CPU, with the GPU and its compiler in the place of the CPU."""
    from numba.cuda import config

    settings = [getattr(config, name, None) for name in _SETTINGS]
    target = keys.digest(_AS_IMPORTED, _compiler(), settings, capability, length=16)
    return f"{keys.toolchain()}-{launch.key}.{target}.o"


def ptx(launch: Launch, capability: Capability) -> str:
    from numba.cuda import types

    def typed(leaf: Any) -> Any:
        code = type_code(leaf)
        scalar = getattr(types, code.lstrip("*"))
        return types.CPointer(scalar) if code.startswith("*") else scalar

    signature = launch.mapped(typed, types.BaseTuple.from_types)
    with uninterrupted():
        text: str = cuda.compile_ptx(
            launch.kernel.code.py_func, signature, debug=False, opt=True, cc=capability
        )[0]
    ((mangled, parameters),) = re.findall(r"\.entry (\S+)\(([^)]*)\)", text)
    # Numba does not promise how it passes arguments, and a mismatch would corrupt memory.
    sizes = [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+) ", parameters)]
    codes = map(type_code, launch.leaves)
    if sizes != [8 if code.startswith("*") else np.dtype(code).itemsize for code in codes]:
        raise RuntimeError(
            f"numba-cuda {version('numba-cuda')} passes arguments in a way that genlib does not "
            "know; upgrade genlib, or install an older numba-cuda"
        )
    return text.replace(mangled, launch.name)


def assembled(text: str, capability: Capability) -> bytes:
    """A driver loads machine code from a later toolkit of its major version, but not its PTX."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_{}{}".format(*capability))
    return bytes(Linker(ObjectCode.from_ptx(text.encode()), options=options).link("cubin").code)


@functools.cache
def _compiler() -> list[object]:
    """NVIDIA's parts go by their files, since the versions that they report omit the patch."""
    from cuda.pathfinder import load_nvidia_dynamic_lib
    from numba.cuda.cudadrv.libs import get_libdevice

    paths = [get_libdevice(), *(load_nvidia_dynamic_lib(name).abs_path for name in _LIBRARIES)]
    files = [(found.st_size, found.st_mtime_ns) for found in map(os.stat, paths)]
    return [version("numba-cuda"), np.__version__, *files]
