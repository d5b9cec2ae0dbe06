"""Finds the best few of each slice. `loops/order/best.py` describes the operands."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format, named
from genlib.runtime.native.protocol import COLUMNS, LINE, NOWHERE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, arrange, packed_strides
from genlib.runtime.planning.program import (
    CONSTANTS,
    Nest,
    Operand,
    Program,
    Step,
    assemble,
    round_up,
)
from genlib.runtime.planning.staging import TileSteps, guide_of
from genlib.runtime.sources import Source, View, gather, piece_shape, pieces
from genlib.traversals.boxes import boxes
from genlib.traversals.folds.planner import split
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.readings import (
    NO_MASK,
    PAD,
    TILE_ELEMENTS,
    Reading,
    module_for,
    ranking_bytes,
)

MAX_K = 1 << 29  # twice as many candidates are numbered in int32
_STATES_BYTES = 256 << 10
_BOX_ELEMENTS = 1 << 20
_ELEMENTS_PER_WINNER = 256  # in a part, so that merging the parts costs little


class Winners(NamedTuple):
    """In order, along one axis. Where there were too few, the last indices are -1."""

    values: np.ndarray
    indices: np.ndarray
    are_too_few: bool

    def moved(self, distance: int) -> Winners:
        return self._replace(indices=np.where(self.indices < 0, -1, self.indices + distance))


class Contest(NamedTuple):
    to: Format  # what the values are read as
    k: int  # at least 1
    is_for_largest: bool

    def among(self, sources: Sequence[Source], axis: int) -> Winners:
        """`sources` are values, not empty, and any mask."""
        whole, stacked = sources[0].shape, gather(sources)[1]
        if axis - len(whole) in stacked:
            return self._in_boxes(sources, axis)
        if not stacked:
            return self._in_one(sources, whole, axis)
        values, indices = self._room(whole, axis, 1)
        shape, lacks = piece_shape(whole, stacked), False
        targets = View(values, self.to), View(indices, named("int64"))
        for *row, best, places in pieces([*sources, *targets], stacked):
            best.array[...], places.array[...], are_too_few = self._in_one(row, shape, axis)
            lacks |= are_too_few
        return Winners(values, indices, lacks)

    def among_all(self, sources: Sequence[Source]) -> Winners:
        """In C order, a box at a time."""
        whole, found, seen = sources[0].shape, list[Winners](), 0
        for origin, extents in boxes(whole, max(_BOX_ELEMENTS, self.k), 1):
            box = tuple(slice(at, at + n) for at, n in zip(origin, extents, strict=True))
            views = self._copies([x.part(box) for x in sources])
            flat = [View(np.broadcast_to(x.array, extents).reshape(-1), x.format) for x in views]
            found = [self.merged([*found, self.among(flat, 0).moved(seen)], 0)]
            seen += math.prod(extents)
        return found[0]

    def merged(self, found: Sequence[Winners], axis: int) -> Winners:
        """Of parts that follow each other."""
        values, indices = (np.concatenate([x[n] for x in found], axis) for n in range(2))
        final = self.among([View(values, self.to), View(indices >= 0, named("bool"))], axis)
        picked = np.take_along_axis(indices, final.indices, axis)
        return final._replace(indices=np.where(final.indices < 0, -1, picked))

    def planned(self, sources: Sequence[Source], shape: Shape, axis: int) -> _Plan:
        key = self, shape, axis, gather(sources)[2]
        return plans.cached(key, self._plan, Reading(shape, [sources], self.to), axis)

    def _room(self, whole: Shape, axis: int, parts: int) -> tuple[np.ndarray, np.ndarray]:
        extents = (*whole[:axis], parts * self.k, *whole[axis + 1 :])
        return np.empty(extents, self.to.value), np.empty(extents, np.int64)

    def _in_one(self, sources: Sequence[Source], shape: Shape, axis: int) -> Winners:
        program, parts, _ = self.planned(sources, shape, axis)
        room = self._room(shape, axis, parts)
        found = Winners(*room, bool(program.run(*gather(sources)[0], *room)))
        return self.merged([found], axis) if parts > 1 else found

    def _copies(self, sources: Sequence[Source]) -> list[View]:
        pairs = zip(sources, (self.to, named("bool")), strict=False)
        return [View(converted(x, to), to) for x, to in pairs]

    def _in_boxes(self, sources: Sequence[Source], axis: int) -> Winners:
        """Along a stack, whose items are gathered a few at a time."""
        whole, found = sources[0].shape, list[Winners]()
        step = max(self.k, _BOX_ELEMENTS * whole[axis] // math.prod(whole))
        for start in range(0, whole[axis], step):
            box = [slice(None)] * len(whole)
            box[axis] = slice(start, start + step)
            part = self.among(self._copies([x.part(tuple(box)) for x in sources]), axis)
            found = [self.merged([*found, part.moved(start)], axis) if found else part]
        return found[0]

    def _plan(self, reading: Reading, axis: int) -> _Plan:
        (inputs,), whole, k, size = reading.streams(), reading.shape, self.k, self.to.itemsize
        arrays = [each for stream in inputs for each in stream.arrays()]
        kept, guide = (*whole[:axis], 1, *whole[axis + 1 :]), guide_of(arrays)
        steps = packed_strides((*whole[:axis], k, *whole[axis + 1 :]), 1)
        strides = [x.strides for x in arrays] + [tuple(n * x for x in steps) for n in (size, 8)]
        along = Axis(whole[axis], (*(x.strides[axis] for x in arrays), 0, 0, 1), True)
        strides.append((0,) * len(whole))
        axes = arrange(kept, strides, guide, flip=False)[0] or [Axis(1, (0,) * len(strides))]
        is_interleaved = any(0 < abs(x) < abs(guide[axis]) for x in guide)
        lines = min(
            axes[-1].extent, LINE if is_interleaved else max(1, TILE_ELEMENTS // along.extent)
        )
        lines = max(1, min(lines, _STATES_BYTES // (32 * k)))
        columns = min(along.extent, max(TILE_ELEMENTS // lines // LINE * LINE, 4 * LINE))
        nest = Nest([*axes, along], len(axes) - 1, len(axes), lines, columns)
        # A lone slice is cut into parts, whose winners follow each other.
        most = along.extent // (_ELEMENTS_PER_WINNER * k) if math.prod(kept) == 1 else 1
        parts, tiles = split(nest, along.extent, most)

        capacity = round_up(max(k, min(2 * k + columns, along.extent)), LINE)
        pitch = capacity * (8 + size) + 2 * LINE
        states = Operand(SCRATCH, nest.reserve(lines * pitch), pitch, 0)
        work_bytes = max(capacity * (size + 8) + 16 * k, ranking_bytes(columns, self.to)) + PAD
        work = Operand(SCRATCH, nest.reserve(work_bytes), 0, 0)
        body, places = TileSteps(nest), (nest.place(n, n, 0) for n in range(len(strides)))
        fetched = [body.fetch(stream, places) for stream in inputs]
        *targets, numbers = places
        operands = [*[*fetched, NO_MASK][:2], states, work, numbers._replace(source=NOWHERE)]
        body.add(reading.kernel("offer"), *operands, CONSTANTS)
        targets = [
            x._replace(stride=n * steps[axis], unit_stride=n * k * (parts > 1))
            for x, n in zip(targets, (size, 8), strict=True)
        ]
        award = module_for(self.to).kernel("order", "award")
        program = assemble(
            nest,
            body.steps,
            [Step(award, [states, work, *targets, CONSTANTS], ROWS, COLUMNS)],
            traffic=reading.size * size,
            parts=parts,
            tiles_per_part=tiles,
            constants=struct.pack("3q", k, capacity, -self.is_for_largest),
        )
        return _Plan(program, parts, program.nbytes)


class _Plan(NamedTuple):
    program: Program
    parts: int
    nbytes: int
