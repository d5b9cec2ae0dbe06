"""A view of a store. Indexing, transposing, broadcasting and reshaping it read nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.stores import Pick, Store, gathered
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.traversals.boxes import Box, box_at, extents_of


class Tiling(NamedTuple):
    """Along an axis, chunks start at `phase` and then at every `side` elements."""

    side: int = 1
    phase: int = 0


class Chunked:
    """Each of its axes goes along one of the store's `picks`, or for None is broadcast."""

    def __init__(
        self,
        store: Store,
        picks: Sequence[Pick],
        axes: Sequence[int | None],
        shape: Sequence[int],
        field: str = "",  # of a store of records
    ) -> None:
        self.store, self.picks, self.axes, self.field = store, tuple(picks), tuple(axes), field
        self.shape, self.ndim, self.size = tuple(shape), len(shape), math.prod(shape)
        self.dtype = store.dtype[field] if field else store.dtype

    @classmethod
    def of(cls, store: Store, field: str = "") -> Chunked:
        return cls(store, [*map(range, store.shape)], range(len(store.shape)), store.shape, field)

    @property
    def reading(self) -> tuple[Any, ...]:
        """Equal for views that read the same elements."""
        return id(self.store), *(x.tobytes() if type(x) is np.ndarray else x for x in self.picks)

    @property
    def name(self) -> Hashable:
        return self.reading, self.axes, self.shape, self.field

    @property
    def nbytes(self) -> int:
        """That are read."""
        lengths = (len(x) for x in self.picks if not isinstance(x, int))
        return math.prod(lengths) * self.store.dtype.itemsize

    @property
    def tilings(self) -> list[Tiling]:
        return [
            Tiling() if n is None else _tiling(self.picks[n], self.store.chunk[n])
            for n in self.axes
        ]

    def _place(self) -> str:
        return "chunks"

    def __getitem__(self, index: Any) -> Chunked:
        """The index has been checked. An array in it is a row, and is not beside any integer."""
        entries = [x for x in index if x is not ...]
        entries += [slice(None)] * (self.ndim - sum(x is not None for x in entries))
        picks: list[Any] = [*self.picks]
        old, axes, shape = zip(self.axes, self.shape, strict=True), list[int | None](), []
        for entry in entries:
            n, extent = (None, 1) if entry is None else next(old)
            if n is not None:
                picks[n] = _picked(picks[n], entry)
            if not isinstance(entry, int):
                axes.append(n)
                shape.append(1 if entry is None else len(_picked(range(extent), entry)))
        return Chunked(self.store, picks, axes, shape, self.field)

    def transpose(self, order: Sequence[int]) -> Chunked:
        axes, shape = [self.axes[n] for n in order], [self.shape[n] for n in order]
        return Chunked(self.store, self.picks, axes, shape, self.field)

    def reshape(self, *shape: int) -> Chunked:
        if [x for x in shape if x != 1] != [x for x in self.shape if x != 1]:
            return Chunked.of(Reshaped(self, shape))
        squeezed = self[[0 if x == 1 else slice(None) for x in self.shape]]
        return squeezed[[None if x == 1 else slice(None) for x in shape]]

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Any:
        if function is not np.broadcast_to:
            return self.shape if function is np.shape else NotImplemented
        shape = args[1]
        for_all = self[[None] * (len(shape) - self.ndim)]
        pairs = zip(for_all.shape, shape, strict=True)
        for_all = for_all[[y for x, to in pairs for y in ([slice(None)] if x == to else [0, None])]]
        return Chunked(self.store, for_all.picks, for_all.axes, shape, self.field)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.arranged(gathered(self.store, self.picks)), dtype)

    def arranged(self, read: np.ndarray) -> np.ndarray:
        """Its elements, as a view of those that were gathered."""
        along = [n for n in self.axes if n is not None]
        lost = [n for n in range(read.ndim) if n not in along]
        moved = (read[self.field] if self.field else read).transpose(along + lost)
        index: Any = [None if n is None else slice(None) for n in self.axes] + [0] * len(lost)
        view = moved[*index, ...]
        return view if view.shape == self.shape else np.broadcast_to(view, self.shape)


