"""Quantiles of windows of any rank. `loops/order/patches.py` describes the operands."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

import numpy as np

from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Recipe
from genlib.runtime.native.protocol import LINE, SCRATCH
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Operand, Program, round_up
from genlib.traversals.filters.tables import NO_TABLE, Tables
from genlib.traversals.order.moving import Writing
from genlib.traversals.order.passes import call
from genlib.traversals.order.readings import module_for, read_as
from genlib.traversals.patches import Patches

SORTED_ROWS = 12  # for each lane: up to so many elements, sorting a window beats the histogram
_NETWORK_SIDE = 9
NETWORK_RESULTS = 1 << 14  # for fewer, compiling a network is not worth its while


class Ranking(NamedTuple):
    writing: Writing
    settings: bytes
    leading: Shape  # the axes of `q`
    elements: int  # in a window
    is_masked: bool
    picks: bool
    reports: bool  # whether a missing result is an error

    @property
    def formats(self) -> list[Format]:
        return [self.writing.to, *[named("bool")] * self.is_masked]

    @property
    def results(self) -> list[tuple[Shape, Format]]:
        return [(self.leading, self.writing.final)]

    @property
    def element_bytes(self) -> int:
        results = min(math.prod(self.leading), 16) * self.writing.written.itemsize
        return self.writing.to.itemsize + 1 + 8 * self.is_dense + results

    @property
    def is_dense(self) -> bool:
        return self.elements > SORTED_ROWS * LINE // max(self.writing.to.itemsize, 4)

    def plan(self, tables: Tables, over: Patches) -> Program:
        (to, written, final, *_), module = self.writing, module_for(self.writing.to)
        keys, kinds, count = tables.table(to.itemsize), tables.table(1), math.prod(self.leading)
        has_gaps = Operand(SCRATCH, tables.nest.reserve(8), 0, 0)
        rekey = module.kernel("order", "masked_" * self.is_masked + "rekey")
        inputs = [*tables.tiles(), NO_TABLE][:2]
        tables.gathering.add(
            rekey, *inputs, tables.in_tiles(keys), tables.in_tiles(kinds), has_gaps
        )
        tables.shrink(tables.sides)
        results, apart = tables.table(written.itemsize, count), tables.table_bytes(written.itemsize)
        results = (count == 1 and tables.landing(0, written, final)) or results
        used = tables.used() if self.reports else NO_TABLE
        keys = keys._replace(row_stride=tables.pitch)
        shared = (
            tables.constant(self.settings),
            results,
            used,
            tables.constant(self.writing.words(apart)),
        )
        if self.is_dense:
            work, edge = _histogram(tables), _edge(tables)
            kernel = module.kernel("order", "large_patch")
            tables.sweep(kernel, keys, kinds, work, *shared, has_gaps, edge, by_rows=True)
        else:
            work = Operand(SCRATCH, tables.nest.reserve(round_up(self.elements, 8) * LINE), 0, 0)
            if network := self._network(tables):
                kernel = module.kernel("order", "rekey")._replace(recipe=network[0])
                tables.sweep(kernel, keys, kinds, work, *shared, has_gaps, network[1])
            taps = tables.constant(tables.distances(tables.sides).tobytes(), stride=self.elements)
            has_gaps = has_gaps._replace(row_stride=bool(network))
            tables.sweep(
                module.kernel("order", "small_patch"), keys, kinds, work, *shared, has_gaps, taps
            )
        for n in range(count):
            tables.emit(0, results._replace(offset=results.offset + n * apart), written, final, n)
        return tables.program()

    def _network(self, tables: Tables) -> tuple[Recipe, Operand] | None:
        """For one quantile of a small rectangle, of which one side may run along the rows."""
        sides, last = tables.sides, tables.order[-1]
        axis, *others = [n for n, x in enumerate(sides) if x > 1 and n != last] or [last]
        is_worth_it = math.prod(tables.shape) >= NETWORK_RESULTS and math.prod(self.leading) == 1
        if (
            others
            or max(sides) > _NETWORK_SIDE
            or self.writing.least > self.elements
            or not is_worth_it
        ):
            return None
        settings, ranks, fraction = np.frombuffer(self.settings), np.empty(2, np.int64), np.empty(1)
        call(
            read_as(self.writing.to),
            "position",
            settings,
            np.full(2, self.elements),
            ranks,
            fraction,
        )
        height, down = (1, 0) if axis == last else (sides[axis], tables.pitches[axis])
        options = (
            height,
            sides[last],
            *ranks.tolist(),
            "" if self.picks else self.writing.written.name,
        )
        recipe = Recipe("order.patches", "network_kernel", (), options)
        return recipe, tables.constant(struct.pack("d", *fraction), stride=down)


def _histogram(tables: Tables) -> Operand:
    """There are about as many groups as places in each, or fewer."""
    shift = max(6, tables.size.bit_length() // 2)
    groups = (tables.size >> shift) + 3
    work = tables.nest.reserve(8 * tables.size + groups * (8 + (1 << shift - 3)))
    return Operand(SCRATCH, work, tables.size, shift)


def _edge(tables: Tables) -> Operand:
    last = tables.order[-1]
    taps = tables.distances([1 if n == last else x for n, x in enumerate(tables.sides)])
    return tables.constant(taps.tobytes(), tables.sides[last], taps.size)
