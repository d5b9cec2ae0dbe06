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
    if hasattr(type(given), "_backend_kind"):  # an expression
        return given._backend_kind()  # type: ignore[no-any-return]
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


def meet_dask(given: Any) -> None:
    """As `__dask_graph__`, it says that there is no graph. `da.from_array` asks that first."""
    if "dask.array" in sys.modules:
        imported(f"{_BACKENDS['dask']}.adoption").expect()


def needs_sizes(operation: str) -> ValueError:
    return ValueError(f"{operation} needs the chunks' sizes; call .compute_chunk_sizes() first")


def refusal(operation: str, kind: str) -> TypeError:
    if kind == "dask":
        return TypeError(
            f"{operation} does not take this dask collection; compute it first, use it under "
            "map_blocks, or pass a DataArray's .data"
        )
    return TypeError(
        f"{operation} has no GPU kernel; copy the array to the host first, with gl.assign"
    )
