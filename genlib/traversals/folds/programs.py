"""Runs a reduction, plain or in groups or windows, from any sources into any sink."""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.guard import imported
from genlib.runtime.native.loader import Kernel
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Computed, Source, Stacked, View, gather, piece_shape, pieces
from genlib.traversals.folds.planner import Fold, Passes, Round, plan_fold
from genlib.traversals.folds.recipes import Recipes
from genlib.traversals.folds.requests import Call
from genlib.traversals.folds.sinks import Results, Sink
from genlib.traversals.maps.writing import converted


class Origin(NamedTuple):
    """Where the input lies in a larger array, whose indices a state should hold."""

    whole: Shape
    start: Shape


def fold(call: Call, sources: Sequence[Source], sink: Sink, origin: Origin | None = None) -> int:
    """Returns what the kernels report."""
    runs = (each.run(*arrays) for each, arrays in programs(call, sources, sink, origin))
    return functools.reduce(operator.or_, runs, 0)


def programs(
    call: Call, sources: Sequence[Source], sink: Sink, origin: Origin | None = None
) -> Iterator[tuple[Program | Passes, list[np.ndarray]]]:
    """What `fold` runs, and on which arrays: one program for each position on a kept stacked axis.

    The positions on reduced stacked axes are its rounds, which it takes in turn on every tile.
    """
    if 0 in (call.shape if call.request.terms else call.kept):
        return
    rank, stacked = len(call.whole), gather(sources)[1]
    if stacked and call.request.reduction.order and not _do_stacks_lead(call, stacked):
        sources, stacked = [*map(_unstacked, sources)], {}
    kept = {axis: extent for axis, extent in stacked.items() if axis + rank not in call.reduced}
    turns = {axis: extent for axis, extent in stacked.items() if axis not in kept}
    shape, origin = piece_shape(call.whole, stacked), origin or Origin(call.whole, (0,) * rank)
    shared = type(sink), call.request, call.kernels, shape, origin, call.whole, *stacked.items()
    for row in pieces([*sources, *sink.views], kept):
        rounds, targets = pieces(row[: len(sources)], turns), row[len(sources) :]
        arrays, _, layout = gather(itertools.chain(*rounds, targets))
        known = call, shape, rounds, type(sink)(targets), origin, turns, bool(stacked)
        program = plans.cached((shared, layout), _plan, *known)
        yield program, arrays


def _do_stacks_lead(call: Call, stacked: Stacked) -> bool:
    """Among the reduced axes. They do, unless an operand has more axes than a stack."""
    axes = (n - len(call.whole) for n in sorted(call.reduced) if call.whole[n] > 1)
    are_stacked = [stacked.get(axis, 1) > 1 for axis in axes]
    return are_stacked == sorted(are_stacked, reverse=True)


def _unstacked(source: Source) -> Source:
    to = source.format.decoded
    return View(converted(source, to), to) if source.stacked else source


def _plan(
    call: Call,
    shape: Shape,
    rounds: list[Sequence[Source]],
    sink: Sink,
    origin: Origin,
    turns: Stacked,
    is_stacked: bool,
) -> Program | Passes:
    recipes, to = Recipes(call), call.kernels
    terms, states = recipes.terms, {name: recipes.state(x) for name, x in call.states.items()}
    formats = recipes.formats(len(rounds[0]))
    arity = len(formats) - terms.is_masked - bool(terms.groups)

    def streams(sources: Sequence[Source], first: int = 0) -> list[Stream]:
        modes = ["ignore"] * arity + ["saturate"] * 2  # a huge label stays too large
        return [sources[n].stream(shape, formats[n], modes[n]) for n in range(first, len(formats))]

    if terms.reach and isinstance(sink, Results):
        scan = imported("genlib.traversals.folds.scanning").Scan
        return scan(shape, recipes, [*map(streams, rounds)], sink.outputs(call, shape)).plan()  # type: ignore[no-any-return]

    extents = tuple(n if axis in call.reduced else 1 for axis, n in enumerate(origin.whole))
    steps = tuple(step * (n in call.reduced) for n, step in enumerate(packed_strides(extents, 1)))
    firsts = [sum(at * step for at, step in zip(origin.start, steps, strict=True))]
    if terms.numbering:
        firsts[0], steps = terms.numbering
    for axis, extent in turns.items():
        firsts = [first + n * steps[axis] for first in firsts for n in range(extent)]

    rows, source = {name: recipes.rows(state) for name, state in states.items()}, rounds[0][0]
    is_simple = len(states) == arity == 1 and source.format is to and not is_stacked
    if (
        is_simple
        and isinstance(source, Computed)
        and (fused := source.formula.fuse(recipes.reduction))
    ):
        rows = dict.fromkeys(
            states, fused.kernel("rows", source.formula.owner, source.formula.order)
        )
        inputs = [source.inputs(shape) + streams(rounds[0], first=1)]
    else:
        inputs = list(map(streams, rounds))

    def taking(name: str, along: bool) -> Kernel:
        return recipes.taking(call.states[name], rows[name], along)

    known = recipes.constants(), is_stacked, call.request.terms, recipes.reduction.parameters
    how = Fold(formats, arity, states, taking, steps, *known, recipes.reduction.order)
    return plan_fold(
        shape, call.reduced, how, list(map(Round, firsts, inputs)), sink.endings(call, shape)
    )
