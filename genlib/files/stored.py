"""Where an array lies in a file, and how its stored values become the real ones."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

from genlib.arrays.buffer import Buffer
from genlib.runtime import registry
from genlib.runtime.format import Format, restore
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape

Key = int | str | tuple[str, int] | None


class Scaling(NamedTuple):
    """The arguments of `gl.scaled`."""

    scale: float
    bias: complex
    dtype: str
    missing: tuple[float, ...] = ()


@dataclass(frozen=True)
class Stored:
    dtype: Format | None  # None if it cannot be mapped
    shape: Shape
    offset: int = 0
    key: Key = None
    aliases: tuple[Key, ...] = ()  # more keys, which others may share; names are in upper case
    refusal: str = ""  # why it cannot be mapped, as the end of a sentence about it
    is_array: bool = True  # a table is not, but a key may still name it
    fortran_order: bool = False
    gap: int = 0  # bytes of header before each row of a matrix
    scalings: tuple[Scaling, ...] = ()
    path: str | None = None  # of the data, if it is not in the header's file

    @property
    def format(self) -> Format:
        assert self.dtype is not None
        return self.dtype

    @property
    def nbytes(self) -> int:
        return span(self.format, self.shape, self.gap)

    def mapped(self, path: str, mode: Any = "r") -> Buffer:
        shape = self.shape[::-1] if self.fortran_order else self.shape
        layout = placed(self.format, shape, self.offset, self.gap)
        buffer = Buffer.mmap(self.path or path, self.format, mode=mode, **layout)
        return buffer.T if self.fortran_order else buffer

    def values(self, buffer: Buffer) -> Any:
        values: Any = buffer
        for scale, bias, dtype, missing in self.scalings:
            scaled = imported("genlib.api.expressions").scaled
            values = scaled(values, scale, bias, missing=missing or None, dtype=dtype)
        return values


def built_in(name: str, order: str = sys.byteorder) -> Format:
    """What a file means by a name, even if a user's package has taken that name."""
    return restore(registry.built_in(), name, order)


def block_length(dtype: Format) -> int:
    """Data can be cut after any multiple of this many elements."""
    return 1 if dtype.block is None else dtype.block.count


def span(dtype: Format, shape: Shape, gap: int = 0) -> int:
    """The bytes of an array in C order. Each row starts on a block."""
    *leading, length = shape or (1,)
    row = length * dtype.itemsize if dtype.block is None else dtype.block.nbytes(length)
    return math.prod(leading) * (gap + row)


def placed(dtype: Format, shape: Shape, offset: int, gap: int) -> dict[str, Any]:
    """The layout as a Buffer takes it."""
    if not gap:
        return {"shape": shape, "offset": offset}
    strides = span(dtype, shape[1:], gap), dtype.itemsize
    return {"shape": shape, "offset": offset + gap, "strides": strides}


def splits_a_block(dtype: Format, shape: Shape) -> bool:
    """Only a stream of bits may end a row in part of a block."""
    is_whole = (shape or (1,))[-1] % block_length(dtype) == 0
    return dtype.block is not None and not dtype.block.is_stream and not is_whole
