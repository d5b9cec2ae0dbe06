"""Counts of values in bins, and sums of their weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from genlib.api.job import Job
from genlib.api.public import public
from genlib.operations.counts import Bincount, Histogram
from genlib.traversals.over import Axes


@public
def histogram(
    a: Any,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    *,
    density: bool = False,
    weights: Any = None,
    where: Any = True,
) -> Job[tuple[np.ndarray, np.ndarray]]:
    """The int64 counts in some bins, and their edges. NaN is left out.

    `bins` is their number, spread evenly over `range` or else over the finite values; or edges in
    order, which may be infinite. A bin holds its lower edge, and the last bin its upper one too.
    `weights` has the shape of `a`, and is summed in float64. `density` divides by the total and by
    each bin's width.

    >>> gl.histogram(np.array([0, 1, 1, np.nan, 4], ">f4"), 2)
    (array([3, 1]), array([0., 2., 4.]))
    """
    return Job(Histogram(bins, range, density), _arguments(a, weights), Axes(), where)


@public
def bincount(a: Any, weights: Any = None, minlength: int = 0) -> Job[np.ndarray]:
    """How often each integer from 0 up occurs, in an array of any rank; or its float64 `weights`.

    >>> gl.bincount(np.array([[0, 3], [3, 1]], ">u2"))
    array([1, 1, 0, 2])
    """
    return Job(Bincount(minlength), _arguments(a, weights), Axes())


def _arguments(a: Any, weights: Any) -> dict[str, Any]:
    return {"a": a} if weights is None else {"a": a, "weights": weights}