def _picked(picks: Any, entry: Any) -> Any:
    if isinstance(entry, np.ndarray) and isinstance(picks, range):
        return picks.start + picks.step * (entry % len(picks))
    return int(picks[entry]) if isinstance(entry, int) else picks[entry]


def _tiling(picks: Pick, chunk: int) -> Tiling:
    if not isinstance(picks, range):
        return Tiling(chunk)
    if picks.step == 1:
        return Tiling(chunk, -picks.start % chunk)
    return Tiling(-(-chunk // abs(picks.step)))


class Reshaped(Store):
    """Axes are split or joined within groups, each of which is a row of elements in C order."""

    def __init__(self, inner: Chunked, shape: Shape) -> None:
        self.inner, self.shape, self.dtype = inner, shape, inner.dtype
        self.groups, chunk = [*_groups(inner.shape, shape)], []
        for old, new in self.groups:
            extents, steps = inner.shape[old], packed_strides(inner.shape[old], 1)
            sides = map(min, (x.side for x in inner.tilings[old]), extents)
            # From a chunk's first element to its last.
            span = max((x * step for x, step in zip(sides, steps, strict=True) if x > 1), default=1)
            pairs = zip(shape[new], packed_strides(shape[new], 1), strict=True)
            chunk += [min(extent, -(-span // step)) for extent, step in pairs]
        self.chunk = tuple(chunk)

    def read_into(self, box: Box, out: np.ndarray) -> None:
        """It reads each group's row from the box's first element to its last."""
        steps = [packed_strides(self.shape[new], 1) for _, new in self.groups]
        rows = [_row(box[new], own) for (_, new), own in zip(self.groups, steps, strict=True)]
        flat = np.empty([*map(len, rows)], self.dtype)
        shapes = (self.inner.shape[old] for old, _ in self.groups)
        for parts in itertools.product(*map(_covering, shapes, rows)):
            places, boxes = zip(*parts, strict=True)
            flat[places] = np.asarray(self.inner[sum(boxes, ())]).reshape(extents_of(places))
        strides = [x * pitch for own, pitch in zip(steps, flat.strides, strict=True) for x in own]
        out[...] = np.ndarray(out.shape, self.dtype, flat, 0, strides)


def _row(box: Box, steps: Shape) -> range:
    pairs = [*zip(box, steps, strict=True)]
    return range(sum(x.start * n for x, n in pairs), sum((x.stop - 1) * n for x, n in pairs) + 1)


def _groups(old: Shape, new: Shape) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes that have as many elements in both shapes."""
    start = 0, 0
    for end in itertools.product(range(1, len(old) + 1), range(1, len(new) + 1)):
        count = math.prod(old[: end[0]])
        if math.prod(old[: start[0]]) < count == math.prod(new[: end[1]]) < math.prod(old):
            yield slice(start[0], end[0]), slice(start[1], end[1])
            start = end
    yield slice(start[0], None), slice(start[1], None)


def _covering(shape: Shape, row: range) -> Iterator[tuple[slice, Box]]:
    """The boxes that have a run of elements in C order, each after its place in that run."""
    steps, at = packed_strides(shape, 1), row.start
    while at < row.stop:
        axis = next(n for n, step in enumerate(steps) if at % step == 0 and at + step <= row.stop)
        origin = [at // step % extent for step, extent in zip(steps, shape, strict=True)]
        count = min((row.stop - at) // steps[axis], shape[axis] - origin[axis])
        extents = [1] * axis + [count, *shape[axis + 1 :]]
        done, at = at - row.start, at + count * steps[axis]
        yield slice(done, at - row.start), box_at(tuple(origin), tuple(extents))
