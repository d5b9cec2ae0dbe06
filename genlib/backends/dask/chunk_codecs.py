"""Decodes and encodes chunk by chunk, once the chunks' edges lie between elements or blocks."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from genlib.api import conversions
from genlib.backends.dask.chunk_maps import flattened, in_whole_rows, mapped
from genlib.backends.dask.chunks import between, edges, in_whole_blocks, recut
from genlib.backends.dask.operands import Operands, evaluated, refuse_out
from genlib.runtime.orders import Blocking, Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.writing import converted
from genlib.storage.arrays import as_view, has_memory
from genlib.storage.casting import Overflow, decoded_format
from genlib.storage.foreign import needs_sizes
from genlib.storage.formats import resolve
from genlib.storage.memory import count_elements, stored_bytes


def decode(data: Any, dtype: Any, to: Any, count: int, offset: int, out: Any) -> Any:
    refuse_out("decode", out)
    if not has_memory(data):
        raise TypeError(f"decode reads bytes or an array, not {type(data).__name__}")
    given, vector = resolve(dtype, "decode"), Operands.of("decode", [flattened(data, "decode")])
    sizes = tuple(size * data.dtype.itemsize for size in vector.grid[0])
    raw = mapped(functools.partial(_bytes, resolve(data.dtype)), vector, np.uint8, [sizes])
    count, block = count_elements(len(raw), given, count, offset, "decode"), _blocking(given)
    result = decoded_format(given, to)
    raw = raw[offset : offset + block.nbytes(count)]
    raw = recut(raw, [in_whole_blocks(raw.chunks[0], block.size)])
    counts = between([*(x // block.size * block.count for x in edges(raw.chunks)[0][:-1]), count])
    task = functools.partial(_decode, given, result, counts)
    return Operands.of("decode", [raw]).map("decode", task, result.value, [counts])


def encode(a: Any, dtype: Any, overflow: Overflow, out: Any) -> Any:
    refuse_out("encode", out)
    if math.isnan(a.size):
        raise needs_sizes("encode")
    to, shape = resolve(dtype, "encode"), a.shape or (1,)
    function = functools.partial(conversions.encode, dtype=to, overflow=overflow)
    function(np.empty(0, a.dtype))  # its refusals, now
    block, nbytes = _blocking(to), stored_bytes(shape, to, "encode")
    if len(shape) == 1 or not nbytes or shape[-1] % block.count == 0:
        vector = Operands.of("encode", [flattened(a, "encode")])
        vector = vector.rechunked({0: in_whole_blocks(vector.grid[0], block.count)})
        return mapped(function, vector, np.uint8, [tuple(map(block.nbytes, vector.grid[0]))])
    # Each row ends in part of a block, and the next starts on a byte.
    rows = Operands.of("encode", [in_whole_rows(evaluated(a))])
    sizes = tuple(count * (nbytes // shape[0]) for count in rows.grid[0])
    ones = [(1,)] * (len(shape) - 1)
    padded = mapped(functools.partial(_as_column, function), rows, np.uint8, [sizes, *ones])
    return padded[:, *[0] * len(ones)]


def _blocking(dtype: Format) -> Blocking:
    return dtype.block or Blocking(1, dtype.itemsize, False)


def _as_column(function: Any, chunk: np.ndarray) -> Any:
    return function(chunk).reshape(-1, *[1] * (chunk.ndim - 1))


def _bytes(dtype: Format, chunk: Any) -> np.ndarray:
    """Dask's own operations may give native chunks while the array still claims to be swapped."""
    view = as_view(chunk, "decode")
    is_ready = view.format is dtype and view.array.flags.c_contiguous
    return (view.array if is_ready else converted(view, dtype)).view(np.uint8)


def _decode(given: Format, to: Format, counts: Shape, chunk: np.ndarray, block_id: Shape) -> Any:
    return conversions.decode(np.ascontiguousarray(chunk), given, to=to, count=counts[block_id[0]])
