"""The fold traversal: reduces any sources into any sink."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.planning.folding import Fold, Round, TwoPasses, plan_fold
from genlib.runtime.planning.program import Program
from genlib.runtime.requests import Call
from genlib.runtime.sinks import Sink
from genlib.runtime.sources import (
    Computed,
    Picks,
    Source,
    cut_shape,
    part,
    positions,
    stacked_axes,
    views_of,
)


class Piece(NamedTuple):
    """Where the input lies in a larger array, whose indices a state should hold."""

    whole: Shape
    origin: Shape


def fold(call: Call, sources: Sequence[Source], sink: Sink, piece: Piece | None = None) -> int:
    """Returns whether any result has an alert."""
    return any([each.run(*arrays) for each, arrays in programs(call, sources, sink, piece)])


def programs(
    call: Call, sources: Sequence[Source], sink: Sink, piece: Piece | None = None
) -> Iterator[tuple[Program | TwoPasses, list[np.ndarray]]]:
    """What `fold` runs, and on which arrays: one program for each position on a kept stacked axis.

    The positions on reduced stacked axes are its rounds, which it takes in turn on every tile.
    """
    if 0 in call.kept:
        return
    rank, stacked = len(call.whole), stacked_axes(sources)
    kept = {axis: extent for axis, extent in stacked.items() if axis + rank not in call.reduced}
    turns = list(positions({axis: n for axis, n in stacked.items() if axis not in kept}))
    piece = piece or Piece(call.whole, (0,) * rank)
    for picks in positions(kept):
        parts = [part(source, picks) for source in sources]
        rounds = [[part(source, turn) for source in parts] for turn in turns]
        target = sink._replace(views=[view.cut(picks) for view in sink.views])
        shape = cut_shape(call.whole, {**picks, **turns[0]})
        read = [source for each in rounds for source in each]
        layouts = [each.layout for each in (*read, *target.views)]
        key: Any = type(sink), call.request, call.kernels, shape, piece, *stacked.items(), *layouts
        program = plans.recall(key)
        if program is None:
            program = _plan(call, shape, rounds, turns, target, piece, bool(stacked))
            plans.keep(key, program, program.nbytes)
        yield program, [view.array for view in (*views_of(read), *target.views)]


def _plan(
    call: Call,
    shape: Shape,
    rounds: list[list[Source]],
    turns: list[Picks],
    sink: Sink,
    piece: Piece,
    is_stacked: bool,
) -> Program | TwoPasses:
    reduction, to, states = call.request.reduction, call.kernels, call.states
    extents = tuple(n if axis in call.reduced else 1 for axis, n in enumerate(piece.whole))
    steps = [step * (n in call.reduced) for n, step in enumerate(packed_strides(extents, 1))]
    origin = sum(at * step for at, step in zip(piece.origin, steps, strict=True))
    module = reduction.module(to.name)
    loops = {name: (module, name, to.order) for name in states}

    source, *others = rounds[0]
    fused = None
    if type(source) is Computed and source.format is to and source.formula.fused:
        is_simple = len(states) == 1 and not (others or is_stacked)
        fused = source.formula.fused(reduction) if is_simple else None
    if fused and type(source) is Computed:
        loops = dict.fromkeys(states, (fused, source.formula.owner, source.formula.order))
        planned = [Round(origin, source.inputs(shape))]
    else:
        planned = [
            Round(
                origin + sum((pick.start or 0) * steps[axis] for axis, pick in turn.items()),
                [source.stream(shape, to) for source in sources],
            )
            for turn, sources in zip(turns, rounds, strict=True)
        ]
    how = Fold(to, states, loops, tuple(steps), call.request.ddof, bool(fused), is_stacked)
    return plan_fold(shape, call.reduced, how, planned, sink.endings(call, shape))
