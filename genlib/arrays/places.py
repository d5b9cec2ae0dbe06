"""Where an array lies: in host memory, in a store's chunks or dask's, or on a device."""

import sys
from typing import Any

import numpy as np

PLAIN_TYPES = frozenset({np.ndarray, type(None), bytes, list, tuple, bool, int, float, complex})
_NOT_FOREIGN = ("__array_interface__", "__dlpack__", "__dask_graph__", "__buffer__", "_place")


def place_of(given: Any) -> str | None:
    """The name of the executor that can read it; or None, for the host's."""
    if type(given) in PLAIN_TYPES:
        return None
    if hasattr(type(given), "_place"):  # an expression, or a view of a store
        return given._place()  # type: ignore[no-any-return]
    if is_instance(given, "torch", "Tensor"):  # whose interface lacks some types, and the stream
        return "cuda" if given.is_cuda else None
    if is_instance(given, "dask.array", "Array"):
        return "dask"
    # The simulator's arrays have only the first of these.
    is_device = hasattr(type(given), "__cuda_ndarray__")
    return "cuda" if is_device or hasattr(given, "__cuda_array_interface__") else None


def is_foreign(given: Any) -> bool:
    """Whether it has a shape and can be sliced, but offers no memory, such as an HDF5 dataset."""
    if type(given) in PLAIN_TYPES or not hasattr(type(given), "__getitem__"):
        return False
    if isinstance(given, memoryview) or any(hasattr(type(given), name) for name in _NOT_FOREIGN):
        return False
    has_interface = place_of(given) or hasattr(given, "__array_interface__")
    return isinstance(getattr(given, "shape", None), tuple) and not has_interface


def is_instance(given: Any, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, `given` cannot be one of its objects."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def needs_sizes(operation: str) -> ValueError:
    return ValueError(f"{operation} needs the chunks' sizes; call .compute_chunk_sizes() first")


def refusal(operation: str, place: str) -> TypeError:
    if place == "dask":
        return TypeError(
            f"{operation} does not take this dask collection; compute it first, or use it under "
            "map_blocks"
        )
    return TypeError(
        f"{operation} has no GPU kernel; copy the array to the host first, with gl.assign"
    )
