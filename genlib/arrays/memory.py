"""Lays arrays over raw memory, after proving that they stay inside it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime.block_views import BYTES, BlockView
from genlib.runtime.format import Blocking, Format
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.sources import Source, View
from genlib.traversals.maps.writing import write

ShapeLike = int | Sequence[int]


class Memory:
    """Bytes at an address, for `np.asarray`. Every view of that array keeps this alive."""

    def __init__(self, address: int, nbytes: int, owner: object, readonly: bool = False) -> None:
        address, nbytes = operator.index(address), operator.index(nbytes)
        if not (0 <= nbytes < 2**63 and (nbytes > 0) <= address <= 2**64 - 1 - nbytes):
            raise ValueError(f"there cannot be {nbytes} bytes at address {address:#x}")
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (nbytes,),
            "data": (address or 1, bool(readonly)),  # NumPy reads a null address as "no data"
        }


def vector_over(raw: np.ndarray, dtype: Format, count: int, offset: int, subject: str) -> View:
    count = count_elements(len(raw), dtype, count, offset, subject)
    if dtype.block:
        return BlockView(np.ndarray(dtype.block.nbytes(count), BYTES, raw, offset), dtype, count)
    return View(np.ndarray(count, dtype.storage, raw, offset), dtype)


def stored_shape(shape: Shape, dtype: Format, subject: str) -> tuple[Shape, np.dtype[Any]]:
    """The shape and type of an ndarray over elements of that shape, which must fit any blocks."""
    if dtype.block is None:
        return shape, dtype.storage
    if not shape or not (dtype.block.is_stream or shape[-1] % dtype.block.count == 0):
        need = "is whole blocks of" if shape else "has blocks of"
        raise ValueError(
            f"{subject}: {dtype.name} needs a last axis that {need} {dtype.block.count} elements, "
            f"but the shape is {shape}"
        )
    return (*shape[:-1], dtype.block.nbytes(shape[-1]) if shape[-1] > 0 else shape[-1]), BYTES


def stored_bytes(shape: Shape, dtype: Format, subject: str) -> int:
    extents, storage = stored_shape(shape, dtype, subject)
    return math.prod(extents) * storage.itemsize


def packed_view(shape: Shape, dtype: Format, subject: str, raw: np.ndarray | None = None) -> View:
    """C-ordered, over the first of some bytes or else over new ones. Every byte is its own."""
    array = np.ndarray(*stored_shape(shape, dtype, subject), raw)
    return BlockView(array, dtype, shape[-1], is_padded=True) if dtype.block else View(array, dtype)


def stored_as(source: Source, to: Format, overflow: str, subject: str) -> View:
    """The values, in new C-ordered memory."""
    target = packed_view(source.shape, to, subject)
    write(target, source, overflow, fresh=True)
    return target


def count_elements(nbytes: int, dtype: Format, count: int, offset: int, subject: str) -> int:
    """`count`, if so many elements follow `offset`; or, for -1, how many do."""
    count, size, left = operator.index(count), dtype.itemsize, _left(nbytes, offset, subject)
    if dtype.block and count == -1:
        count = _elements_in(left, dtype.block, dtype.name, subject)
    elif count == -1:
        count = left // size
        if left % size:
            raise ValueError(
                f"{subject}: {left} bytes are {count} {dtype.name} elements of {size} bytes "
                f"and {left % size} left over"
            )
    elif count < 0:
        raise ValueError(f"{subject}: count must be -1 or more, not {count}")
    elif (needed := stored_bytes((count,), dtype, subject)) > left:
        raise ValueError(
            f"{subject}: {count} {dtype.name} elements need {needed} bytes, "
            f"but only {left} follow offset {offset}"
        )
    return count


def _elements_in(nbytes: int, block: Blocking, name: str, subject: str) -> int:
    count = nbytes * block.count // block.size
    count -= 0 if block.is_stream else count % block.count
    if spare := nbytes - block.nbytes(count):
        each = f"{8 * block.size // block.count} bits" if block.is_stream else f"{block.size} bytes"
        whole = (
            f"{count} {name} elements"
            if block.is_stream
            else f"{nbytes // block.size} {name} blocks"
        )
        raise ValueError(f"{subject}: {nbytes} bytes are {whole} of {each} and {spare} left over")
    return count


def lay_over(
    raw: np.ndarray,
    dtype: Format,
    shape: ShapeLike | None,
    strides: ShapeLike | None,
    offset: int,
    subject: str,
) -> View:
    """Without strides, one extent of the shape may be -1, as in `reshape`."""
    if shape is None and strides is None:
        return vector_over(raw, dtype, -1, offset, subject)
    if shape is None:
        raise ValueError(f"{subject}: strides need a shape")
    extents = as_shape(shape)
    if strides is None and extents.count(-1) == 1 and min(extents) == -1:
        if not dtype.block:
            return View(vector_over(raw, dtype, -1, offset, subject).array.reshape(extents), dtype)
        extents = _completed(extents, _left(len(raw), offset, subject), dtype, subject)
    stored, storage = stored_shape(extents, dtype, subject)
    given = None if strides is None else as_shape(strides)
    steps = (*given, 1) if dtype.block and given is not None else given
    steps = packed_strides(stored, storage.itemsize) if steps is None else steps
    if min(extents, default=0) < 0 or len(steps) != len(extents):
        hint = f"; {dtype.name} has strides only for its leading axes" * bool(dtype.block and given)
        raise ValueError(
            f"{subject}: shape {extents} with strides {given or steps} is not a layout{hint}"
        )
    _left(len(raw), offset, subject)
    # Python's integers cannot overflow, as NumPy's own check can.
    reaches = [(n - 1) * step for n, step in zip(stored, steps, strict=True)]
    start = operator.index(offset) + sum(min(reach, 0) for reach in reaches)
    end = operator.index(offset) + sum(max(reach, 0) for reach in reaches) + storage.itemsize
    if math.prod(extents) and (start < 0 or end > len(raw)):
        raise ValueError(
            f"{subject}: {dtype.name} with shape {extents}, strides {given or steps} and offset "
            f"{offset} spans bytes {start} to {end}, but there are {len(raw)}"
        )
    array = np.ndarray(stored, storage, raw, offset, steps if math.prod(extents) else None)
    return BlockView(array, dtype, extents[-1]) if dtype.block else View(array, dtype)


def blocks_over(rows: np.ndarray, dtype: Format, subject: str) -> View:
    """Over uint8 rows, which they must fill."""
    if not rows.ndim or (rows.strides[-1] != 1 and rows.shape[-1] > 1):
        raise ValueError(f"{subject}: {dtype.name} needs a last axis whose bytes are contiguous")
    return BlockView(rows.view(BYTES), dtype, count_elements(rows.shape[-1], dtype, -1, 0, subject))


def _completed(extents: Shape, nbytes: int, dtype: Format, subject: str) -> Shape:
    """With its -1 replaced, so that rows of blocks fill the bytes."""
    is_last, known = extents[-1] == -1, tuple(map(abs, extents))
    unit = math.prod(known) if is_last else stored_bytes(known, dtype, subject)
    if not unit or nbytes % unit:
        raise ValueError(f"{subject}: {nbytes} bytes are not {dtype.name} rows of shape {extents}")
    missing = count_elements(nbytes // unit, dtype, -1, 0, subject) if is_last else nbytes // unit
    return tuple(missing if n == -1 else n for n in extents)


def basic_index(part: Any) -> Any:
    """An index that selects a view. Arrays and masks would select a copy."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if isinstance(part, bool | np.bool_) or np.ndim(part) or not hasattr(part, "__index__"):
        raise IndexError(
            f"a Buffer takes integers, slices, ... and None as indices, not {type(part).__name__}; "
            "see copy_indexed"
        )
    return operator.index(part)


def as_shape(numbers: Any) -> Shape:
    return (
        tuple(map(operator.index, numbers)) if np.iterable(numbers) else (operator.index(numbers),)
    )


def _left(nbytes: int, offset: int, subject: str) -> int:
    if not 0 <= operator.index(offset) <= nbytes:
        raise ValueError(f"{subject}: offset {offset} is outside the {nbytes} bytes of data")
    return nbytes - operator.index(offset)
