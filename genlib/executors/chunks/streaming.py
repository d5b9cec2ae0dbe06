"""Gives an expression's values in C order, a piece at a time, as a file takes them."""

from __future__ import annotations

import math
from collections.abc import Iterator

from genlib.executors.chunks.layout import LARGE_PIECE_BYTES, MAX_READINGS, PIECE_BYTES, Cutting
from genlib.executors.chunks.operands import Operands
from genlib.executors.chunks.progress import watched
from genlib.fusion.expression import Expression
from genlib.fusion.pickling import with_leaves
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import box_at, boxes, origin_of


def in_c_order(values: Expression, unit: int, itemsize: int) -> Iterator[tuple[Shape, Expression]]:
    """Each is in memory, with where it starts. A row is cut only at multiples of `unit`.

    `itemsize` is what the caller needs for each element. There is at least one axis and element.
    """
    operands = Operands([with_leaves(values, lambda x: x)], shape := values.shape)
    more = itemsize * values.size
    _, tilings, weight = operands.layout(more)
    # Elements from a chunk's first to its last.
    spans = (
        min(x.side, shape[n]) * math.prod(shape[n + 1 :])
        for n, x in enumerate(tilings)
        if x.side > 1
    )
    band, most = max(spans, default=1), int(LARGE_PIECE_BYTES / weight)
    limit = min(band * max(int(PIECE_BYTES / weight) // band, 1), most)
    if operands.stored and (band > MAX_READINGS * most or operands.quantises):
        yield from in_c_order(operands.spooled().values, unit, itemsize)
        return
    limit = max(limit, shape[-1]) if operands.quantises else limit
    # Threads read ahead only where there is something to unpack.
    count = -(-values.size // limit) if operands.stored else 1
    cutting = Cutting([[0, x] for x in shape], limit * weight, 1, count)
    cuts = (box_at(*x) for x in boxes(shape, limit, unit))
    for box, piece in watched(cutting, operands.piece, cuts):
        yield origin_of(box), piece.values
