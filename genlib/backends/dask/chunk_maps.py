"""Casts, codecs and elementwise operations, chunk by chunk."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.api import conversions, declared
from genlib.backends.dask.chunks import aligned, edges, meta, needs_sizes, widest
from genlib.runtime import pool
from genlib.runtime.misfits import misfits_counted_from
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.registry import Package
from genlib.storage.arrays import as_target
from genlib.storage.casting import Casting, Overflow, check_casting, decoded_format
from genlib.storage.foreign import kind_of
from genlib.storage.formats import resolve
from genlib.storage.memory import count_elements


def apply(package: Package, name: str, arguments: Sequence[Any], out: Any) -> Any:
    arrays, _ = aligned(arguments, out, name)
    function = functools.partial(_apply, package, name)
    return _map(name, function, arrays, function(*(np.empty(0, x.dtype) for x in arrays)).dtype)


def astype(a: Any, dtype: Any, overflow: Overflow) -> Any:
    to = resolve(dtype, "astype")
    if to.numpy is None:
        raise TypeError(f"astype: a dask array cannot hold {to}; gl.encode gives its bytes")
    function = functools.partial(conversions.astype, dtype=to, overflow=overflow)
    function(np.empty(0, a.dtype))  # its refusals, now
    return _map("astype", function, aligned([a], None, "astype")[0], to.numpy)


def byteswap(a: Any, inplace: bool) -> Any:
    if inplace:
        raise TypeError("byteswap: a dask array cannot be changed in place")
    return _map("byteswap", conversions.byteswap, aligned([a], None, "byteswap")[0], a.dtype)


def decode(data: Any, dtype: Any, to: Any, count: int, offset: int, out: Any) -> Any:
    aligned([data], out, "decode")
    given, vector = resolve(dtype, "decode"), _vector(data, "decode")
    # Dask's own operations may give native chunks while the array still claims to be swapped.
    raw = (vector if vector.dtype.isnative else astype(vector, data.dtype, "ignore")).view(np.uint8)
    count = count_elements(len(raw), given, count, offset, "decode")
    result = decoded_format(given, to)
    raw = raw[offset : offset + count * given.itemsize]
    # Each chunk's edge moves back to the start of the element that it cuts.
    sizes = np.diff([edge // given.itemsize for edge in edges(raw)[0]])
    raw = raw.rechunk((tuple((sizes * given.itemsize).tolist()),))
    function = functools.partial(_decode, given, result)
    return _map("decode", function, [raw], result.value, [tuple(sizes.tolist())])


def encode(a: Any, dtype: Any, overflow: Overflow, out: Any) -> Any:
    aligned([a], out, "encode")
    to, vector = resolve(dtype, "encode"), _vector(a, "encode")
    function = functools.partial(conversions.encode, dtype=to, overflow=overflow)
    function(np.empty(0, a.dtype))
    sizes = tuple(size * to.itemsize for size in vector.chunks[0])
    return _map("encode", function, [vector], np.uint8, [sizes])


def assign(dst: Any, src: Any, casting: Casting, overflow: Overflow) -> None:
    if kind_of(dst) == "dask":
        raise TypeError("assign: a dask array cannot be written to")
    target = as_target(dst, "assign", "the destination")
    check_casting(aligned([src], None, "assign")[1][0], target.format, casting)
    # The graph may read the destination, so nothing is written until all of it has run.
    conversions.assign(dst, src.compute(), casting=casting, overflow=overflow)


def _vector(array: Any, operation: str) -> Any:
    if math.isnan(array.size):
        raise needs_sizes(operation)
    return array.ravel() if array.size else da.empty(0, dtype=array.dtype)


def _map(
    name: str, function: Callable[..., Any], arrays: list[Any], dtype: Any, chunks: Any = None
) -> Any:
    task = functools.partial(_run, function, edges(widest(arrays)))
    return da.map_blocks(
        task, *arrays, chunks=chunks, meta=meta(widest(arrays).ndim, dtype), token=name
    )


def _run(
    function: Callable[..., Any], starts: list[Shape], *chunks: Any, block_id: Shape = ()
) -> Any:
    origin = tuple(along[n] for along, n in zip(starts, block_id, strict=True))
    with pool.alone(), misfits_counted_from(origin):
        return function(*chunks)


def _apply(package: Package, name: str, *chunks: Any) -> Any:
    return declared.apply(package, name, chunks, None)


def _decode(given: Format, to: Format, chunk: np.ndarray) -> Any:
    return conversions.decode(np.ascontiguousarray(chunk), given, to=to)
