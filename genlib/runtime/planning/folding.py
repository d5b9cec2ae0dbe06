"""Plans for reductions.

Every choice here depends on shapes, element strides and the kernel's format alone. That fixes
the order of arithmetic, so results have the same bits on any CPU and any number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime.native.protocol import COLUMNS, CONTINUES, LINE, NOWHERE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, Shape, arrange, packed_strides
from genlib.runtime.planning.program import (
    CONSTANTS,
    Nest,
    Place,
    Program,
    Step,
    assemble,
    round_up,
)
from genlib.runtime.planning.routes import Stage
from genlib.runtime.planning.staging import Stream, Window
from genlib.runtime.registry import Result

_DIRECT_ELEMENTS = 1 << 16
_STAGED_BYTES = 16 << 10  # half of a small L1 cache
_STATE_BYTES = 32 << 10
_MAX_ROWS = 1 << 10
_DEPTH = 12  # rows folded per visit to the states: few enough streams for the prefetcher
_SHORT_RUN = 32  # below this, merging a row's lanes costs more than transposing
_MAX_LANES = 32
_UNITS = 64  # enough to balance many threads, and few enough to merge in no time
_UNIT_ELEMENTS = 1 << 17


class Numbering(NamedTuple):
    """Indices that count in C order over a larger array's reduced axes, from `first`."""

    extents: Shape
    first: int


class Fold(NamedTuple):
    """What to compute. `kernel(name, is_loop)` finds one of the format's kernels."""

    results: Sequence[Result]
    itemsize: int
    kernel: Callable[[str, bool], int]
    ddof: float = 0
    is_fused: bool = False  # the loops compute an expression of the inputs
    is_partial: bool = False  # the outputs are each state's fields, not the results
    numbering: Numbering | None = None

    def endings(self) -> list[tuple[str, str, list[int]]]:
        """The kernels that write the outputs, their states, and the item sizes that they write."""
        if not self.is_partial:
            return [
                (f"{r.finish}_finish", r.state, [np.dtype(r.type).itemsize]) for r in self.results
            ]
        fields = {result.state: result.fields for result in self.results}
        return [(f"{n}_fields", n, [each.itemsize for each in f]) for n, f in fields.items()]


class Term(NamedTuple):
    """Values to be computed: the first stage reads so many inputs, and any others convert."""

    inputs: int
    stages: Sequence[Stage]


class TwoPasses:
    """Reduces parts of the input to partial states, then merges those in a fixed order."""

    __slots__ = ("_first", "_second", "_state_bytes")

    def __init__(self, first: Program, second: Program, state_bytes: int) -> None:
        self._first, self._second, self._state_bytes = first, second, state_bytes

    def run(self, *arrays: np.ndarray) -> int:
        arrays = (*arrays, np.empty(self._state_bytes, np.uint8))
        self._first.run(*arrays)
        return self._second.run(*arrays)


