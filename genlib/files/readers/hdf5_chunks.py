"""The stores of HDF5 datasets that do not lie plain."""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

import h5py
import numpy as np

from genlib.arrays.stores import Store
from genlib.files import decoders
from genlib.files.chunk_stores import Tiled
from genlib.files.data_files import DataFile, read_at
from genlib.files.faults import HeaderFault
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box, extents_of


@contextlib.contextmanager
def object_in(file: DataFile, name: str) -> Iterator[Any]:
    with file.opened() as stream, h5py.File(stream, "r") as root:
        yield root[name]


class Padded(Store):
    def __init__(self, inner: Store, shape: Shape, fill: np.ndarray) -> None:
        self.inner, self.fill = inner, fill
        self.shape, self.dtype, self.chunk = shape, inner.dtype, inner.chunk

    def read_into(self, box: Box, out: np.ndarray) -> None:
        ends = zip(box, self.inner.shape, strict=True)
        inside, out[...] = tuple(slice(x.start, min(x.stop, end)) for x, end in ends), self.fill
        if min(extents := extents_of(inside)) > 0:
            self.inner.read_into(inside, out[*map(slice, extents)])


class ByLibrary(Tiled):
    def __init__(self, file: DataFile, name: str, shape: Shape, dtype: Any, chunk: Shape) -> None:
        super().__init__(file, shape, dtype, chunk)
        self.name = name

    def read_into(self, box: Box, out: np.ndarray) -> None:
        with object_in(self.file, self.name) as dataset:
            out[...] = dataset[box]


class Chunks(Tiled):
    """The library runs one call at a time, so it is asked only where the chunks lie."""

    def __init__(
        self, file: DataFile, name: str, shape: Shape, dtype: Any, chunk: Shape, steps: Any
    ) -> None:
        super().__init__(file, shape, dtype, chunk)
        self.name, self.steps, self.lock = name, steps, threading.Lock()
        self.places: dict[Shape, tuple[int, int, int]] | None = None

    def decoded(self, source: BinaryIO, index: Shape) -> np.ndarray:
        with self.lock:
            self.places = places = self._listed() if self.places is None else self.places
        if index not in places:
            return self.fill
        skipped, offset, count = places[index]
        steps = [x for n, x in enumerate(self.steps) if not skipped >> n & 1][::-1]
        raw = decoders.decoded(
            read_at(source, offset, count, self.file.size), steps, self.chunk_bytes
        )
        return raw.view(self.dtype).reshape(self.chunk)

    def _listed(self) -> dict[Shape, tuple[int, int, int]]:
        places = {}

        def note(chunk: Any) -> None:
            index = tuple(
                at // side for at, side in zip(chunk.chunk_offset, self.chunk, strict=True)
            )
            if index in places or any(map(operator.ge, index, self.grid)):
                raise HeaderFault(f"has a stray chunk, at {chunk.chunk_offset}")
            places[index] = chunk.filter_mask, chunk.byte_offset, chunk.size

        with object_in(self.file, self.name) as dataset:
            self.fill = np.array(dataset.fillvalue).astype(self.dtype)
            dataset.id.chunk_iter(note)
        return places
