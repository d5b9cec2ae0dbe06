"""A reduction over windows of any rank. Its states merge, so it goes along one axis at a time."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Sequence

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
        call, recipes = self.call, self.recipes
        inputs, lifted = self._gathered(tables, over)
        constants, gathered = tables.constant(recipes.constants()), tables.valid
        used = tables.used() if call.lacks_fill else NO_TABLE
        for name, state in call.states.items():
            tables.valid, mark = gathered, tables.nest.scratch
            passes = _Passes(
                tables, self.states[name], functools.partial(recipes.in_patches, state)
            )
            numbers = [n for n, result in enumerate(call.results) if result.state == name]
            terms = passes.over_windows(self._axes(tables), lifted.get(name), inputs)
            terms = [(passes.merged(terms), 0)] if len(numbers) > 1 else terms
            for n in numbers:
                written = named(call.results[n].type)
                results = tables.landing(n, written, call.finals[n]) or passes.spare(
                    written.itemsize, terms
                )
                own = constants._replace(offset=constants.offset + n * RESULT_CONSTANTS.size)
                conclude = recipes.in_patches(call.results[n], "conclude")
                tables.sweep(conclude, *passes.operands(terms[0][0], terms), results, own, used)
                tables.emit(n, results, written, call.finals[n])
            tables.nest.scratch = mark
        return tables.program(recipes.reduction.parameters)

    def _axes(self, tables: Tables) -> list[int]:
        """Along the rows goes last, since it is the slowest, unless the order must be C's."""
        axes = [n for n in tables.order if tables.sides[n] > 1]
        return sorted(axes, reverse=True) if self.recipes.reduction.order else axes

    def _gathered(self, tables: Tables, over: Patches) -> tuple[list[Operand], dict[str, Operand]]:
        """Tables of the inputs, if the first pass can lift those itself; or else of each state."""
        axis = next(iter(self._axes(tables)), tables.order[0])
        slides = tables.pitches[axis] >= _VECTOR and tables.sides[axis] > _SOME
        if slides and not any(x.indexed for x in self.states.values()):
            return [*map(tables.gathered, range(len(self.formats)))], {}
        lifted = {name: _states(tables, state) for name, state in self.states.items()}
        operands = (
            *tables.tiles(),
            tables.in_tiles(Operand(NOWHERE, 0, 0, 1)),
            _indices(tables, over),
        )
        for name, state in self.call.states.items():
            tables.gathering.add(self.recipes.in_patches(state, "lift"), *operands, lifted[name])
        return [], lifted


class _Passes:
    def __init__(self, tables: Tables, state: Result, kernel: Callable[..., Kernel]) -> None:
        self.tables, self.state, self.kernel = tables, state, kernel
        self.pool: list[Operand] = []

    def over_windows(self, axes: list[int], states: Operand | None, inputs: list[Operand]) -> Terms:
        """What is left to merge."""
        tables, terms = self.tables, [(states, 0)] if states else []
        self.pool += dict(terms)
        for axis in axes:
            side, pitch = tables.sides[axis], tables.pitches[axis]
            if terms:
                terms = self._along(self.merged(terms), side, pitch)
            else:
                terms = [(self._slid(inputs, self._free(), side, pitch, 1), 0)]
            tables.shrink([x if n == axis else 1 for n, x in enumerate(tables.sides)])
        return terms

    def merged(self, terms: Terms, *busy: Operand, less: int = 0) -> Operand:
        """With `less`, for all that is valid but so many elements at the end."""
        if len(terms) == 1:
            return terms[0][0]
        target = self._free(*busy, *dict(terms))
        if less:
            self.tables.sweeps.append(
                Step(self.kernel("terms"), self.operands(target, terms), 1, self.tables.span - less)
            )
        else:
            self.tables.sweep(self.kernel("terms"), *self.operands(target, terms))
        return target

    def operands(self, base: Operand, terms: Terms) -> list[Operand]:
        words = [x for table, shift in terms for x in (table.offset - base.offset, shift)]
        return [
            base,
            self.tables.constant(struct.pack(f"{len(words)}q", *words), stride=len(terms)),
        ]

    def spare(self, itemsize: int, terms: Terms) -> Operand:
        """A table of results, in memory that is likely to be in cache."""
        if itemsize > self.state.lane_bytes:
            return self.tables.table(itemsize)
        return self._free(*dict(terms))._replace(
            row_stride=self.tables.pitch * itemsize, stride=itemsize
        )

    def _along(self, ones: Operand, side: int, pitch: int) -> Terms:
        """`levels` has tables that merge runs of some lengths, and any window is made of those."""
        levels, is_long = {1: ones}, side > (_SOME if pitch >= _VECTOR else _SOME_IN_A_ROW)
        runs = [4, _VECTOR] if is_long and pitch < _VECTOR else []
        if side > _FEW and not is_long:
            runs = [min(range(2, side), key=lambda x: x + side // x + side % x)]
        for run in runs:
            terms = _terms(levels, run, pitch)
            levels[run] = self.merged(terms, *levels.values(), less=(run - 1) * pitch)
        if is_long:
            run, target = max(levels), self._free(*levels.values())
            length = side - side % run
            levels[length] = self._slid([levels.pop(run)], target, length, pitch, run)
        return _terms(levels, side, pitch)

    def _slid(
        self, sources: list[Operand], target: Operand, length: int, pitch: int, run: int
    ) -> Operand:
        rows = -(-(self.tables.span - (length - 1) * pitch) // (run * pitch))
        operands = [*sources, Operand(NOWHERE, length // run, 0, 0), target]
        kernel = self.kernel("slide", sources[0] not in self.pool)
        self.tables.sweeps.append(Step(kernel, operands, rows, run * pitch))
        return target

    def _free(self, *busy: Operand) -> Operand:
        if all(x in busy for x in self.pool):
            self.pool.append(_states(self.tables, self.state))
        return next(x for x in self.pool if x not in busy)


def _terms(levels: dict[int, Operand], length: int, pitch: int) -> Terms:
    terms, covered = [], 0
    while covered < length:
        run = max(x for x in levels if x <= length - covered)
        terms.append((levels[run], covered * pitch))
        covered += run
    return terms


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
