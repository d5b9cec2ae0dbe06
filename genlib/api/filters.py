"""Convolutions. A result has the input's shape, and is float32 or wider."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.convolutions import Convolve
from genlib.operations.options import as_doubles, as_edges
from genlib.traversals.patches import Patches

MAX_RADIUS = 1 << 22


@public
def convolve(
    a: Any,
    weights: Any,
    axis: Axis = None,
    *,
    mode: str | None = "reflect",
    cval: Any = 0,
    skipna: bool = False,
    where: Any = True,
    dtype: Any = None,
    out: Any = None,
) -> Job[Values]:
    """As `scipy.ndimage.convolve`, over the last `weights.ndim` axes unless `axis` names others.

    `mode` is "reflect", "mirror", "nearest", "wrap", "constant" or None. What None, `skipna`,
    `where` or a mask leaves out is made up for, by scaling with all the weights over those used.

    >>> gl.convolve(np.array([0, 8, 0, 0], ">i2"), [0.25, 0.5, 0.25])
    array([2., 4., 2., 0.], dtype=float32)
    """
    numbers = as_doubles("convolve", "weights", weights)
    if not (numbers.ndim and numbers.size and np.isfinite(numbers).all()):
        raise ValueError("convolve: weights must be an array of one or more finite numbers")
    odd = np.zeros([side | 1 for side in numbers.shape])
    odd[tuple(map(slice, numbers.shape))] = numbers
    over = Patches(axis, odd.shape, True, None, as_edges("convolve", mode, cval))
    over = over.changed(is_foldable=True, subject=f"weights has the shape {numbers.shape}")
    return Job(
        Convolve("convolve", np.flip(odd), skipna, dtype, weights), {"a": a}, over, where, out
    )


@public
def gaussian_filter(
    a: Any,
    sigma: Any,
    axis: Axis = None,
    *,
    truncate: float = 4.0,
    mode: str | None = "reflect",
    cval: Any = 0,
    skipna: bool = False,
    where: Any = True,
    dtype: Any = None,
    out: Any = None,
) -> Job[Values]:
    """As `scipy.ndimage.gaussian_filter`, over all axes unless `axis` names some.

    `sigma` is a number, or one for each of those. The other arguments are as for `convolve`.

    >>> gl.gaussian_filter([3, np.nan, 3], 1.5, skipna=True).round(6)
    array([3., 3., 3.])
    """
    name = "gaussian_filter"
    sigmas, reach = as_doubles(name, "sigma", sigma), as_doubles(name, "truncate", truncate)
    if reach.ndim or not 0 <= reach < math.inf:
        raise ValueError(
            f"{name}: truncate must be a finite number that is 0 or more, not {truncate}"
        )
    if sigmas.ndim > 1 or not ((sigmas >= 0) & (sigmas < math.inf)).all():
        raise ValueError(f"{name}: sigma must be 0 or more, or a row of such numbers, not {sigma}")
    rows = [_gaussian(x, float(reach)) for x in sigmas.reshape(-1).tolist()]
    window = tuple(map(len, rows)) if sigmas.ndim else len(rows[0])
    over = Patches(axis, window, True, None, as_edges(name, mode, cval))
    over = over.changed(is_foldable=True, spans_all=True, subject=f"sigma is {sigma}")
    return Job(Convolve(name, rows, skipna, dtype, sigma), {"a": a}, over, where, out)


def _gaussian(sigma: float, truncate: float) -> np.ndarray:
    if truncate * sigma > MAX_RADIUS:
        raise ValueError(
            f"gaussian_filter: truncate * sigma may be {MAX_RADIUS}, not {truncate * sigma}"
        )
    radius = int(truncate * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return weights / weights.sum()  # type: ignore[no-any-return]
