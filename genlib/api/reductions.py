"""The public reductions.

`axis` is None, an integer or a tuple; for a DataArray, names of dimensions too. `dtype` picks the
result type and never narrows the accumulator. `out` must have the result's shape, and is returned.
`where` is a boolean array or expression that broadcasts, and says which elements count; so does the
mask of a masked array.
"""

from __future__ import annotations

from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.reductions import Reduce
from genlib.traversals.over import Axes


@public
def sum(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """The sum, within 8 eps of exact relative to the sum of magnitudes. Integers wrap at 64 bits.

    >>> gl.sum(np.full(100, 60000, ">f2"))
    np.float32(6e+06)
    """
    operation = Reduce("sum", dtype=dtype, initial=initial)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def prod(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """The product. Integers wrap at 64 bits; floats never overflow on the way.

    >>> gl.prod([1e300, 1e300, 2.0**-1000, 2.0**-1000]) < 1
    np.True_
    """
    operation = Reduce("prod", dtype=dtype, initial=initial)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanprod(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """As `prod`, skipping NaN.

    >>> gl.nanprod([2, np.nan, 3])
    np.float64(6.0)
    """
    operation = Reduce("nanprod", dtype=dtype, initial=initial)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def mean(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[Values]:
    """The arithmetic mean. Integers never wrap.

    >>> gl.mean(np.array([[1, 2], [3, 6]], ">i2"), axis=0)
    array([2., 4.])
    """
    return Job(Reduce("mean", dtype=dtype), {"a": a}, Axes(axis, keepdims), where, out)


@public
def var(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Job[Values]:
    """The variance, over `count - ddof`. It does not cancel far from zero.

    >>> gl.var(1e9 + np.array([0.0, 2.0]))
    np.float64(1.0)
    """
    operation = Reduce("var", dtype=dtype, ddof=ddof, correction=correction)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def std(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Job[Values]:
    """The standard deviation: the root of `var`.

    >>> gl.std([1, 3, 5], ddof=1)
    np.float64(2.0)
    """
    operation = Reduce("std", dtype=dtype, ddof=ddof, correction=correction)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def min(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """The least element. NaN propagates, and -0.0 is below 0.0.

    >>> gl.min([0.0, -0.0, 3.0])
    np.float64(-0.0)
    """
    return Job(Reduce("min", initial=initial), {"a": a}, Axes(axis, keepdims), where, out)


@public
def max(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """The greatest element. NaN propagates, and -0.0 is below 0.0.

    >>> gl.max(np.array([[1, 9], [4, 2]], ">i2"), axis=1)
    array([9, 4], dtype=int16)
    """
    return Job(Reduce("max", initial=initial), {"a": a}, Axes(axis, keepdims), where, out)


@public
def argmin(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The index of the first least element, or first NaN, in C order over the reduced axes.

    >>> gl.argmin([3, 1, 1])
    np.int64(1)
    """
    return Job(Reduce("argmin"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def argmax(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The index of the first greatest element, or first NaN, in C order over the reduced axes.

    >>> gl.argmax([3, np.nan, 7])
    np.int64(1)
    """
    return Job(Reduce("argmax"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def any(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """Whether any element is not zero.

    >>> gl.any([[0, 0], [0, 2]], axis=1)
    array([False,  True])
    """
    return Job(Reduce("any"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def all(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """Whether no element is zero.

    >>> gl.all([1, np.nan])
    np.True_
    """
    return Job(Reduce("all"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def count_nonzero(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The number of elements that are not zero.

    >>> gl.count_nonzero([0, 2, -0.0, np.nan])
    np.int64(2)
    """
    return Job(Reduce("count_nonzero"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nansum(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """As `sum`, skipping NaN.

    >>> gl.nansum([1, np.nan, 2])
    np.float64(3.0)
    """
    operation = Reduce("nansum", dtype=dtype, initial=initial)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanmean(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[Values]:
    """As `mean`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmean([1, np.nan, 2])
    np.float64(1.5)
    """
    return Job(Reduce("nanmean", dtype=dtype), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanvar(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Job[Values]:
    """As `var`, skipping NaN. With too little left it warns and gives NaN.

    >>> gl.nanvar([1, np.nan, 2])
    np.float64(0.25)
    """
    operation = Reduce("nanvar", dtype=dtype, ddof=ddof, correction=correction)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanstd(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    correction: float | None = None,
) -> Job[Values]:
    """As `std`, skipping NaN. With too little left it warns and gives NaN.

    >>> gl.nanstd([1, np.nan, 2])
    np.float64(0.5)
    """
    operation = Reduce("nanstd", dtype=dtype, ddof=ddof, correction=correction)
    return Job(operation, {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanmin(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """As `min`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmin([np.nan, 2, 5])
    np.float64(2.0)
    """
    return Job(Reduce("nanmin", initial=initial), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanmax(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Job[Values]:
    """As `max`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmax([np.nan, 2, 5])
    np.float64(5.0)
    """
    return Job(Reduce("nanmax", initial=initial), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanargmin(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """As `argmin`, skipping NaN. With nothing left it raises ValueError.

    >>> gl.nanargmin([np.nan, 2, 5])
    np.int64(1)
    """
    return Job(Reduce("nanargmin"), {"a": a}, Axes(axis, keepdims), where, out)


@public
def nanargmax(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """As `argmax`, skipping NaN. With nothing left it raises ValueError.

    >>> gl.nanargmax([np.nan, 2, 5])
    np.int64(2)
    """
    return Job(Reduce("nanargmax"), {"a": a}, Axes(axis, keepdims), where, out)
