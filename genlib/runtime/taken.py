"""Memory that is read through arrays of indices, as a source that any traversal can read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from genlib.runtime import registry
from genlib.runtime.block_views import BlockView
from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Recipe
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import Stage, route
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View

_IN_BLOCKS = Recipe("taking", "block_taker_kernel", (), ())


class Term(NamedTuple):
    """One axis that is indexed."""

    indices: View  # native integers, in the source's own shape. Negative ones count from the end.
    extent: int
    steps: Shape  # along that axis, in each layout of the origin


class Taken(Source):
    """`origin` has, for each element, the one that indices of 0 would give."""

    def __init__(self, origin: View, terms: Sequence[Term], memory: np.ndarray) -> None:
        """`memory` is all that it may read, as records, by which `overlap` knows to take care."""
        self.origin, self.terms, self.memory = origin, terms, memory
        self.shape, self.format = origin.shape, origin.format
        words = [len(terms)]
        for indices, extent, steps in terms:
            kind = indices.format.value
            words += extent, kind.itemsize, kind.kind == "i", steps[0], steps[-1]
        guide, indexed = origin.arrays[0], [x.indices for x in terms]
        self.arrays = [guide, memory, np.array(words, np.int64), *origin.arrays]
        self.arrays += [x.array for x in indexed]
        self.layout = origin.layout, *((x.indices.layout, x.steps) for x in terms)

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        origin, size, still = self.origin, self.format.itemsize, Stream((0,) * len(shape), 0)
        if isinstance(origin, BlockView):
            _, _, (read, *stages), origins = origin.stream(shape, to, overflow)
            read, unit = read._replace(kernel=read.kernel._replace(recipe=_IN_BLOCKS)), 1
        else:
            read, unit = Stage(registry.movers(size).kernel("move", "take"), size), size
            stages, origins = (
                [*route(self.format, to, overflow)],
                [Stream(origin.strides(shape), 0)],
            )
        indices = [Stream(x.indices.strides(shape), 0) for x in self.terms]
        # How far apart elements would be, if the indices counted up.
        guide = np.abs(np.array(origins[0].strides, float)) / unit
        for term, stream in zip(self.terms, indices, strict=True):
            guide += np.abs(stream.strides) * abs(
                term.steps[0] / unit / term.indices.format.itemsize
            )
        order = Stream(tuple(np.ceil(np.minimum(guide, 2**40)).astype(int).tolist()), 0)
        return Stream((), 0, [read, *stages], [order, still, still, *origins, *indices])

    def split(self, axis: int, extent: int) -> list[Taken]:
        if axis < -len(self.shape) or 1 in (extent, self.shape[axis]):
            return [self] * extent
        boxes = ((slice(n, n + 1), *[slice(None)] * (-axis - 1)) for n in range(extent))
        return [self.changed(lambda x, box=box: x[..., *box]) for box in boxes]  # type: ignore[misc]

    def replaced(self, change: Callable[[View], View]) -> Taken:
        terms = [x._replace(indices=change(x.indices)) for x in self.terms]
        return Taken(self.origin.replaced(change), terms, self.memory)

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> Taken:
        return self.replaced(lambda view: View(change(view.array), view.format))

    def __reduce__(self) -> tuple[Any, ...]:
        """The table and the indices, each without what is only broadcast. Not for blocks."""
        origin, terms = _compact(self.origin.array), self.terms
        shape, steps = [x.extent for x in terms], [x.steps[0] for x in terms]
        table = as_strided(origin, (*origin.shape, *shape), (*origin.strides, *steps))
        indices = [_compact(x.indices.array) for x in terms]
        return restored, (self.shape, table.copy().view(np.uint8), self.format, indices)


def restored(shape: Shape, raw: np.ndarray, dtype: Format, indices: list[np.ndarray]) -> Taken:
    table = raw.view(dtype.storage)
    first: Any = ..., *[0] * len(indices)
    origin = np.broadcast_to(table[first], shape)
    terms = [
        Term(_as_indices(np.broadcast_to(x, shape)), table.shape[n], (table.strides[n],))
        for n, x in enumerate(indices, len(shape))
    ]
    return Taken(View(origin, dtype), terms, _records(table))


def taken(source: Source, axis: int, indices: Sequence[np.ndarray]) -> Source:
    """Of memory, or of what was taken from it. No axis is empty, and every index is in range.

    Arrays of one shape index the axes from `axis` on, and their own axes take the place of those.
    """
    origin, earlier = (source.origin, source.terms) if isinstance(source, Taken) else (source, ())
    assert isinstance(origin, View)
    end, own = axis + len(indices), indices[0].shape
    shape, outer = (*source.shape[:axis], *own, *source.shape[end:]), [slice(None)] * axis
    beside = (1,) * (len(source.shape) - end)

    def first(view: View) -> View:
        entries: Any = *outer, *[0] * len(indices), *[None] * len(own), ...
        return View(np.broadcast_to(view.array[entries], shape), view.format)

    def retaken(view: View) -> View:
        if not any(view.strides(view.shape)[axis:end]):
            return first(view)
        entries: Any = *outer, *indices, ...
        array = _compact(view.array, range(axis, end))[entries]
        return View(np.broadcast_to(array, shape), view.format)

    terms = [x._replace(indices=retaken(x.indices)) for x in earlier]
    is_in_blocks = isinstance(origin, BlockView)
    layouts = [x.strides for x in origin.stream(origin.shape, origin.format).inputs[:2]]
    for n, each in enumerate(indices, axis):
        if any(steps := tuple(x[n] for x in layouts or [origin.strides(origin.shape)])):
            spread = np.broadcast_to(each.reshape(own + beside), shape)
            terms.append(Term(_as_indices(spread), source.shape[n], steps))
    memory = origin.array if is_in_blocks else _records(origin.array)
    memory = source.memory if isinstance(source, Taken) else memory
    return Taken(origin.replaced(first), terms, memory) if terms else origin.replaced(first)


def _as_indices(array: np.ndarray) -> View:
    return View(array, named(array.dtype.name))


def _records(array: np.ndarray) -> np.ndarray:
    return array.view([("item", f"V{array.itemsize}")])


def _compact(array: np.ndarray, whole: Sequence[int] = ()) -> np.ndarray:
    """With an axis of 1 for each that is broadcast, but for those that must stay whole."""
    ends = (None if step or n in whole else 1 for n, step in enumerate(array.strides))
    return array[tuple(map(slice, ends))] if array.ndim else array
