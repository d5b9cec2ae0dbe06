"""The stores of arrays that lie in a file as compressed chunks."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.arrays.stores import Store
from genlib.files.data_files import DataFile
from genlib.files.faults import HeaderFault, blaming
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box

MAX_CHUNK_BYTES = 1 << 32  # as in HDF5


class Tiled(Store):
    """Its chunks make a regular grid."""

    def __init__(self, file: DataFile, shape: Shape, dtype: np.dtype[Any], chunk: Shape) -> None:
        self.file, self.shape, self.dtype, self.chunk = file, shape, dtype, chunk
        self.chunk_bytes = math.prod(chunk) * dtype.itemsize
        if (
            len(chunk) != len(shape)
            or min(chunk, default=1) < 1
            or self.chunk_bytes > MAX_CHUNK_BYTES
        ):
            raise HeaderFault(f"cannot have chunks of the shape {chunk}")
        self.grid = tuple(-(-extent // side) for extent, side in zip(shape, chunk, strict=True))

    def reading(self) -> contextlib.AbstractContextManager[Any]:
        """What `decoded` reads from."""
        return self.file.opened()

    def decoded(self, source: Any, index: Shape) -> np.ndarray:
        """A chunk, which may be cut short at the array's edges; or the one value that fills it."""
        raise NotImplementedError

    def read_into(self, box: Box, out: np.ndarray) -> None:
        with self.reading() as source:
            for parts in itertools.product(*map(_overlaps, box, self.chunk)):
                index, taken, landing = zip(*parts, strict=True) if parts else ((), (), ())
                values = self.decoded(source, index)
                out[landing] = values[taken] if values.ndim else values

    def number_of(self, index: Shape) -> int:
        """In C order."""
        return functools.reduce(lambda n, x: n * x[0] + x[1], zip(self.grid, index, strict=True), 0)


def _overlaps(wanted: slice, side: int) -> list[tuple[int, slice, slice]]:
    """Each chunk's number along an axis, the part of it that is wanted, and where that goes."""
    found = []
    for at in range(wanted.start - wanted.start % side, wanted.stop, side):
        low, high = max(at, wanted.start), min(at + side, wanted.stop)
        landing = slice(low - wanted.start, high - wanted.start)
        found.append((at // side, slice(low - at, high - at), landing))
    return found


class Named(Store):
    """Another store, whose faults name its file. It is pickled as the way to open that again."""

    def __init__(self, subject: str, kind: str, reopen: Callable[[], Store], store: Store) -> None:
        self.subject, self.kind, self.reopen, self.store = subject, kind, reopen, store
        self.shape, self.dtype, self.chunk = store.shape, store.dtype, store.chunk

    def read_into(self, box: Box, out: np.ndarray) -> None:
        with blaming(self.subject, self.kind, "chunk"):
            # A scheduler may not have the file, so a copy waits until it is read.
            self.store = self.store or self.reopen()
            self.store.read_into(box, out)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"store": None}
