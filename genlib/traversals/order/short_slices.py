"""Plans for slices that fit in cache. Each thread gathers a few into a table, and orders them.

The table has a slice in each column, for the sorting network, or in each row, for selection. Values
that already lie like that are read where they are.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from genlib.runtime.format import Format
from genlib.runtime.native.protocol import COLUMNS, LINE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, arrange, packed_strides
from genlib.runtime.planning.program import Nest, Operand, Program, Step, assemble, round_up
from genlib.runtime.planning.routes import copier
from genlib.runtime.planning.staging import CRITICAL_STRIDE, Stream, TileSteps, guide_of
from genlib.traversals.order.readings import NO_MASK, PAD, TILE_ELEMENTS, Reading, ranking_bytes

MAX_KEY_BYTES = 1 << 20  # of a slice
_ALWAYS_NETWORK = 32  # elements
# The network's time for an element grows as the square of a slice's logarithm. Selection is quicker
# past this length, or past so many bytes where it would be the one that needs a transposition.
_NETWORK_LENGTH = 256
_NETWORK_BYTES = 2 << 10
_TABLE_BYTES = 1 << 20
_LONG_RUN = 32
_FRAME_RUN = 2048  # elements: shorter runs of many frames are much slower from memory
_WORK_PER_BYTE = 4  # beside a plain read, for the number of threads to wake


class Output(NamedTuple):
    """Some rows of results, which the kernel writes as items of `itemsize`."""

    rows: int
    row_stride: int
    itemsize: int
    stream: Stream


def plan_slices(reading: Reading, reduced: Shape, kernel: str, outputs: list[Output]) -> Program:
    """A program over the rounds' arrays, the outputs and then the settings."""
    rounds, size = reading.streams(), reading.to.itemsize
    arrays = [each for inputs in rounds for stream in inputs for each in stream.arrays()]
    strides = [x.strides for x in (*arrays, *(each.stream for each in outputs))]
    axes, offsets = arrange(reading.shape, strides, guide_of(arrays), reduced)
    for is_reduced in (True, False):
        if not any(axis.reduced == is_reduced for axis in axes):
            axes.insert(0, Axis(1, (0,) * len(strides), is_reduced))
    run = math.prod(axis.extent for axis in axes if axis.reduced)
    length, kept, along = run * len(rounds), _tile_axis(axes, False), _tile_axis(axes, True)
    longest = _NETWORK_BYTES // size if kept > along or run == 1 else _NETWORK_LENGTH
    fills_lanes = 2 * axes[kept].extent * size >= LINE
    is_network = length <= (longest if fills_lanes else _ALWAYS_NETWORK)
    most = _TABLE_BYTES // max(length * size, 16 * outputs[0].rows)
    # Blocks, and rows that are taken, are slow to read down a column. They are turned afterwards.
    is_read_in_place = any(x.traffic and not x.itemsize for x in arrays)
    keeps_rows = is_read_in_place and kept > along and min(most, axes[kept].extent) >= _LONG_RUN
    is_across = is_network or keeps_rows or axes[along].extent < min(_LONG_RUN, axes[kept].extent)
    is_direct = (
        axes[along].extent == length
        and is_across == is_network
        and not any(x.stages for x in rounds[0])
        and all(
            x.itemsize == stride
            for x, stride in zip(
                rounds[0], axes[kept if is_across else along].strides, strict=False
            )
        )
    )
    nest = _nest(axes, kept, along, is_across, is_direct, max(1, most), length)
    places = [nest.place(n, n, offset) for n, offset in enumerate(offsets)]
    across, body = COLUMNS if is_across else ROWS, TileSteps(nest)

    tables = places[: len(rounds[0])]
    if not is_direct:
        tables = [_table(nest, length, x.itemsize, is_network) for x in reading.formats]
        sources, mark = iter(places), nest.scratch
        for turn, inputs in enumerate(rounds):
            for stream, dtype, table in zip(inputs, reading.formats, tables, strict=True):
                nest.scratch = mark
                _gather(body, stream, dtype, sources, _part(nest, table, turn * run, is_network))

    work_bytes = (
        round_up(length, 8) * LINE + PAD if is_network else ranking_bytes(length, reading.to)
    )
    work = Operand(SCRATCH, nest.reserve(work_bytes) + PAD, 0, 0)
    landings, ending = [], list[Step]()
    for output, target in zip(outputs, places[len(arrays) :], strict=True):
        stride, tiling = (
            target.stride if is_across else target.row_stride,
            TileSteps(nest, output.rows, across),
        )
        target = target._replace(row_stride=output.row_stride, stride=stride)
        landings.append(tiling.landing(output.itemsize, output.stream.stages, target))
        tiling.deliver([landings[-1]], output.stream.stages, target)
        ending += tiling.steps
    operands = [*[*tables, NO_MASK][:2], work, Operand(len(places), 0, 0, 0), *landings]
    code = reading.kernel(f"{kernel}_{'column' if is_network else 'row'}")
    ending.insert(0, Step(code, operands, length, across))
    return assemble(nest, body.steps, ending, traffic=_WORK_PER_BYTE * reading.size * size)


