"""Writes several results of one kernel, in one pass over its operands."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.overlap import coincide, overlaps
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.program import Program, assemble
from genlib.runtime.planning.routes import onward
from genlib.runtime.planning.staging import Stream, TileSteps
from genlib.runtime.sources import Computed, View, gather, piece_shape, pieces
from genlib.traversals.maps.planner import map_nest
from genlib.traversals.maps.writing import write


def write_tuple(
    targets: Sequence[View], source: Computed, formats: Sequence[Format]
) -> Program | None:
    """The targets have the source's shape. Returns the program, if running it was all to do."""
    if 0 in source.shape:
        return None
    if any(type(target) is not View or _clashes(target.array, source) for target in targets):
        aside = [View(np.empty(source.shape, x.value), x) for x in formats]
        write_tuple(aside, source, formats)
        for target, values in zip(targets, aside, strict=True):
            write(target, values)
        return None
    shape, program = piece_shape(source.shape, source.stacked), None
    for values, *parts in pieces([source, *targets], source.stacked):
        arrays, _, layout = gather([values, *parts])
        program = plans.cached(("tuples", shape, layout), _plan, shape, values, parts, formats)
        program.run(*arrays)
    return None if source.stacked else program


def _clashes(target: np.ndarray, source: Computed) -> bool:
    return any(
        overlaps(target, x) and (source.stacked or not coincide(target, x)) for x in source.arrays
    )


def _plan(
    shape: Shape, source: Computed, targets: list[View], formats: Sequence[Format]
) -> Program:
    values = source.stream(shape, source.format)
    outputs = [
        Stream(x.strides(shape), x.format.itemsize, onward(written, x.format))
        for x, written in zip(targets, formats, strict=True)
    ]
    streams = [*values.arrays(), *outputs]
    axes, offsets = arrange(shape, [x.strides for x in streams], outputs[-1].strides)
    axes = [Axis(1, tuple(x.itemsize for x in streams))] * (2 - len(axes)) + axes
    staged = values._replace(stages=[*values.stages, *(x for y in outputs for x in y.stages)])
    nest = map_nest(axes, streams, staged, False, False)
    places = (nest.place(n, n, offset) for n, offset in enumerate(offsets))
    body = TileSteps(nest)
    inputs = [body.fetch(stream, places) for stream in values.inputs]
    ways = [(x.stages, place) for x, place in zip(outputs, places, strict=True)]
    landings = [body.landing(x.itemsize, *way) for x, way in zip(formats, ways, strict=True)]
    body.add(values.stages[0].kernel, *inputs, *landings)
    for landing, way in zip(landings, ways, strict=True):
        body.deliver([landing], *way)
    return assemble(nest, body.steps, traffic=math.prod(shape) * sum(x.traffic for x in streams))
