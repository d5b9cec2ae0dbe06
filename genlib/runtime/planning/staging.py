"""Brings operands to kernels that want contiguous rows of one format, through tiles in cache."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from genlib.runtime import registry
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import COLUMNS, LINE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Nest, Operand, Step, round_up
from genlib.runtime.planning.routes import Stage

MAX_CHANNELS = 8
_VECTOR_SIZES = (1, 2, 4, 8)
# Rows this far apart would compete for the same few cache sets.
CRITICAL_STRIDE = 512


class Stream(NamedTuple):
    """An array as a plan sees it, with the conversions between it and the kernel.

    One that has `inputs` is no array: its first stage computes it from those.
    """

    strides: Shape
    itemsize: int  # 0 for a constant or for blocks, which the kernel reads where they are
    stages: Sequence[Stage] = ()
    inputs: "Sequence[Stream]" = ()

    @property
    def traffic(self) -> int:
        """About how many bytes it moves for an element."""
        return self.itemsize or any(self.strides)

    def tree(self) -> "list[Stream]":
        return [self, *(each for stream in self.inputs for each in stream.tree())]

    def arrays(self) -> "list[Stream]":
        return [each for each in self.tree() if not each.inputs]


def near_strides(itemsize: int) -> list[int]:
    """Those that have a kernel each: of a small record's field, or of one of a few channels."""
    return [*range(itemsize + 1, 2 * itemsize + 1), 3 * itemsize, 4 * itemsize]


def guide_of(arrays: Sequence[Stream]) -> list[float]:
    """Strides in elements. The first array that varies along an axis decides where that goes."""
    axes = range(len(arrays[0].strides))
    return [next((x.strides[n] / x.traffic for x in arrays if x.strides[n]), 0) for n in axes]


class TileSteps:
    """Collects the steps over one shape: a whole tile, or a tile's row of results."""

    def __init__(
        self, nest: Nest, rows: int = ROWS, columns: int = COLUMNS, move_flags: int = 0
    ) -> None:
        self.nest, self.rows, self.columns, self.move_flags = nest, rows, columns, move_flags
        self.steps: list[Step] = []

    def add(self, kernel: Kernel, *places: Operand, flags: int = 0) -> None:
        self.steps.append(Step(kernel, places, self.rows, self.columns, flags))

    def scratch(self, itemsize: int, rows: int = 0) -> Operand:
        pitch = round_up(self._limit(self.columns) * itemsize, LINE)
        pitch += LINE * (pitch % CRITICAL_STRIDE == 0)
        return Operand(
            SCRATCH, self.nest.reserve(pitch * (rows or self._limit(self.rows))), pitch, itemsize
        )

    def is_contiguous(self, place: Operand, itemsize: int) -> bool:
        return place.stride == itemsize or self._limit(self.columns) == 1

    def fetch(
        self,
        stream: Stream,
        places: Iterator[Operand],
        target: Operand | None = None,
        flags: int = 0,
    ) -> Operand:
        """A stream's values, contiguous and converted. It takes its arrays' `places` in turn."""
        operands = [self.fetch(each, places) for each in stream.inputs] or [next(places)]
        if stream.itemsize and not self.is_contiguous(operands[0], stream.itemsize):
            source, operands = operands[0], [self.scratch(stream.itemsize)]
            self.move(source, operands[0], stream.itemsize)
        return self.deliver(operands, stream.stages, target, flags)

    def landing(self, itemsize: int, stages: Sequence[Stage], target: Operand | None) -> Operand:
        """Where a kernel should write items that reach `target` through `stages`."""
        if stages or target is None or not self.is_contiguous(target, itemsize):
            return self.scratch(itemsize)
        return target._replace(stride=itemsize)

    def deliver(
        self,
        operands: list[Operand],
        stages: Sequence[Stage],
        target: Operand | None,
        flags: int = 0,
    ) -> Operand:
        """Take contiguous operands through the stages, and on to the `target` if there is one."""
        for number, stage in enumerate(stages, start=1):
            place = self.landing(stage.itemsize, stages[number:], target)
            self.add(stage.kernel, *operands, place, flags=0 if place.source == SCRATCH else flags)
            operands = [place]
        (place,) = operands
        if target and (place.source, place.offset) != (target.source, target.offset):
            self.move(place, target, place.stride)
        return place

    def move(self, source: Operand, target: Operand, itemsize: int) -> None:
        """Copy items, with the fastest kernel that suits the two layouts."""
        gathers = target.stride == itemsize
        name, variant = "strided", None
        if itemsize in _VECTOR_SIZES and itemsize in (source.stride, target.stride):
            name, variant = self._mover(source if gathers else target, itemsize, gathers)
        kernel = registry.movers(itemsize).kernel("channels" if variant else "move", name, variant)
        if name == "transpose" and not gathers:
            places = [
                p._replace(row_stride=p.stride, stride=p.row_stride) for p in (source, target)
            ]
            self.steps.append(Step(kernel, places, self.columns, self.rows, self.move_flags))
        else:
            self.add(kernel, source, target, flags=self.move_flags)

    def _mover(self, place: Operand, itemsize: int, gathers: bool) -> tuple[str, int | None]:
        rows = self._limit(self.rows)
        if place.stride == 0 and gathers:
            return "fill", None
        if place.stride == -itemsize:
            return "reverse", None
        if place.row_stride != itemsize or rows == 1:
            is_near = gathers and place.stride in near_strides(itemsize)
            return ("pick", place.stride) if is_near else ("strided", None)
        has_every_row = rows == self.nest.axes[self.nest.row_axis].extent
        if has_every_row and rows <= MAX_CHANNELS and place.stride == rows * itemsize:
            return "split" if gathers else "join", rows
        return "transpose", None

    def _limit(self, extent: int) -> int:
        return {ROWS: self.nest.rows, COLUMNS: self.nest.columns}.get(extent, extent)
