"""Sees any producer's device array as an address, a layout and a format."""

from __future__ import annotations

import math
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.adapters.torch import format_of
from genlib.arrays.dtypes import from_typestr, resolve
from genlib.arrays.places import is_instance, place_of
from genlib.arrays.sources import Deferred, check_target
from genlib.runtime.format import Format, named
from genlib.runtime.overlap import coincide, overlaps
from genlib.runtime.planning.axes import Shape, broadcast_strides, packed_strides

# The interface's number for the legacy default stream, which is where work goes unless it says.
DEFAULT_STREAM = 1


class DeviceView(NamedTuple):
    address: int
    shape: Shape
    strides: Shape
    format: Format
    owner: Any
    stream: int = DEFAULT_STREAM
    readonly: bool = False

    @property
    def ghost(self) -> np.ndarray:
        """An array at the device's addresses, for NumPy to reason about. It is never read."""
        layout = {"shape": self.shape, "strides": self.strides, "data": (self.address or 1, True)}
        interface = {"version": 3, "typestr": f"|V{self.format.itemsize}", **layout}
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    @property
    def is_contiguous(self) -> bool:
        return self.ghost.flags.c_contiguous

    @property
    def span(self) -> tuple[int, int]:
        """The addresses between which the elements lie."""
        start = end = self.address
        for extent, step in zip(self.shape, self.strides, strict=True):
            if step < 0:
                start += (extent - 1) * step
            else:
                end += (extent - 1) * step
        return start, end + self.format.itemsize

    def overlaps(self, other: DeviceView) -> bool:
        (start, end), (other_start, other_end) = self.span, other.span
        if end <= other_start or other_end <= start or 0 in self.shape:
            return False
        return self[:4] == other[:4] or overlaps(self.ghost, other.ghost)

    def coincides(self, source: DeviceView) -> bool:
        """Whether each element of `source` lies exactly where its result will."""
        return self[:4] == source[:4] or coincide(self.ghost, source.ghost)

    def packed(self, shape: Shape, dtype: Format, offset: int = 0) -> DeviceView:
        """This memory, from `offset`, as a C-ordered array."""
        strides = packed_strides(shape, dtype.itemsize)
        return self._replace(
            address=self.address + offset, shape=shape, strides=strides, format=dtype
        )

    def broadcast(self, shape: Shape) -> DeviceView:
        strides = broadcast_strides(self.shape, self.strides, shape)
        return self._replace(shape=shape, strides=strides)

    def part(self, index: tuple[int | slice, ...]) -> DeviceView:
        """What integers and forward slices of the leading axes select. No axis is dropped."""
        address, shape = self.address, list(self.shape)
        for axis, pick in enumerate(index):
            kept = range(shape[axis])[pick] if isinstance(pick, slice) else range(pick, pick + 1)
            address, shape[axis] = address + kept.start * self.strides[axis], len(kept)
        return self._replace(address=address, shape=tuple(shape))


def is_on_device(given: Any) -> bool:
    return place_of(given) == "cuda"


def mixed(operation: str) -> TypeError:
    return TypeError(
        f"{operation} was given both device arrays and one that is not on the device; move one "
        "with gl.assign"
    )


def as_view(given: Any, operation: str) -> DeviceView:
    if not is_on_device(given):
        raise mixed(operation)
    if isinstance(given, Deferred):
        raise TypeError(f"{operation} needs an array here, not an expression")
    if is_instance(given, "torch", "Tensor"):
        return _from_tensor(given, operation)
    interface = getattr(given, "__cuda_array_interface__", None) or given.__array_interface__
    if interface.get("mask") is not None:
        raise TypeError(f"{operation} would ignore the mask of this device array")
    # ml_dtypes' other types are anonymous bytes in the interface.
    is_anonymous = interface["typestr"][1] == "V" and hasattr(given, "dtype")
    dtype = resolve(given.dtype if is_anonymous else from_typestr(interface["typestr"]), operation)
    shape, (address, readonly) = tuple(map(int, interface["shape"])), interface["data"]
    # Numba's interface calls an array contiguous even if it has broadcast axes.
    steps = given.strides if hasattr(type(given), "__cuda_ndarray__") else interface.get("strides")
    strides = tuple(map(int, steps or packed_strides(shape, dtype.itemsize)))
    stream = interface.get("stream") or DEFAULT_STREAM
    return DeviceView(int(address or 0), shape, strides, dtype, given, stream, readonly)


def as_target(given: Any, operation: str, role: str) -> DeviceView:
    view = as_view(given, operation)
    if view.readonly:
        raise ValueError(f"{operation}: {role} is read-only")
    check_target(given, view.ghost, operation, role)
    return view


def as_bytes(view: DeviceView, operation: str) -> DeviceView:
    if not view.is_contiguous:
        raise ValueError(
            f"{operation} needs C-contiguous bytes, but the data has shape {view.shape} "
            f"and strides {view.strides}"
        )
    return view.packed((math.prod(view.shape) * view.format.itemsize,), named("uint8"))


def _from_tensor(tensor: Any, operation: str) -> DeviceView:
    dtype = format_of(tensor, operation)
    strides = tuple(step * dtype.itemsize for step in tensor.stride())
    stream = sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream or DEFAULT_STREAM
    return DeviceView(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, tensor, stream)
