"""Cases for medians, quantiles, sigma clipping and histograms."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import genlib as gl
from benchmarks.cases import Case, Count
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work


def _sky(count: Count, dtype: str, frames: int | None = 0) -> np.ndarray:
    """Noise about one level, and some stars. A vector; or so many rows, a square for None."""
    rng, size = np.random.default_rng(0), count(np.dtype(dtype).itemsize)
    a = 120 + 12 * rng.standard_normal(size, "f4")
    a[::97] += 100 if dtype == "u1" else 5000
    a = a.clip(0, 255 if dtype == "u1" else None).astype(dtype)
    rows = math.isqrt(size) if frames is None else frames
    return a[: size - size % rows].reshape(rows, -1) if rows else a


def _on_native(function: Callable[..., object], a: np.ndarray, axis: int | None) -> object:
    return function(a.astype(a.dtype.newbyteorder("="), copy=False), axis)


def median(op: str, dtype: str, frames: int | None, axis: int | None, count: Count) -> Case:
    a = _sky(count, dtype, frames)
    if op.startswith("nan"):
        a.flat[7::53] = np.nan
    peers: dict[str, Work] = {"numpy": partial(getattr(np, op), a, axis)}
    for name in {"bottleneck", "reducers"} & INSTALLED.keys():
        peers[name] = partial(_on_native, getattr(INSTALLED[name], op), a, axis)
    return Case(
        partial(getattr(gl, op), a, axis),
        peers,
        lambda: getattr(np, op)(a.astype("f8"), axis),
        a.nbytes,
    )


def quantiles(count: Count) -> Case:
    a, q = _sky(count, "f4"), [0.01, 0.5, 0.99]
    names = {"numpy", "reducers"} & INSTALLED.keys()
    peers: dict[str, Work] = {name: partial(INSTALLED[name].quantile, a, q) for name in names}
    return Case(partial(gl.quantile, a, q), peers, lambda: np.quantile(a.astype("f8"), q), a.nbytes)


def _clipped_mean(a: np.ndarray, axis: int | None) -> np.ndarray:
    left = a.copy()
    for _ in range(5):
        centre, reach = np.nanmedian(left, axis), 3 * np.nanstd(left, axis)
        if not (outliers := abs(left - centre) > reach).any():
            break
        left[outliers] = np.nan
    return np.nanmean(left, axis)


def clipped(frames: int, axis: int | None, count: Count) -> Case:
    a = _sky(count, "f4", frames)
    peers: dict[str, Work] = {"numpy": partial(_clipped_mean, a, axis)}
    if library := INSTALLED.get("reducers"):
        combine = library.sigclip_combine if frames else library.sigclip_combine_1d
        peers["reducers"] = partial(combine, a, combine="mean")
    if "astropy" in INSTALLED:
        stats = importlib.import_module("astropy.stats").sigma_clipped_stats
        peers["astropy"] = lambda: stats(a, axis=axis)[0]

    def exact() -> Any:
        wide = a.astype("f8")
        return stats(wide, axis=axis)[0] if "astropy" in peers else _clipped_mean(wide, axis)

    return Case(lambda: gl.sigma_clipped_stats(a, axis).mean, peers, exact, a.nbytes)


def histogram(dtype: str, count: Count) -> Case:
    a, bins, span = _sky(count, dtype), 40, (90.0, 150.0)
    peers: dict[str, Work] = {"numpy": lambda: np.histogram(a, bins, span)[0]}
    if library := INSTALLED.get("fast_histogram"):
        peers["fast_histogram"] = partial(library.histogram1d, a, bins, span)
    if (torch := INSTALLED.get("torch")) and a.dtype.isnative:
        peers["torch"] = partial(torch.histc, torch.from_numpy(a), bins, *span)
    return Case(
        lambda: gl.histogram(a, bins, span)[0],
        peers,
        lambda: np.histogram(a.astype("f8"), bins, span)[0],
        a.nbytes,
    )


def bincount(count: Count) -> Case:
    a = _sky(count, "u1")
    peers: dict[str, Work] = {"numpy": partial(np.bincount, a)}
    if torch := INSTALLED.get("torch"):
        peers["torch"] = partial(torch.bincount, torch.from_numpy(a))
    return Case(partial(gl.bincount, a), peers, lambda: np.bincount(a), a.nbytes)


CASES: dict[str, Callable[[Count], Case]] = {
    "median f4": partial(median, "median", "f4", 0, None),
    "median >i2": partial(median, "median", ">i2", 0, None),
    "nanmedian f8": partial(median, "nanmedian", "f8", 0, None),
    "3 quantiles f4": quantiles,
    "median f4 square, axis 1": partial(median, "median", "f4", None, 1),
    "median of 9 frames f4": partial(median, "median", "f4", 9, 0),
    "median of 100 frames >i2": partial(median, "median", ">i2", 100, 0),
    "nanmedian of 31 frames f4": partial(median, "nanmedian", "f4", 31, 0),
    "sigma clip f4": partial(clipped, 0, None),
    "sigma clip of 21 frames f4": partial(clipped, 21, 0),
    "histogram f4": partial(histogram, "f4"),
    "histogram >i2": partial(histogram, ">i2"),
    "bincount u1": bincount,
}
