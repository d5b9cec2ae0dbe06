"""Cases for reductions that depend on the order, and for statistics of two arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

import genlib as gl
from benchmarks.cases import Case, Count, numbers
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work

_ALPHA, _REACH = 0.1, 400  # so far back, a weight is below 1e-18


def filled(columns: int | None, count: Count) -> Case:
    a = numbers(count, "f4", columns)
    a[1:].flat[7::53] = np.nan
    rows = np.arange(len(a)).reshape(-1, *[1] * (a.ndim - 1))

    def numpy() -> np.ndarray:
        return np.take_along_axis(a, np.maximum.accumulate(np.where(a == a, rows, 0)), 0)

    peers: dict[str, Work] = {"numpy": numpy}
    if bottleneck := INSTALLED.get("bottleneck"):
        peers["bottleneck"] = partial(bottleneck.push, a, axis=0)
    return Case(partial(gl.cumulative, gl.nanlast, a, axis=0), peers, numpy, 2 * a.nbytes)


def smoothed(count: Count) -> Case:
    a, weights = numbers(count, "f8"), (1 - _ALPHA) ** np.arange(_REACH)

    def numpy() -> np.ndarray:
        totals = weights.cumsum()[np.minimum(np.arange(len(a)), _REACH - 1)]
        return np.convolve(a, weights)[: len(a)] / totals

    peers: dict[str, Work] = {"numpy": numpy}
    if numbagg := INSTALLED.get("numbagg"):
        peers["numbagg"] = partial(numbagg.move_exp_nanmean, a, alpha=_ALPHA)
    return Case(partial(gl.cumulative, gl.ewmean, a, alpha=_ALPHA), peers, numpy, 2 * a.nbytes)


def correlated(columns: int | None, count: Count) -> Case:
    x = numbers(count, "f4", columns)
    y = x + x[::-1] / 2

    def numpy(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = x - x.mean(0), y - y.mean(0)
        return np.sum(x * y, 0) / np.sqrt(np.sum(x * x, 0)) / np.sqrt(np.sum(y * y, 0))

    peers: dict[str, Work] = {"numpy": partial(numpy, x, y)}
    ours = partial(gl.corr, x, y, 0)
    return Case(ours, peers, lambda: numpy(x.astype("f8"), y.astype("f8")), 2 * x.nbytes)


def product(dtype: str, count: Count) -> Case:
    matrix = numbers(count, dtype, 1024)
    vector = matrix[0].copy()
    # NumPy's own product of integers would wrap.
    wide = partial(np.einsum, "ij,j", dtype="i4")
    peers: dict[str, Work] = {
        "numpy": partial(wide if dtype == "i1" else np.vecdot, matrix, vector)
    }
    ours = partial(gl.vecdot, matrix, vector)
    return Case(ours, peers, lambda: matrix.astype("f8") @ vector, matrix.nbytes)


CASES: dict[str, Callable[[Count], Case]] = {
    "forward fill f4": partial(filled, 0),
    "forward fill f4 square axis 0": partial(filled, None),
    "exponential mean f8": smoothed,
    "corr f4": partial(correlated, 0),
    "corr f4 square axis 0": partial(correlated, None),
    **{f"matrix by vector {x}": partial(product, x) for x in ("f4", ">f4", "i1")},
}
