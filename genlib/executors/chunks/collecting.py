"""Merges pieces' partial results as they come, and puts their results together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from genlib.arrays.buffer import present
from genlib.arrays.sources import as_view
from genlib.executors.pieces import blank
from genlib.operations.protocol import Pass, Task
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.blocks import Blocks
from genlib.traversals.boxes import Box, box_at, origin_of

Results = tuple[Any, ...]  # of a piece, with no axis lost


def merged(
    each: Pass, partials: Iterable[tuple[Box, Any]], reduced: Shape, count: float = math.inf
) -> Iterator[tuple[Box, Any]]:
    """Of boxes that differ only along the reduced axes: once `count` have come, or at the end."""
    pending: dict[Shape, tuple[Box, Any, int]] = {}
    for box, partial in partials:
        place = tuple(x.start for n, x in enumerate(box) if n not in reduced)
        first, earlier, done = pending.pop(place, (box, None, 0))
        total = each.merge([earlier, partial]) if done else partial
        if done + 1 < count:
            pending[place] = first, total, done + 1
        else:
            yield first, total
    yield from ((box, total) for box, total, _ in pending.values())


def of_stream(task: Task, pieces: Iterable[tuple[Shape, Source]]) -> Any:
    """Of an operation that has one pass, given each piece of its source and where that starts."""
    common = blank(task)
    (only,) = task.operation.passes(task._replace(over=common.over)) or []
    partials = (
        (box_at(at, x.shape), only.take(common._replace(sources=[x]), at, None)) for at, x in pieces
    )
    totals = merged(only, partials, task.over.reduced)
    return collected(task, ((box, only.conclude(x, None)) for box, x in totals))


def collected(task: Task, found: Iterable[tuple[Box, Results]]) -> Any:
    """The results as the host would give them."""
    extents, rooms = task.over.extents(task.whole), list[View]()
    for box, results in found:
        views = [as_view(x, task.name) for x in results]
        rooms = rooms or [_room(x, extents) for x in views]
        start = origin_of(box)
        if isinstance(task.over, Blocks):
            start = tuple(at // side for at, side in zip(start, task.over.sides, strict=True))
        for room, view in zip(rooms, views, strict=True):
            index: Any = ..., *box_at(start, view.shape[len(view.shape) - len(extents) :])
            if room is not view:
                room.array[index] = view.array
    shaped = (x.array.reshape(x.shape[: len(x.shape) - len(extents)] + task.shape) for x in rooms)
    arrays = (present(View(x, room.format)) for x, room in zip(shaped, rooms, strict=True))
    results = tuple(x if x.shape else x[()] for x in arrays)
    return results if task.operation.count else results[0]


def _room(first: View, extents: Shape) -> View:
    shape = first.shape[: len(first.shape) - len(extents)] + extents
    return first if shape == first.shape else View(np.empty(shape, first.array.dtype), first.format)
