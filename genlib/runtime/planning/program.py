"""A loop nest and its steps, packed for the driver, and how that is run."""

from __future__ import annotations

import ctypes
import functools
import math
import os
import struct
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import threads
from genlib.runtime.native import loader, protocol
from genlib.runtime.planning.axes import Axis

LINE = 64
# Waking a helper takes about as long as streaming this much.
_BYTES_PER_THREAD = 768 << 10
_BYTES_PER_CLAIM = 256 << 10
_SCRATCH_BYTES = 256 << 10


class Place(NamedTuple):
    """An operand of a step. `strides` move it from tile to tile; scratch has none."""

    source: int
    offset: int
    row_stride: int
    stride: int
    strides: tuple[int, ...] = ()
    unit_stride: int = 0


class Step(NamedTuple):
    kernel: int
    places: Sequence[Place]
    rows: int
    columns: int
    flags: int = 0


@dataclass
class Nest:
    """Axes in loop order. A tile spans two of them, and is one element deep in the others."""

    axes: list[Axis]
    row_axis: int
    column_axis: int
    rows: int
    columns: int
    scratch: int = protocol.SCRATCH_RESERVED
    loops: list[protocol.Loop] = field(init=False)

    def __post_init__(self) -> None:
        sizes = {self.row_axis: self.rows, self.column_axis: self.columns}
        tiled = [(axis.extent, sizes.get(n, 1)) for n, axis in enumerate(self.axes)]
        self.loops = [protocol.Loop(n, tile, max(1, -(-n // tile))) for n, tile in tiled]

    def tiles(self, reduced: bool) -> int:
        pairs = zip(self.loops, self.axes, strict=True)
        return math.prod(loop.tiles for loop, axis in pairs if axis.reduced == reduced)

    def place(self, operand: int, source: int, offset: int) -> Place:
        strides = tuple(axis.strides[operand] for axis in self.axes)
        return Place(source, offset, strides[self.row_axis], strides[self.column_axis], strides)

    def reserve(self, size: int) -> int:
        """The offset of `size` bytes in each thread's scratch."""
        offset = round_up(self.scratch, LINE)
        self.scratch = offset + size
        return offset


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Program:
    """Runs `body` on every tile, and `ending` after each unit's last one.

    The tiles of one result are cut into `parts` units. `traffic` is the bytes moved in all,
    which decides how many threads are worth waking.
    """

    __slots__ = ("_code", "_drive", "_scratch", "_useful_threads")

    def __init__(
        self,
        nest: Nest,
        body: Sequence[Step],
        ending: Sequence[Step] = (),
        *,
        traffic: int = 0,
        parts: int = 1,
        tiles_per_part: int = 0,
        backward: bool = False,
        constants: Sequence[float] = (),
    ) -> None:
        span, units = nest.tiles(reduced=True), nest.tiles(reduced=False) * parts
        self._useful_threads = min(units, traffic // _BYTES_PER_THREAD)
        self._scratch = nest.scratch
        self._drive = _driver()
        loops = [word for loop in nest.loops for word in loop]
        steps = [_words(part, len(nest.axes)) for part in (body, ending)]
        start = protocol.HEADER_BYTES + protocol.WORD * len(loops)
        header = protocol.Header(
            axes=len(nest.axes),
            row_axis=nest.row_axis,
            column_axis=nest.column_axis,
            units=units,
            batch=max(1, units * _BYTES_PER_CLAIM // traffic)
            if self._useful_threads > 1
            else units,
            span=span,
            parts=parts,
            tiles_per_part=tiles_per_part or span,
            backward=backward,
            body=start,
            ending=start + protocol.WORD * len(steps[0]),
            constants=start + protocol.WORD * sum(map(len, steps)),
        )
        words = [*header, *loops, *steps[0], *steps[1]]
        self._code = struct.pack(f"={len(words)}q{len(constants)}d", *words, *constants)

    def run(self, arrays: tuple[np.ndarray, ...], counter: Any = None) -> int:
        """Run on ndarrays of the planned shapes and strides. Non-zero if any kernel's result was.

        Threads that share the work pass the counter that they claim units from.
        """
        if self._useful_threads > 1 and counter is None:
            work = functools.partial(self.run, arrays, ctypes.byref(ctypes.c_int64()))
            return threads.share(work, min(self._useful_threads, threads.get_num_threads()))
        scratch = _local.scratch
        if scratch.size < self._scratch:
            scratch = _local.scratch = _Scratch(self._scratch)
        return self._drive(self._code, arrays, scratch.address, counter)


def _words(steps: Sequence[Step], axes: int) -> list[int]:
    words: list[int] = []
    for kernel, places, rows, columns, flags in steps:
        words += protocol.Step(kernel, rows, columns, flags, len(places))
        for source, offset, row_stride, stride, strides, unit_stride in places:
            words += protocol.Operand(source, offset, unit_stride, row_stride, stride)
            words += strides or (0,) * axes
    return words


class _Scratch:
    """One thread's tiles and states. Nothing in it outlives a call of the driver."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._memory = np.empty(size + LINE, np.uint8)
        self.address = round_up(self._memory.ctypes.data, LINE)


class _Local(threading.local):
    def __init__(self) -> None:
        self.scratch = _Scratch(_SCRATCH_BYTES)


_local = _Local()


@functools.cache
def _driver() -> Callable[..., int]:
    if ctypes.sizeof(ctypes.c_void_p) != protocol.WORD:
        raise RuntimeError("genlib needs a 64-bit Python")
    path = os.path.join(os.path.dirname(loader.__file__), "driver.py")
    address = loader.Module("genlib.runtime.native.driver", path).address("_drive")
    pointer = ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(
        ctypes.c_int64, ctypes.c_char_p, ctypes.py_object, pointer, pointer
    )
    return prototype(address)
