"""The public reductions that depend on the order of the elements, which is C's."""

from __future__ import annotations

from typing import Any

from genlib.api import declared
from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.reductions import Reduce
from genlib.runtime import registry
from genlib.traversals.over import Axes


@public
def first(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The first element.

    >>> gl.first([[1, 2], [3, 4]], axis=1)
    array([1, 3])
    """
    return Job(Reduce("first"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def last(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The last element.

    >>> gl.last([[1, 2], [3, 4]])
    np.int64(4)
    """
    return Job(Reduce("last"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanfirst(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The first element that is not NaN.

    >>> gl.nanfirst([np.nan, 2, 3])
    np.float64(2.0)
    """
    return Job(Reduce("nanfirst"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanlast(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The last element that is not NaN. Its running results fill each gap forward.

    >>> gl.cumulative(gl.nanlast, [1, np.nan, 3])
    array([1., 1., 3.])
    """
    return Job(Reduce("nanlast"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def ewmean(
    a: Any,
    axis: Axis = None,
    *,
    alpha: float,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[Values]:
    """The mean in which each element weighs `1 - alpha` times as much as the next.

    As in pandas' `ewm`, NaN and infinities are skipped, but age the weights. What `where` or a
    mask leaves out does not.

    >>> gl.cumulative(gl.ewmean, [3, np.nan, 8], alpha=0.5)
    array([3., 3., 7.])
    """
    job = declared.reduce(
        registry.built_in(), "ewmean", {"a": a}, axis, keepdims, out, 0, where, [alpha]
    )
    if not 0 < alpha <= 1:
        raise ValueError(f"ewmean: alpha must be above 0 and at most 1, not {alpha}")
    return job
