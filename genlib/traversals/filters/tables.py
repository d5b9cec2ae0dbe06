"""The plan that every filter shares: gather a box with its rims, sweep over it, and copy it out.

A box lies flat in a thread's scratch, so a neighbour along any axis is a fixed distance away. The
result for a window goes where its first element is. The input is padded, so all boxes are alike,
and only the copy out knows where the array ends.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from genlib.runtime import registry
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import BOUNDED, LINE, NOWHERE, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, packed_strides
from genlib.runtime.planning.program import (
    CONSTANTS,
    Nest,
    Operand,
    Program,
    Step,
    assemble,
    round_up,
)
from genlib.runtime.planning.routes import Stage, copier, onward
from genlib.runtime.planning.staging import Stream, TileSteps
from genlib.runtime.sources import View

NO_TABLE = Operand(NOWHERE, 0, 0, 0)
_TILE_ELEMENTS = 1 << 12
_ALIGNED = 32  # elements: a row is whole vectors of any kind
_OVERRUN = 512  # elements that a sweep may pass its end by
_SWEPT_TOGETHER = 128  # at most
_WORK_BYTES = 16  # that a plain read would move in the time of one result


class Tables:
    """Collects the steps for a box. `valid` is how much of it holds what is wanted, so far."""

    def __init__(
        self, shape: Shape, sides: Shape, box: Shape, order: Sequence[int], is_dense: bool
    ) -> None:
        """`shape` is that of the results, and `order` lists the axes, outermost first."""
        self.shape, self.sides, self.box, self.order = shape, sides, box, order
        self.valid = [x + side - 1 for x, side in zip(box, sides, strict=True)]
        room, last = [*self.valid], order[-1]
        if not is_dense and room[last] > 2 * _ALIGNED:
            room[last] = round_up(room[last], _ALIGNED)
        self.pitches, self.size = packed_strides(tuple(room), 1, order), math.prod(room)
        self.pitch = room[last]
        self._axes = [n for n in order if shape[n] > 1 or sides[n] > 1 or n == last]
        boxes = [Axis(-(-shape[n] // box[n]), ()) for n in self._axes]
        inside = [Axis(1, (), True), *(Axis(self.valid[n], (), True) for n in self._axes)]
        columns, rank = min(inside[-1].extent, _TILE_ELEMENTS), len(boxes) + len(inside)
        rows = min(inside[-2].extent, _TILE_ELEMENTS // columns)
        self.nest = Nest([*boxes, *inside], rank - 2, rank - 1, rows, columns)
        self.gathering, self.sweeps = TileSteps(self.nest), list[Step]()
        self._constants = bytearray()
        self._inputs: list[tuple[Stream, Format, list[Operand]]] = []
        self._targets: list[tuple[View, int]] = []

    def connect(
        self, streams: Sequence[Stream], formats: Sequence[Format], targets: Sequence[View]
    ) -> int:
        """The program's arrays are the streams', and then the targets. Returns their number."""
        count = 0
        for stream, dtype in zip(streams, formats, strict=True):
            places = [self.place(n, x.strides) for n, x in enumerate(stream.arrays(), count)]
            self._inputs.append((stream, dtype, places))
            count += len(places)
        self._targets = [(x, n) for n, x in enumerate(targets, count)]
        return count + len(targets)

    def place(self, source: int, strides: Shape, offset: int = 0) -> Operand:
        """Of something that has these strides along the padded array, for a step on each tile."""
        inside = 0, *(strides[n] for n in self._axes)
        return Operand(source, offset, inside[-2], inside[-1], (*self._between(strides), *inside))

    def table(self, itemsize: int, count: int = 1) -> Operand:
        """For sweeps. Further ones of its `count` follow it, `table_bytes` apart."""
        offset = self.nest.reserve(count * self.table_bytes(itemsize))
        return Operand(SCRATCH, offset, self.pitch * itemsize, itemsize)

    def table_bytes(self, itemsize: int) -> int:
        slid = (x for x, side in zip(self.pitches, self.sides, strict=True) if side > 1)
        return round_up((self.size + max(slid, default=0) + _OVERRUN) * itemsize, LINE)

    def in_tiles(self, table: Operand) -> Operand:
        """Where each tile goes in a table."""
        inside = 0, *(self.pitches[n] * table.stride for n in self._axes)
        return Operand(*table[:2], inside[-2], inside[-1], (0,) * len(self._axes) + inside)

    def tiles(self) -> list[Operand]:
        """Of every input, for a step on each."""
        return [self.gathering.fetch(x, iter(places)) for x, _, places in self._inputs]

    def gathered(self, number: int) -> Operand:
        """A table of one input."""
        stream, dtype, places = self._inputs[number]
        table, stages = self.table(dtype.itemsize), stream.stages or [copier(dtype)]
        self.gathering.fetch(stream._replace(stages=stages), iter(places), self.in_tiles(table))
        return table

    def constant(self, data: bytes, row_stride: int = 0, stride: int = 0) -> Operand:
        offset = len(self._constants)
        self._constants += data + bytes(-len(data) % 8)
        return CONSTANTS._replace(offset=offset, row_stride=row_stride, stride=stride)

    def distances(self, sides: Sequence[int]) -> np.ndarray:
        """From a window's first element to each, in the window's own shape."""
        steps = (np.arange(side) * pitch for side, pitch in zip(sides, self.pitches, strict=True))
        return sum(np.ix_(*steps), np.zeros(sides, np.int64))

    def shrink(self, sides: Sequence[int]) -> None:
        """The next sweep gives one result for each window of these sides."""
        self.valid = [x - side + 1 for x, side in zip(self.valid, sides, strict=True)]

    @property
    def span(self) -> int:
        """From the first valid element to past the last."""
        return 1 + sum((x - 1) * pitch for x, pitch in zip(self.valid, self.pitches, strict=True))

    def sweep(self, kernel: Kernel, *operands: Operand, by_rows: bool = False) -> None:
        """Over all that is valid; as one long row, unless that would waste more than short ones."""
        columns = self.valid[self.order[-1]]
        if any(x.source >= 0 for x in operands):
            *outer, last = (self._left_along(n) for n in self._axes[-2:])
            bounds = *(outer or [NO_TABLE._replace(offset=1)]), last
            rows = -(-self.span // self.pitch)
            self.sweeps.append(Step(kernel, [*bounds, *operands], rows, columns, BOUNDED))
        elif by_rows or round_up(columns, _SWEPT_TOGETHER) < self.pitch:
            self.sweeps.append(Step(kernel, operands, -(-self.span // self.pitch), columns))
        else:
            self.sweeps.append(Step(kernel, operands, 1, self.span))

    def used(self) -> Operand:
        """A table of bytes, which are 1 where a result lies inside the array."""
        table, fill = self.table(1), registry.movers(1).kernel("move", "fill")
        self.sweeps.append(Step(fill, [self.constant(b"\0"), table], 1, self.table_bytes(1)))
        self._crop(self.constant(b"\1"), (0,) * len(self.shape), table, self.pitches, 1)
        return table

    def landing(self, number: int, written: Format, final: Format, row: int = 0) -> Operand | None:
        """A target's own part of the box, if the last sweep can write its rows straight there."""
        is_ready = not _stages(written, final, self._targets[number][0].format)
        return self._rows_of(number, row) if is_ready else None

    def emit(
        self, number: int, results: Operand, written: Format, final: Format, row: int = 0
    ) -> None:
        """Takes results on to a target, or to one `row` of it, by way of the format `final`."""
        dtype, mark = self._targets[number][0].format, self.nest.scratch
        stages = _stages(written, final, dtype)
        for n, stage in enumerate(stages, 1):
            converted = (n == len(stages) and self._rows_of(number, row)) or self.table(
                stage.itemsize
            )
            self.sweep(stage.kernel, results, converted)
            results = converted
        if results.source == SCRATCH:
            steps = tuple(x * dtype.itemsize for x in self.pitches)
            self._crop(results, steps, *self._corner_of(number, row), dtype.itemsize)
        self.nest.scratch = mark

    def program(self, parameters: bytes = b"") -> Program:
        return assemble(
            self.nest,
            self.gathering.steps,
            self.sweeps,
            traffic=_WORK_BYTES * math.prod(self.shape),
            constants=bytes(self._constants),
            parameters=parameters,
        )

    def _between(self, strides: Shape) -> Iterator[int]:
        return (strides[n] * self.box[n] for n in self._axes)

    def _moving(self, source: int, offset: int, strides: Shape) -> Operand:
        """For a sweep: something that moves from box to box."""
        return Operand(
            source, offset, 0, 0, (*self._between(strides), *[0] * (len(self._axes) + 1))
        )

    def _left_along(self, axis: int) -> Operand:
        """Its address is how many results there are from the box's first to the array's last."""
        return self._moving(
            NOWHERE, self.shape[axis], tuple(-(n == axis) for n in range(len(self.shape)))
        )

    def _corner_of(self, number: int, row: int = 0) -> tuple[Operand, Shape]:
        target, source = self._targets[number]
        apart, *strides = target.strides(target.shape)
        return self._moving(source, row * apart, tuple(strides)), tuple(strides)

    def _rows_of(self, number: int, row: int = 0) -> Operand | None:
        (corner, strides), size = (
            self._corner_of(number, row),
            self._targets[number][0].format.itemsize,
        )
        *planes, down, across = [self._axes[0], *self._axes]
        is_flat = all(self.valid[n] == 1 for n in planes[1:])
        if is_flat and strides[across] == size and self.box[across] >= 2 * _ALIGNED:
            return corner._replace(row_stride=strides[down], stride=size)
        return None

    def _crop(
        self, source: Operand, steps: Shape, target: Operand, strides: Shape, size: int
    ) -> None:
        words = [x for n in self._axes for x in (self.box[n], steps[n], strides[n])]
        words = [len(self._axes) + 1, 1, 0, 0, *words]
        left = NO_TABLE._replace(offset=1), *map(self._left_along, self._axes)
        operands = [source, target, self.constant(struct.pack(f"{len(words)}q", *words)), *left]
        self.sweeps.append(
            Step(registry.movers(size).kernel("move", "crop"), operands, 1, self.size)
        )


def _stages(written: Format, final: Format, stored: Format) -> list[Stage]:
    return onward(written, final) + onward(final, stored)