def plan_fold(
    shape: Shape,
    reduced: Collection[int],
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    fold: Fold,
    terms: Sequence[Term] = (),
) -> Program | TwoPasses:
    """A program over the inputs, then the outputs, whose strides are 0 along reduced axes.

    With `terms`, the inputs are their operands, and what is reduced is all of their values, as
    if they were stacked on one more reduced axis, in front.
    """
    states = {result.state: result for result in fold.results}
    indexed = any(state.indexed for state in states.values())
    count = math.prod(shape[axis] for axis in reduced)
    extents = tuple(n if axis in reduced else 1 for axis, n in enumerate(shape))
    numbering = fold.numbering or Numbering(extents, 0)
    axes, offsets = _arrange(shape, reduced, inputs, outputs, numbering if indexed else None)
    lane_bytes = sum(len(state.fields) * state.field_size for state in states.values())
    # A user's several inputs are tiled as if staged, since byte orders decide whether they are.
    in_place = len(states) == 1 and (fold.is_fused or len(inputs) == 1)
    in_place = in_place and not (terms or any(stream.stages for stream in inputs))
    direct = tuple(stream.itemsize for stream in inputs) if in_place else None
    nest = _nest(
        axes, direct, fold.itemsize, lane_bytes, 1 if terms or fold.is_fused else len(inputs)
    )
    places = [nest.place(n, n, offset) for n, offset in enumerate(offsets)]
    index = places.pop()._replace(source=NOWHERE) if indexed else None

    along_columns = nest.axes[nest.column_axis].reduced
    along_rows = nest.axes[nest.row_axis].reduced
    across, capacity = COLUMNS, nest.columns
    if along_columns:
        across, capacity = (1, 1) if along_rows else (ROWS, nest.rows)
    elements = math.prod(shape)
    parts, tiles_per_part = _split(nest, elements * max(1, len(terms)))
    homes, unit_bytes = _state_homes(nest, states, capacity, parts, source=len(places))

    body = Window(nest)

    def take(sources: Sequence[Place], index: Place | None, rows: int, flags: int) -> None:
        for name, state in states.items():
            kernel = fold.kernel(f"{name}_last" if along_columns else f"{name}_first", True)
            home = homes[name]._replace(row_stride=0 if along_rows else 1)
            operands = [*sources, *([index] if index and state.indexed else []), home]
            body.steps.append(Step(kernel, operands, rows, COLUMNS, flags))

    feeds = list(zip(places, inputs, strict=False))
    if not count:
        take(places[: 1 if terms else len(inputs)], index, ROWS, 0)
    elif not terms:
        take([body.fetch(*feed) for feed in feeds], index, ROWS, 0)
    else:
        # Where a term gives one row, a block of terms fills the rows of one tile.
        depth = _DEPTH if count == 1 and not along_columns else 1
        for first, tile, rows in _computed_tiles(body, terms, feeds, fold.itemsize, depth):
            here = index and index._replace(offset=first * count)
            here = here._replace(row_stride=1) if here and depth > 1 else here
            take([tile], here, rows, CONTINUES if first else 0)

    ending = Window(nest, rows=1, columns=across)
    targets = places[len(inputs) :]
    if across == ROWS:
        targets = [target._replace(stride=target.row_stride) for target in targets]
    remaining = zip((stream.stages for stream in outputs), targets, strict=True)
    for kernel, state, sizes in fold.endings():
        home = homes[state]._replace(row_stride=unit_bytes, unit_stride=parts * unit_bytes)
        ways = [next(remaining) for _ in sizes]
        landings = [ending.landing(size, *way) for size, way in zip(sizes, ways, strict=True)]
        operands = [home, *landings, CONSTANTS]
        ending.steps.append(Step(fold.kernel(kernel, False), operands, parts, across))
        for landing, way in zip(landings, ways, strict=True):
            ending.deliver(landing, *way)

    traffic = elements * sum(stream.itemsize for stream in inputs)
    constants = (count * max(1, len(terms)), fold.ddof)
    if parts == 1:
        return assemble(nest, body.steps, ending.steps, traffic=traffic, constants=constants)
    return TwoPasses(
        assemble(nest, body.steps, traffic=traffic, parts=parts, tiles_per_part=tiles_per_part),
        assemble(nest, ending.steps, tiles_per_part=1, constants=constants),
        nest.tiles(reduced=False) * parts * unit_bytes,
    )


def _computed_tiles(
    body: Window,
    terms: Sequence[Term],
    feeds: list[tuple[Place, Stream]],
    itemsize: int,
    depth: int,
) -> Iterator[tuple[int, Place, int]]:
    """Adds the steps for `depth` terms, then yields the first, their tile and its rows."""
    tile, remaining = body.scratch(itemsize, rows=depth if depth > 1 else 0), iter(feeds)
    mark = body.nest.scratch
    for first in range(0, len(terms), depth):
        batch = terms[first : first + depth]
        for row, (inputs, stages) in enumerate(batch):
            target = tile._replace(offset=tile.offset + row * tile.row_stride)
            operands = [body.fetch(*next(remaining)) for _ in range(inputs)]
            for number, stage in enumerate(stages, start=1):
                landing = target if number == len(stages) else body.scratch(stage.itemsize)
                body.add(stage.kernel, *operands, landing)
                operands = [landing]
            body.nest.scratch = mark
        yield first, tile, len(batch) if depth > 1 else ROWS


