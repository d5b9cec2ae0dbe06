"""Exact medians and quantiles. The input is never copied or changed.

`axis`, `out`, `keepdims` and `where` are as for the reductions. `overwrite_input` has no effect.
`dtype` is the result's. An integer one must hold the values, and a result is rounded toward zero.
"""

from __future__ import annotations

from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.quantiles import Quantiles
from genlib.traversals.over import Axes


@public
def median(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """The middle element, or the mean of the middle two. Its type is `mean`'s. NaN propagates.

    >>> gl.median(np.array([[1, 9], [4, 2], [3, 5]], ">i2"), axis=0)
    array([3., 5.])
    """
    return Job(Quantiles("median", dtype), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanmedian(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """As `median`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmedian([1, np.nan, 4])
    np.float64(2.5)
    """
    return Job(Quantiles("nanmedian", dtype), {"a": a}, Axes(axis, keepdims), where, out)


@public
def quantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """The values at the fractions `q` of the way through the sorted elements. NaN propagates.

    The axes of `q` come first in the result. `method` is any of NumPy's. One that picks an element
    returns it in its own type.

    >>> gl.quantile(np.array([-128, 127], "i1"), [0, 0.75])
    array([-128.  ,   63.25])
    """
    return Job(Quantiles("quantile", dtype, q, method), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanquantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """As `quantile`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanquantile([1, np.nan, 5], 0.25)
    np.float64(2.0)
    """
    return Job(
        Quantiles("nanquantile", dtype, q, method), {"a": a}, Axes(axis, keepdims), where, out
    )


@public
def percentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """As `quantile`, with `q` from 0 to 100. Ranks come from the exact `q / 100`.

    >>> gl.percentile([10, 40, 20, 30], 99, method="lower")
    np.int64(30)
    """
    return Job(
        Quantiles("percentile", dtype, q, method), {"a": a}, Axes(axis, keepdims), where, out
    )


@public
def nanpercentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Job[Values]:
    """As `percentile`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanpercentile([1, np.nan, 5], 75)
    np.float64(4.0)
    """
    return Job(
        Quantiles("nanpercentile", dtype, q, method), {"a": a}, Axes(axis, keepdims), where, out
    )
