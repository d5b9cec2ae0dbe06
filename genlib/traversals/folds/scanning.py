"""Plans for running and rolling results. As in a fold, only shapes and strides decide them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from genlib.runtime.format import named
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import CLIPPED, COLUMNS, CONTINUES, NOWHERE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.program import Nest, Operand, Program, Step, assemble, round_up
from genlib.runtime.planning.routes import copier
from genlib.runtime.planning.staging import MAX_CHANNELS, Stream, TileSteps, guide_of
from genlib.runtime.registry import Result
from genlib.traversals.folds import planner
from genlib.traversals.folds.planner import MAX_LANES, TABLE_BYTES, Passes
from genlib.traversals.folds.recipes import Recipes, constants_of, state_kernel, states_of
from genlib.traversals.patches import Stretch

_TILE_ELEMENTS = 1 << 12
_WIDEST = 512  # columns in a tile: long runs of memory, and yet strips for several threads
_MIN_LANES = 16  # with fewer results side by side, the lanes go along the axis
_LIGHT_BYTES = 24, 4  # running, rolling; past it, transposing costs less than a row's extra merges
_WINDOWS_PER_PART = 8, 2  # a part first takes in the window before it; in blocks, only copies it
_LONG_WINDOW = 1 << 10  # from here a window may keep its elements, in place of their states
_LONG_BYTES = 4 << 20  # and does, if the states of the fewest lines would take more than this
_HISTORY_LANES = 12 * MAX_LANES  # what a row kernel keeps beside its two rings

# The states that a line has, the operand that a long window adds, and each result's scratch.
Homes = tuple[int, list[Operand], list[Operand]]


class Scan:
    """Plans a program over each round's arrays, any `seeds`, then the outputs.

    A stack has many rounds. A `stretch` of a longer axis is one part, since each would skip the
    results of a rim. Its running results go on from the `seeds`, an array for each state's field.
    """

    def __init__(
        self,
        shape: Shape,
        recipes: Recipes,
        rounds: Sequence[Sequence[Stream]],
        outputs: Sequence[tuple[int, Stream]],
        stretch: Stretch | None = None,
        seeds: Sequence[Stream] = (),
    ) -> None:
        self.recipes, self.rounds, self.outputs, self.seeds = recipes, rounds, outputs, seeds
        self.stretch, self.merges = (
            stretch or Stretch(recipes.call.length),
            recipes.reduction.order != "serial",
        )
        may_cut = stretch is None and self.merges
        (self.axis,), self.results = recipes.call.reduced, recipes.call.results
        self.length, (behind, self.ahead) = recipes.call.length, recipes.terms.reach or (None, 0)
        self.window = 0 if behind is None else behind + self.ahead + 1
        self.states = {str(n): recipes.state(result) for n, result in enumerate(self.results)}
        self.element_bytes = sum(x.itemsize for x in recipes.formats(len(rounds[0])))
        arrays = [each for inputs in rounds for stream in inputs for each in stream.arrays()]
        arrays += seeds
        streams = [*arrays, *(x for _, x in outputs)]
        # Two more operands count positions: along the axis, and along a part of it.
        counter = tuple(int(n == self.axis) for n in range(len(shape)))
        strides, guide = [*(x.strides for x in streams), counter, counter], guide_of(arrays)
        beside = (*shape[: self.axis], 1, *shape[self.axis + 1 :])
        kept, self.offsets = arrange(beside, strides, guide)
        steps = (abs(x) for x, extent in zip(guide, shape, strict=True) if x and extent > 1)
        is_inner = shape[self.axis] > 1 and abs(guide[self.axis]) <= min(steps, default=0)
        scan = Axis(shape[self.axis], tuple(each[self.axis] for each in strides), reduced=True)
        self.in_blocks = all(map(self._is_block, self.results))
        shortest = _WINDOWS_PER_PART[self.in_blocks] * round_up(self.window, MAX_LANES)
        self.most_parts = scan.extent // shortest if self.window and may_cut else 1
        kept = kept or [Axis(1, (0,) * len(strides))]
        self.nest, self.strands = self._nest(kept, scan, is_inner)
        self.along = self.nest.axes[self.nest.column_axis].reduced
        ring_bytes = self.window * sum(x.lane_bytes for x in self.states.values())
        ring_bytes *= 2 if self.along else MAX_LANES
        self.is_long = self.window >= _LONG_WINDOW and ring_bytes > _LONG_BYTES
        self.traffic = math.prod(shape) * sum(x.traffic for x in streams)
        cut = planner.split(self.nest, math.prod(shape)) if may_cut else (1, 0)
        self.parts, self.tiles_per_part = cut

    def plan(self) -> Program | Passes:
        return self._rolling() if self.window else self._running()

    def _program(self, nest: Nest, steps: list[Step], **cut: Any) -> Program:
        constants, parameters = self.recipes.constants(), self.recipes.reduction.parameters
        return assemble(
            nest, steps, traffic=self.traffic, constants=constants, parameters=parameters, **cut
        )

    def _nest(self, kept: list[Axis], scan: Axis, is_inner: bool) -> tuple[Nest, int]:
        """The tiling, and into how many strands each row is cut, if any."""
        beside = max(reversed(range(len(kept))), key=lambda n: min(kept[n].extent, _MIN_LANES))
        extent, sizes = kept[beside].extent, [x.lane_bytes for x in self.states.values()]
        held = 2 * self.element_bytes if self.in_blocks else sum(sizes)
        rings = max(1, TABLE_BYTES // (self.window * held or 1))
        is_light = max(sizes) <= _LIGHT_BYTES[bool(self.window)] or rings < _MIN_LANES
        axes, last = [*kept, scan], len(kept)
        # So many lines are transposed at once: two cache lines of each of the scratch's rows.
        abreast = MAX_LANES if self.recipes.call.kernels.itemsize <= 4 else _MIN_LANES
        if is_inner and not is_light and extent < _MIN_LANES <= self.most_parts:
            strands = abreast if abreast <= self.most_parts else _MIN_LANES
            return Nest(axes, last, beside, self._height(strands), extent), strands
        may_go_along = self.merges and scan.extent >= MAX_LANES
        if may_go_along and (extent < _MIN_LANES or (is_inner and is_light)):
            fitting = _TILE_ELEMENTS // scan.extent if is_inner else MAX_CHANNELS
            height = min(fitting, extent, rings) or 1
            return Nest(axes, beside, last, height, round_up(_TILE_ELEMENTS // height, 64)), 0
        width = min(extent, round_up(rings, MAX_LANES), abreast if is_inner else _WIDEST)
        return Nest(axes, last, beside, self._height(width) if scan.extent > 1 else 1, width), 0

    def _height(self, width: int) -> int:
        """Of a tile whose columns go side by side. Blocks take half a window's results at once."""
        height, has_blocks = _TILE_ELEMENTS // width, any(map(self._is_block, self.results))
        return round_up(max(height, self.window - 1), self.window // 2) if has_blocks else height

    def _running(self) -> Program | Passes:
        """With several parts, a first pass totals each, and the second starts from those before."""
        nest, recipes = self.nest, self.recipes
        *places, numbers, _ = (nest.place(n, n, offset) for n, offset in enumerate(self.offsets))
        across, capacity = (ROWS, nest.rows) if self.along else (COLUMNS, nest.columns)
        homes = planner.state_homes(nest, self.states, capacity, 1, SCRATCH)[0]
        body, sources, mark, taking = TileSteps(nest), iter(places), nest.scratch, []
        totals, unit_bytes = planner.state_homes(nest, self.states, capacity, 2, len(places))
        for turn, streams in enumerate(self.rounds):
            nest.scratch = mark
            number = numbers._replace(source=NOWHERE, offset=self.stretch.start + turn)
            inputs = [body.fetch(stream, sources) for stream in streams]
            if self.parts > 1:
                taking, unit = list(body.steps), Operand(NOWHERE, 0, 0, self.parts, unit_stride=1)
                for result, (name, total) in zip(self.results, totals.items(), strict=True):
                    kernel = recipes.taking(result, recipes.rows(result), self.along)
                    operands = [*inputs, *[number] * result.indexed, total._replace(row_stride=1)]
                    taking.append(Step(kernel, operands, ROWS, COLUMNS))
                    operands = [total._replace(row_stride=unit_bytes), unit, homes[name]]
                    body.steps.append(Step(recipes.carrying(result), operands, 1, across))
            if self.seeds:
                body.steps += self._resuming([next(sources) for _ in self.seeds], homes, across)
            tails = [[number, home] for home in homes.values()]
            self._write(body, inputs, places, tails, turn, bool(turn or taking or self.seeds), [])
        cut = {"parts": self.parts, "tiles_per_part": self.tiles_per_part}
        second = self._program(nest, body.steps, **cut)
        if not taking:
            return second
        state_bytes = nest.tiles(reduced=False) * self.parts * unit_bytes
        return Passes([self._program(nest, taking, **cut), second], state_bytes)

    def _resuming(self, seeds: list[Operand], homes: dict[str, Operand], across: int) -> list[Step]:
        left, call = (
            (x._replace(stride=x.row_stride) if self.along else x for x in seeds),
            self.recipes.call,
        )
        fields = {name: [next(left) for _ in x.fields] for name, x in states_of(call).items()}
        return [
            Step(state_kernel(call, result, "resume"), [*fields[result.state], home], 1, across)
            for result, home in zip(self.results, homes.values(), strict=True)
        ]

    def _rolling(self) -> Program | Passes:
        """Parts overlap, so they are an axis. A long row's strands, one to a lane, are another."""
        nest, (*kept, scan) = self.nest, self.nest.axes

        def repeated(count: int, distance: int) -> Axis:
            return Axis(count, (*(distance * x for x in scan.strides[:-1]), 0))

        parts = min(self.parts, self.most_parts // (self.strands or 1)) or 1
        if not self.strands:
            step = -(-scan.extent // parts)
            return self._windows(nest, repeated(parts, step), 0, step)
        # Lanes cannot be clipped one by one, so a second program takes the row's two ends.
        first = round_up(self.window, MAX_LANES)
        step, rest = divmod(scan.extent - 2 * first, parts * self.strands)
        axes = [*kept, repeated(self.strands, step), scan]
        strands = Nest(axes, len(kept) + 1, len(kept), nest.rows, self.strands)
        middle = self._windows(strands, repeated(parts, self.strands * step), first, step)
        ends = self._windows(nest, repeated(2, scan.extent - first - rest), 0, first + rest)
        return Passes([middle, ends], 0)

    def _windows(self, nest: Nest, between: Axis, first: int, step: int) -> Program:
        """Each part's `step` results, from `first`. Steps are clipped to elements that exist."""
        (*kept, scan), window, ahead = nest.axes, self.window, self.ahead
        is_stacked, is_whole = len(self.rounds) > 1, between.extent == 1 and not first
        # So many positions precede a part's first result. Its inputs start at a whole vector.
        lead = ahead + round_up(window - 1 - ahead, MAX_LANES) * (not is_whole)
        # A tile of few rows could go to a mover of channels, which cannot be clipped.
        scan = scan._replace(extent=1 if is_stacked else max(lead + step, MAX_CHANNELS + 1))
        nest = Nest(
            [between, *kept, scan], nest.row_axis + 1, nest.column_axis + 1, nest.rows, nest.columns
        )
        shifts = [*[first - lead] * len(self.outputs), first + ahead - lead, -lead]
        shifts[:0] = [first + ahead - lead] * (len(self.offsets) - len(shifts))
        starts = zip(self.offsets, shifts, scan.strides, strict=True)
        *places, numbers, local = (
            nest.place(n, n, at + k * s) for n, (at, k, s) in enumerate(starts)
        )

        lines = nest.rows if self.along else round_up(nest.columns, MAX_LANES)
        steps = self.length + lead if is_stacked else scan.extent
        ring, groups, homes = (
            self._long_homes(nest, lines, steps) if self.is_long else self._homes(nest, lines)
        )
        body, sources, mark = TileSteps(nest), iter(places), nest.scratch
        for turn in range(steps if is_stacked else 1):
            nest.scratch, (length, origin, before, after) = mark, self.stretch
            number = numbers._replace(source=NOWHERE, offset=numbers.offset + origin + turn)
            edges = [(0, numbers), (self.length, numbers)]  # of the inputs, and then the results
            edges += [(before, local), (self.length + ahead - after, numbers)]
            bounds = [self._distance(position - turn, counter) for position, counter in edges]
            if turn < len(self.rounds):
                start, inputs = len(body.steps), [body.fetch(x, sources) for x in self.rounds[turn]]
                _clip(body.steps, start, bounds[:2])
            sizes = Operand(NOWHERE, window, length, ring)
            tails = [[*bounds, sizes, *groups, number, home] for home in homes]
            self._write(body, inputs, places, tails, turn, bool(turn), bounds[2:])
        return self._program(nest, body.steps)

    def _homes(self, nest: Nest, lines: int) -> Homes:
        ring = 2 * self.window + _HISTORY_LANES if self.along else self.window + 2

        def home(x: Result) -> Operand:
            if self.along or not self._is_block(x):
                start = nest.reserve(lines * ring * x.lane_bytes)
                return Operand(SCRATCH, start, x.lane_bytes, x.field_size)
            slots = self.window // 2 * MAX_LANES * max(x.lane_bytes, x.part_bytes)
            kept = (self.window + nest.rows) * self.element_bytes
            return Operand(SCRATCH, nest.reserve(slots + lines * kept), kept, slots)

        return ring, [], [*map(home, self.states.values())]

    def _long_homes(self, nest: Nest, lines: int, steps: int) -> Homes:
        """As `long_window_kernel` lays them out. An element that never leaves is not kept."""
        window, span = self.window, MAX_LANES if self.along else 1
        # Each group merges the totals of a whole window, which must stay a small part of its work.
        group = max(4 * MAX_LANES, 1 << math.isqrt(window * span).bit_length())
        leaving = max(steps - window + 1, 0)
        ring = round_up(min(window + group, leaving + 2 * group) + 1, group)
        slots = round_up(2 * group + (window // group + 3) * span, 64)
        element = self.element_bytes
        sizes = [(64 + slots * x.lane_bytes + ring * element, x) for x in self.states.values()]
        homes = [
            Operand(SCRATCH, nest.reserve(lines * size), size, x.field_size) for size, x in sizes
        ]
        return slots, [Operand(NOWHERE, group, leaving, ring)], homes

    def _write(
        self,
        body: TileSteps,
        inputs: list[Operand],
        places: list[Operand],
        tails: list[list[Operand]],
        turn: int,
        continues: bool,
        bounds: list[Operand],
    ) -> None:
        """Each result's kernel, and its way to the output, clipped to any `bounds`."""
        for n, (result, (size, stream)) in enumerate(zip(self.results, self.outputs, strict=True)):
            target, stages = places[n - len(self.outputs)], stream.stages
            target = target._replace(offset=target.offset + turn * stream.strides[self.axis])
            is_off_vectors = self.ahead % MAX_LANES or self.stretch.before % MAX_LANES
            if self.along and is_off_vectors and not stages and body.is_contiguous(target, size):
                stages = [copier(named(result.type))]
            landing = body.landing(size, stages, target)
            operands = *inputs, landing, constants_of(n), *tails[n]
            body.add(self._kernel(result), *operands, flags=CONTINUES * continues)
            start = len(body.steps)
            body.deliver([landing], stages, target)
            _clip(body.steps, start, bounds)

    def _kernel(self, result: Result) -> Kernel:
        if self.is_long:
            return self.recipes.scanning(result, "long_windows", "long_window", self.along)
        if self._is_block(result) and not self.along:
            return self.recipes.scanning(result, "block_windows", "block_window")
        form, way = "window" if self.window else "running", "row" if self.along else "column"
        return self.recipes.scanning(result, "scans", f"{form}_{way}")

    def _is_block(self, result: Result) -> bool:
        """A stack comes a row at a time, which is too few for a group of windows."""
        return 1 < self.window <= result.window and len(self.rounds) == 1

    def _distance(self, position: int, counter: Operand) -> Operand:
        """An operand whose address is how far `position` lies past the tile's start."""
        way, strides = COLUMNS if self.along else ROWS, tuple(-x for x in counter.strides)
        return Operand(NOWHERE, position - counter.offset, way, 0, strides)


def _clip(steps: list[Step], start: int, bounds: list[Operand]) -> None:
    for n, step in enumerate(steps[start:] if bounds else (), start):
        steps[n] = step._replace(places=[*bounds, *step.places], flags=step.flags | CLIPPED)
