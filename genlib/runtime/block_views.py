"""Memory in a block format, as a source that any traversal can read."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from genlib.runtime.format import Blocking, Format, named
from genlib.runtime.native.loader import Module
from genlib.runtime.overlap import address_of
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.routes import Stage, route
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import View

# Both are records, by which `overlap.holds_blocks` knows them.
BYTES = np.dtype([("byte", np.uint8)])
_NOTHING = np.dtype([])


class BlockView(View):
    """Rows of `length` elements, whose bytes lie along the last axis of `array`.

    An element has no address, so two layouts stand for one. Along the first go the addresses of
    blocks. The second runs ahead of it by each element's number, counted from that block.
    """

    __slots__ = ("_strides", "block", "is_padded")

    def __init__(self, array: np.ndarray, dtype: Format, length: int, is_padded: bool = False):
        assert dtype.block is not None
        self.array, self.format, self.arrays, self.block = array, dtype, [array] * 3, dtype.block
        self.shape = shape = (*array.shape[:-1], length)
        self.is_padded = is_padded  # whether a write should clear the spare bits of each row
        self._strides = _both_strides(array.strides[:-1], dtype.block)
        self.layout = self._strides, dtype, 1 in shape and shape

    def layouts(self, shape: Shape) -> list[Stream]:
        """Those of the numbers and of the blocks."""
        return [Stream(broadcast_strides(self.shape, x, shape), 0) for x in self._strides]

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        dtype, codec = self.format, self.format.codec
        unpack = Stage(module_of(dtype).kernel("blocks", "unpack", dtype.order), dtype.itemsize)
        is_ready = to.name == dtype.name or (
            to is dtype.decoded and codec.copy == codec.loads[codec.value][0]
        )
        stages = [unpack, *([] if is_ready else route(dtype, to, overflow))]
        return Stream((), 0, stages, [*self.layouts(shape), Stream((0,) * len(shape), 0)])

    def split(self, axis: int, extent: int) -> list[View]:
        if axis < -len(self.shape) or 1 in (extent, self.shape[axis]):
            return [self] * extent
        outer, length = (slice(None),) * (len(self.shape) + axis), self.shape[-1]
        indices = [(*outer, slice(n, n + 1)) for n in range(extent)]
        if axis == -1 or not self.is_plain:
            return [self.changed(lambda array, at=at: array[at]) for at in indices]  # type: ignore[misc]
        return [BlockView(self.array[at], self.format, length, self.is_padded) for at in indices]

    @property
    def is_plain(self) -> bool:
        """Whether it is as it was made, with its rows starting on blocks."""
        return self.arrays[0] is self.array

    def as_bytes(self) -> View:
        return View(self.array.view(np.uint8), named("uint8"))

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> BlockView:
        """What indexing, transposing or reshaping makes of it. That can be read but not written."""
        ghosts = self.arrays[:2]
        if self.is_plain:
            ghosts = [_ghost(self.array, self.shape, strides) for strides in self._strides]
        numbers, starts = map(change, ghosts)
        view = BlockView(self.array, self.format, 0)
        view.arrays, view.shape = [numbers, starts, self.array], numbers.shape
        view._strides = numbers.strides, starts.strides
        view.layout = view._strides, self.format, 1 in view.shape and view.shape
        return view

    def replaced(self, change: Callable[[View], View]) -> BlockView:
        return self.changed(lambda array: change(View(array, self.format)).array)


def module_of(dtype: Format) -> Module:
    return dtype.codec.package.modules[f"_blocks/{dtype.codec.name}.py"]


def _both_strides(leading: Shape, block: Blocking) -> tuple[Shape, Shape]:
    """Rows that are whole blocks apart differ only in their numbers, so their axes can merge."""
    count, size, _ = block
    numbers = [step if step % size else step // size * count for step in leading]
    return (*numbers, 1), (*[step if step % size else 0 for step in leading], 0)


def _ghost(array: np.ndarray, shape: Shape, strides: Shape) -> np.ndarray:
    """An array at the same address, for NumPy to reason about. Its items have no bytes to read."""
    layout = {"shape": shape, "strides": strides, "data": (address_of(array), True)}
    interface = {"version": 3, "typestr": "|V0", **layout}
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(_NOTHING)
