"""Sends each range of groups to a worker of its own, for an operation that needs groups whole."""

from __future__ import annotations

import functools
import math
from typing import Any

import dask
import numpy as np

from genlib.executors import host
from genlib.executors.dask.chunks import Grid
from genlib.operations.protocol import Pass, Task, each_of
from genlib.runtime.format import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View
from genlib.traversals.groups import Groups
from genlib.traversals.maps.writing import converted

# Each range reads every chunk's labels. So there are more than this only if memory needs it.
USUAL_RANGES = 16

Members = tuple[np.ndarray, ...]  # their labels; and with those along a last axis, values and mask


def chunk_limit() -> int:
    return int(dask.utils.parse_bytes(dask.config.get("array.chunk-size")))


def ranges(over: Groups, grid: Grid, itemsize: int) -> list[range]:
    """One for each chunk along the reduced axes, or enough that each is as large as dask likes."""
    size, chunks = over.size or 0, math.prod(len(grid[n]) for n in over.reduced)
    slab = math.prod(sum(x) if n in over.reduced else max(x) for n, x in enumerate(grid))
    count = max(1, min(size, max(min(chunks, USUAL_RANGES), slab * itemsize // chunk_limit())))
    return [range(size * n // count, size * (n + 1) // count) for n in range(count)]


def pass_for(piece: Task, groups: range) -> Pass:
    return Pass(
        functools.partial(_members, groups), _joined, functools.partial(_results, piece, groups)
    )


def _members(groups: range, piece: Task, start: Shape, known: None) -> tuple[list[Members]]:
    assert isinstance(piece.over, Groups) and piece.labels
    piece.over.counted(piece.labels, checks_now=True)
    whole, reduced = piece.whole, piece.over.reduced
    labels = converted(piece.labels, named("int32"), "saturate")
    along = tuple(x if n in reduced else 1 for n, x in enumerate(whole))
    labels = np.broadcast_to(labels, along).reshape([whole[n] for n in reduced])
    is_own, last = (labels >= groups.start) & (labels < groups.stop), range(-len(reduced), 0)
    arrays = (
        x.array if type(x) is View and x.format.numpy else converted(x, x.format.decoded)
        for x in (*piece.sources, *filter(None, [piece.keep]))
    )
    own = (np.moveaxis(np.broadcast_to(x, whole), reduced, last)[..., is_own] for x in arrays)
    return ([(labels[is_own] - groups.start, *own)],)


def _joined(partials: list[tuple[list[Members]]]) -> tuple[list[Members]]:
    return ([members for (each,) in partials for members in each],)


def _results(piece: Task, groups: range, partial: tuple[list[Members]], known: None) -> Any:
    arrays = (np.concatenate(x, axis=-1) for x in zip(*partial[0], strict=True))
    labels, values, *keep = (View(x, named(x.dtype.name)) for x in arrays)
    reduced, last = piece.over.reduced, len(values.shape) - 1
    over = piece.over.changed(reduced=(last,), size=len(groups))
    task = piece._replace(over=over, sources=[values], keep=next(iter(keep), None), labels=labels)
    rank, results = last + len(reduced), each_of(host.execute(task).results)
    places = [n - rank for n in reduced]
    spread = (x.reshape(x.shape + (1,) * (len(reduced) - 1)) for x in results)
    return tuple(np.moveaxis(x, range(-len(reduced), 0), places) for x in spread)
