"""The fold traversal: reduces any sources into any sink."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.planning.folding import Ending, Fold, Round, TwoPasses, plan_fold
from genlib.runtime.planning.program import Program
from genlib.runtime.requests import Call
from genlib.runtime.sinks import Sink
from genlib.runtime.sources import Computed, Source, Stacked, gather, piece_shape, pieces


class Origin(NamedTuple):
    """Where the input lies in a larger array, whose indices a state should hold."""

    whole: Shape
    start: Shape


def fold(call: Call, sources: Sequence[Source], sink: Sink, origin: Origin | None = None) -> int:
    """Returns whether any result has an alert."""
    return any([each.run(*arrays) for each, arrays in programs(call, sources, sink, origin)])


def programs(
    call: Call, sources: Sequence[Source], sink: Sink, origin: Origin | None = None
) -> Iterator[tuple[Program | TwoPasses, list[np.ndarray]]]:
    """What `fold` runs, and on which arrays: one program for each position on a kept stacked axis.

    The positions on reduced stacked axes are its rounds, which it takes in turn on every tile.
    """
    if 0 in call.kept:
        return
    rank, stacked = len(call.whole), gather(sources)[1]
    kept = {axis: extent for axis, extent in stacked.items() if axis + rank not in call.reduced}
    turns = {axis: extent for axis, extent in stacked.items() if axis not in kept}
    shape, origin = piece_shape(call.whole, stacked), origin or Origin(call.whole, (0,) * rank)
    shared = type(sink), call.request, call.kernels, shape, origin, *stacked.items()
    for row in pieces([*sources, *sink.views], kept):
        rounds, targets = pieces(row[: len(sources)], turns), row[len(sources) :]
        arrays, _, layout = gather(itertools.chain(*rounds, targets))
        key: Any = shared, layout
        program = plans.recall(key)
        if program is None:
            endings = type(sink)(targets).endings(call, shape)
            program = _plan(call, shape, rounds, endings, origin, turns, bool(stacked))
            plans.keep(key, program, program.nbytes)
        yield program, arrays


def _plan(
    call: Call,
    shape: Shape,
    rounds: list[Sequence[Source]],
    endings: list[Ending],
    origin: Origin,
    turns: Stacked,
    is_stacked: bool,
) -> Program | TwoPasses:
    reduction, to, states = call.request.reduction, call.kernels, call.states
    extents = tuple(n if axis in call.reduced else 1 for axis, n in enumerate(origin.whole))
    steps = tuple(step * (n in call.reduced) for n, step in enumerate(packed_strides(extents, 1)))
    firsts = [sum(at * step for at, step in zip(origin.start, steps, strict=True))]
    for axis, extent in turns.items():
        firsts = [first + n * steps[axis] for first in firsts for n in range(extent)]

    source, *others = rounds[0]
    is_simple = len(states) == 1 and source.format is to and not (others or is_stacked)
    if is_simple and isinstance(source, Computed) and (fused := source.formula.fuse(reduction)):
        loops = dict.fromkeys(states, (fused, source.formula.owner, source.formula.order))
        how = Fold(to, states, loops, steps, call.request.ddof, is_fused=True)
        return plan_fold(
            shape, call.reduced, how, [Round(firsts[0], source.inputs(shape))], endings
        )
    loops = {name: (reduction.module(to.name), name, to.order) for name in states}
    how = Fold(to, states, loops, steps, call.request.ddof, is_stacked=is_stacked)
    streams = ([source.stream(shape, to) for source in sources] for sources in rounds)
    return plan_fold(shape, call.reduced, how, list(map(Round, firsts, streams)), endings)
