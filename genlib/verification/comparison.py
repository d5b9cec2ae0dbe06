"""Decides whether a kernel's answer is right, and says what went in if it is not."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from genlib.spec.expr import walk
from genlib.spec.format_tables import FormatSpec
from genlib.spec.vocabulary import ELEMENTARY

# The kernel and its reference add in different orders, and `exp` and its kin are not exact.
_ROUNDINGS = 64
_LOOSEST = 2**-7  # or float16 would pass nearly anything


class Mismatch(Exception):
    """A kernel gave a wrong answer."""


def wrong_places(got: Any, want: Any, precision: str | None = None, scale: float = 1) -> Any:
    """Where the two differ: at all, or by more than rounding if the work had a `precision`."""
    floats = [x.dtype for x in (got, want) if x.dtype.kind in "fc"]
    if precision is None or not floats:
        return (got != want) & ((got == got) | (want == want))
    eps = max(float(np.finfo(each).eps) for each in (*floats, precision))
    tolerance = min(_ROUNDINGS * eps, _LOOSEST)
    if got.dtype.kind == "f" and want.dtype.kind != "c":
        want = want.astype(got.dtype)  # which may overflow, as the kernel's result did
    return ~np.isclose(got, want, tolerance, tolerance * scale, equal_nan=True)


def slack_of(dtype: FormatSpec) -> str | None:
    """Decoding is exact, unless it approximates a function or stores floats that it then scales."""
    inexact = {*ELEMENTARY, "hypot", "deg2rad", "rad2deg"}
    decoders = [dtype.decode, *([dtype.packing.decode] if dtype.packing else [])]
    is_rounded = any(node.op in inexact for node in walk(*decoders))
    is_rounded |= dtype.is_coded and dtype.raw[0] in "fc"
    return dtype.value if is_rounded and dtype.kind in "fc" else None


class Judge:
    """Compares one kernel's answers. What counts as near zero follows the answers seen so far."""

    def __init__(self, precision: str) -> None:
        self._precision, self._scale, self._compared = precision, 0.0, 0

    def first_wrong(self, got: np.ndarray, want: np.ndarray) -> int | None:
        self._compared += want.size
        largest = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=self._scale)
        self._scale = min(1, float(largest))
        wrong = np.flatnonzero(wrong_places(got, want, self._precision, self._scale))
        return int(wrong[0]) if len(wrong) else None

    def conclude(self) -> None:
        if not self._compared:
            raise Mismatch("nothing was compared: the reference or the kernel refused every input")


def mismatch(where: str, inputs: Mapping[str, Any], got: Any, want: Any, source: str) -> Mismatch:
    lines = [f"{name} = {_show(values)}" for name, values in inputs.items()]
    lines += [f"the kernel gives {_show(got)}", f"{source} gives {_show(want)}"]
    return Mismatch("\n    ".join([where, *lines]))


def _show(values: Any) -> str:
    return np.array2string(
        np.asarray(values), 200, separator=", ", threshold=20, floatmode="unique"
    )
