"""Histograms: each chunk's counts, added up by dask's own tree."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.api import histograms as host
from genlib.api.dispatch import reduce_array
from genlib.api.real_values import RealValues
from genlib.backends.dask.chunks import collapsed, map_chunks, merged
from genlib.backends.dask.operands import Operands
from genlib.order.edges import Bins, Ends, bins_of_extent
from genlib.runtime.planning.axes import Shape


def histogram(given: RealValues, weights: Any, bins: Bins | int, density: bool) -> tuple[Any, Any]:
    """`bins` is their number, if a first pass must find the values' range."""
    operands = Operands.of("histogram", [given.numbers, given.keep, weights])
    task: Callable[..., np.ndarray]
    if isinstance(bins, Bins):
        edges, count = da.from_array(bins.edges.copy(), -1), bins.size
        task, others = functools.partial(_bin, bins=bins), []
    else:
        finish = functools.partial(_bins_of_all, bins)
        others = [_over_all(operands, "range", _extent, _widest, finish)]
        edges, count = map_chunks("edges", _edges, others, np.float64, [(bins + 1,)]), bins
        task = _bin
    totals = _over_all(operands, "counts", task, added, added, others)
    counts = _as_vector(totals, np.int64 if weights is None else np.float64, count)
    if density:
        return map_chunks("density", _density, [counts, edges], np.float64, [(count,)]), edges
    return counts, edges


def bincount(given: RealValues, weights: Any, minlength: int) -> Any:
    """Its length is not known until it is computed."""
    operands = Operands.of("bincount", [given.numbers, given.keep, weights])
    totals = _over_all(operands, "counts", functools.partial(_count, minlength), added, added)
    return _as_vector(totals, np.int64 if weights is None else np.float64, math.nan)


def added(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Those that are short along their first axis count as if zeros followed."""
    longest = max(tables, key=len)
    stacked = np.zeros((len(tables), *longest.shape), longest.dtype)
    for row, table in zip(stacked, tables, strict=True):
        row[: len(table)] = table
    total: np.ndarray = reduce_array("sum", stacked, 0, False)
    return total


def _over_all(
    operands: Operands,
    step: str,
    task: Callable[..., Any],
    merge: Callable[[list[Any]], Any],
    finish: Callable[[list[Any]], Any],
    others: Sequence[Any] = (),
) -> Any:
    name, grid = f"{operands.name}-{step}", collapsed(operands.grid, range(len(operands.grid)))
    return merged(name, operands.map(name, task, grid=grid, others=others), merge, finish)


def _as_vector(holder: Any, dtype: Any, length: Any) -> Any:
    return map_chunks("vector", _held, [holder], dtype, [(length,)])


def _held(vector: np.ndarray, block_id: Shape) -> np.ndarray:
    return vector


def _extent(values: Any, keep: Any, weights: Any, block_id: Shape) -> Ends | None:
    return host.extent(RealValues.of("histogram", values, keep))


def _widest(extents: list[Ends | None]) -> Ends | None:
    ends = [end for extent in extents for end in extent or ()]
    return (min(ends), max(ends)) if ends else None


def _bins_of_all(count: int, extents: list[Ends | None]) -> Bins:
    return bins_of_extent(count, _widest(extents))


def _edges(bins: Bins, block_id: Shape) -> np.ndarray:
    return bins.edges


def _bin(values: Any, keep: Any, weights: Any, bins: Bins, *, block_id: Shape) -> np.ndarray:
    given, weighing, _ = host.weighed("histogram", values, weights, keep)
    return host.binned(given, weighing, bins)


def _density(counts: np.ndarray, edges: np.ndarray, block_id: Shape) -> np.ndarray:
    return Bins(edges).density(counts)


def _count(minlength: int, values: Any, keep: Any, weights: Any, block_id: Shape) -> np.ndarray:
    return host.counted(values, weights, minlength, keep)
