"""Bit-for-bit copies that count elements in C order, whatever the shapes on the two sides."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from genlib.arrays.dtypes import verbatim
from genlib.runtime.block_views import BlockView
from genlib.runtime.format import Format, named
from genlib.runtime.overlap import coincide, overlaps
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import converted, write

_CHUNK_BYTES = 128 << 10  # staged data stays in L2


def zero(dtype: Format) -> np.ndarray:
    """The format's 0, which need not be zero bytes. A format with no `encode` gets those."""
    if not dtype.codec.stores:
        return np.zeros((), dtype.storage)
    return converted(View(np.zeros((), dtype.value), dtype.decoded), dtype)


def clear(view: View) -> View:
    """Make every element of new memory 0."""
    dtype, raw = view.format, named("uint8")
    if not isinstance(view, BlockView):
        fill(view.array, zero(dtype).ravel(), dtype)
        return view
    write(view.as_bytes(), View(zero(raw), raw))
    if dtype.codec.stores:
        write(view, View(zero(dtype.decoded), dtype.decoded))
    return view


def copy(array: np.ndarray, dtype: Format) -> np.ndarray:
    return converted(View(array, verbatim(dtype)), verbatim(dtype)).view(array.dtype)


def copy_prefix(target: np.ndarray, source: np.ndarray, dtype: Format) -> int:
    count = min(target.size, source.size)
    flat_target, flat_source = _flat(target), _flat(source)
    if target.shape == source.shape:
        _move(target, source, dtype)
    elif flat_target is not None and flat_source is not None:
        _move(flat_target[:count], flat_source[:count], dtype)
    else:
        # Overlap forces the whole prefix to be read before any of it is written.
        length = count if overlaps(target, source) else _CHUNK_BYTES // dtype.itemsize
        for start, chunk in _chunks(count, length, target.dtype):
            _read(source, start, chunk, dtype)
            _write(target, start, chunk, dtype)
    return count


def swap(a: np.ndarray, b: np.ndarray, dtype: Format) -> None:
    if a.size != b.size:
        raise ValueError(f"swap needs equal sizes, not {a.size} and {b.size}")
    if a.shape == b.shape and coincide(a, b):
        return
    if overlaps(a, b):
        raise ValueError("swap: the two overlap in memory, so they cannot exchange contents")
    length = _CHUNK_BYTES // dtype.itemsize
    for (start, ours), (_, theirs) in zip(
        *(_chunks(a.size, length, a.dtype) for _ in "ab"), strict=True
    ):
        _read(a, start, ours, dtype)
        _read(b, start, theirs, dtype)
        _write(a, start, theirs, dtype)
        _write(b, start, ours, dtype)


def fill(target: np.ndarray, pattern: np.ndarray, dtype: Format) -> None:
    """`pattern` is 1-D, not empty, and already in the format."""
    if len(pattern) == 1:
        _move(target, pattern, dtype)
        return
    # Whole repeats, enough of them that the copies are long.
    repeats = 1 + min(target.size, _CHUNK_BYTES // dtype.itemsize) // len(pattern)
    tile = copy(np.broadcast_to(pattern, (repeats, len(pattern))), dtype).ravel()
    done, flat = 0, _flat(target)
    if flat is not None:
        done = target.size - target.size % len(tile)
        _move(flat[:done].reshape(-1, len(tile)), tile, dtype)
    for start in range(done, target.size, len(tile)):
        _write(target, start, tile[: target.size - start], dtype)


def _move(target: np.ndarray, source: np.ndarray, dtype: Format) -> None:
    write(View(target, verbatim(dtype)), View(source, verbatim(dtype)))


def _flat(array: np.ndarray) -> np.ndarray | None:
    try:
        return array.reshape(-1, copy=False)
    except ValueError:
        return None


def _chunks(count: int, length: int, dtype: np.dtype) -> Iterator[tuple[int, np.ndarray]]:
    staging = np.empty(min(count, length), dtype)
    for start in range(0, count, max(length, 1)):
        yield start, staging[: count - start]


def _read(array: np.ndarray, start: int, chunk: np.ndarray, dtype: Format) -> None:
    for piece, part in _pieces(array, start, chunk):
        _move(part, piece, dtype)


def _write(array: np.ndarray, start: int, chunk: np.ndarray, dtype: Format) -> None:
    for piece, part in _pieces(array, start, chunk):
        _move(piece, part, dtype)


def _pieces(
    array: np.ndarray, start: int, chunk: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Views of the elements from `start` on, each with its equally shaped part of `chunk`."""
    if (flat := _flat(array)) is not None:
        array = flat
    row = math.prod(array.shape[1:])
    while len(chunk):
        first, inside = divmod(start, row)
        if inside or len(chunk) < row:
            taken = min(row - inside, len(chunk))
            yield from _pieces(array[first], inside, chunk[:taken])
        else:
            piece = array[first : first + len(chunk) // row]
            taken = piece.size
            yield piece, chunk[:taken].reshape(piece.shape)
        start, chunk = start + taken, chunk[taken:]
