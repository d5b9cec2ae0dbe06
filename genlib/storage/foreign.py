"""Finds the backend for device and dask arrays. The runtime knows backends only by name."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from genlib.runtime.guard import imported

_BACKENDS = {"cuda": "genlib.backends.cuda", "dask": "genlib.backends.dask"}
PLAIN_TYPES = frozenset({np.ndarray, type(None), bytes, list, tuple, bool, int, float, complex})


def backend_for(*arguments: Any) -> Any:
    """The module that handles these arguments, or None if they are all in host memory."""
    for given in arguments:
        if kind := kind_of(given):
            return imported(_BACKENDS[kind])
    return None


def kind_of(given: Any) -> str | None:
    if type(given) in PLAIN_TYPES:
        return None
    if hasattr(type(given), "_reads_device"):  # an expression
        return "cuda" if given._reads_device() else None
    if is_instance(given, "torch", "Tensor"):  # whose interface lacks some types, and the stream
        return "cuda" if given.is_cuda else None
    if is_instance(given, "dask.array", "Array"):
        return "dask"
    # The simulator's arrays have only the first of these.
    is_device = hasattr(type(given), "__cuda_ndarray__")
    return "cuda" if is_device or hasattr(given, "__cuda_array_interface__") else None


def is_instance(given: Any, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, `given` cannot be one of its objects."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def refusal(operation: str, kind: str) -> TypeError:
    if kind == "dask":
        return TypeError(
            f"{operation} does not take this dask collection; compute it first, use it under "
            "map_blocks, or pass a DataArray's .data"
        )
    return TypeError(
        f"{operation} has no GPU kernel; copy the array to the host first, with gl.assign"
    )
