"""Plans for elementwise work: copies, casts and users' operations."""

from __future__ import annotations

import math
from collections.abc import Sequence

from genlib.runtime.native.protocol import LINE, STREAM
from genlib.runtime.planning.axes import Axis, Shape, arrange, is_nested
from genlib.runtime.planning.program import Nest, Program, assemble
from genlib.runtime.planning.staging import CRITICAL_STRIDE, MAX_CHANNELS, Stream, TileSteps

_DIRECT_ELEMENTS = 1 << 16
_STAGED_BYTES = 16 << 10  # all of a tile's scratch, in half of a small L1 cache
_TRANSPOSED_BYTES = 256 << 10  # from memory, long runs on both sides matter more: fill L2
_MAX_ROWS = 1 << 10
# Above this, the output would push more out of the last-level cache than it could gain there.
_STREAMING_BYTES = 8 << 20
_STREAMING_ROW_BYTES = 2 << 10  # a row's ragged ends go through the cache, and must be rare


def plan_map(
    shape: Shape,
    values: Stream,
    output: Stream,
    *,
    copies: bool = False,
    fresh: bool = False,
    direction: int = 0,
) -> Program:
    """A program that writes the values to the output, the last of the call's arrays.

    `copies` says that their last stage changes nothing, so a change of layout can stand in for it.
    A `direction` of 1 or -1 visits tiles in rising or falling address order, on one thread,
    reading each whole before writing it.
    """
    streams = [*values.arrays(), output]
    axes, offsets = arrange(shape, [stream.strides for stream in streams], output.strides)
    axes = [Axis(1, tuple(s.itemsize for s in streams))] * (2 - len(axes)) + axes
    elements = math.prod(shape)
    uncached = elements * output.itemsize >= _STREAMING_BYTES
    nest = map_nest(axes, streams, values, bool(direction), uncached)
    *sources, target = (nest.place(n, n, offset) for n, offset in enumerate(offsets))
    # A new array's pages are cleared through the cache just before they are written.
    large = uncached and not (fresh or direction)
    large = large and nest.columns * output.itemsize >= _STREAMING_ROW_BYTES
    body, flags = TileSteps(nest, move_flags=STREAM if uncached else 0), STREAM if large else 0
    contiguous = [body.is_contiguous(p, output.itemsize) for p in (sources[0], target)]
    # A transposition writes part of a line to each of many rows. Such rows would evict each other.
    via_scratch = large or (
        nest.rows > 1 and output.itemsize > 4 and target.row_stride % CRITICAL_STRIDE == 0
    )
    if copies and not direction and sum(contiguous) == 1 and not (via_scratch and contiguous[1]):
        body.move(sources[0], target, output.itemsize)
    else:
        is_moved_anyway = copies and not contiguous[1]
        stages = values.stages[:-1] if is_moved_anyway else values.stages
        body.fetch(values._replace(stages=stages), iter(sources), target, flags)
    traffic = 0 if direction else elements * sum(stream.traffic for stream in streams)
    return assemble(nest, body.steps, traffic=traffic, backward=direction < 0)


def safe_direction(shape: Shape, source: Stream, target: Stream, distance: int) -> int:
    """The direction in which an overlapping copy never overwrites what it has yet to read, or 0.

    `distance` is the target's address less the source's.
    """
    axes, offsets = arrange(shape, [source.strides, target.strides], target.strides)
    if not (is_nested(axes, 0, source.itemsize) and is_nested(axes, 1, target.itemsize)):
        return 0
    leads = [distance + offsets[1] - offsets[0], *(a.strides[1] - a.strides[0] for a in axes)]
    if min(leads) >= 0:
        return -1
    return 1 if max(leads) <= 0 and target.itemsize <= source.itemsize else 0


def map_nest(
    axes: list[Axis], streams: Sequence[Stream], values: Stream, in_order: bool, uncached: bool
) -> Nest:
    inner = len(axes) - 1
    row_axis, column_axis = (inner - 1, inner) if in_order else _tile_axes(axes, len(streams))
    rows, columns = axes[row_axis], axes[column_axis]
    moved = [s for n, s in enumerate(streams) if columns.strides[n] != s.itemsize]
    staged = [stage for stream in values.tree()[::-1] for stage in stream.stages]
    scratch = sum(s.itemsize for s in moved) + sum(s.itemsize for s in staged[:-1])
    budget = max(256, _STAGED_BYTES // scratch) if scratch else _DIRECT_ELEMENTS
    pairs = zip(rows.strides, columns.strides, strict=True)
    if not in_order and any(0 < abs(down) < abs(across) for down, across in pairs):
        # Some operand runs down the rows, so the tile must be deep enough to use its lines.
        depth = (4 if uncached else 2) * LINE // min(s.itemsize for s in streams if s.itemsize)
        height = min(rows.extent, max(32, depth))
        if uncached and height > MAX_CHANNELS:
            budget = _TRANSPOSED_BYTES // max(scratch, 1)
        width = min(columns.extent, max(64, budget // height // 64 * 64))
    else:
        width = min(columns.extent, budget // 64 * 64)
        height = min(rows.extent, budget // width, _MAX_ROWS) if width == columns.extent else 1
    return Nest(axes, row_axis, column_axis, height, width)


def _tile_axes(axes: list[Axis], operands: int) -> tuple[int, int]:
    """The row and column axes: along the output if that is long, and across it along an input."""
    inner = len(axes) - 1
    inward = range(inner, -1, -1)
    if axes[inner].extent <= MAX_CHANNELS:
        longer = max(inward, key=lambda n: min(axes[n].extent, 64))
        if longer != inner:
            return inner, longer
    for operand in range(operands - 1):
        closest = min(inward, key=lambda n: abs(axes[n].strides[operand]) or math.inf)
        if closest != inner and axes[closest].extent > 1 and axes[inner].strides[operand]:
            return closest, inner
    return inner - 1, inner
