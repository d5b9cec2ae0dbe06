"""The public reductions that give several results from one pass, or take several arguments."""

from __future__ import annotations

from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.reductions import Reduce
from genlib.operations.summaries import Average, Stats, Summarise
from genlib.traversals.over import Axes


@public
def minmax(
    a: Any,
    axis: Axis = None,
    *,
    out: tuple[Any, Any] | None = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[tuple[Values, Values]]:
    """`(min, max)`, reading the data once. `out` is a pair of arrays.

    >>> gl.minmax(np.array([3, -1, 7], ">i2"))
    (np.int16(-1), np.int16(7))
    """
    return Job(Reduce("minmax"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def stats(
    a: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Job[Stats]:
    """Counts, extremes, sum, mean and standard deviation, reading the data once.

    NaN is skipped and left out of `count`. With nothing to count, `min`, `max`, `mean` and
    `std` are NaN.

    >>> s = gl.stats(np.array([2, np.nan, 4], ">f4"))
    >>> int(s.count), int(s.nan_count), float(s.mean), float(s.std)
    (2, 1, 3.0, 1.0)
    """
    operation = Summarise("stats", ddof=ddof, correction=correction)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where)


@public
def average(
    a: Any, axis: Axis = None, weights: Any = None, *, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The weighted mean. `weights` has the shape of `a`, or that of the reduced axes.

    >>> gl.average(np.array([[1, 5], [3, 9]], ">i2"), axis=0, weights=[3, 1])
    array([1.5, 6. ])
    """
    if weights is None:
        return Job(Reduce("mean"), {"a": a}, Axes(axis, keepdims), where)
    return Job(Average("average"), {"a": a, "weights": weights}, Axes(axis, keepdims), where)
