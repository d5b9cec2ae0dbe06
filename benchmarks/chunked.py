"""Reductions of a dask array, beside dask's own and xarray's."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator

import numpy as np

import genlib as gl
from benchmarks.duels import Duel, duel


def chunked() -> Iterator[Duel]:
    if not importlib.util.find_spec("dask"):
        return
    import dask.array as da

    values = np.random.default_rng(0).uniform(1, 100, (8192, 8192)).astype(">f4")
    a = da.from_array(values, (2048, 2048), name=False)
    for op in ("nanmean", "var"):
        for axis in (None, 0):
            ours, theirs = (getattr(library, op)(a, axis) for library in (gl, da))
            name = f"`gl.{op}`, axis {axis}, 16 chunks of 16 MiB of >f4"
            yield duel(name, ours.compute, f"`da.{op}`", theirs.compute, tolerance=1e-4)

    # Four years of daily maps, a year to a chunk, as a climate archive has them.
    maps = values.reshape(-1)[: 1460 * 128 * 256].astype("f4").reshape(1460, 128, 256)
    a, size = da.from_array(maps, (365, 64, 128), name=False), "16 chunks of 11 MiB of f4"
    ours, theirs = gl.median(a, 0), da.median(a, 0)
    yield duel(f"`gl.median`, axis 0, {size}", ours.compute, "`da.median`", theirs.compute)
    if not importlib.util.find_spec("xarray"):
        return
    import xarray as xr

    month = np.arange(1460) % 365 * 12 // 365
    daily = xr.DataArray(a, {"month": ("time", month)}, ("time", "y", "x"))
    ours = gl.grouped(gl.nanmean, daily, by=daily.month, axis="time")
    theirs = daily.groupby("month").mean()
    name = f"`gl.grouped(gl.nanmean)`, 12 months, {size}"
    yield duel(name, ours.compute, "xarray's `groupby`", theirs.compute, tolerance=1e-4)
    ours = gl.rolling(gl.nanmean, daily, window=30, axis="time", min_count=30)
    theirs = daily.rolling(time=30).mean()
    name = f"`gl.rolling(gl.nanmean)`, 30 days, {size}"
    yield duel(name, ours.compute, "xarray's `rolling`", theirs.compute, tolerance=1e-4)
