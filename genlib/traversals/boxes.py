"""Cuts an array into boxes that follow each other in C order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from genlib.runtime.planning.axes import Shape

# How many times its rims a box may be long, if that takes at most so many times the limit.
_RIMS_AND_EXCESS = (4, 2), (3, 6), (2, 16), (1, 0)
_LONG_ROW = 256

Box = tuple[slice, ...]


def box_at(origin: Shape, extents: Shape) -> Box:
    return tuple(slice(at, at + extent) for at, extent in zip(origin, extents, strict=True))


def origin_of(box: Box) -> Shape:
    return tuple(x.start for x in box)


def extents_of(box: Box) -> Shape:
    return tuple(x.stop - x.start for x in box)


def grown(unit: Sequence[int], ends: Sequence[int], axes: Iterable[int], limit: int) -> Shape:
    """Whole units along each of the axes in turn, until those reach an end or fill the limit."""
    sides = [*unit]
    for n in axes:
        sides[n] *= max(min(limit // math.prod(sides), -(-ends[n] // sides[n])), 1)
    return tuple(sides)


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


def box_with_rims(shape: Shape, rims: Sequence[int], order: Sequence[int], limit: int) -> Shape:
    """The extents of equal boxes that cover a shape, and with rims have about `limit` elements.

    A box is some times as long as its rims, even past the limit, so that most of the work on it is
    useful. It is long along the last axis in `order`.
    """

    def size() -> int:
        return math.prod(x + rim for x, rim in zip(box, rims, strict=True))

    for times, excess in _RIMS_AND_EXCESS:
        box = [min(x, max(times * rim, 1)) for x, rim in zip(shape, rims, strict=True)]
        box[order[-1]] = min(shape[order[-1]], max(box[order[-1]], _LONG_ROW))
        if size() <= excess * limit:
            break
    for axis in reversed(order):
        fitting = limit * (box[axis] + rims[axis]) // size() - rims[axis]
        box[axis] = min(shape[axis], max(box[axis], fitting))
    return tuple(-(-x // -(-x // n)) for x, n in zip(shape, box, strict=True))
