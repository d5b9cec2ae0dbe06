"""The public reductions.

`axis` is None, an integer or a tuple; for a DataArray, names of dimensions too. `dtype` picks the
result type and never narrows the accumulator. `out` must have the result's shape, and is returned.
`where` is a boolean array or expression that broadcasts, and says which elements count; so does the
mask of a masked array.
"""

from __future__ import annotations

from typing import Any

from genlib.api.dispatch import Axis, as_correction, reduce_array


def sum(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The sum, within 8 eps of exact relative to the sum of magnitudes. Integers wrap at 64 bits.

    >>> gl.sum(np.full(100, 60000, ">f2"))
    np.float32(6e+06)
    """
    return reduce_array("sum", a, axis, keepdims, out, dtype, 0, where, initial)


def prod(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The product. Integers wrap at 64 bits; floats never overflow on the way.

    >>> gl.prod([1e300, 1e300, 2.0**-1000, 2.0**-1000]) < 1
    np.True_
    """
    return reduce_array("prod", a, axis, keepdims, out, dtype, 0, where, initial)


def nanprod(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """As `prod`, skipping NaN.

    >>> gl.nanprod([2, np.nan, 3])
    np.float64(6.0)
    """
    return reduce_array("nanprod", a, axis, keepdims, out, dtype, 0, where, initial)


def mean(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    """The arithmetic mean. Integers never wrap.

    >>> gl.mean(np.array([[1, 2], [3, 6]], ">i2"), axis=0)
    array([2., 4.])
    """
    return reduce_array("mean", a, axis, keepdims, out, dtype, 0, where)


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
) -> Any:
    """The variance, over `count - ddof`. It does not cancel far from zero.

    >>> gl.var(1e9 + np.array([0.0, 2.0]))
    np.float64(1.0)
    """
    return reduce_array(
        "var", a, axis, keepdims, out, dtype, as_correction(ddof, correction), where
    )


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
) -> Any:
    """The standard deviation: the root of `var`.

    >>> gl.std([1, 3, 5], ddof=1)
    np.float64(2.0)
    """
    return reduce_array(
        "std", a, axis, keepdims, out, dtype, as_correction(ddof, correction), where
    )


def min(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The least element. NaN propagates, and -0.0 is below 0.0.

    >>> gl.min([0.0, -0.0, 3.0])
    np.float64(-0.0)
    """
    return reduce_array("min", a, axis, keepdims, out, None, 0, where, initial)


def max(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """The greatest element. NaN propagates, and -0.0 is below 0.0.

    >>> gl.max(np.array([[1, 9], [4, 2]], ">i2"), axis=1)
    array([9, 4], dtype=int16)
    """
    return reduce_array("max", a, axis, keepdims, out, None, 0, where, initial)


def argmin(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """The index of the first least element, or first NaN, in C order over the reduced axes.

    >>> gl.argmin([3, 1, 1])
    np.int64(1)
    """
    return reduce_array("argmin", a, axis, keepdims, out, None, 0, where)


def argmax(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """The index of the first greatest element, or first NaN, in C order over the reduced axes.

    >>> gl.argmax([3, np.nan, 7])
    np.int64(1)
    """
    return reduce_array("argmax", a, axis, keepdims, out, None, 0, where)


def any(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """Whether any element is not zero.

    >>> gl.any([[0, 0], [0, 2]], axis=1)
    array([False,  True])
    """
    return reduce_array("any", a, axis, keepdims, out, None, 0, where)


def all(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """Whether no element is zero.

    >>> gl.all([1, np.nan])
    np.True_
    """
    return reduce_array("all", a, axis, keepdims, out, None, 0, where)


def count_nonzero(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """The number of elements that are not zero.

    >>> gl.count_nonzero([0, 2, -0.0, np.nan])
    np.int64(2)
    """
    return reduce_array("count_nonzero", a, axis, keepdims, out, None, 0, where)


def nansum(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """As `sum`, skipping NaN.

    >>> gl.nansum([1, np.nan, 2])
    np.float64(3.0)
    """
    return reduce_array("nansum", a, axis, keepdims, out, dtype, 0, where, initial)


def nanmean(
    a: Any,
    axis: Axis = None,
    *,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    """As `mean`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmean([1, np.nan, 2])
    np.float64(1.5)
    """
    return reduce_array("nanmean", a, axis, keepdims, out, dtype, 0, where)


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
) -> Any:
    """As `var`, skipping NaN. With too little left it warns and gives NaN.

    >>> gl.nanvar([1, np.nan, 2])
    np.float64(0.25)
    """
    return reduce_array(
        "nanvar", a, axis, keepdims, out, dtype, as_correction(ddof, correction), where
    )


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
) -> Any:
    """As `std`, skipping NaN. With too little left it warns and gives NaN.

    >>> gl.nanstd([1, np.nan, 2])
    np.float64(0.5)
    """
    return reduce_array(
        "nanstd", a, axis, keepdims, out, dtype, as_correction(ddof, correction), where
    )


def nanmin(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """As `min`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmin([np.nan, 2, 5])
    np.float64(2.0)
    """
    return reduce_array("nanmin", a, axis, keepdims, out, None, 0, where, initial)


def nanmax(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """As `max`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmax([np.nan, 2, 5])
    np.float64(5.0)
    """
    return reduce_array("nanmax", a, axis, keepdims, out, None, 0, where, initial)


def nanargmin(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """As `argmin`, skipping NaN. With nothing left it raises ValueError.

    >>> gl.nanargmin([np.nan, 2, 5])
    np.int64(1)
    """
    return reduce_array("nanargmin", a, axis, keepdims, out, None, 0, where)


def nanargmax(
    a: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Any:
    """As `argmax`, skipping NaN. With nothing left it raises ValueError.

    >>> gl.nanargmax([np.nan, 2, 5])
    np.int64(2)
    """
    return reduce_array("nanargmax", a, axis, keepdims, out, None, 0, where)
