"""A Buffer's `+=` and its kin, which store every result or none."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from genlib.api import reductions
from genlib.api.conversions import assign
from genlib.arrays.buffer import Buffer
from genlib.fusion.expression import Expression, lazy

_GROWING = ("add", "sub", "mul", "floordiv", "pow", "lshift")


def update(buffer: Buffer, op: str, other: Any) -> None:
    results = getattr(lazy(buffer), f"__{op}__")(other)
    is_widest = results.dtype.kind in "iu" and results.dtype.itemsize == 8
    if is_widest and op in _GROWING and _has_wrapped(results, buffer, op, other):
        raise OverflowError(f"a result does not fit in {buffer.dtype.name}")
    assign(buffer, results, overflow="raise")


def _has_wrapped(results: Expression, buffer: Buffer, op: str, other: Any) -> bool:
    """No integer is wider. But one that wrapped is about 2**64 from the same result in floats."""
    left, right = (lazy(x).astype(np.float64) for x in (buffer, other))
    if op == "lshift":
        rough = left * np.where(right < 0, 0.0, np.exp2(np.minimum(right, 64.0)))
    else:
        rough = getattr(operator, op)(left, right)
    return bool(reductions.any((abs(rough - results) > 2.0**63) & (right != 0)))
