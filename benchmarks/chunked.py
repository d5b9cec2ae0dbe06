"""Reductions of a dask array, beside dask's own."""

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
