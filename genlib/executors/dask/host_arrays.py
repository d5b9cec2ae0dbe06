"""Makes dask arrays of host memory. What is mapped from a file goes to a worker as its path."""

from __future__ import annotations

import contextlib
import functools
import os
import uuid
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize

from genlib.arrays.mapped import MappedAt, Version, map_file, mapping_of, version_of
from genlib.arrays.places import place_of
from genlib.executors.chunks.operands import Operands
from genlib.executors.dask.chunks import Grid, map_chunks, meta
from genlib.fusion.builders import leaf_of
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import quantises
from genlib.fusion.formulas import view_of
from genlib.fusion.pickling import Steps, copied, from_steps, is_stored_whole, steps_of
from genlib.fusion.structure import in_order
from genlib.runtime import pool
from genlib.runtime.block_views import BlockView
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import converted


def chunked(view: Any, grid: Grid) -> Any:
    """A file is read when the graph runs. Other memory is copied now, as `da.from_array` does."""
    if not isinstance(view, View) or _in_a_file(view):
        reader = ChunkReader(leaf_of(view, None))
        return da.from_array(reader, tuple(grid), meta=meta(reader.ndim, reader.dtype))
    array = view.array if view.format.numpy is not None else converted(view, view.format.decoded)
    if not array.size or all(
        step or n == 1 for step, n in zip(array.strides, array.shape, strict=True)
    ):
        return da.from_array(array, tuple(grid))
    # What is broadcast may be far larger than memory.
    stored = array[tuple(slice(None if step else 1) for step in array.strides)]
    own = tuple(sizes if step else (1,) for sizes, step in zip(grid, array.strides, strict=True))
    pair = da.from_array(stored, own), da.zeros(array.shape, chunks=tuple(grid), dtype=bool)
    return map_chunks("broadcast", _broadcast_like, pair, array.dtype)


def _broadcast_like(chunk: np.ndarray, like: np.ndarray, block_id: Shape) -> np.ndarray:
    return np.broadcast_to(chunk, like.shape)


class ChunkReader:
    """What `da.from_array` slices for the values of a Buffer or an expression.

    A copy opens its files only when it is first read, since the scheduler may not have them.
    """

    _steps: Steps

    def __init__(self, values: Expression) -> None:
        self._values, self.shape, self.ndim = values, values.shape, values.ndim
        self.dtype = values.dtype if _as_array(values) is None else values._format.numpy
        if place_of(values):  # dask's own then follow the store's
            self.chunks = tuple(x.side for x in Operands([values], values.shape).tilings)

    @classmethod
    def of(cls, given: Any) -> ChunkReader:
        values = lazy(given)
        if place_of(values) not in (None, "chunks"):
            raise TypeError(
                "this expression is not over host memory; call .evaluate() for its array"
            )
        for node in (x for x in in_order(values) if quantises(x._form)):
            raise TypeError(
                f"chunks would cut the blocks of this cast to {node._format}; make the dask array "
                "first, and cast gl.lazy of it"
            )
        return cls(values)

    def __getitem__(self, index: Any) -> Any:
        part = self._values[index]
        if (array := _as_array(part)) is not None:
            return array
        with pool.alone():
            return np.asanyarray(part.evaluate())

    def __getstate__(self) -> dict[str, Any]:
        state = {name: x for name, x in vars(self).items() if name != "_values"}
        return state if "_steps" in state else {**state, "_steps": steps_of(self._values, _sent)}

    def __dask_tokenize__(self) -> str:
        return self._token

    @functools.cached_property
    def _token(self) -> str:
        return tokenize(steps_of(self._values, _identity))  # type: ignore[no-any-return]

    @functools.cached_property
    def _values(self) -> Expression:
        return from_steps(
            [tuple(x.opened() if type(x) is FilePlace else x for x in step) for step in self._steps]
        )


class FilePlace(NamedTuple):
    """Where a view lies in a file."""

    path: str
    version: Version
    offset: int
    layout: tuple[Shape, np.dtype[Any], Shape]  # the shape, type and strides of the view's array
    format: Format
    length: int  # of a row, if it is in blocks

    @classmethod
    def of(cls, view: View, found: MappedAt) -> FilePlace:
        path, status, array = found.file.path, found.file.status, view.array
        with contextlib.suppress(OSError):  # a worker will say that it is gone
            if os.path.samestat(latest := os.stat(path), status):
                status = latest
        layout = array.shape, array.dtype, array.strides
        return cls(
            path, version_of(status), found.offset, layout, view.format, sum(view.shape[-1:])
        )

    def opened(self) -> View:
        raw = map_file(self.path, "r")
        if (found := mapping_of(raw)) is None or version_of(found.file.status) != self.version:
            raise ValueError(
                f"{self.path} is not the file that was mapped: it has been replaced or changed, or "
                "this worker has another of that name; open it again"
            )
        shape, dtype, strides = self.layout
        array = np.ndarray(shape, dtype, raw, self.offset, strides)
        if self.format.block:
            return BlockView(array, self.format, self.length)
        return View(array, self.format)


def _in_a_file(view: View) -> MappedAt | None:
    """A copy-on-write mapping may hold what its file does not."""
    if not is_stored_whole(view):
        return None
    found = mapping_of(view.array)
    return found if found and found.file.mode != "c" and not found.file.is_temporary else None


def _sent(view: Any) -> Any:
    if place_of(view):  # a file's store is pickled as its path
        return view
    if not (found := _in_a_file(view)):
        return copied(view)
    found.file.flush()  # for a worker on another machine
    return FilePlace.of(view, found)


def _identity(view: Any) -> Any:
    if place_of(view):
        return uuid.uuid4().hex
    if found := _in_a_file(view):  # a write through a mapping may leave the file's time as it was
        return FilePlace.of(view, found) if found.file.mode == "r" else uuid.uuid4().hex
    if not is_stored_whole(view):
        return copied(view)
    return view.array, view.format, view.shape


def _as_array(values: Expression) -> np.ndarray | None:
    """The memory itself, if the values are just that and NumPy has their format."""
    is_plain = values._form is None and values._key and values._format.numpy is not None
    return getattr(view_of(*values._args[0]), "array", None) if is_plain else None
