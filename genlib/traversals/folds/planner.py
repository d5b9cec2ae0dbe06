"""Plans for reductions.

Every choice here depends on shapes, element strides and the kernel's format alone. That fixes
the order of arithmetic, so results have the same bits on any CPU and any number of threads.
"""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import COLUMNS, CONTINUES, LINE, NOWHERE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, arrange, memory_order
from genlib.runtime.planning.program import (
    Nest,
    Operand,
    Program,
    Step,
    assemble,
    round_up,
)
from genlib.runtime.planning.routes import copier
from genlib.runtime.planning.staging import Stream, TileSteps, guide_of
from genlib.runtime.registry import Result
from genlib.traversals.folds.recipes import constants_of
from genlib.traversals.folds.requests import Terms

_DIRECT_ELEMENTS = 1 << 16
_STAGED_BYTES = 16 << 10  # half of a small L1 cache
_STATE_BYTES = 32 << 10
_MAX_ROWS = 1 << 10
_DEPTH = 12  # rows folded per visit to the states: few enough streams for the prefetcher
_SHORT_RUN = 32  # below this, merging a row's lanes costs more than transposing
MAX_LANES = 32
TABLE_BYTES = 256 << 10  # of a tile's groups or tilings: within a small L2 cache
_PARTIAL_BYTES = 32 << 20
_LABELLED_RUN = 1 << 13  # elements in a tile, whose labels may have to be converted
_UNITS = 64  # enough to balance many threads, and few enough to merge in no time
_UNIT_ELEMENTS = 1 << 17


class Fold(NamedTuple):
    """What to compute."""

    formats: Sequence[Format]  # that the loops read: the arguments', any mask's, any labels'
    arity: int  # of the reduction. An expression's loops have more inputs.
    states: Mapping[str, Result]
    taking: Callable[[str, bool], Kernel]  # a state's kernel, along the tile's rows or not
    steps: Shape  # of the elements' numbers, along each axis
    constants: bytes
    is_stacked: bool
    terms: Terms | None
    parameters: bytes = b""
    order: str = ""  # as in `Reduction`

    @property
    def lane_bytes(self) -> int:
        return sum(state.lane_bytes for state in self.states.values())

    @property
    def groups(self) -> int:
        return (self.terms and self.terms.groups) or 0


class Round(NamedTuple):
    """The inputs, once. Rounds are reduced as if stacked on one more reduced axis, in front."""

    first: int  # element's number
    inputs: Sequence[Stream]


class Ending(NamedTuple):
    """A kernel that reads a state, and for each output the item size that it writes."""

    kernel: Kernel
    state: str
    outputs: Sequence[tuple[int, Stream]]
    group_stride: int = 0


class Passes:
    """Programs in turn. Each may leave states for the next."""

    __slots__ = ("_programs", "_state_bytes", "nbytes")

    def __init__(self, programs: Sequence[Program], state_bytes: int) -> None:
        self._programs, self._state_bytes = programs, state_bytes
        self.nbytes = sum(program.nbytes for program in programs)

    def run(self, *arrays: np.ndarray) -> int:
        arrays, status = (*arrays, np.empty(self._state_bytes, np.uint8)), 0
        for program in self._programs:
            status |= program.run(*arrays)
        return status


