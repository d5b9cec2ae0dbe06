"""Cuts an array into boxes that follow each other in C order."""

from __future__ import annotations

import math
from collections.abc import Iterator

from genlib.runtime.planning.axes import Shape


def boxes(shape: Shape, limit: int, unit: int) -> Iterator[tuple[Shape, Shape]]:
    """The origin and shape of each, of which there is at least one.

    A box has about `limit` elements at most. A row is cut only at multiples of `unit`.
    """
    if math.prod(shape) <= limit:
        yield (0,) * len(shape), shape
        return
    axis = next(n for n in range(len(shape)) if math.prod(shape[n + 1 :]) <= limit)
    inner = shape[axis + 1 :]
    step = limit // math.prod(inner) if inner else max(limit - limit % unit, unit)
    for outer in _indices(shape[:axis]):
        for start in range(0, shape[axis], step):
            extent = min(step, shape[axis] - start)
            yield (*outer, start, *(0 for _ in inner)), (*(1 for _ in outer), extent, *inner)


def slabs(shape: Shape, axes: Shape, limit: int) -> Iterator[tuple[slice, ...]]:
    """Boxes that are whole along some axes, and have about `limit` positions on the others."""
    beside = tuple(1 if n in axes else extent for n, extent in enumerate(shape))
    for origin, extents in boxes(beside, max(limit, 1), 1):
        ends = (shape[n] if n in axes else at + extents[n] for n, at in enumerate(origin))
        yield tuple(map(slice, origin, ends))


def _indices(shape: Shape) -> Iterator[Shape]:
    """`itertools.product` would first list each range, which a pipe's header can make huge."""
    steps = [math.prod(shape[n + 1 :]) for n in range(len(shape))]
    for number in range(math.prod(shape)):
        yield tuple(number // step % extent for step, extent in zip(steps, shape, strict=True))
