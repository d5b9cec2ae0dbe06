"""Casts, codecs and elementwise operations, chunk by chunk."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.api import conversions
from genlib.backends.dask.chunks import aligned, chunks_of, edges, map_chunks, meta, needs_sizes
from genlib.runtime.misfits import misfits_counted_from
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.writing import converted
from genlib.storage.arrays import as_target, as_view
from genlib.storage.casting import Casting, Overflow, check_casting, decoded_format
from genlib.storage.foreign import kind_of
from genlib.storage.formats import resolve
from genlib.storage.memory import count_elements


def map_blocks(name: str, function: Callable[..., Any], arguments: Sequence[Any], out: Any) -> Any:
    """`function` takes a chunk of each argument, and gives an array or a tuple of arrays."""
    arrays, _ = aligned(arguments, out, name)
    sample = function(*(np.empty(0, x.dtype) for x in arrays))  # and its refusals, now
    samples = sample if isinstance(sample, tuple) else (sample,)
    for each in samples:
        if not isinstance(each, np.ndarray):
            raise TypeError(f"{name}: a dask array cannot hold {each.dtype}, which NumPy lacks")
    mapped = _map(name, function, arrays, samples[0].dtype)
    if not isinstance(sample, tuple):
        return mapped
    return tuple(
        da.map_blocks(operator.getitem, mapped, n, meta=meta(mapped.ndim, each.dtype))
        for n, each in enumerate(samples)
    )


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
    sizes = tuple(size * data.dtype.itemsize for size in vector.chunks[0])
    raw = _map("bytes", functools.partial(_bytes, resolve(data.dtype)), [vector], np.uint8, [sizes])
    count = count_elements(len(raw), given, count, offset, "decode")
    result = decoded_format(given, to)
    raw = raw[offset : offset + count * given.itemsize]
    # Each chunk's edge moves back to the start of the element that it cuts.
    counts = np.diff([edge // given.itemsize for edge in edges(raw.chunks)[0]])
    raw = raw.rechunk((tuple((counts * given.itemsize).tolist()),))
    function = functools.partial(_decode, given, result)
    return _map("decode", function, [raw], result.value, [tuple(counts.tolist())])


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
    if not array.size:
        return da.empty(0, dtype=array.dtype)
    if hasattr(array, "ravel"):
        return array.ravel()
    # With query planning, dask has no reshape. Chunks of whole rows are laid end to end.
    if array.ndim != 1:
        rows = (
            array.rechunk({0: "auto", **dict.fromkeys(range(1, array.ndim), -1)})
            if array.ndim
            else array[None]
        )
        sizes = tuple(count * (array.size // len(rows)) for count in rows.chunks[0])
        like = np.empty(0, array.dtype)
        array = da.map_blocks(
            np.ravel, rows, drop_axis=range(1, rows.ndim), chunks=[sizes], meta=like
        )
    return array


def _map(
    name: str, function: Callable[..., Any], arrays: list[Any], dtype: Any, chunks: Any = None
) -> Any:
    task = functools.partial(_run, function, edges(chunks_of(arrays)))
    return map_chunks(name, task, arrays, dtype, chunks)


def _run(
    function: Callable[..., Any], starts: list[Shape], *chunks: Any, block_id: Shape = ()
) -> Any:
    origin = tuple(along[n] for along, n in zip(starts, block_id, strict=True))
    with misfits_counted_from(origin):
        return function(*chunks)


def _bytes(dtype: Format, chunk: Any) -> np.ndarray:
    """Dask's own operations may give native chunks while the array still claims to be swapped."""
    view = as_view(chunk, "decode")
    is_ready = view.format is dtype and view.array.flags.c_contiguous
    return (view.array if is_ready else converted(view, dtype)).view(np.uint8)


def _decode(given: Format, to: Format, chunk: np.ndarray) -> Any:
    return conversions.decode(np.ascontiguousarray(chunk), given, to=to)
