"""Where an array lies in a file, and how its stored values become the real ones."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.arrays.dtypes import resolve
from genlib.files.data_files import DataFile
from genlib.files.faults import quoted
from genlib.runtime import registry
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.format import Format, restore
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape, packed_strides

Key = int | str | tuple[str, int] | None


UNKNOWN_SIZE = 1 << 62  # of a file that has not yet been unpacked


class Scaling(NamedTuple):
    """The arguments of `gl.scaled`. Values outside `valid` are NaN too."""

    scale: float
    bias: complex
    dtype: str
    missing: tuple[float, ...] = ()
    valid: tuple[float | None, float | None] = (None, None)


class Header(Mapping[str, Any]):
    """What `gl.header` gives. A writer may know what is `native` to its kind."""

    def __init__(self, fields: Mapping[str, Any] = {}, native: Any = None) -> None:
        self._fields, self.native = dict(fields), native

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"Header({self._fields})"

    def over(self, other: Header) -> Header:
        return Header({**other, **self}, self.native)


@dataclass(frozen=True)
class Stored:
    dtype: Format | None  # None if it cannot be read
    shape: Shape
    offset: int = 0  # of the first element
    key: Key = None
    aliases: tuple[Key, ...] = ()  # more keys, which others may share
    refusal: str = ""  # why it cannot be read, as the end of a sentence about it
    is_array: bool = True  # a table or a group is not, but a key may still name it
    is_secondary: bool = False  # as coordinates are, which do not make a key necessary
    fortran_order: bool = False
    pitch: int = 0  # bytes from one position on the first axis to the next, if they are apart
    scalings: tuple[Scaling, ...] = ()
    path: str | None = None  # of the data, if it is not in the header's file
    # If the elements do not lie plain, what gives their store, or a Buffer of them unpacked.
    load: Callable[[DataFile], Any] | None = None
    header: Callable[[DataFile], Header] = lambda file: Header()

    @property
    def format(self) -> Format:
        assert self.dtype is not None
        return self.dtype

    @property
    def nbytes(self) -> int:
        return span(self.format, self.shape)

    @property
    def end(self) -> int:
        """Of its last element, if they lie plain."""
        if not (self.pitch and self.nbytes):
            return self.offset + self.nbytes
        return self.offset + self.pitch * (self.shape[0] - 1) + span(self.format, self.shape[1:])

    def mapped(self, path: str, mode: Any = "r") -> Buffer:
        shape = self.shape[::-1] if self.fortran_order else self.shape
        strides = (
            (self.pitch, *packed_strides(shape[1:], self.format.itemsize)) if self.pitch else None
        )
        layout: dict[str, Any] = {"shape": shape, "strides": strides, "offset": self.offset}
        buffer = Buffer.mmap(self.path or path, self.format, mode=mode, **layout)
        return buffer.T if self.fortran_order else buffer

    def values(self, raw: Any) -> Any:
        for scale, bias, dtype, missing, (low, high) in self.scalings:
            scaled = imported("genlib.api.expressions").scaled
            values = scaled(raw, scale, bias, missing=missing or None, dtype=dtype)
            values = values if low is None else np.where(raw < low, np.nan, values)
            raw = values if high is None else np.where(raw > high, np.nan, values)
        return raw


def key_text(key: Key) -> str:
    """As `--key` takes it."""
    return "" if key is None else ",".join(map(str, key)) if isinstance(key, tuple) else str(key)


def known(fields: Mapping[str, Any], native: Any = None) -> Callable[[DataFile], Header]:
    """For a header that has been read already."""
    return lambda file: Header(fields, native)


def blanking(dtype: np.dtype[Any], *missing: float) -> Scaling:
    """It only makes some values NaN, in the narrowest float that has all the others."""
    return Scaling(1, -0.0, np.result_type(dtype, np.float32).name, missing)


def of_numpy(dtype: np.dtype[Any], shape: Shape, **others: Any) -> Stored:
    """With a refusal, if the elements are not numbers."""
    try:
        return Stored(resolve(dtype), shape, **others)
    except UnsupportedDTypeError:
        refusal = f"holds {quoted(dtype)}, which is not a format of numbers"
        return Stored(None, shape, refusal=refusal, **others)


def built_in(name: str, order: str = sys.byteorder) -> Format:
    """What a file means by a name, even if a user's package has taken that name."""
    return restore(registry.built_in(), name, order)


def block_length(dtype: Format) -> int:
    """Data can be cut after any multiple of this many elements."""
    return 1 if dtype.block is None else dtype.block.count


def span(dtype: Format, shape: Shape) -> int:
    """The bytes of an array in C order. Each row starts on a block."""
    *leading, length = shape or (1,)
    row = length * dtype.itemsize if dtype.block is None else dtype.block.nbytes(length)
    return math.prod(leading) * row


def splits_a_block(dtype: Format, shape: Shape) -> bool:
    """Only a stream of bits may end a row in part of a block."""
    is_whole = (shape or (1,))[-1] % block_length(dtype) == 0
    return dtype.block is not None and not dtype.block.is_stream and not is_whole
