"""Lays arrays over raw memory, after proving that they stay inside it."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape, packed_strides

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


def vector_over(
    raw: np.ndarray, dtype: Format, count: int, offset: int, subject: str
) -> np.ndarray:
    count = count_elements(len(raw), dtype, count, offset, subject)
    return np.ndarray(count, dtype.storage, raw, offset)


def count_elements(nbytes: int, dtype: Format, count: int, offset: int, subject: str) -> int:
    """`count`, if so many elements follow `offset`; or, for -1, how many do."""
    count, size, left = operator.index(count), dtype.itemsize, _left(nbytes, offset, subject)
    if count == -1:
        count = left // size
        if left % size:
            raise ValueError(
                f"{subject}: {left} bytes are {count} {dtype.name} elements of {size} bytes "
                f"and {left % size} left over"
            )
    elif count < 0:
        raise ValueError(f"{subject}: count must be -1 or more, not {count}")
    elif count * size > left:
        raise ValueError(
            f"{subject}: {count} {dtype.name} elements need {count * size} bytes, "
            f"but only {left} follow offset {offset}"
        )
    return count


def lay_over(
    raw: np.ndarray,
    dtype: Format,
    shape: ShapeLike | None,
    strides: ShapeLike | None,
    offset: int,
    subject: str,
) -> np.ndarray:
    """Without strides, one extent of the shape may be -1, as in `reshape`."""
    extents = (-1,) if shape is None else as_shape(shape)
    if strides is None and extents.count(-1) == 1 and min(extents) == -1:
        return vector_over(raw, dtype, -1, offset, subject).reshape(extents)
    if shape is None:
        raise ValueError(f"{subject}: strides need a shape")
    steps = packed_strides(extents, dtype.itemsize) if strides is None else as_shape(strides)
    if min(extents, default=0) < 0 or len(steps) != len(extents):
        raise ValueError(f"{subject}: shape {extents} with strides {steps} is not a layout")
    _left(len(raw), offset, subject)
    if not math.prod(extents):
        return np.ndarray(extents, dtype.storage, raw, offset)
    # Python's integers cannot overflow, as NumPy's own check can.
    reaches = [(n - 1) * step for n, step in zip(extents, steps, strict=True)]
    start = operator.index(offset) + sum(min(reach, 0) for reach in reaches)
    end = operator.index(offset) + sum(max(reach, 0) for reach in reaches) + dtype.itemsize
    if start < 0 or end > len(raw):
        raise ValueError(
            f"{subject}: {dtype.name} with shape {extents}, strides {steps} and offset {offset} "
            f"spans bytes {start} to {end}, but there are {len(raw)}"
        )
    return np.ndarray(extents, dtype.storage, raw, offset, steps)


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
