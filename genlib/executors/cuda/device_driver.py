"""All that talks to the driver: contexts, streams, copies and launches."""

from __future__ import annotations

import array
import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.arrays.memory import Memory
from genlib.executors.cuda import cubins
from genlib.executors.cuda.launches import Immediate, Launch, Pointer
from genlib.lanes.gpu import SIMULATED, cuda
from genlib.runtime.guard import uninterrupted
from genlib.runtime.planning.axes import Shape

# By a launch's key and a compute capability. A library's kernel runs in any context.
_loaded: dict[tuple[str, cubins.Capability], tuple[Any, bytes]] = {}


def check_device(views: Sequence[DeviceView], operation: str) -> cubins.Capability:
    """The compute capability of the current GPU, if all of these are on it."""
    if SIMULATED:
        return 0, 0
    if not _is_available():
        raise RuntimeError(
            f"{operation} was given a device array, but Numba finds no CUDA driver, GPU or "
            "compiler. Install NVIDIA's driver and genlib's extra `cuda`; `numba -s` says which "
            "is missing"
        )
    driver, current = _driver(), cuda.get_current_device()  # which gives this thread a context
    attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    for view in views:
        if 0 in view.shape:
            continue
        error, ordinal = driver.cuPointerGetAttribute(attribute, view.address)
        if error:
            raise ValueError(f"{operation}: {view.address:#x} is not an address on a device")
        if ordinal != current.id:
            raise ValueError(
                f"{operation}: an array is on GPU {ordinal}, but GPU {current.id} is current. "
                "Put all arrays on one GPU, and select it"
            )
    major, minor = current.compute_capability
    return major, minor


def device_array(shape: Shape, dtype: np.dtype[Any], like: Any) -> Any:
    """On `like`'s stream if that is Numba's own, since a foreign one may not outlive the result."""
    is_numbas = hasattr(type(like), "__cuda_ndarray__")
    return cuda.device_array(shape, dtype, stream=like.stream if is_numbas else 0)


class Queue:
    """Work on some arrays, on the stream of the first.

    It starts after what their producers have queued, and what they queue later waits for it.
    """

    def __init__(self, views: Sequence[DeviceView], operation: str) -> None:
        self._capability = check_device(views, operation)
        self._stream, *self._others = {stream(view.stream): None for view in views}

    def __enter__(self) -> Queue:
        for other in self._others:
            _follow(self._stream, other)
        return self

    def __exit__(self, *error: object) -> None:
        for other in self._others:
            _follow(other, self._stream)

    def launch(self, launch: Launch, words: Sequence[int]) -> None:
        if SIMULATED:
            arguments = launch.mapped(functools.partial(_simulated, words))
            launch.kernel.code[launch.grid, launch.block](*arguments)
            return
        kernel, _ = _loaded.get((launch.key, self._capability)) or _load(launch, self._capability)
        parameters = launch.parameters(words)
        start, count = parameters.buffer_info()
        pointers = array.array("Q", range(start, start + 8 * count, 8))
        where = *launch.grid, *launch.block, 0, self._stream
        _call("cuLaunchKernel", kernel, *where, pointers.buffer_info()[0], 0)

    def clear(self, target: DeviceView, nbytes: int) -> None:
        if SIMULATED:
            ctypes.memset(target.address, 0, nbytes)
        else:
            _call("cuMemsetD8Async", target.address, 0, nbytes, self._stream)

    def upload(self, target: DeviceView, host: np.ndarray) -> None:
        """Both are contiguous. It waits, so that the host's memory can be reused."""
        self._copy("cuMemcpyHtoDAsync", target.address, host.ctypes.data, host.nbytes)

    def download(self, host: np.ndarray, source: DeviceView) -> None:
        self._copy("cuMemcpyDtoHAsync", host.ctypes.data, source.address, host.nbytes)

    def _copy(self, function: str, target: int, source: int, nbytes: int) -> None:
        if SIMULATED:
            ctypes.memmove(target, source, nbytes)
        else:
            _call(function, target, source, nbytes, self._stream)
            _call("cuStreamSynchronize", self._stream)


def stream(handle: int) -> int:
    """The array interface numbers the default streams as the driver does."""
    return 0 if SIMULATED else handle


def _follow(later: int, earlier: int) -> None:
    (event,) = _call("cuEventCreate", _driver().CUevent_flags.CU_EVENT_DISABLE_TIMING)
    try:
        _call("cuEventRecord", event, earlier)
        _call("cuStreamWaitEvent", later, event, 0)
    finally:
        _call("cuEventDestroy", event)  # which the driver puts off until it has happened


def _load(launch: Launch, capability: cubins.Capability) -> tuple[Any, bytes]:
    """The kernel, and its code, which the driver may read as late as the first launch."""
    with uninterrupted():
        if (launch.key, capability) not in _loaded:
            code = cubins.cubin(launch, capability)
            (library,) = _call("cuLibraryLoadData", code, None, None, 0, None, None, 0)
            (kernel,) = _call("cuLibraryGetKernel", library, launch.name.encode())
            _loaded[launch.key, capability] = _driver().CUfunction(int(kernel)), code
    return _loaded[launch.key, capability]


def _call(function: str, *arguments: Any) -> list[Any]:
    error, *results = getattr(_driver(), function)(*arguments)
    if error:
        raise RuntimeError(f"the CUDA driver's {function} failed with {error.name}")
    return list(results)


@functools.cache
def _driver() -> Any:
    from cuda.bindings import driver  # which the simulator does without

    return driver


@functools.cache
def _is_available() -> bool:
    return bool(cuda.is_available())


def _simulated(words: Sequence[int], leaf: Any) -> Any:
    """The simulator has arrays in the place of pointers, and computes with NumPy's scalars."""
    if isinstance(leaf, Pointer):
        raw = np.asarray(Memory(words[leaf.number] + leaf.offset, leaf.nbytes, None))
        return type(cuda.device_array(0))(raw.view(f"u{leaf.size}"))
    return np.dtype(f"u{leaf.size}").type(words[leaf.number]) if type(leaf) is Immediate else leaf
