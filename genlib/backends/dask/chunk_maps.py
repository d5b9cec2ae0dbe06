"""Casts, elementwise operations and changes of shape, chunk by chunk."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.api import conversions
from genlib.backends.dask.chunks import Grid, between, edges, map_chunks, meta, recut, unpacked
from genlib.backends.dask.operands import Operands, evaluated
from genlib.runtime.planning.axes import Shape
from genlib.storage.casting import Overflow, misfits_counted_from
from genlib.storage.foreign import needs_sizes
from genlib.storage.formats import resolve
from genlib.storage.masks import is_numpy_masked


def map_blocks(name: str, function: Callable[..., Any], arguments: Sequence[Any], out: Any) -> Any:
    """`function` takes a chunk of each argument, and gives an array or a tuple of arrays.

    The chunk of an expression is an expression.
    """
    operands = Operands.of_call(name, arguments, out)
    sample = function(*operands.samples())  # and its refusals, now
    samples = sample if isinstance(sample, tuple) else (sample,)
    for each in samples:
        if not isinstance(each, np.ndarray):
            raise TypeError(f"{name}: a dask array cannot hold {each.dtype}, which NumPy lacks")
    if not isinstance(sample, tuple):
        return mapped(function, operands, sample.dtype)
    tuples = mapped(function, operands, object)
    return unpacked(tuples, [meta(tuples.ndim, each.dtype) for each in samples])


def map_results(name: str, function: Callable[[Any], np.ndarray], results: Any) -> Any:
    """Of a reduction's results, which unlike arguments may be masked."""
    like = function(results._meta)
    task = functools.partial(_as_result, function)
    return map_chunks(name, task, [results], like.dtype, is_masked=is_numpy_masked(like))


def _as_result(function: Callable[[Any], np.ndarray], chunk: Any, block_id: Shape) -> Any:
    return function(chunk)[()]


def astype(a: Any, dtype: Any, overflow: Overflow) -> Any:
    to = resolve(dtype, "astype")
    if to.numpy is None:
        raise TypeError(f"astype: a dask array cannot hold {to}; gl.encode gives its bytes")
    function = functools.partial(conversions.astype, dtype=to, overflow=overflow)
    function(np.empty(0, a.dtype))  # its refusals, now
    return mapped(function, Operands.of("astype", [a]), to.numpy)


def byteswap(a: Any, inplace: bool) -> Any:
    if inplace:
        raise TypeError("byteswap: a dask array cannot be changed in place")
    values = astype(a, a.dtype, "ignore") if hasattr(a, "evaluate") else a
    return mapped(conversions.byteswap, Operands.of("byteswap", [values]), a.dtype)


def reshape(array: Any, whole: Shape, shape: Shape) -> Any:
    """An operand of an expression that has the shape `whole`."""
    return da.broadcast_to(_without_empty_chunks(array), whole).reshape(shape)


def flattened(given: Any, operation: str) -> Any:
    array = evaluated(given)
    if math.isnan(array.size):
        raise needs_sizes(operation)
    if not array.size:
        return da.empty(0, dtype=array.dtype)
    if hasattr(array, "ravel"):
        return _without_empty_chunks(array).ravel()
    if array.ndim == 1:
        return array
    # With query planning, dask has no reshape. Chunks of whole rows are laid end to end.
    rows = in_whole_rows(array) if array.ndim else array[None]
    sizes = tuple(count * (array.size // len(rows)) for count in rows.chunks[0])
    like = np.empty(0, array.dtype)
    return da.map_blocks(np.ravel, rows, drop_axis=range(1, rows.ndim), chunks=[sizes], meta=like)


def in_whole_rows(array: Any) -> Any:
    """Cut along its first axis alone."""
    wanted = {0: "auto", **dict.fromkeys(range(1, array.ndim), -1)}
    return _without_empty_chunks(array).rechunk(wanted)


def mapped(
    function: Callable[..., Any], operands: Operands, dtype: Any, grid: Grid | None = None
) -> Any:
    task = functools.partial(_at_its_origin, function, edges(operands.grid))
    return operands.map(operands.name, task, dtype, grid)


def _at_its_origin(
    function: Callable[..., Any], starts: list[Shape], *chunks: Any, block_id: Shape
) -> Any:
    origin = tuple(along[n] for along, n in zip(starts, block_id, strict=True))
    with misfits_counted_from(origin):
        return function(*chunks)


def _without_empty_chunks(array: Any) -> Any:
    return recut(array, [*map(between, edges(array.chunks))])
