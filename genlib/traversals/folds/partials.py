"""Reductions of data that comes in pieces: each gives a partial state, and those are merged.

The `call` is that of the whole, so that every piece uses the same format's kernels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.format import named
from genlib.runtime.native.protocol import NOWHERE
from genlib.runtime.planning.axes import Axis, Shape
from genlib.runtime.planning.program import Nest, Operand, Step, assemble
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View, shape_of
from genlib.traversals.folds.planner import Ending
from genlib.traversals.folds.programs import Origin, fold
from genlib.traversals.folds.recipes import Recipes, constants_of, state_kernel, states_of
from genlib.traversals.folds.requests import Call, alert
from genlib.traversals.folds.sinks import Results, Sink
from genlib.traversals.maps.writing import converted, write


class Partial(NamedTuple):
    """The states of some results, part of the way through."""

    shape: Shape  # the input's, with each reduced axis of length 1, or the groups in the first
    length: int  # elements taken into each result
    states: np.ndarray  # a row of bytes for each field of each state, which holds it in C order


def take(call: Call, sources: Sequence[Source], origin: Origin | None = None) -> Partial:
    """Reduce one piece. Only a state that has an index needs to be told where that lies."""
    call, terms = localised(call, sources), call.request.terms
    shape = list(call.kept)
    if terms and terms.groups is not None:
        shape[min(call.reduced)] = terms.groups
    partial = _blank(call, tuple(shape), call.length)
    views = fields_of(call, partial)
    if not views[0].array.size:
        return partial
    # The planner takes one stride between groups for all fields, so narrow ones are spaced out.
    widest = max((view.array for view in views), key=lambda array: array.itemsize)
    is_grouped = terms is not None and terms.groups is not None
    landings = [
        View(np.ndarray(x.shape, x.array.dtype, np.empty_like(widest), 0, widest.strides), x.format)
        if is_grouped and x.array.itemsize < widest.itemsize
        else x
        for x in views
    ]
    fold(call, sources, _Tables(landings) if terms else States(landings), origin)
    for view, landing in zip(views, landings, strict=True):
        if landing is not view:
            write(view, landing)
    return partial


def merge(call: Call, partials: Sequence[Partial]) -> Partial:
    if len(partials) == 1:
        return partials[0]
    merged = _blank(call, partials[0].shape, sum(partial.length for partial in partials))
    views = fields_of(call, merged)
    _combine(call, partials, _Tables(views) if call.request.terms else States(views))
    return merged


def finish(call: Call, partials: Sequence[Partial]) -> list[np.ndarray]:
    """Merge the last partial states into the results, whose reduced axes are kept."""
    natural = [named(result.type) for result in call.results]
    views = [View(np.empty(partials[0].shape, dtype.storage), dtype) for dtype in natural]
    if status := _combine(call._replace(finals=natural), partials, Results(views)):
        alert(call, status)
    pairs = zip(views, call.finals, strict=True)
    return [view.array if view.format is to else converted(view, to) for view, to in pairs]


def localised(call: Call, sources: Sequence[Source]) -> Call:
    """For one piece, which may not have the byte order of the whole."""
    first = sources[0].format
    kernels = first if first.name == call.kernels.name else named(call.kernels.name)
    return call._replace(whole=shape_of(sources), kernels=kernels)


def fields_of(call: Call, partial: Partial) -> list[View]:
    pairs = zip(_fields(call), partial.states, strict=True)
    return [View(np.ndarray(partial.shape, x, row), named(x.name)) for x, row in pairs]


class States(NamedTuple):
    """A view for each field of each state, in the field's own type."""

    views: Sequence[View]

    def endings(self, call: Call, shape: Shape) -> list[Ending]:
        module = call.request.reduction.module(call.kernels.name)
        streams = (Stream(view.strides(shape), view.format.itemsize) for view in self.views)
        outputs = ((stream.itemsize, stream) for stream in streams)
        return [
            Ending(module.kernel("fields", name), name, [next(outputs) for _ in state.fields])
            for name, state in call.states.items()
        ]


class _Tables(States):
    """For a call with terms, whose states may be tallied, and have a row for each group."""

    def endings(self, call: Call, shape: Shape) -> list[Ending]:
        views, endings = iter(self.views), []
        for name, state in states_of(call).items():
            outputs, between = [], 0
            for _, view in zip(state.fields, views, strict=False):
                strides, size = view.strides(shape), view.format.itemsize
                kept = tuple(0 if n in call.reduced else x for n, x in enumerate(strides))
                outputs.append((size, Stream(kept, size)))
                between = strides[min(call.reduced)] if call.reduced else 0
            kernel = state_kernel(call, call.states[name], "export")
            endings.append(Ending(kernel, name, outputs, between))
        return endings


def _fields(call: Call) -> list[np.dtype[Any]]:
    return [field for state in states_of(call).values() for field in state.fields]


def _blank(call: Call, shape: Shape, length: int) -> Partial:
    fields = _fields(call)
    size = math.prod(shape) * max(field.itemsize for field in fields)
    return Partial(shape, length, np.zeros((len(fields), size), np.uint8))


def _combine(call: Call, partials: Sequence[Partial], sink: Sink) -> int:
    """The sink's views are C-ordered, and of the types that the kernels write."""
    shape, stacked = partials[0].shape, np.stack([partial.states for partial in partials])
    if not (columns := math.prod(shape)):
        return 0
    between, pitch, _ = stacked.strides
    starts, row = {}, 0
    for name, state in states_of(call).items():
        starts[name], row = row * pitch, row + len(state.fields)
    targets = (Operand(n + 1, 0, 0, 0) for n in range(len(sink.views)))
    steps = []
    for number, (kernel, name, outputs, _) in enumerate(sink.endings(call, shape)):
        table, landings = Operand(0, starts[name], 0, pitch), [next(targets) for _ in outputs]
        if call.request.terms:
            tables = Operand(NOWHERE, len(partials), 0, between)
            steps.append(Step(kernel, [table, *landings, constants_of(number), tables], 1, columns))
        else:
            operands = [table._replace(row_stride=between), *landings, constants_of(number)]
            steps.append(Step(kernel, operands, len(partials), columns))
    nest = Nest([Axis(1, ()), Axis(columns, ())], 0, 1, 1, columns)
    length = sum(partial.length for partial in partials)
    constants = Recipes(call._replace(whole=(length,), reduced=(0,))).constants()
    parameters = call.request.reduction.parameters
    program = assemble(nest, steps, constants=constants, parameters=parameters)
    return program.run(stacked, *[x.array for x in sink.views])
