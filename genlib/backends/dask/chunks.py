"""Brings a call's arguments to dask arrays whose chunks broadcast together."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.runtime import pool
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted
from genlib.storage.foreign import kind_of
from genlib.storage.formats import resolve
from genlib.storage.labels import check_labels
from genlib.storage.promotion import as_sources


def aligned(arguments: Sequence[Any], out: Any, operation: str) -> tuple[list[Any], list[Format]]:
    """The arrays and their formats. Each `_meta` stands in for chunks that do not exist yet."""
    if out is not None:
        raise TypeError(
            f"{operation} of a dask array is lazy, so it takes no `out`; pass it to gl.assign"
        )
    check_labels(operation, arguments)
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
    whole, common = np.broadcast_shapes(*(x.shape for x in shaped)), {}
    for axis in range(-len(whole), 0):
        spanning = (x for x in shaped if x.ndim >= -axis and x.shape[axis] == whole[axis])
        cuts = sorted({edge for x in spanning for edge in edges(x.chunks)[axis]})
        common[axis, whole[axis]] = tuple(np.diff(cuts).tolist()) or (0,)
    return [
        x.rechunk(tuple(common.get(each, (1,)) for each in enumerate(x.shape, -x.ndim)))
        if x.ndim
        else x
        for x in arrays
    ]


def map_chunks(
    name: str, task: Callable[..., Any], arrays: list[Any], dtype: Any, chunks: Any = None
) -> Any:
    """`task` takes a chunk of each array, and their `block_id`."""
    # A format is pickled with its package, which a worker then imports before it meets a chunk.
    formats = [resolve(x.dtype, name) for x in arrays]
    like = meta(max(x.ndim for x in arrays), dtype)
    named = {"name" if da.array_expr_enabled() else "token": name}
    return da.map_blocks(
        functools.partial(_run, task, formats),
        *arrays,
        chunks=chunks or chunks_of(arrays),
        meta=like,
        **named,
    )


def _run(
    task: Callable[..., Any], formats: list[Format], *chunks: Any, block_id: Shape = ()
) -> Any:
    with pool.alone():
        return task(*chunks, block_id=block_id)


def chunks_of(arrays: list[Any]) -> list[Shape]:
    """The chunks of what aligned arrays broadcast to."""
    axes = itertools.zip_longest(*(x.chunks[::-1] for x in arrays), fillvalue=(1,))
    return [max(sizes, key=(1,).__ne__) for sizes in axes][::-1]


def needs_sizes(operation: str) -> ValueError:
    return ValueError(f"{operation} needs the chunks' sizes; call .compute_chunk_sizes() first")


def edges(chunks: Sequence[Shape]) -> list[Shape]:
    """Where each chunk starts, along each axis. It is NaN after a chunk of unknown size."""
    return [tuple(itertools.accumulate(sizes, initial=0)) for sizes in chunks]


def meta(rank: int, dtype: Any) -> np.ndarray:
    return np.empty((0,) * rank, dtype)
