"""A reduction over windows of any rank. Its states merge, so it goes along one axis at a time."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import NOWHERE
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.planning.program import RESULT_CONSTANTS, Operand, Program, Step
from genlib.runtime.registry import Result
from genlib.traversals.filters.tables import NO_TABLE, Tables
from genlib.traversals.folds.recipes import Recipes
from genlib.traversals.folds.requests import Call
from genlib.traversals.patches import Patches, Stretch

# Up to so long a window, its states are merged directly; and up to the next, by way of short runs.
_FEW, _SOME, _SOME_IN_A_ROW = 6, 12, 100
_VECTOR = 32  # states: van Herk's method needs them at least so far apart

Terms = list[tuple[Operand, int]]  # each a table, and how many elements ahead to read it


class Merging:
    """`call` is that for one window."""

    is_dense = False

    def __init__(self, call: Call, operands: int) -> None:
        self.call, self.recipes = call, Recipes(call)
        self.formats = self.recipes.formats(operands)
        self.results: Sequence[tuple[Shape, Format]] = [((), x) for x in call.finals]
        self.states = {name: self.recipes.state(x) for name, x in call.states.items()}
        largest = max(x.lane_bytes for x in self.states.values())
        self.element_bytes = (
            largest + sum(x.lane_bytes for x in self.states.values()) + call.finals[0].itemsize
        )
        self._key = call.request, call.kernels, call.whole, call.lacks_fill, operands

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Merging) and self._key == other._key

    def plan(self, tables: Tables, over: Patches) -> Program:
        call, recipes, inputs = self.call, self.recipes, tables.tiles()
        constants, numbers = (
            tables.constant(recipes.constants()),
            tables.in_tiles(Operand(NOWHERE, 0, 0, 1)),
        )
        lifted = {name: _states(tables, state) for name, state in self.states.items()}
        for name, state in call.states.items():
            lift = recipes.in_patches(state, "lift")
            tables.gathering.add(lift, *inputs, numbers, _indices(tables, over), lifted[name])
        gathered, used = tables.valid, tables.used() if call.lacks_fill else NO_TABLE
        for name, state in call.states.items():
            tables.valid, mark = gathered, tables.nest.scratch
            passes = _Passes(
                tables,
                self.states[name],
                *(recipes.in_patches(state, x) for x in ("terms", "slide")),
            )
            states = passes.over_windows(lifted[name])
            for n, result in enumerate(call.results):
                if result.state == name:
                    written = named(result.type)
                    results = passes.spare(written.itemsize, states)
                    own = constants._replace(offset=constants.offset + n * RESULT_CONSTANTS.size)
                    tables.sweep(recipes.in_patches(result, "conclude"), states, results, own, used)
                    tables.emit(n, results, written, call.finals[n], 0)
            tables.nest.scratch = mark
        return tables.program(recipes.reduction.parameters)


class _Passes:
    def __init__(self, tables: Tables, state: Result, terms: Kernel, slide: Kernel) -> None:
        self.tables, self.state, self.terms, self.slide = tables, state, terms, slide
        self.pool: list[Operand] = []

    def over_windows(self, states: Operand) -> Operand:
        """The last axis first, so that states are merged in C order."""
        self.pool.append(states)
        for axis in reversed(range(len(self.tables.sides))):
            if self.tables.sides[axis] > 1:
                states = self._along(axis, states, self.tables.sides[axis])
        return states

    def spare(self, itemsize: int, *busy: Operand) -> Operand:
        """A table of results, in memory that is likely to be in cache."""
        if itemsize > self.state.lane_bytes:
            return self.tables.table(itemsize)
        return self._free(*busy)._replace(row_stride=self.tables.pitch * itemsize, stride=itemsize)

    def _along(self, axis: int, ones: Operand, side: int) -> Operand:
        """`levels` has tables that merge runs of some lengths, and any window is made of those."""
        pitch, levels = self.tables.pitches[axis], {1: ones}
        if side > (_SOME if pitch >= _VECTOR else _SOME_IN_A_ROW):
            runs = [] if pitch >= _VECTOR else [4, _VECTOR]
            for run in runs:
                levels[run] = self._merged(axis, levels, run)
            run = max(levels)
            slid = self._slid(axis, levels, run, side // run)
            if side % run == 0:
                return self._shrunk(axis, side, slid)
            levels = {**{x: levels[x] for x in levels if x != run}, side - side % run: slid}
        elif side > _FEW:
            run = min(range(2, side), key=lambda x: x + side // x + side % x)
            levels[run] = self._merged(axis, levels, run)
        return self._shrunk(axis, side, self._merged(axis, levels, side))

    def _merged(self, axis: int, levels: dict[int, Operand], length: int) -> Operand:
        tables, target, words, covered = self.tables, self._free(*levels.values()), list[int](), 0
        while covered < length:
            run = max(x for x in levels if x <= length - covered)
            words += levels[run].offset - target.offset, covered * tables.pitches[axis]
            covered += run
        terms, valid = struct.pack(f"{len(words)}q", *words), tables.valid
        self._shrunk(axis, length, target)
        tables.sweep(self.terms, target, tables.constant(terms, stride=len(words) // 2))
        tables.valid = valid
        return target

    def _slid(self, axis: int, levels: dict[int, Operand], run: int, count: int) -> Operand:
        tables, target = self.tables, self._free(*levels.values())
        apart = run * tables.pitches[axis]
        rows = -(-(tables.span - (run * count - 1) * tables.pitches[axis]) // apart)
        operands = [levels[run], target, Operand(NOWHERE, count, 0, 0)]
        tables.sweeps.append(Step(self.slide, operands, rows, apart))
        return target

    def _shrunk(self, axis: int, side: int, states: Operand) -> Operand:
        self.tables.shrink([side if n == axis else 1 for n in range(len(self.tables.sides))])
        return states

    def _free(self, *busy: Operand) -> Operand:
        if all(x in busy for x in self.pool):
            self.pool.append(_states(self.tables, self.state))
        return next(x for x in self.pool if x not in busy)


def _states(tables: Tables, state: Result) -> Operand:
    table = tables.table(state.field_size, len(state.fields))
    return table._replace(row_stride=tables.pitch, stride=tables.table_bytes(state.field_size))


def _indices(tables: Tables, over: Patches) -> Operand:
    """They count through all the axes of the window, in C order."""
    stretches = [over.stretches.get(n, Stretch(x)) for n, x in enumerate(tables.shape)]
    extents = tuple(x.length if n in over.reduced else 1 for n, x in enumerate(stretches))
    steps = tuple(x * (n in over.reduced) for n, x in enumerate(packed_strides(extents, 1)))
    starts = (x.start + at for x, at in zip(stretches, over.corner(tables.shape), strict=True))
    return tables.place(NOWHERE, steps, sum(map(math.prod, zip(starts, steps, strict=True))))
