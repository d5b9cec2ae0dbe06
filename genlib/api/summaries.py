"""The public reductions that give several results from one pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.api.dispatch import Axis, reduce_array
from genlib.storage.foreign import kind_of


@dataclass(frozen=True)
class Stats:
    """What `stats` returns. Each field is a scalar, or an array if some axes are kept."""

    count: Any
    nan_count: Any
    inf_count: Any
    min: Any
    max: Any
    sum: Any
    mean: Any
    std: Any


def minmax(
    a: Any, axis: Axis = None, *, out: tuple[Any, Any] | None = None, keepdims: bool = False
) -> tuple[Any, Any]:
    """`(min, max)`, reading the data once. `out` is a pair of arrays.

    >>> gl.minmax(np.array([3, -1, 7], ">i2"))
    (np.int16(-1), np.int16(7))
    """
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError("minmax: out must be a tuple of two arrays")
    pair: tuple[Any, Any] = reduce_array("minmax", a, axis, keepdims, out)
    return pair


def stats(a: Any, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Stats:
    """Counts, extremes, sum, mean and standard deviation, reading the data once.

    NaN is skipped and left out of `count`. With nothing to count, `min`, `max`, `mean` and
    `std` are NaN.

    >>> s = gl.stats(np.array([2, np.nan, 4], ">f4"))
    >>> int(s.count), int(s.nan_count), float(s.mean), float(s.std)
    (2, 1, 3.0, 1.0)
    """
    results = reduce_array("stats", a, axis, keepdims, ddof=ddof)
    count = results[0]
    if kind_of(a) != "dask":
        return as_stats(results, count.size and not count.flat[0])
    if math.isnan(a.size) and results[3].dtype.kind != "f":
        raise ValueError("stats of integers needs the chunks' sizes; call .compute_chunk_sizes()")
    return as_stats(results, count.size and not a.size)


def as_stats(results: Sequence[Any], counted_nothing: bool) -> Stats:
    count, nans, infs, low, high, *moments = results
    if counted_nothing and low.dtype.kind != "f":  # integers have no NaN
        low, high = (np.float64(np.nan) * count for _ in range(2))
    return Stats(count, nans, infs, low, high, *moments)
