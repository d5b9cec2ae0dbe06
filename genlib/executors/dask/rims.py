"""Gives each chunk the rims of its neighbours, which its windows reach into."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np

from genlib.arrays.unwrapping import unmasked
from genlib.executors.dask.chunks import Grid, between, edges, map_chunks
from genlib.executors.dask.operands import Operands
from genlib.executors.pieces import stretch_of
from genlib.runtime.planning.axes import Shape
from genlib.traversals.patches import Patches, Stretch

Stretches = Mapping[int, list[Stretch]]  # of each chunk, along the axes that are cut


def with_rims(operands: Operands, over: Patches) -> tuple[Operands, Stretches, Grid]:
    """And where each chunk lies, and the chunks without rims.

    They are first joined until a window reaches no further than the next.
    """
    shape, wraps = operands.shape, over.edges.mode == "wrap"
    least = {n: max(x) + 1 if all(shape) else shape[n] for n, x in over.reaches.items()}
    operands = operands.rechunked({n: _at_least(operands.grid[n], x) for n, x in least.items()})
    grid, arrays, stretches = operands.grid, operands.arrays, dict[int, list[Stretch]]()
    for axis in (n for n in over.reaches if len(grid[n]) > 1):
        pairs = itertools.pairwise(edges(grid)[axis])
        stretches[axis] = own = [stretch_of(over, axis, shape[axis], *x) for x in pairs]
        back = axis - len(grid)  # from the end, since an operand may lack the first axes
        arrays = [
            _extended(x, x.ndim + back, own, wraps) if x.ndim >= -back and x.shape[back] > 1 else x
            for x in arrays
        ]
    return operands._replace(arrays=arrays), stretches, grid


def _at_least(sizes: Shape, least: int) -> Shape:
    *starts, end = edges([sizes])[0]
    cuts = [0]
    for start in starts:
        if start - cuts[-1] >= least and end - start >= least:
            cuts.append(start)
    return between([*cuts, end])


def _extended(array: Any, axis: int, stretches: list[Stretch], wraps: bool) -> Any:
    """Each chunk, between its neighbours' rims. At an end that has none, its own stands in."""
    behind, ahead, outer = stretches[-1].before, stretches[0].after, [slice(None)] * axis

    def with_sizes(sizes: Shape) -> list[Shape]:
        return [sizes if n == axis else own for n, own in enumerate(array.chunks)]

    def shifted(rim: slice, width: int, first: slice, second: slice) -> Any:
        task, grid = functools.partial(_rim, (*outer, rim)), with_sizes((width,) * len(stretches))
        rims = map_chunks("rim", task, [array], array.dtype, grid)
        return da.concatenate([rims[*outer, first], rims[*outer, second]], axis)

    parts = [array] * 3
    if behind:
        last = slice(-behind, None)
        parts[0] = shifted(last, behind, last if wraps else slice(behind), slice(-behind))
    if ahead:
        first = slice(ahead)
        parts[2] = shifted(
            first, ahead, slice(ahead, None), first if wraps else slice(-ahead, None)
        )
    sizes = tuple(
        x.before + n + x.after for x, n in zip(stretches, array.chunks[axis], strict=True)
    )
    task = functools.partial(_join, axis, stretches)
    return map_chunks("overlap", task, parts, array.dtype, with_sizes(sizes))


def _rim(index: tuple[slice, ...], chunk: np.ndarray, block_id: Shape) -> np.ndarray:
    return chunk[index].copy()  # or it would keep all of the chunk in memory


def _join(axis: int, stretches: list[Stretch], *parts: np.ndarray, block_id: Shape) -> np.ndarray:
    _, _, before, after = stretches[block_id[axis]]
    used = [unmasked(x, "rolling").values for x in parts[not before : 2 + bool(after)]]
    return np.concatenate(used, axis) if len(used) > 1 else used[0]
