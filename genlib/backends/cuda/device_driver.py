"""All that talks to the driver: contexts, streams, copies and launches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.backends.cuda.device_views import DEFAULT_STREAM, DeviceView
from genlib.lanes.gpu import SIMULATED, cuda
from genlib.runtime.planning.axes import Shape
from genlib.storage.memory import Memory

_QUIET_BLOCKS = 128  # Numba warns of a smaller grid, and spare blocks end at once

# Numba takes longer to work out the types of nested tuples than to launch the kernel.
_compiled: dict[tuple[Any, ...], Any] = {}


def check_device(views: Sequence[DeviceView], operation: str) -> int:
    """The number of the current GPU, if all of these are on it."""
    if SIMULATED:
        return 0
    if not cuda.is_available():
        raise RuntimeError(
            f"{operation} was given a device array, but Numba finds no CUDA driver, GPU or "
            "compiler. Install NVIDIA's driver and genlib's extra `cuda`; `numba -s` says which "
            "is missing"
        )
    from cuda.bindings import driver

    current = int(cuda.get_current_device().id)
    for view in (view for view in views if 0 not in view.shape):
        attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        error, ordinal = driver.cuPointerGetAttribute(attribute, view.address)
        if error != driver.CUresult.CUDA_SUCCESS:
            raise ValueError(f"{operation}: {view.address:#x} is not an address on a device")
        if ordinal != current:
            raise ValueError(
                f"{operation}: an array is on GPU {ordinal}, but GPU {current} is current. "
                "Put all arrays on one GPU, and select it"
            )
    return current


def device_array(shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
    """On `like`'s stream if that is Numba's own, since a foreign one may not outlive the result."""
    is_numbas = hasattr(type(like), "__cuda_ndarray__")
    return cuda.device_array(shape, dtype, stream=like.stream if is_numbas else 0)


def words(view: DeviceView, size: int) -> Any:
    """The bytes that a view spans, as a device array of unsigned integers of `size` bytes."""
    (start, end), dtype = view.span, np.dtype(f"u{size}")
    if SIMULATED:
        raw = np.asarray(Memory(start, end - start, view.owner))
        return type(cuda.device_array(0))(raw.view(dtype))
    layout = {"shape": ((end - start) // size,), "typestr": dtype.str, "data": (start, False)}
    return cuda.from_cuda_array_interface({"version": 3, **layout}, view.owner)


class Queue:
    """Work on some arrays, on the stream of the first.

    It starts after what their producers have queued, and what they queue later waits for it.
    """

    def __init__(self, views: Sequence[DeviceView], operation: str) -> None:
        self._device = check_device(views, operation)
        self._stream, *self._others = map(stream, dict.fromkeys(view.stream for view in views))

    def __enter__(self) -> Queue:
        for other in self._others:
            _follow(self._stream, other)
        return self

    def __exit__(self, *error: object) -> None:
        for other in self._others:
            _follow(other, self._stream)

    def launch(self, kernel: Any, grid: Shape, block: Shape, *arguments: Any) -> None:
        if not SIMULATED:
            grid = (max(grid[0], -(-_QUIET_BLOCKS // math.prod(grid[1:]))), *grid[1:])
            key = kernel, self._device, _outline(arguments)
            kernel = _compiled.get(key) or _compiled.setdefault(key, kernel.specialize(*arguments))
        kernel[grid, block, self._stream](*arguments)

    def upload(self, target: DeviceView, host: np.ndarray) -> None:
        """Both are contiguous. It waits, so that the host's memory can be reused."""
        words(target, 1).copy_to_device(host.reshape(-1).view(np.uint8), stream=self._stream)
        self._wait()

    def download(self, host: np.ndarray, source: DeviceView) -> None:
        words(source, 1).copy_to_host(host.reshape(-1).view(np.uint8), stream=self._stream)
        self._wait()

    def _wait(self) -> None:
        if self._stream != 0:  # on the default stream, Numba's copies are synchronous
            self._stream.synchronize()


def stream(handle: int) -> Any:
    return 0 if handle == DEFAULT_STREAM or SIMULATED else cuda.external_stream(handle)


def _outline(argument: Any) -> Any:
    """Equal for arguments that Numba would give the same types."""
    if isinstance(argument, tuple):
        return tuple(map(_outline, argument))
    return getattr(argument, "dtype", type(argument))


def _follow(later: Any, earlier: Any) -> None:
    event = cuda.event()
    event.record(earlier)
    event.wait(later)
