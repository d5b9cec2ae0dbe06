"""Cases for masks, groups, windows and running results."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import genlib as gl
from benchmarks.cases import Case, Count, numbers
from benchmarks.peers import INSTALLED


def _holed(count: Count, op: str, dtype: str, columns: int | None) -> np.ndarray:
    a = numbers(count, dtype, columns)
    if op.startswith("nan"):
        a.flat[7::53] = np.nan
    return a


def masked(op: str, dtype: str, columns: int | None, axis: int | None, count: Count) -> Case:
    a = numbers(count, dtype, columns)
    options: dict[str, Any] = {"where": np.random.default_rng(1).random(a.shape, "f4") < 0.9}
    options |= {"initial": 0} if op == "max" else {}
    numpy = partial(getattr(np, op), axis=axis, **options)
    ours = partial(getattr(gl, op), a, axis, **options)
    return Case(
        ours, {"numpy": partial(numpy, a)}, lambda: numpy(a.astype("f8")), a.nbytes + a.size
    )


def grouped(
    op: str, dtype: str, columns: int | None, size: int, in_runs: bool, count: Count
) -> Case:
    a = _holed(count, op, dtype, columns)
    by = np.random.default_rng(2).permutation(np.arange(len(a), dtype="i4") % size)
    by = np.sort(by) if in_runs else by

    def numpy(values: np.ndarray) -> np.ndarray:
        if op == "sum":
            return np.bincount(by, values, size)
        order = np.argsort(by, kind="stable")
        parts = np.split(values[order], np.searchsorted(by[order], np.arange(1, size)))
        return np.stack([getattr(np, op)(part, 0) for part in parts])

    peers = {"numpy": partial(numpy, a)}
    if numbagg := INSTALLED.get("numbagg"):
        peer = getattr(numbagg, f"group_nan{op.removeprefix('nan')}")
        peers["numbagg"] = lambda: peer(a, by, axis=0, num_labels=size).T
    ours = partial(gl.grouped, getattr(gl, op), a, by=by, axis=0, size=size)
    return Case(ours, peers, lambda: numpy(a.astype("f8")), a.nbytes + by.nbytes)


def _by_doubling(combine: np.ufunc, a: np.ndarray, window: int, axis: int) -> np.ndarray:
    """NumPy has no moving reduction. This takes a pass or two for each bit of the window."""
    whole, total, covered = np.moveaxis(a, axis, 0).copy(), None, 0
    for bit in range(window.bit_length()):
        if window >> bit & 1:
            if total is None:
                total = whole.copy()
            else:
                combine(total[covered:], whole[:-covered], out=total[covered:])
            covered += 1 << bit
        combine(whole[1 << bit :], whole[: -(1 << bit)], out=whole[1 << bit :])
    return np.moveaxis(total, 0, axis)


def rolling(op: str, dtype: str, columns: int | None, window: int, axis: int, count: Count) -> Case:
    a = _holed(count, op, dtype, columns)

    def numpy(values: np.ndarray) -> np.ndarray:
        if op == "max":
            return _by_doubling(np.maximum, values, window, axis)
        total = partial(_by_doubling, np.add, window=window, axis=axis)
        taken = total((values == values).astype(values.dtype))
        mean = total(np.nan_to_num(values)) / taken
        return mean if op == "nanmean" else np.sqrt(abs(total(values**2) / taken - mean**2))

    peers, name = {"numpy": partial(numpy, a)}, f"move_{op.removeprefix('nan')}"
    if bottleneck := INSTALLED.get("bottleneck"):
        peers["bottleneck"] = partial(getattr(bottleneck, name), a, window, 1, axis)
    ours = partial(gl.rolling, getattr(gl, op), a, window=window, axis=axis)
    return Case(
        ours, peers, lambda: numpy(a.astype("g" if a.itemsize == 8 else "f8")), 2 * a.nbytes
    )


def cumulative(op: str, dtype: str, columns: int | None, count: Count) -> Case:
    a, accumulate = (
        numbers(count, dtype, columns),
        {"sum": np.add, "max": np.maximum}[op].accumulate,
    )
    peers = {"numpy": partial(accumulate, a, 0)}
    if torch := INSTALLED.get("torch"):
        tensor = torch.from_numpy(a)
        peers["torch"] = partial(tensor.cumsum, 0) if op == "sum" else lambda: tensor.cummax(0)[0]
    ours = partial(gl.cumulative, getattr(gl, op), a, axis=0)
    return Case(
        ours, peers, lambda: accumulate(a.astype("g" if a.itemsize == 8 else "f8"), 0), 2 * a.nbytes
    )


CASES: dict[str, Callable[[Count], Case]] = {
    "masked mean f4": partial(masked, "mean", "f4", 0, None),
    "masked max >f4, axis 0": partial(masked, "max", ">f4", None, 0),
    "grouped sum f8, scattered": partial(grouped, "sum", "f8", 0, 100, False),
    "grouped nanmean, scattered": partial(grouped, "nanmean", "f4", 0, 100, False),
    "grouped nanmax, in runs": partial(grouped, "nanmax", "f4", 0, 100, True),
    "grouped nanmean, of rows": partial(grouped, "nanmean", "f4", None, 12, False),
    "rolling nanmean f4": partial(rolling, "nanmean", "f4", 0, 100, 0),
    "rolling max f4": partial(rolling, "max", "f4", 0, 100, 0),
    "rolling std f8, axis 1": partial(rolling, "std", "f8", None, 51, 1),
    "rolling nanmean f4, axis 0": partial(rolling, "nanmean", "f4", None, 30, 0),
    "cumulative sum f4": partial(cumulative, "sum", "f4", 0),
    "cumulative sum f8, axis 0": partial(cumulative, "sum", "f8", None),
    "cumulative max f4": partial(cumulative, "max", "f4", 0),
}
