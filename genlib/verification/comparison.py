"""Decides whether a kernel's answer is right, and says what went in if it is not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

# The kernel and its reference add in different orders, and libm is not exactly rounded.
_ROUNDINGS = 64
_LOOSEST = 2**-7  # or float16 would pass nearly anything


class Mismatch(Exception):
    """A kernel gave a wrong answer."""


def wrong_places(got: Any, want: Any, precision: str | None = None) -> Any:
    """Where the two differ: at all, or by more than rounding if the work had a `precision`."""
    floats = [x.dtype for x in (got, want) if x.dtype.kind in "fc"]
    if precision is None or not floats:
        return (got != want) & ((got == got) | (want == want))
    eps = max(float(np.finfo(each).eps) for each in (*floats, precision))
    tolerance = min(_ROUNDINGS * eps, _LOOSEST)
    if got.dtype.kind == "f" and want.dtype.kind != "c":
        want = want.astype(got.dtype)  # which may overflow, as the kernel's result did
    return ~np.isclose(got, want, tolerance, tolerance, equal_nan=True)


def mismatch(where: str, inputs: Mapping[str, Any], got: Any, want: Any, source: str) -> Mismatch:
    lines = [f"{name} = {_show(values)}" for name, values in inputs.items()]
    lines += [f"the kernel gives {_show(got)}", f"{source} gives {_show(want)}"]
    return Mismatch("\n    ".join([where, *lines]))


def _show(values: Any) -> str:
    return np.array2string(
        np.asarray(values), 200, separator=", ", threshold=20, floatmode="unique"
    )
