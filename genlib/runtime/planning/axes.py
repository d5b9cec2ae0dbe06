"""The first step of every plan: the fewest, best ordered axes that cover the same elements."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Axis(NamedTuple):
    extent: int
    strides: tuple[int, ...]  # one for each operand
    reduced: bool = False


def broadcast_strides(shape: Shape, strides: Shape, to: Shape) -> Shape:
    """The strides that stretch an array to a shape that it is known to broadcast to."""
    kept = tuple(0 if n == 1 else stride for n, stride in zip(shape, strides, strict=True))
    return ((0,) * len(to) + kept)[len(kept) :]


def packed_strides(shape: Shape, itemsize: int, order: Sequence[int] | None = None) -> Shape:
    """Strides without gaps. `order` lists the axes from outermost to innermost."""
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis] = itemsize
        itemsize *= shape[axis]
    return tuple(strides)


def memory_order(strides: Sequence[float]) -> list[int]:
    """Axis numbers from outermost to innermost. A broadcast axis is outermost."""
    return sorted(range(len(strides)), key=lambda axis: -(abs(strides[axis]) or math.inf))


def arrange(
    shape: Shape,
    strides: Sequence[Shape],
    guide: Sequence[float],
    reduced: Collection[int] = (),
    flip: bool = True,
) -> tuple[list[Axis], list[int]]:
    """Drop length-1 axes, order the rest by the strides in `guide`, and merge what lines up.

    If `flip`, axes along which the guide runs backward are reversed. Returns the axes from
    outermost to innermost, and the offset of each operand's first element.
    """
    offsets = [0] * len(strides)
    axes: list[Axis] = []
    for number in memory_order(guide):
        extent, steps = shape[number], [operand[number] for operand in strides]
        if extent == 1:
            continue
        if flip and guide[number] < 0:
            offsets = [at + (extent - 1) * step for at, step in zip(offsets, steps, strict=True)]
            steps = [-step for step in steps]
        axis = Axis(extent, tuple(steps), number in reduced)
        if axes and _continues(axes[-1], axis):
            axis = axis._replace(extent=axes.pop().extent * extent)
        axes.append(axis)
    return axes, offsets


def _continues(outer: Axis, inner: Axis) -> bool:
    spans = tuple(stride * inner.extent for stride in inner.strides)
    return outer.reduced == inner.reduced and outer.strides == spans


def is_nested(axes: Sequence[Axis], operand: int, itemsize: int) -> bool:
    """Whether an operand's elements lie at rising addresses, in loop order, and never overlap."""
    span = itemsize
    for axis in reversed(axes):
        if axis.strides[operand] < span:
            return False
        span += (axis.extent - 1) * axis.strides[operand]
    return True
