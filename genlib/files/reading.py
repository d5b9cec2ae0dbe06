"""A command's input. Raw elements and a .npy, which may be in a pipe, are read in chunks."""

from __future__ import annotations

import io
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.executors.chunks.progress import reported
from genlib.executors.chunks.streaming import in_c_order
from genlib.files.catalogue import Catalogue
from genlib.files.faults import DataError
from genlib.files.readers.npy import MORE_ARRAYS
from genlib.files.stored import Stored, block_length, span
from genlib.fusion.expression import lazy
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import boxes

# Small enough to be in the last-level cache still when it is used. It fixes the order of
# additions, so a pipe gives the same bits as a file.
_CHUNK_BYTES = 4 << 20

Advance = Callable[[int], object]  # is told of the bytes that have been dealt with


class Chunk(NamedTuple):
    origin: Shape
    values: Any  # a Buffer or an expression, which the next chunk overwrites


@dataclass(frozen=True)
class Input:
    name: str
    stream: Any  # None if it has a catalogue
    stored: Stored
    path: str | None = None  # if it can be mapped; if not, the stream is already at the data
    is_endless: bool = False  # the elements last until the stream ends, whatever `shape` says
    is_npy: bool = False
    is_pipe: bool = False
    known_as: str = ""  # what its header makes it, even if it is read as raw elements
    taken: bytes = b""  # read already, in looking for a header
    catalogue: Catalogue | None = None

    @property
    def stored_shape(self) -> Shape:
        return self.stored.shape[::-1] if self.stored.fortran_order else self.stored.shape

    def values(self) -> Any:
        """All of them. A pipe has none."""
        if self.catalogue:
            return self.stored.values(self.catalogue.raw(self.stored))
        assert self.path is not None
        return self.stored.values(self.stored.mapped(self.path))

    def chunks(self, advance: Advance, unit: int = 1, flat: bool = True) -> Iterator[Chunk]:
        """At least one, though it may be empty. Rows are cut only at multiples of `unit`.

        They are parts of `stored_shape`; or, if `flat` and no row is padded, of one long row.
        """
        dtype, shape = self.stored.format, self.stored_shape
        if self.catalogue:
            values = lazy(self.values())
            with reported(advance, self.stored.nbytes):
                pieces = in_c_order(
                    values.T if self.stored.fortran_order else values,
                    block_length(dtype),
                    dtype.itemsize,
                )
                yield from itertools.starmap(Chunk, pieces)
            return
        unit = math.lcm(unit, block_length(dtype))
        # A packed element counts as a whole byte, which bounds what a chunk is converted to.
        limit = _CHUNK_BYTES // -(-span(dtype, (unit,)) // unit)
        if self.path is not None:
            self.stream.seek(self.stored.offset)
        if self.is_endless:
            yield from self._until_the_end(max(limit - limit % unit, unit), advance)
            return
        if flat and (not shape or shape[-1] % unit == 0):
            shape = (math.prod(shape),)
        fill, done = self._filler(), 0
        for origin, extents in boxes(shape, limit, unit):
            wanted = span(dtype, extents)
            data = fill(wanted)
            done += len(data)
            if len(data) < wanted or done == self.stored.nbytes:
                self.check_size(done + (len(self.stream.read(1)) if self.is_npy else 0))
            buffer = Buffer.wrap(data, dtype, shape=extents)
            yield Chunk(origin, self.stored.values(buffer))
            advance(wanted)

    def check_size(self, nbytes: int) -> None:
        stored = self.stored
        if nbytes < stored.nbytes:
            raise DataError(
                f"{self.name} is truncated: {stored.format.name} of shape {stored.shape} needs "
                f"{stored.nbytes} bytes of data, but there are {nbytes}"
            )
        if self.is_npy and nbytes > stored.nbytes:
            raise DataError(f"{self.name} {MORE_ARRAYS}")

    def _until_the_end(self, step: int, advance: Advance) -> Iterator[Chunk]:
        dtype, fill = self.stored.format, self._filler()
        wanted = span(dtype, (step,))
        for number in itertools.count():
            data = fill(wanted)
            length = whole_elements(self.name, dtype, number * wanted + len(data)) - number * step
            yield Chunk(
                (number * step,), self.stored.values(Buffer.wrap(data, dtype, shape=length))
            )
            advance(len(data))
            if len(data) < wanted:
                return

    def _filler(self) -> Callable[[int], np.ndarray]:
        """What reads the next so many bytes, or fewer at the end, into the same memory."""
        streams: list[Any] = [io.BytesIO(self.taken), self.stream]
        memory = np.empty(0, np.uint8)

        def fill(nbytes: int) -> np.ndarray:
            nonlocal memory
            memory = memory if nbytes <= len(memory) else np.empty(nbytes, np.uint8)
            room, filled = memory[:nbytes].data, 0
            for stream in streams:
                while filled < nbytes and (got := stream.readinto(room[filled:])):
                    filled += got
            return memory[:filled]

        return fill


def whole_elements(name: str, dtype: Format, nbytes: int) -> int:
    """How many there are in so many bytes. Less than a byte may be left over."""
    count = block_length(dtype)
    size = span(dtype, (count,))
    is_stream = dtype.block is not None and dtype.block.is_stream
    length = nbytes * count // size if is_stream else nbytes // size * count
    if left := nbytes - span(dtype, (length,)):
        things = "elements" if count == 1 else "blocks"
        whole = f"{length} elements" if is_stream else f"{nbytes // size} {things} of {size} bytes"
        raise DataError(
            f"{name} is truncated, or is not {dtype.name}: its {nbytes} bytes of data are {whole} "
            f"and {left} left over"
        )
    return length


def discard(stream: BinaryIO, nbytes: int) -> int:
    """Returns how many there were."""
    done = 0
    while got := len(stream.read(min(_CHUNK_BYTES, nbytes - done))):
        done += got
    return done
