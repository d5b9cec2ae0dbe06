"""Statistics of what is left once outliers are clipped."""

from __future__ import annotations

from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.operations.clipping import ClippedStats, Clipping
from genlib.traversals.over import Axes


@public
def sigma_clipped_stats(
    a: Any,
    axis: Axis = None,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: str = "median",
    stdfunc: str = "std",
    where: Any = True,
) -> Job[ClippedStats]:
    """The mean, median, standard deviation and count of the finite elements that are no outliers.

    Each round drops what lies more than `sigma` spreads from the centre, until nothing changes or
    `maxiters` rounds have run. As in astropy, `cenfunc` is "median" or "mean", `stdfunc` is "std"
    or "mad_std", and the result unpacks as `mean, median, std`. With nothing left it warns and
    gives NaN.

    >>> s = gl.sigma_clipped_stats(np.array([9, 11, 9, 11, 500], ">i2"), sigma=2)
    >>> float(s.mean), float(s.median), float(s.std), int(s.count)
    (10.0, 10.0, 1.0, 4)
    """
    limits = sigma, sigma_lower, sigma_upper, maxiters
    return Job(Clipping(*limits, axis is not None, cenfunc, stdfunc), {"a": a}, Axes(axis), where)
