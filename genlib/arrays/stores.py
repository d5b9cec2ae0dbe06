"""Arrays that are not in memory, and are read a box at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import pool
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box, extents_of, grown

Pick = int | range | np.ndarray  # the positions that are wanted along an axis

_CELL_BYTES = 1 << 20  # small chunks are read together, up to this


class Store:
    """`chunk` has the extents of the least box that is worth reading. Any thread may read."""

    shape: Shape
    dtype: np.dtype[Any]
    chunk: Shape

    def read_into(self, box: Box, out: np.ndarray) -> None:
        """The box is not empty, and has no steps. `out` has its shape."""
        raise NotImplementedError


class _Run(NamedTuple):
    """Some picks along an axis, which lie in neighbouring chunks."""

    read: slice
    taken: slice | np.ndarray | None  # of what is read, unless that is all
    landing: slice | np.ndarray


def gathered(store: Store, picks: Sequence[Pick]) -> np.ndarray:
    """Each chunk that has any of the elements is read once, on some thread. No axis is lost."""
    rows = [range(x, x + 1) if isinstance(x, int) else x for x in picks]
    out = np.empty([*map(len, rows)], store.dtype)
    if not out.size:
        return out
    # Along an axis where chunks may be skipped, each is read by itself.
    reach = [
        x.step * len(x) if isinstance(x, range) and 0 < x.step <= side else side
        for x, side in zip(rows, store.chunk, strict=True)
    ]
    most = max(_CELL_BYTES // store.dtype.itemsize, 1)
    cell = grown(store.chunk, reach, range(out.ndim)[::-1], most)
    runs = [[*_runs(*each)] for each in zip(rows, cell, store.chunk, strict=True)]
    threads = min(pool.available(), math.prod(map(len, runs)))
    in_order = imported("genlib.runtime.pipeline").in_order
    for _ in in_order(lambda cell: _read(store, cell, out), itertools.product(*runs), threads):
        pass
    return out


def _runs(picks: range | np.ndarray, cell: int, chunk: int) -> Iterator[_Run]:
    if isinstance(picks, np.ndarray):
        order = np.argsort(picks, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(picks[order] // cell)) + 1):
            low, high = int(picks[places[0]]), int(picks[places[-1]])
            yield _Run(slice(low, high + 1), picks[places] - low, places)
        return
    done, step = 0, picks.step
    while done < len(picks):
        first = picks[done]
        edge = (
            first - first % chunk + cell if step > 0 else first - first % chunk + chunk - cell - 1
        )
        own = picks[done : done + len(range(first, edge, step))]
        low, high = sorted((own[0], own[-1]))
        taken = None if step == 1 or len(own) == 1 else slice(None, None, step)
        yield _Run(slice(low, high + 1), taken, slice(done, done + len(own)))
        done += len(own)


def _read(store: Store, cell: Sequence[_Run], out: np.ndarray) -> None:
    box, landing = tuple(x.read for x in cell), [x.landing for x in cell]
    if all(x.taken is None for x in cell):
        store.read_into(box, out[*landing, ...])
        return
    store.read_into(box, values := np.empty(extents_of(box), store.dtype))
    for axis, run in enumerate(cell):
        if run.taken is not None:
            values = values[*[slice(None)] * axis, run.taken]
    if sum(isinstance(x, np.ndarray) for x in landing) > 1:
        landing = [*np.ix_(*(np.r_[x] for x in landing))]
    out[*landing] = values
