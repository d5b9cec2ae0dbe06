"""Runs every float32 through each one-argument function, and prints the worst errors in ULP.

The reference is NumPy's or SciPy's float64. Float64 and the two-argument functions are sampled, as
the tests do but with more points. Set NUMBA_CPU_NAME=generic for a CPU without FMA.
"""

from __future__ import annotations

import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special

import genlib as gl

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import accuracy

_CHUNK = 1 << 17
_LARGEST = float(np.finfo("f4").max)


@gl.fuse
def _worst(got: Any, exact: Any) -> Any:
    """A NaN on one side alone counts as an infinite error."""
    size = np.clip(abs(exact), 2.0**-126, _LARGEST)
    gap = np.clip(got.astype("f8"), -(2.0**128), 2.0**128) - np.clip(exact, -(2.0**128), 2.0**128)
    error = abs(gap) / np.exp2(np.floor(np.log2(size)) - 23)
    return np.max(
        np.where(np.isnan(error), np.where(np.isnan(got) & np.isnan(exact), 0, np.inf), error)
    )


def _chunk_error(function: Any, start: int) -> float:
    x = np.arange(start, start + _CHUNK, dtype="u4").view("f4")
    with np.errstate(all="ignore"):
        return float(_worst(function(gl.lazy(x)).evaluate(), function(x.astype("f8"))))


def every_float32(name: str) -> float:
    function = getattr(np, name, None) or getattr(scipy.special, name)
    with ThreadPoolExecutor(gl.get_num_threads()) as pool:
        work = functools.partial(_chunk_error, function)
        return max(pool.map(work, range(0, 1 << 32, _CHUNK)))


def main() -> None:
    for name in sys.argv[1:] or accuracy.FUNCTIONS:
        single, double = (accuracy.measure(name, dtype, 500_000)[0] for dtype in ("f4", "f8"))
        if name not in accuracy.TWO:
            single = every_float32(name)
        print(f"{name:10} {single:.2f} {double:.2f}", flush=True)


if __name__ == "__main__":
    main()
