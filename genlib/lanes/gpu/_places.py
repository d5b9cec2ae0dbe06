"""How a kernel finds an element: by batch, row and column, all counted in 64 bits."""

from __future__ import annotations

from typing import Any, NamedTuple

from numpy import int64, uint64

from genlib.lanes.gpu._target import device

Axes = tuple[tuple[int, int], ...]  # extents and strides, from the innermost axis out


class Place(NamedTuple):
    """An array in device memory. Offsets and strides are in bytes."""

    words: Any  # a 1-D unsigned array over all of its bytes
    offset: int
    batches: Axes
    rows: Axes
    stride: int  # from column to column. A column may be a packet of several elements,
    step: int  # which lie this far apart.


@device
def locate(place: Any, batch: Any, row: Any, column: Any) -> Any:
    outer = _unravel(place.batches, batch) + _unravel(place.rows, row)
    return place.offset + outer + column * place.stride


@device
def _unravel(axes: Any, number: Any) -> Any:
    """The kernel is compiled for the number of axes, so a single one costs no division."""
    offset, index = 0, int64(number)
    for n in range(len(axes) - 1):
        extent, stride = axes[n]
        above = int64(uint64(index) // uint64(extent))
        offset, index = offset + (index - above * extent) * stride, above
    return offset + index * axes[-1][1]
