"""The kinds of CPU that kernels can be built for ahead of time.

A kind uses only features that NumPy detects, so telling whether this CPU is of that kind needs
no LLVM and takes no time.
"""

import os
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

# Numba's own ways to choose a CPU, which the compiler follows.
SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")


class Cpu(NamedTuple):
    features: str  # as LLVM spells them
    needs: tuple[str, ...]  # as NumPy does


_SSE4 = ("SSE3", "SSSE3", "SSE41", "SSE42", "POPCNT")
_AVX2 = (*_SSE4, "AVX", "AVX2", "F16C", "FMA3")
_UNDETECTED = "-bmi,-bmi2,-cx16,-lzcnt,-movbe,-sahf"  # by NumPy before 2.4

# From the most capable down.
CPUS = {
    "x86-64-v4": Cpu(f"+avx,+f16c,{_UNDETECTED}", (*_AVX2, "AVX512_SKX")),
    "x86-64-v3": Cpu(f"+avx,+f16c,{_UNDETECTED}", _AVX2),
    "x86-64-v2": Cpu(_UNDETECTED, _SSE4),
    "generic": Cpu("", ()),
}


def supported() -> list[str]:
    """The kinds whose code this CPU can run, best first."""
    return [name for name, cpu in CPUS.items() if all(map(__cpu_features__.get, cpu.needs))]


def usable() -> list[str]:
    """Those of them that Numba's settings leave: if any is set, at most the CPU that it names."""
    name, *others = (os.environ.get(setting) for setting in SETTINGS)
    if any(others):
        return []
    return [each for each in supported() if each == name or not name]