def plan_fold(
    shape: Shape,
    reduced: Collection[int],
    fold: Fold,
    rounds: Sequence[Round],
    endings: Sequence[Ending],
) -> Program | Passes:
    """A program over the inputs' arrays, then the outputs, which are broadcast to `shape`."""
    arrays = [each for _, inputs in rounds for stream in inputs for each in stream.arrays()]
    outputs = [stream for ending in endings for _, stream in ending.outputs]
    indexed = any(state.indexed for state in fold.states.values())
    numbers = fold.steps if indexed else None
    axes, offsets = _arrange(shape, reduced, arrays, outputs, numbers, bool(fold.order))
    nest = _nest(axes, fold, rounds[0].inputs)
    places = [nest.place(n, n, offset) for n, offset in enumerate(offsets)]
    index = places.pop()._replace(source=NOWHERE) if indexed else None

    along, across, capacity = nest.axes[nest.column_axis].reduced, COLUMNS, nest.columns
    if along:
        across, capacity = (1, 1) if nest.axes[nest.row_axis].reduced else (ROWS, nest.rows)
    # The states are a table. Its rows lie `span` states apart, and its shape is the ending's.
    span, ending = int(across != 1), TileSteps(nest, rows=1, columns=across)
    if groups := fold.groups:
        span = round_up(groups + 1 if along else capacity, MAX_LANES)
        ending = TileSteps(nest, across, groups) if along else TileSteps(nest, groups, COLUMNS)
        capacity = span * (capacity if along else groups)
    elements, count = math.prod(shape), math.prod(shape[axis] for axis in reduced)
    table_bytes = nest.tiles(reduced=False) * capacity * fold.lane_bytes
    most = min(_PARTIAL_BYTES // table_bytes, count // (32 * groups)) if groups else _UNITS
    # To keep the order, a round of several tiles is a program, which goes on from the last one's.
    in_turn = bool(fold.order) and len(rounds) > 1 and nest.tiles(reduced=True) > 1
    most = 1 if in_turn or fold.order == "serial" else most
    parts, tiles_per_part = split(nest, elements * len(rounds), most)
    homes, unit_bytes = state_homes(nest, fold.states, capacity, parts + in_turn, len(places))
    homes = {name: home._replace(row_stride=span * (across != 1)) for name, home in homes.items()}
    sources, mark, bodies = iter(places), nest.scratch, list[list[Step]]()
    for own in [[each] for each in rounds] if in_turn else [rounds]:
        nest.scratch = mark
        bodies.append(_body(nest, fold, own, sources, index, homes, count, bool(bodies)))

    targets = iter(places[len(arrays) :])
    for number, (kernel, state, written, between) in enumerate(endings):
        home, ways = homes[state]._replace(unit_stride=parts * unit_bytes), []
        for (size, stream), target in zip(written, targets, strict=False):
            if groups:
                target = (
                    target._replace(stride=between)
                    if along
                    else target._replace(row_stride=between)
                )
            elif across == ROWS:
                target = target._replace(stride=target.row_stride)
            ways.append((size, stream.stages, target))
        landings = [ending.landing(*way) for way in ways]
        if fold.terms:
            tables = Operand(NOWHERE, parts, 0, unit_bytes)
            ending.add(kernel, home, *landings, constants_of(number), tables)
        else:
            home = home._replace(row_stride=unit_bytes)
            ending.steps.append(
                Step(kernel, [home, *landings, constants_of(number)], parts, across)
            )
        for landing, (_, stages, target) in zip(landings, ways, strict=True):
            ending.deliver([landing], stages, target)

    traffic = elements * sum(stream.traffic for stream in arrays)
    program = functools.partial(
        assemble, nest, constants=fold.constants, parameters=fold.parameters
    )
    if parts == 1 and not in_turn:
        return program(bodies[0], ending.steps, traffic=traffic)
    taking = functools.partial(
        program, traffic=traffic // len(bodies), parts=parts, tiles_per_part=tiles_per_part
    )
    return Passes(
        [*map(taking, bodies), program(ending.steps, tiles_per_part=1)],
        nest.tiles(reduced=False) * parts * unit_bytes,
    )


def _body(
    nest: Nest,
    fold: Fold,
    rounds: Sequence[Round],
    places: Iterator[Operand],
    index: Operand | None,
    homes: Mapping[str, Operand],
    count: int,
    continues: bool,
) -> list[Step]:
    """The steps that take a tile of each round into the states. `count` is a round's elements."""
    body, along = TileSteps(nest), nest.axes[nest.column_axis].reduced
    tilings = [body] * len(rounds[0].inputs)
    if fold.groups and not along:  # a row has one label
        tilings[-1] = TileSteps(nest, columns=1)
        tilings[-1].steps = body.steps

    def take(inputs: Sequence[Operand], index: Operand | None, rows: int, flags: int) -> None:
        sizes = [Operand(NOWHERE, fold.groups, 0, 0)] * bool(fold.groups)
        for name, state in fold.states.items():
            operands = [*inputs, *sizes, *([index] if index and state.indexed else []), homes[name]]
            body.steps.append(Step(fold.taking(name, along), operands, rows, COLUMNS, flags))

    if not count:
        take([next(places)] * len(tilings), index, ROWS, 0)
        return body.steps
    # Where a round gives one row, a block of rounds fills the rows of one tile.
    depth = _DEPTH if len(rounds) > 1 and count == 1 and not along else 1
    tiles = [body.scratch(dtype.itemsize, depth) for dtype in fold.formats if depth > 1]
    mark = nest.scratch
    for start in range(0, len(rounds), depth):
        batch, inputs = rounds[start : start + depth], tiles
        for row, (_, streams) in enumerate(batch):
            nest.scratch = mark
            for tiling, tile, dtype, stream in zip(
                tilings, tiles, fold.formats, streams, strict=False
            ):
                place = tile._replace(offset=tile.offset + row * tile.row_stride)
                tiling.fetch(
                    stream._replace(stages=stream.stages or [copier(dtype)]), places, place
                )
            inputs = tiles or [w.fetch(x, places) for w, x in zip(tilings, streams, strict=True)]
        numbers = index and index._replace(offset=index.offset + batch[0].first)
        numbers = numbers._replace(row_stride=1) if numbers and tiles else numbers
        take(inputs, numbers, len(batch) if tiles else ROWS, CONTINUES if start or continues else 0)
    return body.steps


def _arrange(
    shape: Shape,
    reduced: Collection[int],
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    steps: Shape | None,
    in_order: bool,
) -> tuple[list[Axis], list[int]]:
    """At least one kept and one reduced axis. The index, if it has `steps`, is the last operand."""
    strides = [stream.strides for stream in (*inputs, *outputs)] + (
        [] if steps is None else [steps]
    )
    empty = not all(shape)
    if empty:
        shape = tuple(1 if axis in reduced else n for axis, n in enumerate(shape))
    guide = guide_of(inputs)
    if in_order:  # the reduced axes trade places, and no stride counts as backward
        moved = sorted(n for n in reduced if shape[n] > 1)
        rising = iter(moved)
        order = [next(rising) if n in moved else n for n in memory_order(guide)]
        guide = [len(order) - order.index(n) for n in range(len(order))]
    # A block takes the first of equal values, so indices must rise along every axis.
    axes, offsets = arrange(shape, strides, guide, reduced, flip=steps is None)
    for is_reduced in (True, False):
        if not any(axis.reduced == is_reduced for axis in axes):
            axes.insert(0, Axis(0 if empty and is_reduced else 1, (0,) * len(strides), is_reduced))
    return axes, offsets


def _nest(axes: list[Axis], fold: Fold, inputs: Sequence[Stream]) -> Nest:
    """Columns run along the innermost axis that is long enough for vectors."""
    inward, itemsize = range(len(axes) - 1, -1, -1), fold.formats[0].itemsize

    def is_long(axis: Axis) -> bool:
        return axis.extent * itemsize >= LINE and (axis.extent >= _SHORT_RUN or not axis.reduced)

    choices = _column_axes(axes, fold.order)
    longest = max(choices, key=lambda n: axes[n].extent)
    column_axis = next((n for n in choices if is_long(axes[n])), longest)
    columns = axes[column_axis]
    others = [n for n in inward if n != column_axis and (columns.reduced or axes[n].reduced)]
    row_axis = min(others, key=lambda n: axes[n].extent == 1)
    rows = axes[row_axis]

    # A user's several inputs, and a stack's items, are tiled as if staged, since byte orders
    # decide whether they are.
    arity, inputs = fold.arity, inputs[: len(inputs) - bool(fold.groups)]
    direct = len(fold.states) == arity == 1 and not (
        fold.is_stacked or any(s.stages for s in inputs)
    )
    direct = direct and columns.strides[: len(inputs)] == tuple(s.itemsize for s in inputs)
    # One of two inputs is often the same row over again, or in no need of staging.
    staged = _STAGED_BYTES * 2 if arity == 2 else _STAGED_BYTES // arity
    budget = _DIRECT_ELEMENTS if direct else max(256, staged // itemsize)
    most_states = max(64, _STATE_BYTES // fold.lane_bytes // 64 * 64)
    if row_axis > column_axis and is_long(rows) and fold.order:
        width = MAX_LANES
        height = _STAGED_BYTES // itemsize // width
    elif row_axis > column_axis:
        height = max(1, rows.extent)
        width = min(
            max(64, budget // height // 64 * 64), budget if columns.reduced else most_states // 4
        )
    elif columns.reduced:
        width = min(columns.extent, budget // 64 * 64)
        height = min(budget // width, _MAX_ROWS, most_states)
    else:
        depth = min(_DEPTH, max(1, rows.extent))
        width = min(columns.extent, most_states, max(64, budget // depth // 64 * 64))
        in_cache = min(budget, 2 * _STAGED_BYTES // itemsize)
        height = min(_MAX_ROWS, max(1, in_cache // width // _DEPTH) * _DEPTH)
    if fold.groups:
        tables = max(1, TABLE_BYTES // (fold.groups * fold.lane_bytes))
        width = min(width, _LABELLED_RUN if columns.reduced else round_up(tables, MAX_LANES))
        height = height if rows.reduced else min(height, tables)
    if fold.order and columns.reduced and rows.reduced and width < columns.extent:
        height = 1

    order = sorted(range(len(axes)), key=lambda n: axes[n].reduced)
    return Nest(
        [axes[n] for n in order],
        order.index(row_axis),
        order.index(column_axis),
        max(1, min(height, rows.extent)),
        min(width, columns.extent),
    )


def _column_axes(axes: list[Axis], order: str) -> list[int]:
    """From the innermost. Only the last reduced axis has neighbours that follow each other."""
    inward = range(len(axes) - 1, -1, -1)
    kept, last = (
        [n for n in inward if not axes[n].reduced],
        next(n for n in inward if axes[n].reduced),
    )
    if order == "serial" and any(axes[n].extent > 1 for n in kept):
        return kept
    return [n for n in inward if not order or n in (*kept, last)]


def split(nest: Nest, elements: int, most: int = _UNITS) -> tuple[int, int]:
    """Into how many parts, of how many tiles, each result's work is cut for threads."""
    groups, span = nest.tiles(reduced=False), nest.tiles(reduced=True)
    wanted = max(1, min(most, min(_UNITS, elements // _UNIT_ELEMENTS) // groups))
    tiles_per_part = -(-span // wanted)
    return -(-span // tiles_per_part), tiles_per_part


def state_homes(
    nest: Nest, states: Mapping[str, Result], capacity: int, parts: int, source: int
) -> tuple[dict[str, Operand], int]:
    """Where each state's fields lie, and the bytes that a unit keeps for the second pass."""
    pitches = {n: round_up(capacity, MAX_LANES) * s.field_size + LINE for n, s in states.items()}
    size = round_up(sum(pitches[name] * len(state.fields) for name, state in states.items()), LINE)
    source, offset, unit_bytes = (
        (source, 0, size) if parts > 1 else (SCRATCH, nest.reserve(size), 0)
    )
    homes = {}
    for name, state in states.items():
        homes[name] = Operand(source, offset, 0, pitches[name], unit_stride=unit_bytes)
        offset += pitches[name] * len(state.fields)
    return homes, unit_bytes
