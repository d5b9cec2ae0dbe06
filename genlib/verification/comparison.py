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


def wrong_places(got: Any, want: Any, precision: str | None = None) -> Any:
    """Where the two differ: at all, or by more than rounding if the work had a `precision`."""
    tolerance = 0 if precision is None else tolerance_for(precision, got, want)
    return differing(got, want, tolerance, tolerance)


def tolerance_for(precision: str, *answers: np.ndarray) -> float:
    floats = [x.dtype for x in answers if x.dtype.kind in "fc"]
    eps = max(float(np.finfo(each).eps) for each in (*floats, np.dtype(precision)))
    return min(_ROUNDINGS * eps, _LOOSEST) if floats else 0


def differing(got: np.ndarray, want: np.ndarray, relative: float, absolute: Any) -> Any:
    if not (relative or np.any(absolute)):
        return (got != want) & ((got == got) | (want == want))
    if got.dtype.kind in "fc" and np.can_cast(want.dtype, got.dtype, "same_kind"):
        want = want.astype(got.dtype)  # which may overflow, as the kernel's result did
    if got.dtype.kind == "c":  # whose infinities have no one form
        return np.where(
            np.isfinite(want),
            ~(abs(got - want) <= absolute + relative * abs(want)),
            np.isfinite(got),
        )
    return ~np.isclose(got, want, relative, absolute, equal_nan=True)


def slack_of(dtype: FormatSpec) -> str | None:
    """Decoding is exact, unless it approximates a function or stores floats that it then scales."""
    inexact = {*ELEMENTARY, "hypot", "deg2rad", "rad2deg"}
    decoders = [dtype.decode, *([dtype.packing.decode] if dtype.packing else [])]
    is_rounded = any(node.op in inexact for node in walk(*decoders))
    is_rounded |= dtype.is_coded and dtype.raw[0] in "fc"
    return dtype.value if is_rounded and dtype.kind in "fc" else None


class Judge:
    """Compares one kernel's answers. What counts as near zero follows the answers seen so far."""

    def __init__(self, precision: str, rtol: float | None) -> None:
        self._precision, self._rtol, self._scale, self._compared = precision, rtol, 0.0, 0

    def tolerance(self, got: np.ndarray, want: np.ndarray) -> float:
        return tolerance_for(self._precision, got, want) if self._rtol is None else self._rtol

    def wrong(self, got: np.ndarray, want: np.ndarray, sizes: Any = 1, slack: Any = 0) -> Any:
        """Near zero, the error allowed shrinks with the `sizes` of the inputs, below 1."""
        self._compared += want.size
        largest = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=self._scale)
        self._scale, tolerance = min(1, float(largest)), self.tolerance(got, want)
        floor = np.finfo(got.dtype).tiny if got.dtype.kind in "fc" and tolerance else 0
        return differing(
            got, want, tolerance, tolerance * np.fmin(self._scale, sizes) + floor + slack
        )

    def differ(self, a: np.ndarray, b: np.ndarray) -> Any:
        """Of two answers that are neither of them the kernel's."""
        largest = np.abs(b[np.isfinite(b)].astype(complex)).max(initial=0)
        return differing(a, b, self.tolerance(a, b), self.tolerance(a, b) * min(1, largest))

    def terms(self, got: Any, want: Any) -> list[str]:
        """A line for a failure's message, unless the answers are integers."""
        tolerance = self.tolerance(np.asarray(got), np.asarray(want))
        return [f"the relative tolerance is {tolerance:.2g}; `rtol` sets another"] * bool(tolerance)

    def conclude(self) -> None:
        if not self._compared:
            raise Mismatch("nothing was compared: the reference or the kernel refused every input")


def mismatch(
    where: str,
    inputs: Mapping[str, Any],
    got: Any,
    want: Any,
    source: str,
    judge: Judge | None = None,
) -> Mismatch:
    lines = [f"{name} = {show(values)}" for name, values in inputs.items()]
    lines += [f"the kernel gives {show(got)}", f"{source} gives {show(want)}"]
    lines += judge.terms(got, want) if judge else []
    return Mismatch("\n    ".join([where, *lines]))


def show(values: Any) -> str:
    return np.array2string(
        np.asarray(values), 200, separator=", ", threshold=20, floatmode="unique"
    )
