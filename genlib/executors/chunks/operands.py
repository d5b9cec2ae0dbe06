"""A task's arguments as expressions, from which any box can be cut and read."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from genlib.arrays.chunked import Chunked, Reshaped, Tiling
from genlib.arrays.placing import spread
from genlib.arrays.sources import as_source
from genlib.arrays.spools import Spool
from genlib.arrays.stores import gathered
from genlib.executors.chunks.layout import PIECE_BYTES, Layout
from genlib.executors.chunks.progress import watched
from genlib.fusion import taking, views
from genlib.fusion.builders import leaf_of
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import quantises
from genlib.fusion.pickling import leaves_of, with_leaves
from genlib.fusion.structure import in_order
from genlib.operations.protocol import Task
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Elsewhere, Source
from genlib.traversals.boxes import Box


class Operands:
    """The sources; and then the mask and the labels, either of which may be None."""

    def __init__(
        self, trees: Sequence[Expression | None], shape: Shape, spools: Sequence[Spool] = ()
    ) -> None:
        self.trees, self.shape, self.spools = trees, shape, spools

    @classmethod
    def of(cls, task: Task) -> Operands:
        given = (*task.sources, task.keep, task.labels)
        return cls([None if x is None else _tree(x) for x in given], task.whole)

    @functools.cached_property
    def stored(self) -> list[Chunked]:
        """One view of each set of elements that is read."""
        leaves = (x for tree in self.trees if tree is not None for x in leaves_of(tree))
        return [*{x.reading: x for x in leaves if isinstance(x, Chunked)}.values()]

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in self.stored)

    @property
    def values(self) -> Expression:
        assert self.trees[0] is not None
        return self.trees[0]

    @property
    def is_small(self) -> bool:
        return self.nbytes <= PIECE_BYTES

    @property
    def quantises(self) -> bool:
        """Whether a cast in it has blocks, which a piece could cut."""
        nodes = (x for tree in self.trees if tree is not None for x in in_order(tree))
        return any(quantises(x._form) for x in nodes)

    @functools.cached_property
    def flat(self) -> Operands | None:
        """As vectors, if views can make those."""
        with contextlib.suppress(ValueError):
            whole = self._changed(lambda x: views.broadcast(x, self.shape).reshape(-1))
            return Operands(whole, (math.prod(self.shape),))
        return None

    @property
    def tilings(self) -> list[Tiling]:
        """The coarsest along each axis."""
        tilings = [Tiling()] * len(self.shape)
        for leaf in self.stored:
            for n, tiling in enumerate(leaf.tilings, -leaf.ndim):
                tilings[n] = max(tilings[n], tiling) if leaf.shape[n] > 1 else tilings[n]
        return tilings

    def layout(self, more_bytes: int = 0) -> Layout:
        """A piece needs memory for its share of what is read, and of `more_bytes`."""
        nbytes = self.nbytes + sum(x.array.nbytes for x in self.spools) + more_bytes
        return Layout(self.shape, self.tilings, max(nbytes / math.prod(self.shape), 1))

    def piece(self, box: Box) -> Operands:
        """In memory. Past the edges, the box wraps around."""
        for spool in self.spools:
            spool.let_go()
        parts = self._changed(lambda x: _part(x, box, self.shape))
        cut = Operands(parts, tuple(x.stop - x.start for x in box))
        return cut._read({x.reading: gathered(x.store, x.picks) for x in cut.stored})

    def spooled(self) -> Operands:
        """With each chunk read once: into memory, or past some size into a temporary file."""
        if self.is_small:
            return self._read({x.reading: gathered(x.store, x.picks) for x in self.stored})
        total = self.nbytes
        spools = {x.reading: _spooled(x, total) for x in self.stored}
        return self._read({key: x.array for key, x in spools.items()}, [*spools.values()])

    def task_of(self, task: Task) -> Task:
        """They must have been read."""
        *sources, keep, labels = (
            None if x is None else as_source(x, task.name) for x in self.trees
        )
        return task._replace(sources=sources, keep=keep, labels=labels)  # type: ignore[arg-type]

    def _read(self, arrays: dict[Hashable, np.ndarray], spools: Sequence[Spool] = ()) -> Operands:
        known: dict[Hashable, np.ndarray] = {}  # so that a kernel loads one array only once

        def change(leaf: Any) -> Any:
            if not isinstance(leaf, Chunked):
                return leaf
            return known.setdefault(leaf.name, leaf.arranged(arrays[leaf.reading]))

        return Operands(self._changed(lambda x: with_leaves(x, change)), self.shape, spools)

    def _changed(self, change: Callable[[Expression], Expression]) -> list[Expression | None]:
        return [None if x is None else change(x) for x in self.trees]


def _spooled(leaf: Chunked, total: int) -> Spool:
    """What `gathered` would give, as one of arrays that have `total` bytes in all."""
    store = leaf.store
    # The order of a reshaped one may read each chunk many times.
    if isinstance(store, Reshaped) and leaf.reading == Chunked.of(store).reading:
        return _filled(store.inner, total).viewed(lambda x: x.reshape(store.shape))
    picks = [range(x, x + 1) if isinstance(x, int) else x for x in leaf.picks]
    return _filled(Chunked(store, picks, range(len(picks)), [*map(len, picks)]), total)


def _filled(view: Chunked, total: int) -> Spool:
    spool = Spool(view.shape, view.dtype, total)
    if not view.size:
        return spool
    layout = Layout(view.shape, view.tilings, view.dtype.itemsize)
    cutting = layout.cut()

    def fill(box: Box) -> None:
        spool.array[box] = np.asarray(view[box])
        spool.let_go()

    for _ in watched(cutting, fill, cutting.boxes(), view.nbytes / total):
        pass
    return spool


def _tree(source: Source) -> Expression:
    if not isinstance(source, Elsewhere):
        return leaf_of(source, None)
    return with_leaves(spread(lazy(source.given), source.axes, len(source.shape)), lambda x: x)


def _part(tree: Expression, box: Box, whole: Shape) -> Expression:
    index, wrapped = [slice(None)] * tree.ndim, []
    for n in range(-tree.ndim, 0):
        if tree.shape[n] == whole[n] and 0 <= box[n].start <= box[n].stop <= whole[n]:
            index[n] = slice(None) if box[n] == slice(0, whole[n]) else box[n]
        elif tree.shape[n] == whole[n]:
            wrapped.append(n)
    part = tree[*index]
    for n in wrapped:
        part = taking.take(part, np.r_[box[n]] % whole[n], tree.ndim + n)
    return part
