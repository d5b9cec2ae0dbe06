"""A source that goes on past its edges, so that no traversal needs to know of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import registry
from genlib.runtime.block_views import BlockView
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Recipe
from genlib.runtime.native.protocol import EDGE_MODES
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import Stage, onward, route
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Computed, Source, Stack, View
from genlib.runtime.taken import Taken, taken

_IN_BLOCKS = Recipe("padding", "block_padder_kernel", (), ())


class Edge(NamedTuple):
    """Some positions along an axis, not all of which are inside."""

    axis: int  # counted from the end
    positions: range
    extent: int


class Padded(Source):
    """Memory, read by a mode; or for "constant", any source with `fill` in place of the outside.

    The kernel learns a position from an operand that runs ahead of its words by that much.
    """

    def __init__(
        self, inner: Source, shape: Shape, edges: Sequence[Edge], mode: str, fill: bytes = b""
    ) -> None:
        self.inner, self.shape, self.edges, self.mode, self.fill = inner, shape, edges, mode, fill
        self.format, self.stacked = inner.format.decoded if fill else inner.format, inner.stacked
        words = [len(edges), EDGE_MODES.index(mode), *np.frombuffer(fill.ljust(16), np.int64)]
        layouts = [] if fill else [x.strides for x in _origins(inner, shape)]
        for axis, positions, extent in edges:
            words += positions.start, extent, *([x[axis] for x in layouts] + [0, 0])[:2]
        self.arrays = [*inner.arrays, *[np.array(words, np.int64)] * (1 + len(edges))]
        self.layout = inner.layout, bool(fill), *(x.axis for x in edges)

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        inner, dtype, axes = self.inner, self.format, range(-len(shape), 0)
        places = [Stream(tuple(int(n == x.axis) for n in axes), 0) for x in self.edges]
        own = [Stream((0,) * len(shape), 0), *places]
        if isinstance(inner, BlockView) and not self.fill:
            _, _, (read, *stages), origins = inner.stream(shape, to, overflow)
            read = read._replace(kernel=read.kernel._replace(recipe=_IN_BLOCKS))
            return Stream((), 0, [read, *stages], [*origins, *own])
        read = Stage(registry.movers(dtype.itemsize).kernel("move", "pad"), dtype.itemsize)
        origins = [inner.stream(shape, dtype)] if self.fill else _origins(inner, shape)
        stages = (onward if self.fill else route)(dtype, to, overflow)
        return Stream((), 0, [read, *stages], [*origins, *own])

    def split(self, axis: int, extent: int) -> list[Source]:
        is_own = any(x.axis == axis for x in self.edges)
        inners = (
            [self.inner] * extent if is_own and not self.fill else self.inner.split(axis, extent)
        )

        def edges(n: int) -> list[Edge]:
            return [
                x._replace(positions=x.positions[n:]) if x.axis == axis else x for x in self.edges
            ]

        return [Padded(x, self.shape, edges(n), self.mode, self.fill) for n, x in enumerate(inners)]

    def part(self, box: tuple[slice, ...]) -> Padded:
        own, axes = self._own(box), {x.axis for x in self.edges if not self.fill}
        edges = [x._replace(positions=x.positions[own[x.axis]]) for x in self.edges]
        inside = tuple(slice(None) if n in axes else x for n, x in enumerate(own, -len(own)))
        return Padded(self.inner.part(inside), self._shape_in(box), edges, self.mode, self.fill)


def padded(source: Source, whole: Shape, box: Sequence[range], mode: str, fill: bytes) -> Source:
    """What lies in any box, around what it broadcasts to. `fill` is of its value type."""
    every = [Edge(n, *each) for n, each in enumerate(zip(box, whole, strict=True), -len(whole))]
    edges = [x for x in every if x.positions.start < 0 or x.positions.stop > x.extent]
    if any(x not in edges and len(x.positions) < x.extent for x in every):
        inside = (slice(None) if x in edges else slice(x[1].start, x[1].stop) for x in every)
        source = source.part(tuple(inside))
    shape = tuple(map(len, box))
    if mode != "constant" or not edges:
        return _extended(source, shape, edges, mode) if edges else source
    return Padded(_extended(source, shape, edges, "nearest"), shape, edges, mode, fill)


def _extended(source: Source, whole: Shape, edges: Sequence[Edge], mode: str) -> Source:
    if isinstance(source, Computed):
        return Computed(
            whole, source.formula, [_extended(x, whole, edges, mode) for x in source.operands]
        )
    rank = len(source.shape)
    edges = [x for x in edges if -x.axis <= rank and source.shape[x.axis] > 1]
    lengths = {x.axis: len(x.positions) for x in edges}
    shape = tuple(lengths.get(n, extent) for n, extent in enumerate(source.shape, -rank))
    if isinstance(source, Stack):
        own = next((_inside(x, mode) for x in edges if x.axis == -rank), range(len(source.items)))
        items = [_extended(x, shape[1:], edges, mode) for x in source.items]
        return Stack(shape, source.format, [items[n] for n in own])
    if not isinstance(source, Taken):
        return Padded(source, shape, edges, mode) if edges else source
    for edge in edges:
        source = taken(source, rank + edge.axis, [_inside(edge, mode)])
    return source


def _inside(edge: Edge, mode: str) -> np.ndarray:
    """The position that stands for each."""
    positions, extent = np.arange(edge.positions.start, edge.positions.stop), edge.extent
    if mode == "nearest":
        return positions.clip(0, extent - 1)
    period = {"wrap": extent, "reflect": 2 * extent, "mirror": 2 * extent - 2}[mode]
    positions %= period
    return np.where(positions < extent, positions, period - positions - (mode == "reflect"))


def _origins(memory: Source, shape: Shape) -> list[Stream]:
    assert isinstance(memory, View)
    is_in_blocks = isinstance(memory, BlockView)
    return memory.layouts(shape) if is_in_blocks else [Stream(memory.strides(shape), 0)]  # type: ignore[attr-defined]
