"""Rolling results, from the rims of neighbouring chunks; and running ones, from their states."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from genlib.backends import partials
from genlib.backends.dask.chunks import between, edges, map_chunks, meta
from genlib.backends.dask.operands import Operands
from genlib.backends.partial_scans import Stretch, scan
from genlib.backends.partials import Partial
from genlib.runtime import pool
from genlib.runtime.planning.axes import Shape
from genlib.runtime.requests import Call
from genlib.storage.arrays import as_source
from genlib.storage.masks import check_unmasked


def rolling(call: Call, operands: Operands) -> Any:
    """Chunks are first joined until a window reaches no further than the next."""
    assert call.request.terms and call.request.terms.reach
    (axis,), (behind, ahead) = call.reduced, call.request.terms.reach
    assert behind is not None
    least = max(behind, ahead, 1) if all(call.whole) else call.length
    operands = operands.rechunked({axis: _at_least(operands.grid[axis], least)})
    grid = operands.grid
    stretches = []
    for start, end in itertools.pairwise(edges(grid)[axis]):
        before = behind if start else 0
        stretches.append(Stretch(start - before, before, ahead if end < call.length else 0))
    if len(stretches) > 1:
        own = axis - len(grid)  # from the end, since an operand may lack the first axes
        operands = operands._replace(
            arrays=[
                _extended(x, x.ndim + own, stretches) if x.ndim >= -own and x.shape[own] > 1 else x
                for x in operands.arrays
            ]
        )
    return operands.map("rolling", functools.partial(_roll, call, stretches), grid=grid)


def running(call: Call, operands: Operands, states: Callable[[Call, Operands], Any]) -> Any:
    (axis,) = call.reduced
    # With query planning, dask has no way to chain chunks.
    operands = operands.rechunked({axis: (call.length,)} if da.array_expr_enabled() else {})
    task = functools.partial(_run_on, call, edges(operands.grid)[axis])
    if len(operands.grid[axis]) == 1:
        return operands.map("cumulative", functools.partial(_roll, call, [Stretch(0)]))
    return operands.map("cumulative", task, others=[_earlier(call, states(call, operands))])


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
    _, before, after = stretches[block_id[axis]]
    used = parts[not before : 2 + bool(after)]
    for part in used:
        check_unmasked(part, "rolling")
    return np.concatenate(used, axis) if len(used) > 1 else used[0]


def _roll(call: Call, stretches: list[Stretch], *chunks: Any, block_id: Shape) -> tuple[Any, ...]:
    sources = [as_source(chunk, call.request.reduction.name) for chunk in chunks]
    return tuple(scan(call, sources, stretches[block_id[call.reduced[0]]]))


def _earlier(call: Call, states: Any) -> Any:
    """For each chunk, the merged states of those before it. A chain lets dask free them in turn."""
    (axis,), name = call.reduced, f"earlier-{tokenize(states)}"
    merge, layer = functools.partial(_merge, call), dict[Any, Any]()
    for index in itertools.product(*map(range, states.numblocks)):
        last = *index[:axis], index[axis] - 1, *index[axis + 1 :]
        layer[name, *index] = (merge, (name, *last), (states.name, *last)) if index[axis] else None
    graph = HighLevelGraph.from_collections(name, layer, [states])
    return da.Array(graph, name, states.chunks, meta=meta(states.ndim, object))


def _merge(call: Call, earlier: Partial | None, last: Partial) -> Partial:
    with pool.alone():
        return last if earlier is None else partials.merge(call, [earlier, last])


def _run_on(call: Call, starts: Shape, *chunks: Any, block_id: Shape) -> tuple[Any, ...]:
    sources = [as_source(chunk, call.request.reduction.name) for chunk in chunks[:-1]]
    return tuple(scan(call, sources, Stretch(starts[block_id[call.reduced[0]]]), chunks[-1]))
