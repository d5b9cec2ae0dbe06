"""The one import of Numba's CUDA target, and the little that differs in its simulator."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import config

SIMULATED = bool(config.ENABLE_CUDASIM)

if not (SIMULATED or importlib.util.find_spec("numba_cuda")):
    raise ImportError(
        "device arrays need genlib's extra `cuda`; install that, or run: "
        'pip install "numba-cuda[cu13]"'
    )

from numba import cuda as cuda  # noqa: E402

Function = Callable[..., Any]


def kernel(function: Function) -> Any:
    """Mark a function that the host launches."""
    return cuda.jit(function)


def device(function: Function) -> Function:
    """Mark a function that kernels call. It must not use `cuda` itself."""
    return function if SIMULATED else cuda.jit(device=True, forceinline=True)(function)


def _math(name: str, numpy_name: str = "") -> Function:
    """Python's own functions raise where the GPU's give NaN, so the simulator takes NumPy's."""
    if SIMULATED:
        return getattr(np, numpy_name or name)
    is_libdevices = name in ("cbrt", "rint", "fmul_rn", "dmul_rn")
    return getattr(cuda.libdevice if is_libdevices else math, name)


cbrt, ceil, exp, floor, fmod, hypot = map(_math, ("cbrt", "ceil", "exp", "floor", "fmod", "hypot"))
log, log2, log10, rint, sqrt, tanh = map(_math, ("log", "log2", "log10", "rint", "sqrt", "tanh"))
sin, cos, tan = map(_math, ("sin", "cos", "tan"))
power = _math("pow", "float_power")
# Products that are never fused with an addition, which would undo compensated arithmetic.
times32, times64 = _math("fmul_rn", "multiply"), _math("dmul_rn", "multiply")
