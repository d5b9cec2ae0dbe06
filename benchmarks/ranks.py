"""Cases for quantiles in windows, groups and blocks, for the largest few, and for `take`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import genlib as gl
from benchmarks.cases import Case, Count, capped, numbers
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work

_MOST_SORTED = 1 << 25  # elements of all the windows together, each of which NumPy has to sort


def moving(window: int, columns: int | None, count: Count) -> Case:
    """Down the first axis."""
    a = numbers(capped(count, _MOST_SORTED // window), "f4", columns)
    a.flat[7::53] = np.nan

    def numpy(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, [(window - 1, 0), (0, 0)][: a.ndim], constant_values=np.nan)
        ordered = np.sort(sliding_window_view(padded, window, 0), -1)
        known = (ordered == ordered).sum(-1, keepdims=True)
        middle = (np.take_along_axis(ordered, n // 2, -1) for n in (known - 1, known))
        return (next(middle) + next(middle))[..., 0] / 2

    peers: dict[str, Work] = {"numpy": partial(numpy, a)}
    if bottleneck := INSTALLED.get("bottleneck"):
        peers["bottleneck"] = partial(bottleneck.move_median, a, window, 1, 0)
    ours = partial(gl.rolling, gl.nanmedian, a, window=window, axis=0)
    return Case(ours, peers, lambda: numpy(a.astype("f8")), 2 * a.nbytes)


def grouped(size: int, columns: int | None, count: Count) -> Case:
    a = numbers(count, "f4", columns)
    by = np.random.default_rng(2).integers(0, size, len(a), "i2")

    def numpy(values: np.ndarray) -> np.ndarray:
        order = np.argsort(by, kind="stable")
        parts = np.split(values[order], np.searchsorted(by[order], np.arange(1, size)))
        with warnings.catch_warnings(action="ignore"):
            return np.stack([np.median(part, 0) for part in parts])

    ours = partial(gl.grouped, gl.median, a, by=by, axis=0, size=size)
    return Case(ours, {"numpy": partial(numpy, a)}, lambda: numpy(a.astype("f8")), a.nbytes)


def coarsened(op: str, side: int, count: Count) -> Case:
    a = numbers(count, "f4", 256)
    a = a[: len(a) - len(a) % side]

    def numpy(values: np.ndarray) -> np.ndarray:
        return getattr(np, op)(values.reshape(-1, side, 256 // side, side), (1, 3))

    ours = partial(gl.coarsen, getattr(gl, op), a, window=(side, side))
    return Case(ours, {"numpy": partial(numpy, a)}, lambda: numpy(a.astype("f8")), a.nbytes)


def largest(k: int, columns: int | None, count: Count) -> Case:
    a = numbers(count, "f4", columns)
    peers: dict[str, Work] = {"numpy": lambda: np.sort(np.partition(a, -k)[..., -k:])[..., ::-1]}
    if torch := INSTALLED.get("torch"):
        peers["torch"] = lambda: torch.topk(torch.from_numpy(a), k).values
    return Case(lambda: gl.top_k(a, k).values, peers, peers["numpy"], a.nbytes)


def anomalies(count: Count) -> Case:
    a = numbers(count, "f4", None)
    normal, month, out = a[:12].copy(), np.arange(len(a)) % 12, np.empty_like(a)

    def ours() -> np.ndarray:
        gl.assign(out, a - gl.take(normal, month, axis=0))
        return out

    peers: dict[str, Work] = {"numpy": lambda: np.subtract(a, normal[month], out=out)}
    return Case(ours, peers, lambda: a - normal[month], 2 * a.nbytes)


CASES: dict[str, Callable[[Count], Case]] = {
    **{f"moving nanmedian f4, {n}": partial(moving, n, 0) for n in (5, 21, 101, 1001)},
    "moving nanmedian f4 axis 0": partial(moving, 15, None),
    "grouped median f4, 100 labels": partial(grouped, 100, 0),
    "grouped median f4, 12 of rows": partial(grouped, 12, None),
    "coarsened mean f4, 4x4": partial(coarsened, "mean", 4),
    "coarsened median f4, 32x32": partial(coarsened, "median", 32),
    "top 10 f4": partial(largest, 10, 0),
    "top 5 f4 square axis 1": partial(largest, 5, None),
    "anomalies f4, by take": anomalies,
}
