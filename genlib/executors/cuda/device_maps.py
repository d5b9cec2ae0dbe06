"""Writes an array or an expression into a device array, as one kernel."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.executors.cuda import allocation, device_driver, kernels
from genlib.executors.cuda.device_values import Values
from genlib.executors.cuda.kernels import Access, Part
from genlib.executors.cuda.launches import Launch, Pointer, stand_in
from genlib.executors.cuda.layouts import Arrangement, grid_over, power_of_two
from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.routes import conversions
from genlib.traversals.maps.misfits import first_misfit, overflow_error
from genlib.traversals.maps.writing import check_broadcast, warn_of_lost_imaginary_part

_LONG_SIDE = 8  # enough for a tile, or for a thread to take several rows
_DEEPEST = 64  # CUDA's limit on a block's third dimension


def write(target: DeviceView, values: Values, overflow: str) -> None:
    """The result is that of copying the values first."""
    check(target.shape, target.format, values, overflow)
    if 0 in target.shape:
        return
    arrays = [x for x in values.operands if isinstance(x, DeviceView)]
    clashing = [view for view in arrays if view.overlaps(target)]
    is_in_place = type(values) is Values and all(map(target.coincides, clashing))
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
    words: list[int] = []
    key = Launch, stand_in(target, words), values.stand_in(words), overflow
    launches: list[Launch] | None = plans.recall(key)
    if launches is None:
        launches = list(_plan(*key[1:], Pointer(len(words), 1, 0, 1)))
        plans.keep(key, launches, sum(launch.nbytes for launch in launches))
    misfits = target  # any byte will do, if none can be reported
    if overflow == "raise":
        misfits = allocation.scratch(target, 1)
        queue.clear(misfits, 1)
    words.append(misfits.address)
    for launch in launches:
        queue.launch(launch, words)
    if overflow != "raise":
        return False
    flag = np.zeros(1, np.uint8)
    queue.download(flag, misfits)
    return bool(flag[0])


def has_misfit(queue: device_driver.Queue, values: Values, to: Format) -> bool:
    """A dry run, with every result landing on one element."""
    cell = allocation.scratch(values.views[0], 16).packed((), to)
    return run(queue, cell.broadcast(values.shape), values, "raise")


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


def _plan(target: DeviceView, values: Values, overflow: str, misfits: Pointer) -> Iterator[Launch]:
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
        how = (_tiled if is_transposed else _direct)(part, produce, part.access(last))
        yield Launch(*how, source, part.place(last), misfits, *part.shape)


def _arrange(views: list[DeviceView]) -> tuple[Arrangement, bool]:
    """Columns run along the target. It is a transposition if the first source runs down rows."""
    axes, offsets = arrange(views[-1].shape, [view.strides for view in views], views[-1].strides)
    *outer, columns = axes or [Axis(1, (0,) * len(views))]
    down = min(outer, key=lambda axis: abs(axis.strides[0]) or math.inf, default=columns)
    if is_crossed := 0 < abs(down.strides[0]) < abs(columns.strides[0]):
        outer.append(outer.pop(outer.index(down)))
    is_transposed = is_crossed and min(down.extent, columns.extent) >= _LONG_SIDE
    return Arrangement(views, offsets, outer[:-1], outer[-1:], columns), is_transposed


def _direct(layout: Arrangement, produce: Part, access: Access) -> tuple[Part, Shape, Shape]:
    move = kernels.make("mover", produce, kernels.writer(access))
    threads, unroll = map(kernels.setting, ("MAX_THREADS", "UNROLL"))
    batches, rows, columns = layout.shape
    if not layout.rows:
        blocks = -(-columns // (threads * unroll))
        return kernels.make("flat", move), (blocks,), (min(power_of_two(columns), threads),)
    is_down = rows >= _LONG_SIDE
    down, across = (unroll, 1) if is_down else (1, unroll)
    # A few rows may be interleaved in the source, so one block reads them all.
    widest = threads if is_down else max(1, threads // power_of_two(rows))
    wide = min(power_of_two(-(-columns // across)), widest)
    high = min(-(-rows // down), threads // wide)
    deep = min(batches, threads // (wide * high), _DEEPEST)
    grid = grid_over(layout.shape[::-1], (wide * across, high * down, deep))
    return kernels.make("nested", move, is_down), grid, (wide, high, deep)


def _tiled(layout: Arrangement, produce: Part, access: Access) -> tuple[Part, Shape, Shape]:
    size, (threads, warp) = access.itemsize, map(kernels.setting, ("MAX_THREADS", "WARP"))
    edge = 2 * warp if size <= 8 and min(layout.shape[1:]) > warp else warp
    shared = Access(size, min(size, 8) if size == power_of_two(size) else 1)
    word: Any = np.dtype(f"u{shared.word}").type
    moves = kernels.writer(access), shared.function("write"), shared.function("read")
    kernel = kernels.make("transpose", produce, *moves, word, size, edge)
    batches, rows, columns = layout.shape
    return kernel, (batches * -(-rows // edge) * -(-columns // edge),), (warp, threads // warp)
