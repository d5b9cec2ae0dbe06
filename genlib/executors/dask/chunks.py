"""Arithmetic on chunks' sizes, and the few graph operations that all else is built from."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from genlib.runtime import pool
from genlib.runtime.planning.axes import Shape

Grid = Sequence[Shape]  # the chunks' sizes along each axis


def chunks_of(arrays: Sequence[Any]) -> list[Shape]:
    """The chunks of what aligned arrays broadcast to."""
    axes = itertools.zip_longest(*(x.chunks[::-1] for x in arrays), fillvalue=(1,))
    return [max(sizes, key=(1,).__ne__) for sizes in axes][::-1]


def edges(grid: Grid) -> list[Shape]:
    """Where each chunk starts, along each axis. It is NaN after a chunk of unknown size."""
    return [tuple(itertools.accumulate(sizes, initial=0)) for sizes in grid]


def between(cuts: Iterable[int]) -> Shape:
    """The chunks that have these edges, of which none is empty unless the axis is."""
    return tuple(b - a for a, b in itertools.pairwise(sorted(set(cuts)))) or (0,)


def in_whole_blocks(sizes: Shape, block: int) -> Shape:
    """Each edge but the last moves back to the start of the block that it cuts."""
    *starts, end = edges([sizes])[0]
    return between([*(start - start % block for start in starts), end])


def collapsed(grid: Grid, axes: Sequence[int]) -> list[Shape]:
    """The chunks of results that each chunk gives alone."""
    return [(1,) * len(sizes) if n in axes else sizes for n, sizes in enumerate(grid)]


def recut(array: Any, grid: Grid) -> Any:
    if array.size:
        return array.rechunk(tuple(grid))
    return da.empty(array.shape, chunks=tuple(grid), dtype=array.dtype)  # `rechunk` may skip it


def meta(rank: int, dtype: Any, is_masked: bool = False) -> np.ndarray:
    like = np.empty((0,) * rank, dtype)
    return np.ma.array(like) if is_masked else like


def map_chunks(
    name: str,
    task: Callable[..., Any],
    arrays: Sequence[Any],
    dtype: Any,
    grid: Grid | None = None,
    is_masked: bool = False,
) -> Any:
    """`task` takes a chunk of each array, and their `block_id`. A `grid` may add leading axes."""
    grid = chunks_of(arrays) if grid is None else grid
    named = {"name" if da.array_expr_enabled() else "token": name}
    like = meta(len(grid), dtype, is_masked)
    return da.map_blocks(functools.partial(_alone, task), *arrays, chunks=grid, meta=like, **named)


def _alone(task: Callable[..., Any], *chunks: Any, block_id: Shape = ()) -> Any:
    with pool.alone():
        return task(*chunks, block_id=block_id)


def merged(name: str, pieces: Any, merge: Callable[[list[Any]], Any], axes: Sequence[int]) -> Any:
    """Dask's tree, over chunks that are any objects but lists. The axes stay, with one chunk."""
    of_all = functools.partial(_of_all, merge)
    options = {
        "dtype": object,
        "concatenate": False,
        "name": name,
        "meta": meta(pieces.ndim, object),
    }
    return da.reduction(pieces, _as_it_is, of_all, tuple(axes), True, combine=of_all, **options)


def _as_it_is(piece: Any, axis: Shape, keepdims: bool) -> Any:
    return piece


def _of_all(
    function: Callable[[list[Any]], Any],
    nested: Any,
    axis: Shape,
    keepdims: bool,
    computing_meta: bool = False,
) -> Any:
    if computing_meta:
        return nested
    with pool.alone():
        return function(list(flatten([nested])))
