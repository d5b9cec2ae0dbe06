"""How a task's results follow from chunks: from each alone, merged, with rims, or regrouped."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from genlib.arrays.places import needs_sizes
from genlib.arrays.sources import as_source
from genlib.executors import pieces
from genlib.executors.dask import shuffling
from genlib.executors.dask.chunks import (
    Grid,
    collapsed,
    edges,
    in_whole_blocks,
    map_chunks,
    merged,
    meta,
)
from genlib.executors.dask.operands import Operands
from genlib.executors.dask.rims import Stretches, with_rims
from genlib.executors.pieces import Way
from genlib.operations.protocol import Pass, Task
from genlib.runtime import pool
from genlib.runtime.planning.axes import Shape
from genlib.traversals.blocks import Blocks
from genlib.traversals.groups import Groups
from genlib.traversals.over import Over
from genlib.traversals.patches import Patches, Stretch


def result_tuples(task: Task) -> Any:
    """An array whose chunks are tuples of results, in which no axis is lost."""
    operands = Operands.of(task.name, [*task.sources, task.keep, task.labels])
    over, piece = task.over, pieces.blank(task)
    if all(len(operands.grid[n]) == 1 for n in over.reduced):
        return _each(piece, operands)
    way, passes = pieces.way_for(task)
    if isinstance(over, Patches) and way is Way.RIMS:
        return _each(piece, *with_rims(operands, over))
    if isinstance(over, Blocks):
        cuts = {n: in_whole_blocks(operands.grid[n], over.sides[n]) for n in over.reduced}
        return _each(piece, operands.rechunked(cuts))
    if way is Way.WHOLE and isinstance(over, Groups) and not task.operation.order:
        return _shuffled(piece, operands, over)
    # With query planning, dask has no way to chain chunks.
    is_chain = way is Way.CHAINED
    if way is Way.WHOLE or (is_chain and da.array_expr_enabled()):
        return _each(piece, _in_whole_slices(operands, over.reduced))
    later = tuple(sorted(over.reduced)[1:])
    if task.operation.order and any(len(operands.grid[n]) > 1 for n in later):
        operands = _in_whole_slices(operands, later)  # so that each chunk follows the last
    return (_chained if is_chain else _merged)(
        piece, operands.rechunked({}) if is_chain else operands, passes
    )


def _each(
    piece: Task, operands: Operands, stretches: Stretches | None = None, grid: Grid | None = None
) -> Any:
    """`grid` is that of the operands without any rims."""
    grid = grid or operands.grid
    run = functools.partial(_results, piece, edges(grid), stretches)
    return operands.map(piece.name, run, grid=_results_grid(piece.over, grid))


def _merged(piece: Task, operands: Operands, passes: list[Pass]) -> Any:
    known = list[Any]()
    for each in passes:
        partials = _partials(piece, operands, each, known)
        known = [_concluded(piece.name, piece.over, partials, each, known)]
    return known[0]


def _chained(piece: Task, operands: Operands, passes: list[Pass]) -> Any:
    """Each chunk goes on from the merged partials of those before it, which dask frees in turn."""
    (only,), (axis,) = passes, piece.over.reduced
    partials = _partials(piece, operands, only, [])
    name, layer = f"earlier-{tokenize(partials)}", dict[Any, Any]()
    merge = functools.partial(_merge_two, only.merge)
    for index in itertools.product(*map(range, partials.numblocks)):
        last = *index[:axis], index[axis] - 1, *index[axis + 1 :]
        layer[name, *index] = (
            (merge, (name, *last), (partials.name, *last)) if index[axis] else None
        )
    graph = HighLevelGraph.from_collections(name, layer, [partials])
    earlier = da.Array(graph, name, partials.chunks, meta=meta(partials.ndim, object))
    starts = edges(operands.grid)
    stretches = {axis: [Stretch(starts[axis][-1], start) for start in starts[axis][:-1]]}
    run = functools.partial(_results, piece, starts, stretches)
    return operands.map(piece.name, run, others=[earlier])


def _shuffled(piece: Task, operands: Operands, over: Groups) -> Any:
    count = min(over.size or 1, shuffling.USUAL_RANGES)
    grid = _with_whole_slices(operands := operands.rechunked({}), over.reduced, count)
    operands = operands.rechunked({n: x for n, x in enumerate(grid) if n not in over.reduced})
    itemsize, results = _widest(operands).itemsize, []
    for groups in shuffling.ranges(over, operands.grid, itemsize):
        total = _partials(piece, operands, each := shuffling.pass_for(piece, groups), [])
        results.append(_concluded(piece.name, over.changed(size=len(groups)), total, each, []))
    return da.concatenate(results, over.reduced[0])


def _concluded(name: str, over: Over, partials: Any, each: Pass, known: list[Any]) -> Any:
    total = merged(name, partials, each.merge, over.reduced)
    conclude, grid = functools.partial(_conclude, each.conclude), _results_grid(over, total.chunks)
    return map_chunks(name, conclude, [total, *known], object, grid)


def _in_whole_slices(operands: Operands, reduced: Shape) -> Operands:
    if math.isnan(sum(operands.shape)):
        raise needs_sizes(operands.name)
    operands = operands.rechunked({})
    return operands.rechunked(dict(enumerate(_with_whole_slices(operands, reduced))))


def _with_whole_slices(operands: Operands, reduced: Shape, shares: int = 1) -> Grid:
    """The other axes are cut finer, if a share of a chunk would pass the size that dask aims at."""
    shape, widest, limit = operands.shape, _widest(operands), shares * shuffling.chunk_limit()
    grid = [(shape[n],) if n in reduced else sizes for n, sizes in enumerate(operands.grid)]
    if grid == operands.grid or math.prod(map(max, grid)) * widest.itemsize <= limit:
        return grid
    wanted = tuple(-1 if n in reduced else "auto" for n in range(len(shape)))
    return da.core.normalize_chunks(wanted, shape, limit, widest, tuple(grid))  # type: ignore[no-any-return]


def _widest(operands: Operands) -> Any:
    return max((x.dtype for x in operands.arrays), key=lambda dtype: dtype.itemsize)


def _results_grid(over: Over, grid: Grid) -> list[Shape]:
    if isinstance(over, Blocks):
        return [
            tuple(-(-n // side) for n in sizes)
            for sizes, side in zip(grid, over.sides, strict=True)
        ]
    extents = over.extents(tuple(map(sum, grid)))
    return [(extents[n],) if n in over.replaced else sizes for n, sizes in enumerate(grid)]


def _partials(piece: Task, operands: Operands, each: Pass, known: list[Any]) -> Any:
    take = functools.partial(_take, piece, edges(operands.grid), each.take)
    grid = collapsed(operands.grid, piece.over.reduced)
    return operands.map(f"{piece.name}-part", take, grid=grid, others=known)


def _of_chunks(piece: Task, chunks: Sequence[Any]) -> Task:
    *sources, keep, labels = (None if x is None else as_source(x, piece.name) for x in chunks)
    return piece._replace(sources=sources, keep=keep, labels=labels)  # type: ignore[arg-type]


def _start(starts: list[Shape], block_id: Shape) -> Shape:
    return tuple(along[n] for along, n in zip(starts, block_id, strict=True))


def _results(
    piece: Task,
    starts: list[Shape],
    stretches: Stretches | None,
    chunks: Sequence[Any],
    earlier: Any = None,
    *,
    block_id: Shape,
) -> tuple[Any, ...]:
    own = {axis: each[block_id[axis]] for axis, each in (stretches or {}).items()}
    place = _start(starts, block_id), tuple(x[-1] for x in starts)
    return pieces.results_alone(_of_chunks(piece, chunks), *place, own, earlier)


def _take(
    piece: Task, starts: list[Shape], take: Any, chunks: Any, known: Any = None, *, block_id: Shape
) -> Any:
    return take(_of_chunks(piece, chunks), _start(starts, block_id), known)


def _conclude(conclude: Any, partial: Any, known: Any = None, *, block_id: Shape) -> Any:
    return conclude(partial, known)


def _merge_two(merge: Any, earlier: Any, last: Any) -> Any:
    with pool.alone():
        return last if earlier is None else merge([earlier, last])
