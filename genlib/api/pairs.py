"""The public statistics of two arrays, which broadcast and may have different units."""

from __future__ import annotations

from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.pairs import Dot, Line, Regress
from genlib.operations.reductions import Reduce
from genlib.traversals.over import Axes


@public
def cov(
    x: Any,
    y: Any,
    axis: Axis = None,
    *,
    ddof: float = 1,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[Values]:
    """The covariance: the sum of the deviations' products, over `count - ddof`.

    >>> gl.cov([1, 2, 3], [2, 4, 9])
    np.float64(3.5)
    """
    return Job(Reduce("cov", ddof=ddof), {"x": x, "y": y}, Axes(axis, keepdims), where, out)


@public
def nancov(
    x: Any,
    y: Any,
    axis: Axis = None,
    *,
    ddof: float = 1,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
) -> Job[Values]:
    """As `cov`, skipping each pair that has a NaN.

    >>> gl.nancov([1, 2, 3], [2, np.nan, 4])
    np.float64(2.0)
    """
    return Job(Reduce("nancov", ddof=ddof), {"x": x, "y": y}, Axes(axis, keepdims), where, out)


@public
def corr(
    x: Any, y: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """Pearson's correlation, from -1 to 1. It is NaN if either array is constant.

    >>> gl.corr([1, 2, 3], [2, 6, 4])
    np.float64(0.5)
    """
    return Job(Reduce("corr"), {"x": x, "y": y}, Axes(axis, keepdims), where, out)


@public
def nancorr(
    x: Any, y: Any, axis: Axis = None, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """As `corr`, skipping each pair that has a NaN.

    >>> gl.nancorr([1, 2, 3], [3, np.nan, 1])
    np.float64(-1.0)
    """
    return Job(Reduce("nancorr"), {"x": x, "y": y}, Axes(axis, keepdims), where, out)


@public
def linregress(
    x: Any, y: Any, axis: Axis = None, *, keepdims: bool = False, where: Any = True
) -> Job[Line]:
    """The line of least squares, skipping each pair that has a NaN. `stderr` is the slope's.

    >>> fit = gl.linregress([0, 1, 2, 3], [1, 3, np.nan, 7])
    >>> round(float(fit.slope), 9), round(float(fit.intercept), 9), int(fit.count)
    (2.0, 1.0, 3)
    """
    return Job(Regress("linregress"), {"x": x, "y": y}, Axes(axis, keepdims), where)


@public
def vecdot(
    x: Any, y: Any, axis: Axis = -1, *, out: Any = None, keepdims: bool = False, where: Any = True
) -> Job[Values]:
    """The sum of `conj(x) * y`, as accurate as `sum`. Integers are multiplied in 64 bits.

    >>> gl.vecdot(np.full((2, 3), 100, "i1"), np.array([1, 2, 3], "i1"))
    array([600, 600])
    """
    return Job(Dot("vecdot"), {"x": x, "y": y}, Axes(axis, keepdims), where, out)
