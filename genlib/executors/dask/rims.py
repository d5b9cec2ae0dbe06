"""Gives each chunk the rims of its neighbours, which its windows reach into."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import dask.array as da
import numpy as np

from genlib.arrays.unwrapping import unmasked
from genlib.executors.dask.chunks import Grid, between, edges, map_chunks
from genlib.executors.dask.operands import Operands
from genlib.runtime.planning.axes import Shape
from genlib.traversals.windows import Stretch, Windows


def with_rims(operands: Operands, over: Windows) -> tuple[Operands, list[Stretch], Grid]:
    """And where each chunk lies, and the chunks without rims.

    They are first joined until a window reaches no further than the next.
    """
    (axis,), behind, ahead = over.reduced, over.behind or 0, over.ahead
    length = operands.shape[axis]
    least = max(behind, ahead, 1) if all(operands.shape) else length
    operands = operands.rechunked({axis: _at_least(operands.grid[axis], least)})
    grid, stretches = operands.grid, []
    for start, end in itertools.pairwise(edges(grid)[axis]):
        before = behind if start else 0
        stretches.append(Stretch(length, start - before, before, ahead if end < length else 0))
    own = axis - len(grid)  # from the end, since an operand may lack the first axes
    arrays = [
        _extended(x, x.ndim + own, stretches)
        if len(stretches) > 1 and x.ndim >= -own and x.shape[own] > 1
        else x
        for x in operands.arrays
    ]
    return operands._replace(arrays=arrays), stretches, grid


def _at_least(sizes: Shape, least: int) -> Shape:
    *starts, end = edges([sizes])[0]
    cuts = [0]
    for start in starts:
        if start - cuts[-1] >= least and end - start >= least:
            cuts.append(start)
    return between([*cuts, end])


def _extended(array: Any, axis: int, stretches: list[Stretch]) -> Any:
    """Each chunk, between the rims of its neighbours. At either end, its own stands in, unused."""
    behind, ahead, outer = stretches[-1].before, stretches[0].after, [slice(None)] * axis

    def with_sizes(sizes: Shape) -> list[Shape]:
        return [sizes if n == axis else own for n, own in enumerate(array.chunks)]

    def shifted(rim: slice, width: int, first: slice, second: slice) -> Any:
        task, grid = functools.partial(_rim, (*outer, rim)), with_sizes((width,) * len(stretches))
        rims = map_chunks("rim", task, [array], array.dtype, grid)
        return da.concatenate([rims[*outer, first], rims[*outer, second]], axis)

    parts = [array] * 3
    if behind:
        parts[0] = shifted(slice(-behind, None), behind, slice(behind), slice(-behind))
    if ahead:
        parts[2] = shifted(slice(ahead), ahead, slice(ahead, None), slice(-ahead, None))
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
