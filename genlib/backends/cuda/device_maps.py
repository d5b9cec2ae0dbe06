"""Writes an array or an expression into a device array, as one kernel."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.backends.cuda import allocation, device_driver, kernels
from genlib.backends.cuda.device_views import DeviceView, as_view, is_on_device, mixed
from genlib.backends.cuda.layouts import Arrangement, grid_over, power_of_two
from genlib.runtime.misfits import first_misfit, overflow_error
from genlib.runtime.orders import Format
from genlib.runtime.overlap import coincide, overlaps
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.routes import conversions
from genlib.runtime.writing import check_broadcast, warn_of_lost_imaginary_part
from genlib.storage.arrays import Deferred

MAX_OPERANDS = 32  # so that a kernel's parameters fit in the 4 KiB that every GPU allows
_WORTH_TILING = 8


class Values(NamedTuple):
    """What a kernel reads: one array, or a formula of arrays and of constants on the host."""

    shape: Shape
    format: Format
    operands: Sequence[Any]
    formula: Callable[..., Any] | None = None

    @classmethod
    def of(cls, view: DeviceView) -> Values:
        return cls(view.shape, view.format, [view])

    @property
    def views(self) -> list[DeviceView]:
        return [x for x in self.operands if isinstance(x, DeviceView)]

    def part(self, shape: Shape, index: tuple[Any, ...]) -> Values:
        """Some of these values, once they are broadcast to `shape`."""
        picked = [
            x.broadcast(shape).part(index) if isinstance(x, DeviceView) else x
            for x in self.operands
        ]
        first = next(x for x in picked if isinstance(x, DeviceView))
        return self._replace(shape=first.shape, operands=picked)

    def source(self, layout: Arrangement) -> tuple[Any, Any]:
        """The function that produces these values, and its argument. The views lead the layout."""
        if self.formula is None:
            return kernels.reader(layout.access(0)), layout.place(0)
        readers, arguments, number = [], [], 0
        for operand in self.operands:
            if isinstance(operand, DeviceView):
                read, given = kernels.reader(layout.access(number)), operand.format
                readers.append(kernels.converted(read, given, given.decoded))
                arguments.append(layout.place(number))
                number += 1
            else:
                bits = operand.reshape(1).view(f"u{min(operand.itemsize, 8)}")
                readers.append(kernels.make("constant"))
                arguments.append(bits[0] if len(bits) == 1 else tuple(bits))
        return kernels.bound(self.formula, *readers), tuple(arguments)


class BlockValues(Values):
    """A vector in a block format, whose one operand is its bytes."""

    __slots__ = ()

    @property
    def views(self) -> list[DeviceView]:
        """To the layout it is a byte for each element, whose offset is then its number."""
        return [self.operands[0]._replace(shape=self.shape)]

    def source(self, layout: Arrangement) -> tuple[Any, Any]:
        words = device_driver.words(self.operands[0], 1)
        return kernels.unpacker(self.format), layout.place(0, words)


def values_of(given: Any, operation: str) -> Values:
    if not (isinstance(given, Deferred) and is_on_device(given)):
        return Values.of(as_view(given, operation))
    formula, operands = given._for_device()
    for operand in operands:
        if not isinstance(operand, DeviceView) and (operand.base is not None or operand.ndim):
            raise mixed(operation, operand)
    if len(operands) > MAX_OPERANDS:
        raise ValueError(f"on a GPU, an expression may have {MAX_OPERANDS} arrays and constants")
    # A producer's stream is the one that is current now, not when the expression was built.
    operands = [
        x._replace(stream=as_view(x.owner, operation).stream) if isinstance(x, DeviceView) else x
        for x in operands
    ]
    return Values(given._shape, given._format, operands, formula)


def write(target: DeviceView, values: Values, overflow: str) -> None:
    """The result is that of copying the values first."""
    check(target.shape, target.format, values, overflow)
    if 0 in target.shape:
        return
    arrays = [x for x in values.operands if isinstance(x, DeviceView)]
    clashing = [view for view in arrays if overlaps(view.ghost, target.ghost)]
    is_in_place = type(values) is Values and all(coincide(target.ghost, x.ghost) for x in clashing)
    if clashing and is_in_place and values.formula is None and values.format is target.format:
        return
    with device_driver.Queue([target, *values.views], "assign") as queue:
        # After a misfit, the values must still be whole to find it in.
        if clashing and (overflow == "raise" or not is_in_place):
            aside = allocation.scratch(target, math.prod(values.shape) * target.format.itemsize)
            aside = aside.packed(values.shape, target.format)
            if run(queue, aside, values, overflow):
                raise misfit_error(queue, values, target)
            run(queue, target, Values.of(aside), "ignore")
        elif run(queue, target, values, overflow):
            raise misfit_error(queue, values, target)


def check(shape: Shape, to: Format, values: Values, overflow: str) -> None:
    check_broadcast(values.shape, shape)
    conversions(values.format, to, overflow)
    warn_of_lost_imaginary_part(values.format, to, overflow)


def run(queue: device_driver.Queue, target: DeviceView, values: Values, overflow: str) -> bool:
    """Returns whether, under "raise", a value did not fit. Only then does it wait for the GPU."""
    flag = np.zeros(1, np.uint8)
    misfits = target.part((0,) * len(target.shape))  # any byte will do, if none can be reported
    if overflow == "raise":
        misfits = allocation.scratch(target, 1)
        queue.upload(misfits, flag)
    layout, is_transposed = _arrange([*(v.broadcast(target.shape) for v in values.views), target])
    last = len(layout.views) - 1
    width = 1 if is_transposed else layout.widest()
    if next(layout.in_packets(width)).access(last).width == 1:
        width = 1
    for part in layout.in_packets(width):
        produce, source = values.source(part)
        produce = kernels.converted(produce, values.format, target.format, overflow)
        if part.width > 1:
            produce = kernels.make("packed", produce, part.width, target.format.itemsize)
        launch = (_tiled if is_transposed else _direct)(part, produce, part.access(last))
        queue.launch(
            *launch, source, part.place(last), device_driver.words(misfits, 1), *part.shape
        )
    if overflow == "raise":
        queue.download(flag, misfits)
    return bool(flag[0])


def misfit_error(queue: device_driver.Queue, values: Values, target: DeviceView) -> OverflowError:
    cell, to = allocation.scratch(target, 16), target.format

    def sink(index: tuple[Any, ...], dtype: Format, overflow: str) -> bool:
        """Evaluates some of the values, with every result landing on one element."""
        part = values.part(values.shape, index)
        return run(queue, cell.packed((), dtype).broadcast(part.shape), part, overflow)

    index = first_misfit(values.shape, lambda part: sink(part, to, "raise"))
    plain = values.format.decoded
    value = np.empty((), plain.value)
    sink(index, plain, "ignore")
    queue.download(value, cell.packed((), plain))
    return overflow_error(value[()], tuple(each.start for each in index), to)


def _arrange(views: list[DeviceView]) -> tuple[Arrangement, bool]:
    """Columns run along the target. It is a transposition if the first source runs down rows."""
    axes, offsets = arrange(views[-1].shape, [view.strides for view in views], views[-1].strides)
    *outer, columns = axes or [Axis(1, (0,) * len(views))]
    down = min(outer, key=lambda axis: abs(axis.strides[0]) or math.inf, default=columns)
    is_long = min(down.extent, columns.extent) >= _WORTH_TILING
    is_transposed = is_long and 0 < abs(down.strides[0]) < abs(columns.strides[0])
    if is_transposed:
        outer.append(outer.pop(outer.index(down)))
    return Arrangement(views, offsets, outer[:-1], outer[-1:], columns), is_transposed


def _direct(layout: Arrangement, produce: Any, access: kernels.Access) -> tuple[Any, Shape, Shape]:
    extents, block = layout.shape[::-1], []
    left = kernels.generated("kernels", "MAX_THREADS")
    for extent, most in zip(extents, (left, left, 64), strict=True):
        block.append(min(power_of_two(extent), left, most))
        left //= block[-1]
    maker = "rank3" if layout.batches else "rank2" if layout.rows else "flat"
    each = kernels.generated("kernels", "UNROLL") if maker == "flat" else 1
    grid = grid_over(extents, (block[0] * each, *block[1:]))
    return kernels.make(maker, produce, access.function("write")), grid, tuple(block)


def _tiled(layout: Arrangement, produce: Any, access: kernels.Access) -> tuple[Any, Shape, Shape]:
    size = access.itemsize
    edge, warps = (kernels.generated("kernels", name) for name in ("TILE", "TILE_WARPS"))
    shared = kernels.Access(size, min(size, 8) if size == power_of_two(size) else 1)
    word: Any = np.dtype(f"u{shared.word}").type
    moves = access.function("write"), shared.function("write"), shared.function("read")
    kernel = kernels.make("transpose", produce, *moves, word, size)
    return kernel, grid_over(layout.shape[::-1], (edge, edge, 1)), (edge, warps, 1)