def _tile_axis(axes: Sequence[Axis], reduced: bool) -> int:
    """The innermost axis of one kind that is long enough for vectors, or else the longest."""
    inward = (n for n in reversed(range(len(axes))) if axes[n].reduced == reduced)
    return max(inward, key=lambda n: min(axes[n].extent, _LONG_RUN))


def _nest(
    axes: list[Axis],
    kept: int,
    along: int,
    is_across: bool,
    is_direct: bool,
    most: int,
    length: int,
) -> Nest:
    """The kept axes come first. `most` slices fit in the table."""
    depth = axes[along].extent
    if is_across:
        slices = max(TILE_ELEMENTS // length, LINE if along > kept else _FRAME_RUN) // 64 * 64
    else:  # whole lines, if the slices are interleaved
        slices = max(TILE_ELEMENTS // length, LINE if kept > along else 1)
    slices = min(slices, most // 16 * 16 or most, axes[kept].extent)
    depth = depth if is_direct else min(depth, max(1, TILE_ELEMENTS // slices))
    order = sorted(range(len(axes)), key=lambda n: (axes[n].reduced, n == along))
    ordered, kept, along = [axes[n] for n in order], order.index(kept), order.index(along)
    if is_across:
        return Nest(ordered, along, kept, depth, slices)
    return Nest(ordered, kept, along, slices, depth)


def _table(nest: Nest, length: int, itemsize: int, is_network: bool) -> Operand:
    slices = nest.rows if nest.axes[nest.column_axis].reduced else nest.columns
    rows, columns = (length, slices) if is_network else (slices, length)
    pitch = round_up(columns * itemsize, LINE)
    pitch += LINE * (pitch % CRITICAL_STRIDE == 0)
    return Operand(SCRATCH, nest.reserve(rows * pitch), pitch, itemsize)


def _part(nest: Nest, table: Operand, first: int, is_network: bool) -> Operand:
    """Where each tile of a round goes in the table. The round starts at element `first`."""
    down, beside = (table.row_stride, table.stride)[:: 1 if is_network else -1]
    steps = packed_strides(tuple(x.extent if x.reduced else 1 for x in nest.axes), down)
    strides = tuple(step * axis.reduced for step, axis in zip(steps, nest.axes, strict=True))
    row_stride, stride = (down, beside)[:: 1 if nest.axes[nest.row_axis].reduced else -1]
    return Operand(SCRATCH, table.offset + first * down, row_stride, stride, strides)


def _gather(
    tiling: TileSteps, stream: Stream, dtype: Format, places: Iterator[Operand], target: Operand
) -> None:
    if stream.stages:
        tiling.fetch(stream, places, target)
        return
    place = next(places)
    if all(tiling.is_contiguous(x, dtype.itemsize) for x in (place, target)):
        tiling.add(copier(dtype).kernel, place, target)
    else:
        tiling.move(place, target, dtype.itemsize)
