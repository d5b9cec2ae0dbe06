"""New device arrays, from the allocator of the library that the caller is using."""

from __future__ import annotations

import sys

from genlib.arrays.device_views import DeviceView, as_view
from genlib.arrays.places import is_instance
from genlib.executors.cuda import device_driver
from genlib.runtime.format import Format, named
from genlib.runtime.planning.axes import Shape


def allocate(like: DeviceView, shape: Shape, dtype: Format, operation: str) -> DeviceView:
    """A C-ordered array of `like`'s kind: a tensor, a CuPy array, or else one of Numba's."""
    device_driver.check_device([like], operation)
    return _new(like, shape, dtype, operation)


def scratch(like: DeviceView, nbytes: int) -> DeviceView:
    """For work in a queue, which has checked the device."""
    return _new(like, (nbytes,), named("uint8"), "genlib")


def _new(like: DeviceView, shape: Shape, dtype: Format, operation: str) -> DeviceView:
    if is_instance(like.owner, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if dtype.isnative and isinstance(named_type := getattr(torch, dtype.name, 0), torch.dtype):
            return as_view(
                torch.empty(shape, dtype=named_type, device=like.owner.device), operation
            )
    elif is_instance(like.owner, "cupy", "ndarray"):
        if dtype.isnative and dtype.numpy is not None:
            return as_view(sys.modules["cupy"].empty(shape, dtype.numpy), operation)
    elif dtype.numpy is not None:
        return as_view(device_driver.device_array(shape, dtype.numpy, like.owner), operation)
    raise TypeError(
        f"{operation}: a {type(like.owner).__name__} cannot hold {dtype}; "
        "gl.encode gives the bytes of any format"
    )
