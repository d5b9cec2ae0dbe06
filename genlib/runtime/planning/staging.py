"""Brings operands to kernels that want contiguous rows of one format, through tiles in cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from genlib.runtime import registry
from genlib.runtime.native.protocol import COLUMNS, LINE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Nest, Place, Step, round_up
from genlib.runtime.planning.routes import Stage

MAX_CHANNELS = 8
_VECTOR_SIZES = (1, 2, 4, 8)
# Rows this far apart would compete for the same few cache sets.
CRITICAL_STRIDE = 512


class Stream(NamedTuple):
    """An array as a plan sees it, with the conversions between it and the kernel."""

    strides: Shape
    itemsize: int  # 0 for a constant, which the kernel reads where it is
    stages: Sequence[Stage] = ()


class Window:
    """Collects the steps over one shape: a whole tile, or a tile's row of results."""

    def __init__(
        self, nest: Nest, rows: int = ROWS, columns: int = COLUMNS, move_flags: int = 0
    ) -> None:
        self.nest, self.rows, self.columns, self.move_flags = nest, rows, columns, move_flags
        self.steps: list[Step] = []

    def add(self, kernel: int, *places: Place, flags: int = 0) -> None:
        self.steps.append(Step(kernel, places, self.rows, self.columns, flags))

    def scratch(self, itemsize: int, rows: int = 0) -> Place:
        pitch = round_up(self._limit(self.columns) * itemsize, LINE)
        pitch += LINE * (pitch % CRITICAL_STRIDE == 0)
        return Place(
            SCRATCH, self.nest.reserve(pitch * (rows or self._limit(self.rows))), pitch, itemsize
        )

    def is_contiguous(self, place: Place, itemsize: int) -> bool:
        return place.stride == itemsize or self._limit(self.columns) == 1

    def fetch(self, place: Place, stream: Stream) -> Place:
        """The place of an input once it is contiguous and converted."""
        if stream.itemsize and not self.is_contiguous(place, stream.itemsize):
            source, place = place, self.scratch(stream.itemsize)
            self.move(source, place, stream.itemsize)
        for stage in stream.stages:
            source, place = place, self.scratch(stage.itemsize)
            self.add(stage.kernel, source, place)
        return place

    def landing(self, itemsize: int, stages: Sequence[Stage], target: Place) -> Place:
        """Where a kernel should write items that reach `target` through `stages`."""
        if stages or not self.is_contiguous(target, itemsize):
            return self.scratch(itemsize)
        return target._replace(stride=itemsize)

    def deliver(self, place: Place, stages: Sequence[Stage], target: Place, flags: int = 0) -> None:
        """Take what a kernel wrote at its `landing` the rest of the way."""
        for number, stage in enumerate(stages, start=1):
            source, place = place, self.landing(stage.itemsize, stages[number:], target)
            self.add(stage.kernel, source, place, flags=0 if place.source == SCRATCH else flags)
        if place.source == SCRATCH:
            self.move(place, target, place.stride)

    def move(self, source: Place, target: Place, itemsize: int) -> None:
        """Copy items, with the fastest kernel that suits the two layouts."""
        gathers = target.stride == itemsize
        name, variant = "strided", None
        if itemsize in _VECTOR_SIZES and itemsize in (source.stride, target.stride):
            name, variant = self._mover(source if gathers else target, itemsize, gathers)
        kernel = registry.movers(itemsize).address("channels" if variant else "move", name, variant)
        if name == "transpose" and not gathers:
            places = [
                p._replace(row_stride=p.stride, stride=p.row_stride) for p in (source, target)
            ]
            self.steps.append(Step(kernel, places, self.columns, self.rows, self.move_flags))
        else:
            self.add(kernel, source, target, flags=self.move_flags)

    def _mover(self, place: Place, itemsize: int, gathers: bool) -> tuple[str, int | None]:
        rows = self._limit(self.rows)
        if place.stride == 0 and gathers:
            return "fill", None
        if place.stride == -itemsize:
            return "reverse", None
        if place.row_stride != itemsize or rows == 1:
            return "strided", None
        has_every_row = rows == self.nest.axes[self.nest.row_axis].extent
        if has_every_row and rows <= MAX_CHANNELS and place.stride == rows * itemsize:
            return "split" if gathers else "join", rows
        return "transpose", None

    def _limit(self, extent: int) -> int:
        return {ROWS: self.nest.rows, COLUMNS: self.nest.columns}.get(extent, extent)
