"""Lays arrays of one shape out as batches, rows and columns, and picks how each is accessed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from genlib.arrays.device_views import DeviceView
from genlib.executors.cuda.kernels import Access
from genlib.executors.cuda.launches import WIDEST, Pointer
from genlib.lanes import gpu
from genlib.runtime.planning.axes import Axis, Shape

_MAX_BLOCKS = 1 << 24  # Loops stride over the rest.
_GRID = (1 << 31) - 1, (1 << 16) - 1, (1 << 16) - 1  # CUDA's limits
_LONG_ROW = 1 << 10  # elements. A shorter row's leftovers would cost about as much as the rest.


class Arrangement(NamedTuple):
    """Of stand-ins. Each axis has a stride for each view. Groups go from the outermost axis in."""

    views: Sequence[DeviceView]
    offsets: Sequence[int]
    batches: Sequence[Axis]
    rows: Sequence[Axis]
    columns: Axis
    width: int = 1  # elements in a column

    @property
    def shape(self) -> Shape:
        batches, rows = (math.prod(a.extent for a in group) for group in (self.batches, self.rows))
        return batches, rows, self.columns.extent // self.width

    def widest(self) -> int:
        """The most elements for which every packet of these arrays fits in a word."""
        size, extent = max(view.format.itemsize for view in self.views), self.columns.extent
        width = max(1, WIDEST // power_of_two(size))
        if extent < _LONG_ROW and (self.batches or self.rows):
            return math.gcd(width, extent)
        return min(width, power_within(extent))

    def in_packets(self, width: int) -> Iterator[Arrangement]:
        """The whole packets, and then any elements left over at the end of each row."""
        whole = self.columns.extent // width * width
        yield self._replace(columns=self.columns._replace(extent=whole), width=width)
        if left := self.columns.extent - whole:
            pairs = zip(self.offsets, self.columns.strides, strict=True)
            offsets = [offset + whole * step for offset, step in pairs]
            yield self._replace(offsets=offsets, columns=self.columns._replace(extent=left))

    def access(self, number: int) -> Access:
        """By the packet, else by the element, else by the byte, as alignment allows."""
        view, step = self.views[number], self.columns.strides[number]
        size = view.format.itemsize
        outer = [axis.strides[number] for axis in (*self.batches, *self.rows)]
        alignment = math.gcd(view.address + self.offsets[number], *outer)
        dense = self.width if step == size else 0
        if size == power_of_two(size):
            if dense > 1 and alignment % (size * dense) == 0:
                return Access(size, size * dense, dense, dense)
            if math.gcd(alignment, step) % min(size, WIDEST) == 0:
                return Access(size, min(size, WIDEST), 1, dense)
        return Access(size, 1, 1, dense)

    def place(self, number: int, words: Any = None) -> Any:
        """A kernel's argument. Its words are only those that this layout touches, unless given."""
        step = self.columns.strides[number]
        axes = [*self.batches, *self.rows, self.columns]
        view = self.views[number]._replace(
            address=self.views[number].address + self.offsets[number],
            shape=tuple(axis.extent for axis in axes),
            strides=tuple(axis.strides[number] for axis in axes),
        )
        batches, rows = (
            tuple((axis.extent, axis.strides[number]) for axis in reversed(group)) or ((1, 0),)
            for group in (self.batches, self.rows)
        )
        offset = self.offsets[number] if words is not None else view.address - view.span[0]
        words = Pointer.over(view, self.access(number).word) if words is None else words
        return gpu.Place(words, offset, batches, rows, step * self.width, step)


def power_of_two(number: int) -> int:
    """The least that is no smaller."""
    return 1 << max(number - 1, 0).bit_length()


def power_within(number: int) -> int:
    """The greatest power of two that is no greater, or else 1."""
    return 1 << max(number, 1).bit_length() - 1


def grid_over(extents: Shape, per_block: Shape) -> Shape:
    """Blocks along x, y and z."""
    grid, left = [], _MAX_BLOCKS
    for extent, size, most in zip(extents, per_block, _GRID, strict=True):
        grid.append(min(-(-extent // size), left, most))
        left //= grid[-1]
    return tuple(grid)
