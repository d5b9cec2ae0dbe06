"""Runs a template's kernel on whole rows of any sources, which it gets contiguous and native."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from numpy.lib.array_utils import normalize_axis_index

from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.program import Nest, Program, assemble
from genlib.runtime.planning.routes import onward
from genlib.runtime.planning.staging import Stream, TileSteps, guide_of
from genlib.runtime.sources import Source, View, gather, piece_shape, pieces
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import Over

_TILE_ELEMENTS = 1 << 12
_INTERLEAVED = 16  # rows to take at once if they lie side by side, so that lines are used whole
_TILE_BYTES = 1 << 20
_WORK_PER_BYTE = 2  # beside a plain copy, for the number of threads to wake


class RowKernel(NamedTuple):
    code: Kernel
    reads: Format
    writes: Format
    parameters: bytes


class Rows(Over):
    """Whole lines along one axis, each of which gives a row or one value."""

    description = "rows"
    takes_masks = False

    def __init__(self, axis: Any, gives_rows: bool) -> None:
        super().__init__(axis, keepdims=gives_rows)
        self.gives_rows = gives_rows

    @property
    def replaced(self) -> Shape:
        return () if self.gives_rows else self.reduced

    def settled(self, name: str, whole: Shape) -> Self:
        return self.changed(reduced=(normalize_axis_index(self.axis, len(whole), name),))


def write_rows(
    target: View, sources: Sequence[Source], kernel: RowKernel, whole: Shape, axis: int
) -> None:
    """`target` overlaps nothing. It has the shape `whole`, but perhaps for a 1 along the axis."""
    sources = [
        View(converted(x, kernel.reads), kernel.reads) if axis - len(whole) in x.stacked else x
        for x in sources
    ]
    stacked = gather(sources)[1]
    shape = piece_shape(whole, stacked)
    for *inputs, part in pieces([*sources, target], stacked):
        arrays, _, layout = gather([*inputs, part])
        key = kernel, shape, axis, layout
        program = plans.cached(key, _plan, part, inputs, kernel, shape, axis)
        if program.run(*arrays):
            raise IndexError(f"{kernel.code.listed.owner}: its template indexes outside a row")


def _plan(
    target: View, sources: Sequence[Source], kernel: RowKernel, shape: Shape, axis: int
) -> Program:
    inputs, length = [x.stream(shape, kernel.reads) for x in sources], shape[axis]
    output = Stream(target.strides(shape), target.format.itemsize)
    arrays = [*(each for stream in inputs for each in stream.arrays()), output]
    guide, beside = guide_of(arrays), (*shape[:axis], 1, *shape[axis + 1 :])
    kept, offsets = arrange(beside, [x.strides for x in arrays], guide)
    kept = kept or [Axis(1, (0,) * len(arrays))]
    along = Axis(length, tuple(x.strides[axis] for x in arrays))
    least = _INTERLEAVED if 0 < abs(kept[-1].strides[0]) < abs(along.strides[0]) else 1
    least = min(least, _TILE_BYTES // (length * kernel.reads.itemsize))
    height = min(kept[-1].extent, max(_TILE_ELEMENTS // length, least, 1))
    nest = Nest([*kept, along], len(kept) - 1, len(kept), height, length)
    places = (nest.place(n, n, offset) for n, offset in enumerate(offsets))
    body = TileSteps(nest)
    operands = [body.fetch(stream, places) for stream in inputs]
    ending, place = TileSteps(nest, columns=target.shape[axis]), next(places)
    stages = onward(kernel.writes, target.format)
    landing = ending.landing(kernel.writes.itemsize, stages, place)
    body.add(kernel.code, *operands, landing)
    ending.deliver([landing], stages, place)
    traffic = _WORK_PER_BYTE * math.prod(shape) * sum(x.traffic for x in arrays)
    return assemble(nest, body.steps + ending.steps, traffic=traffic, parameters=kernel.parameters)
