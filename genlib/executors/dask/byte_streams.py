"""Lays chunks end to end, with their edges between the elements or blocks of a run of bytes."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from genlib.arrays.casting import misfits_counted_from
from genlib.arrays.memory import count_elements, stored_as, stored_bytes, vector_over
from genlib.arrays.places import needs_sizes
from genlib.arrays.sources import as_source, as_view
from genlib.executors.dask.chunks import between, edges, in_whole_blocks, recut
from genlib.executors.dask.operands import Operands, evaluated
from genlib.operations.casts import Encode
from genlib.operations.protocol import Task
from genlib.runtime.format import Blocking, Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Elsewhere, shape_of
from genlib.traversals.byte_streams import Unpacking
from genlib.traversals.maps.writing import converted, values_in


def unpacked(task: Task, to: Format) -> Any:
    (source,), over, name = task.sources, task.over, task.name
    assert isinstance(over, Unpacking) and isinstance(source, Elsewhere)
    if not isinstance(source.given, da.Array):
        raise TypeError(f"{name} reads bytes or an array, not an expression")
    vector, block = Operands.of(name, [_flattened(source.given, name)]), _blocking(over.format)
    sizes = tuple(size * source.format.itemsize for size in vector.grid[0])
    raw = vector.map(name, functools.partial(_bytes, source.format), np.uint8, [sizes])
    count = count_elements(len(raw), over.format, over.count, over.offset, name)
    raw = raw[over.offset : over.offset + block.nbytes(count)]
    raw = recut(raw, [in_whole_blocks(raw.chunks[0], block.size)])
    counts = between([*(x // block.size * block.count for x in edges(raw.chunks)[0][:-1]), count])
    decode = functools.partial(_decode, over.format, to, counts)
    return Operands.of(name, [raw]).map(name, decode, to.value, [counts])


def packed(task: Task) -> Any:
    (source,), operation, name = task.sources, task.operation, task.name
    assert isinstance(operation, Encode) and isinstance(source, Elsewhere)
    if math.isnan(sum(source.shape)):
        raise needs_sizes(name)
    operation.results(task)  # for its refusals
    shape, block = source.shape or (1,), _blocking(operation.to)
    nbytes = stored_bytes(shape, operation.to, name)
    if len(shape) == 1 or not nbytes or shape[-1] % block.count == 0:
        rows = Operands.of(name, [_flattened(source.given, name)])
        rows = rows.rechunked({0: in_whole_blocks(rows.grid[0], block.count)})
        sizes = tuple(map(block.nbytes, rows.grid[0]))
    else:  # each row ends in part of a block, and the next starts on a byte
        rows = Operands.of(name, [_in_whole_rows(evaluated(source.given))])
        sizes = tuple(count * (nbytes // shape[0]) for count in rows.grid[0])
    ones = [(1,)] * (len(rows.grid) - 1)
    encode = functools.partial(_encode, operation, edges(rows.grid)[0])
    column = rows.map(name, encode, np.uint8, [sizes, *ones])
    return column[:, *[0] * len(ones)] if ones else column


def as_vector(task: Task) -> Task:
    operands, flat = Operands.of(task.name, task.operands), list[Any]()
    for n, source in enumerate(task.operands):
        if task.keep:
            whole = operands.map("flat", functools.partial(_as_large, n), source.format.value)
        else:
            whole = evaluated(source.given)  # type: ignore[attr-defined]
        vector = _flattened(whole, task.name)
        flat.append(Elsewhere(vector, "dask", vector.shape, source.format.decoded))
    return task._replace(over=task.over.of_vector(), sources=flat[:1], keep=task.keep and flat[1])


def _as_large(number: int, chunks: Sequence[Any], block_id: Shape) -> np.ndarray:
    """One of the chunks, in the shape that all broadcast to."""
    sources = [as_source(x, "a chunk") for x in chunks]
    return values_in(sources[number], shape := shape_of(sources), (slice(None),) * len(shape))


def _flattened(given: Any, operation: str) -> Any:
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
    rows = _in_whole_rows(array) if array.ndim else array[None]
    sizes = tuple(count * (array.size // len(rows)) for count in rows.chunks[0])
    like = np.empty(0, array.dtype)
    return da.map_blocks(np.ravel, rows, drop_axis=range(1, rows.ndim), chunks=[sizes], meta=like)


def _in_whole_rows(array: Any) -> Any:
    """Cut along its first axis alone."""
    wanted = {0: "auto", **dict.fromkeys(range(1, array.ndim), -1)}
    return _without_empty_chunks(array).rechunk(wanted)


def _without_empty_chunks(array: Any) -> Any:
    return recut(array, [*map(between, edges(array.chunks))])


def _blocking(dtype: Format) -> Blocking:
    return dtype.block or Blocking(1, dtype.itemsize, False)


def _bytes(dtype: Format, chunks: list[Any], block_id: Shape) -> np.ndarray:
    """Dask's own operations may give native chunks while the array still claims to be swapped."""
    view = as_view(chunks[0], "decode")
    is_ready = view.format is dtype and view.array.flags.c_contiguous
    return (view.array if is_ready else converted(view, dtype)).view(np.uint8)


def _decode(given: Format, to: Format, counts: Shape, chunks: list[Any], block_id: Shape) -> Any:
    raw = np.ascontiguousarray(chunks[0])
    return converted(vector_over(raw, given, counts[block_id[0]], 0, "decode"), to)


def _encode(operation: Encode, starts: Shape, chunks: list[Any], block_id: Shape) -> Any:
    others = len(block_id) - 1
    with misfits_counted_from((starts[block_id[0]], *[0] * others)):
        stored = stored_as(
            as_source(chunks[0], "encode"), operation.to, operation.overflow, "encode"
        )
    return stored.array.reshape(-1).view(np.uint8).reshape(-1, *[1] * others)
