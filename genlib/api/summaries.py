"""The public reductions that give several results from one pass, or take several arguments."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genlib.api.alignment import as_weights
from genlib.api.dispatch import (
    Along,
    Axis,
    as_axis,
    as_correction,
    by_names,
    names_axes,
    reduce_any,
    reduce_array,
)
from genlib.runtime import registry
from genlib.storage.foreign import backend_for, kind_of, needs_sizes
from genlib.storage.masks import is_numpy_masked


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
    a: Any,
    axis: Axis = None,
    *,
    out: tuple[Any, Any] | None = None,
    keepdims: bool = False,
    where: Any = True,
) -> tuple[Any, Any]:
    """`(min, max)`, reading the data once. `out` is a pair of arrays.

    >>> gl.minmax(np.array([3, -1, 7], ">i2"))
    (np.int16(-1), np.int16(7))
    """
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError("minmax: out must be a tuple of two arrays")
    pair: tuple[Any, Any] = reduce_array("minmax", a, axis, keepdims, out, where=where)
    return pair


def stats(
    a: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Stats:
    """Counts, extremes, sum, mean and standard deviation, reading the data once.

    NaN is skipped and left out of `count`. With nothing to count, `min`, `max`, `mean` and
    `std` are NaN.

    >>> s = gl.stats(np.array([2, np.nan, 4], ">f4"))
    >>> int(s.count), int(s.nan_count), float(s.mean), float(s.std)
    (2, 1, 3.0, 1.0)
    """
    ddof = as_correction(ddof, correction)
    if type(a) is not np.ndarray and names_axes(axis):
        function = functools.partial(stats, ddof=ddof, keepdims=keepdims)
        return by_names("stats", function, [a], axis, where)  # type: ignore[no-any-return]
    results = reduce_array("stats", a, axis, keepdims, None, None, ddof, where)
    count, _, _, low, high, *_ = results
    if type(low) is not np.ndarray and kind_of(low) == "cuda":
        return Stats(*backend_for(low).with_nan_extremes(a, *results))
    if low.dtype.kind == "f" or isinstance(axis, Along) or hasattr(low, "mask"):
        return Stats(*results)
    # Integers have no NaN, so where something is missing, the extremes are floats.
    if isinstance(count, np.integer | np.ndarray):
        if count.all():
            return Stats(*results)
        low, high = (np.where(count > 0, x, np.nan)[()] for x in (low, high))
    else:  # dask's, whose type must be known before its values
        if where is True and math.isnan(a.size):
            raise needs_sizes("stats of integers")
        if is_numpy_masked(low) or (where is True and (a.size or not count.size)):
            return Stats(*results)
        low, high = (backend_for(count).nan_where_empty(x, count) for x in (low, high))
    return replace(Stats(*results), min=low, max=high)


def average(
    a: Any, axis: Axis = None, weights: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    """The weighted mean. `weights` has the shape of `a`, or that of the reduced axes.

    >>> gl.average(np.array([[1, 5], [3, 9]], ">i2"), axis=0, weights=[3, 1])
    array([1.5, 6. ])
    """
    if weights is None:
        return reduce_array("mean", a, axis, keepdims, where=where)
    if names_axes(axis):

        def by_position(values: Any, weights: Any, *, axis: Any, where: Any) -> Any:
            return average(values, axis, weights, keepdims=keepdims, where=where)

        return by_names("average", by_position, [a, weights], axis, where)
    weights, dtype = as_weights(a, weights, as_axis(axis.axis if isinstance(axis, Along) else axis))
    try:
        return reduce_any("average", [a, weights], axis, keepdims, dtype=dtype, where=where)
    except ValueError as error:
        if str(error) in registry.built_in().reductions["average"].errors:
            raise ZeroDivisionError(error) from None
        raise


def as_stats(results: Sequence[Any], counted_nothing: bool) -> Stats:
    count, nans, infs, low, high, *moments = results
    if counted_nothing and low.dtype.kind != "f":  # integers have no NaN
        low, high = (np.float64(np.nan) * count for _ in range(2))
    return Stats(count, nans, infs, low, high, *moments)
