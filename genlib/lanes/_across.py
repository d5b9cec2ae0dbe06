"""Reductions across the lanes of one vector. Each gives a vector of one lane."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from genlib.lanes._casts import int32
from genlib.lanes._elements import INT32
from genlib.lanes._functions import isnan, maximum, minimum, where
from genlib.lanes._numba import traced
from genlib.lanes._tracing import Traced
from genlib.lanes._values import sequence


def _folded(x: Traced, combine: Callable[[Any, Any], Traced]) -> Traced:
    """The upper half onto the lower, again and again. An odd lane out joins at the end."""
    half = x.value.width // 2
    if not half:
        return x
    lower, upper, last = (
        Traced(x.value.shuffle(lanes))
        for lanes in (range(half), range(half, 2 * half), [x.value.width - 1])
    )
    result = _folded(combine(lower, upper), combine)
    return combine(result, last) if x.value.width % 2 else result


@traced
def sum(x: Any) -> Traced:
    """The pairwise sum, in the lanes' own type."""
    return _folded(x, operator.add)


@traced
def min(x: Any) -> Traced:
    """The smallest lane. NaN wins."""
    return _folded(x, minimum)


@traced
def max(x: Any) -> Traced:
    """The largest lane. NaN wins."""
    return _folded(x, maximum)


@traced
def argmax(x: Any) -> Traced:
    """The int32 number of the first NaN, or else of the first largest lane."""
    numbers, last = Traced(sequence(INT32, x.value.width)), int32(x.value.width - 1)
    return _folded(where(isnan(x) | (x == _folded(x, maximum)), numbers, last), minimum)
