"""Brings a call's arguments to dask arrays of one shape, in the same chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted
from genlib.storage.foreign import kind_of
from genlib.storage.promotion import as_sources


def aligned(arguments: Sequence[Any], out: Any, operation: str) -> tuple[list[Any], list[Format]]:
    """The arrays and their formats. Each `_meta` stands in for chunks that do not exist yet."""
    if out is not None:
        raise TypeError(
            f"{operation} of a dask array is lazy, so it takes no `out`; pass it to gl.assign"
        )
    is_lazy = [kind_of(x) == "dask" for x in arguments]
    samples = [x._meta if lazy else x for x, lazy in zip(arguments, is_lazy, strict=True)]
    arrays = [
        x if lazy else da.from_array(_as_numpy(source))
        for x, lazy, source in zip(arguments, is_lazy, as_sources(samples, operation), strict=True)
    ]
    formats = [each.format for each in as_sources([x._meta for x in arrays], operation)]
    return _broadcast(arrays), formats


def _as_numpy(source: Source) -> np.ndarray:
    if type(source) is View and source.format.numpy is not None:
        return source.array
    return converted(source, source.format.decoded)


def _broadcast(arrays: list[Any]) -> list[Any]:
    """Scalars stay as they are, and so do arrays whose chunks, even if unknown, are alike."""
    shaped = [x for x in arrays if x.ndim]
    if len({repr(x.chunks) for x in shaped}) <= 1:
        return arrays
    if any(math.isnan(x.size) for x in shaped):
        raise needs_sizes("broadcasting")
    np.broadcast_shapes(*(x.shape for x in shaped))  # for its message
    stretched = iter(da.broadcast_arrays(*shaped))
    return [next(stretched) if x.ndim else x for x in arrays]


def widest(arrays: list[Any]) -> Any:
    return max(arrays, key=lambda x: x.ndim)


def needs_sizes(operation: str) -> ValueError:
    return ValueError(f"{operation} needs the chunks' sizes; call .compute_chunk_sizes() first")


def edges(array: Any) -> list[Shape]:
    """Where each chunk starts, along each axis. It is NaN after a chunk of unknown size."""
    return [tuple(itertools.accumulate(sizes, initial=0)) for sizes in array.chunks]


def meta(rank: int, dtype: Any) -> np.ndarray:
    return np.empty((0,) * rank, dtype)
