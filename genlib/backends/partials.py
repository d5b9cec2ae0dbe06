"""Reductions of data that comes in pieces: each gives a partial state, and those are merged.

The `call` is that of the whole, so that every piece uses the same format's kernels.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime.folds import Origin, fold
from genlib.runtime.orders import named
from genlib.runtime.planning.axes import Axis, Shape
from genlib.runtime.planning.program import CONSTANTS, Nest, Operand, Step, assemble
from genlib.runtime.requests import Call, alert
from genlib.runtime.sinks import Results, Sink, States
from genlib.runtime.sources import Source, View, shape_of
from genlib.runtime.writing import converted


class Partial(NamedTuple):
    """The states of some results, part of the way through."""

    shape: Shape  # the input's, with each reduced axis of length 1
    length: int  # elements taken into each result
    states: np.ndarray  # a row of bytes for each field of each state, which holds it in C order


def take(call: Call, sources: Sequence[Source], origin: Origin | None = None) -> Partial:
    """Reduce one piece. Only a state that has an index needs to be told where that lies."""
    first = sources[0].format
    kernels = first if first.name == call.kernels.name else named(call.kernels.name)
    call = call._replace(whole=shape_of(sources), kernels=kernels)
    partial, sink = _blank(call, call.kept, call.length)
    fold(call, sources, sink, origin)
    return partial


def merge(call: Call, partials: Sequence[Partial]) -> Partial:
    merged, sink = _blank(call, partials[0].shape, sum(partial.length for partial in partials))
    _combine(call, partials, sink)
    return merged


def finish(call: Call, partials: Sequence[Partial]) -> list[np.ndarray]:
    """Merge the last partial states into the results, whose reduced axes are kept."""
    natural = [named(result.type) for result in call.results]
    views = [View(np.empty(partials[0].shape, dtype.storage), dtype) for dtype in natural]
    if status := _combine(call._replace(finals=natural), partials, Results(views)):
        alert(call, status)
    pairs = zip(views, call.finals, strict=True)
    return [view.array if view.format is to else converted(view, to) for view, to in pairs]


def _blank(call: Call, shape: Shape, length: int) -> tuple[Partial, States]:
    fields = [field for state in call.states.values() for field in state.fields]
    rows = np.zeros((len(fields), math.prod(shape) * max(x.itemsize for x in fields)), np.uint8)
    pairs = zip(fields, rows, strict=True)
    views = [View(np.ndarray(shape, field, row), named(field.name)) for field, row in pairs]
    return Partial(shape, length, rows), States(views)


def _combine(call: Call, partials: Sequence[Partial], sink: Sink) -> int:
    """The sink's views are C-ordered, and of the types that the kernels write."""
    shape, stacked = partials[0].shape, np.stack([partial.states for partial in partials])
    if not (columns := math.prod(shape)):
        return 0
    between, pitch, _ = stacked.strides
    starts, row = {}, 0
    for name, state in call.states.items():
        starts[name], row = row * pitch, row + len(state.fields)
    targets = (Operand(n + 1, 0, 0, 0) for n in range(len(sink.views)))
    steps = []
    for kernel, name, outputs, _ in sink.endings(call, shape):
        operands = [Operand(0, starts[name], between, pitch), *(next(targets) for _ in outputs)]
        steps.append(Step(kernel, [*operands, CONSTANTS], len(partials), columns))
    nest = Nest([Axis(1, ()), Axis(columns, ())], 0, 1, 1, columns)
    constants = struct.pack("2d", sum(partial.length for partial in partials), call.request.ddof)
    parameters = call.request.reduction.parameters
    program = assemble(nest, steps, constants=constants, parameters=parameters)
    return program.run(stacked, *[x.array for x in sink.views])
