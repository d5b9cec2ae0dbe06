"""A Buffer in a bit-packed or block format. Its `_array` has each row's bytes on the last axis."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Iterable
from typing import Any, NoReturn

import numpy as np

from genlib.arrays import memory
from genlib.arrays.buffer import Buffer
from genlib.arrays.sources import as_values
from genlib.runtime.block_views import BYTES, BlockView
from genlib.runtime.overlap import address_of
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import converted, write

_ADVICE = "use gl.astype to make a plain array of it, or gl.lazy to read any view of it"


class BlockBuffer(Buffer):
    __slots__ = ("_blocks",)
    _blocks: BlockView
    _over = Buffer._over  # any other format gives a plain Buffer

    @property
    def shape(self) -> tuple[int, ...]:
        return self._blocks.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._array.strides[:-1]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> float:
        return float(self.dtype.itemsize)

    @property
    def T(self) -> Buffer:
        return self if self.ndim == 1 else self._refuse("a transpose")

    def reshape(self, *shape: Any) -> Buffer:
        wanted, (count, size, _) = (
            np.broadcast_to(False, self.shape).reshape(*shape).shape,
            self._blocks.block,
        )
        is_whole = wanted and not (wanted[-1] % count or self.shape[-1] % count)
        if wanted[-1:] != self.shape[-1:] and not is_whole:
            self._refuse(f"the shape {wanted}")
        row = -(-wanted[-1] * size // count)
        try:
            return self._like(self._array.reshape(*wanted[:-1], row, copy=False), wanted[-1])
        except ValueError:
            return self.copy().reshape(wanted)

    def _copy(self) -> Buffer:
        return self._of(memory.stored_as(self._blocks, self._format, "ignore", "Buffer.copy"))

    def tobytes(self) -> bytes:
        """The bytes of the rows, in C order. Any spare bits at the end of each are zeros."""
        is_ready = self._array.flags.c_contiguous and not self.shape[-1] % self._blocks.block.count
        return (self if is_ready else self.copy())._array.tobytes()

    __bytes__ = tobytes

    def address_of(self, *index: int) -> int:
        self._lent = self._array
        leading, column = self._split(tuple(map(operator.index, index)))
        first = 0 if isinstance(column, slice) else range(self.shape[-1])[column]
        return address_of(self._rows(leading, slice(first, None))._array)

    def fill(self, pattern: Any) -> int:
        source = as_values(pattern, self._format, "fill")
        if math.prod(source.shape) == 1:
            self[...] = source
        else:
            values = Buffer.empty(self.shape, source.format.decoded)
            values.fill(source)
            self[...] = values
        return self.size

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        leading, column = self._split(index)
        if isinstance(column, slice):
            return self._rows(leading, column)
        block, at = self._around(leading, column)
        return block._values()[at]

    def __setitem__(self, index: Any, values: Any) -> None:
        leading, column = self._split(index)
        source = as_values(values, self._format, "Buffer")
        if isinstance(column, slice):
            target = self._rows(leading, column)
        else:
            target, at = self._around(leading, column)
            if self._blocks.block.is_scaled:
                raise ValueError(f"{self._format} is written in whole blocks, not by the element")
            unpacked = converted(target._blocks, self._format)
            write(View(unpacked[at, ...], self._format), source, "raise")
            source = View(unpacked, self._format)
        self._writable(target._array)
        write(target._blocks, source, "raise")

    def __dlpack__(self, **options: Any) -> Any:
        raise BufferError(f"DLPack has no {self._format}; convert it with gl.astype first")

    def _signature(self) -> Hashable:
        return self._blocks.shape, self._array.strides, self._format

    def _view(self) -> View:
        return self._blocks

    def _head(self, count: int) -> Iterable[Any]:
        return (self[np.unravel_index(n, self.shape)] for n in range(count))

    def _peer(self, other: Any, operation: str) -> np.ndarray:
        raise TypeError(f"{operation}: the elements of {self._format} share bytes; use gl.assign")

    def _like(self, rows: np.ndarray, length: int) -> BlockBuffer:
        return over_blocks(BlockView(rows.view(BYTES), self._format, length))

    def _split(self, index: Any) -> tuple[list[Any], int | slice]:
        """The index into the leading axes, and that into the last."""
        parts = [memory.basic_index(x) for x in (index if isinstance(index, tuple) else [index])]
        np.broadcast_to(False, self.shape)[*parts]  # for NumPy's own errors
        left = self.ndim - sum(x is not None and x is not ... for x in parts)
        at = parts.index(...) if ... in parts else len(parts)
        *leading, column = parts[:at] + [slice(None)] * left + parts[at + 1 :]
        return leading, self._refuse("a new last axis") if column is None else column

    def _rows(self, leading: list[Any], columns: slice) -> BlockBuffer:
        kept, block = range(self.shape[-1])[columns], self._blocks.block
        is_cut = kept.start % block.count or (len(kept) % block.count and not block.is_stream)
        if kept and (is_cut or (kept.step != 1 and len(kept) > 1)):
            self._refuse(f"columns {kept.start}:{kept.stop}:{kept.step}")
        start = block.nbytes(kept.start) if kept else 0
        return self._like(self._array[*leading, start : start + block.nbytes(len(kept))], len(kept))

    def _around(self, leading: list[Any], column: int) -> tuple[BlockBuffer, int]:
        """The block that holds one element, and where that is in it."""
        if not all(isinstance(x, int) for x in leading):
            self._refuse("a column")
        count, column = self._blocks.block.count, column % self.shape[-1]
        first = column - column % count
        return self._rows(leading, slice(first, first + count)), column % count

    def _refuse(self, view: str) -> NoReturn:
        raise ValueError(
            f"{self._format} is stored in blocks of {self._blocks.block.count} along the last "
            f"axis, so a Buffer cannot have {view}; {_ADVICE}"
        )


def over_blocks(view: BlockView) -> BlockBuffer:
    """A later write must keep the spare bits, since a slice's belong to its neighbours."""
    self = object.__new__(BlockBuffer)
    self._array, self._format, self._leaves = view.array, view.format, (view.array,)
    self._blocks = BlockView(view.array, view.format, view.shape[-1]) if view.is_padded else view
    return self