def _arrange(
    shape: Shape,
    reduced: Collection[int],
    inputs: Sequence[Stream],
    outputs: Sequence[Stream],
    numbering: Numbering | None,
) -> tuple[list[Axis], list[int]]:
    """At least one kept and one reduced axis. The index, if any, is the last operand."""
    strides = [stream.strides for stream in (*inputs, *outputs)]
    if numbering:
        steps = packed_strides(numbering.extents, 1)
        strides.append(tuple(step * (axis in reduced) for axis, step in enumerate(steps)))
    empty = not all(shape)
    if empty:
        shape = tuple(1 if axis in reduced else n for axis, n in enumerate(shape))
    # The first input that varies along an axis decides where that axis goes.
    guide = [
        next((s.strides[axis] / s.itemsize for s in inputs if s.strides[axis]), 0)
        for axis in range(len(shape))
    ]
    # A block takes the first of equal values, so indices must rise along every axis.
    axes, offsets = arrange(shape, strides, guide, reduced, flip=not numbering)
    offsets[-1] += numbering.first if numbering else 0
    for is_reduced in (True, False):
        if not any(axis.reduced == is_reduced for axis in axes):
            axes.insert(0, Axis(0 if empty and is_reduced else 1, (0,) * len(strides), is_reduced))
    return axes, offsets


def _nest(
    axes: list[Axis], direct_strides: Shape | None, itemsize: int, lane_bytes: int, arity: int
) -> Nest:
    """Columns run along the innermost axis that is long enough for vectors.

    `direct_strides` are those at which the inputs could be read in place, if any.
    """
    inward = range(len(axes) - 1, -1, -1)

    def is_long(axis: Axis) -> bool:
        return axis.extent * itemsize >= LINE and (axis.extent >= _SHORT_RUN or not axis.reduced)

    longest = max(inward, key=lambda n: axes[n].extent)
    column_axis = next((n for n in inward if is_long(axes[n])), longest)
    columns = axes[column_axis]
    others = [n for n in inward if n != column_axis and (columns.reduced or axes[n].reduced)]
    row_axis = min(others, key=lambda n: axes[n].extent == 1)
    rows = axes[row_axis]

    direct = direct_strides and columns.strides[: len(direct_strides)] == direct_strides
    budget = _DIRECT_ELEMENTS if direct else max(256, _STAGED_BYTES // itemsize // arity)
    most_states = max(64, _STATE_BYTES // lane_bytes // 64 * 64)
    if row_axis > column_axis:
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

    order = sorted(range(len(axes)), key=lambda n: axes[n].reduced)
    return Nest(
        [axes[n] for n in order],
        order.index(row_axis),
        order.index(column_axis),
        max(1, min(height, rows.extent)),
        min(width, columns.extent),
    )


def _split(nest: Nest, elements: int) -> tuple[int, int]:
    """Into how many parts, of how many tiles, each result's work is cut for threads."""
    groups, span = nest.tiles(reduced=False), nest.tiles(reduced=True)
    wanted = max(1, min(_UNITS, elements // _UNIT_ELEMENTS) // groups)
    tiles_per_part = -(-span // wanted)
    return -(-span // tiles_per_part), tiles_per_part


def _state_homes(
    nest: Nest, states: dict[str, Result], capacity: int, parts: int, source: int
) -> tuple[dict[str, Place], int]:
    """Where each state's fields lie, and the bytes that a unit keeps for the second pass."""
    pitches = {n: round_up(capacity, _MAX_LANES) * s.field_size + LINE for n, s in states.items()}
    size = round_up(sum(pitches[name] * len(state.fields) for name, state in states.items()), LINE)
    source, offset, unit_bytes = (
        (source, 0, size) if parts > 1 else (SCRATCH, nest.reserve(size), 0)
    )
    homes = {}
    for name, state in states.items():
        homes[name] = Place(source, offset, 0, pitches[name], unit_stride=unit_bytes)
        offset += pitches[name] * len(state.fields)
    return homes, unit_bytes
