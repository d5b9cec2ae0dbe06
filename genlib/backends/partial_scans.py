"""Rolling and running results for one piece of a longer axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.backends import partials
from genlib.runtime import plans
from genlib.runtime.native.protocol import COLUMNS, ROWS
from genlib.runtime.orders import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.folding import MAX_LANES
from genlib.runtime.planning.program import Operand, Step
from genlib.runtime.planning.routes import copier
from genlib.runtime.planning.scanning import Scan
from genlib.runtime.planning.staging import Stream, Window
from genlib.runtime.recipes import Recipes
from genlib.runtime.requests import Call, alert
from genlib.runtime.sinks import Results
from genlib.runtime.sources import Source, View, gather, shape_of


class Stretch(NamedTuple):
    """Where a piece lies along the axis."""

    start: int  # the number of its first element
    before: int = 0  # how many of its first elements are only there to fill windows
    after: int = 0  # and of its last


def scan(
    call: Call, sources: Sequence[Source], stretch: Stretch, earlier: partials.Partial | None = None
) -> list[np.ndarray]:
    """`call` is that of the whole. Running results go on from the states of all that is `earlier`.

    No source is a stack.
    """
    shape, (axis,) = shape_of(sources), call.reduced
    sink = Results([View(np.empty(shape, final.storage), final) for final in call.finals])
    if 0 not in shape:
        seeds = [] if earlier is None else partials.fields_of(call, earlier)
        arrays, _, layout = gather([*sources, *seeds, *sink.views])
        key = _PieceScan, call.request, call.kernels, call.length, shape, stretch, layout
        if (program := plans.recall(key)) is None:
            program = _PieceScan(call, sources, seeds, sink, stretch).plan()
            plans.keep(key, program, program.nbytes)
        if status := program.run(*arrays):
            alert(call, status)
    own = *[slice(None)] * axis, slice(stretch.before, shape[axis] - stretch.after)
    return [view.array[own] for view in sink.views]


class _PieceScan(Scan):
    """In one part, whose kernels number its elements as the whole axis does."""

    may_cut = False  # every part would skip the results of a rim

    def __init__(
        self,
        call: Call,
        sources: Sequence[Source],
        seeds: list[View],
        sink: Results,
        stretch: Stretch,
    ) -> None:
        shape: Shape = shape_of(sources)
        recipes = Recipes(partials.localised(call, sources))
        pairs = zip(sources, recipes.formats(len(sources)), strict=True)
        inputs = [source.stream(shape, to) for source, to in pairs]
        fields = [Stream(x.strides(shape), x.format.itemsize) for x in seeds]
        outputs = sink.outputs(call, shape)
        if stretch.before % MAX_LANES:  # a row kernel then needs its results to go to scratch
            outputs = [
                (size, x._replace(stages=x.stages or [copier(named(result.type))]))
                for (size, x), result in zip(outputs, call.results, strict=True)
            ]
        super().__init__(shape, recipes, [inputs + fields], outputs)
        self.rounds = [inputs]
        self._call, self._stretch, self._fields = call, stretch, len(fields)

    def _write(
        self,
        body: Window,
        inputs: list[Operand],
        places: list[Operand],
        tails: list[list[Operand]],
        turn: int,
        continues: bool,
        bounds: list[Operand],
    ) -> None:
        start, before, after = self._stretch
        for tail in tails:  # it ends with the elements' numbers and the states
            tail[-2] = _moved(tail[-2], start)
            if self.window:  # it starts with the ends of the inputs and results, and the sizes
                tail[2:4] = bounds = [_moved(tail[2], before), _moved(tail[3], -after)]
                tail[4] = tail[4]._replace(row_stride=self._call.length)
        if self._fields:
            self._resume(body, places[: -len(self.outputs)][-self._fields :], tails)
        super()._write(body, inputs, places, tails, turn, bool(self._fields), bounds)

    def _resume(self, body: Window, places: list[Operand], tails: list[list[Operand]]) -> None:
        left = (x._replace(stride=x.row_stride) if self.along else x for x in places)
        states = partials.states_of(self._call)
        seeds = {name: [next(left) for _ in state.fields] for name, state in states.items()}
        for result, tail in zip(self.results, tails, strict=True):
            kernel = partials.state_kernel(self._call, result, "resume")
            operands = [*seeds[result.state], tail[-1]]
            body.steps.append(Step(kernel, operands, 1, ROWS if self.along else COLUMNS))


def _moved(operand: Operand, distance: int) -> Operand:
    return operand._replace(offset=operand.offset + distance)
