"""Brings a dask array to the host, chunk by chunk.

No inspection can show that a graph does not read the destination: any task may open its file, or
name it as a global. So the chunks wait in a temporary file until all of the graph has run.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import dask
import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.arrays.places import place_of
from genlib.arrays.sources import as_source, as_view
from genlib.executors import chunks, host
from genlib.executors.dask.chunks import collapsed, edges, map_chunks
from genlib.executors.dask.operands import as_claimed, evaluated
from genlib.operations.protocol import Task
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome
from genlib.traversals.maps.writing import write

_IN_MEMORY_BYTES = 8 << 20
# The arrays that this process's own threads are filling. A task holds only the name of one, since
# dask would hash the array itself.
_spools: dict[str, np.ndarray] = {}


def assigned(task: Task) -> Outcome:
    if any(x.place == "dask" for x in task.outs):
        raise TypeError(f"{task.name}: a dask array cannot be written to, nor changed in place")
    if not task.operation.assigns:
        raise TypeError(
            f"{task.name} of a dask array is lazy, so it takes no `out`; pass it to gl.assign"
        )
    with spooled([x.given for x in task.sources]) as arrays:  # type: ignore[attr-defined]
        executor = chunks if task.outs[0].place else host
        executor.execute(task._replace(sources=[as_source(x, task.name) for x in arrays]))
    return Outcome(None)


@contextlib.contextmanager
def spooled(given: Sequence[Any]) -> Iterator[list[Any]]:
    """Each as an array in host memory, all from one computation."""
    arrays = [evaluated(x) if place_of(x) == "dask" else x for x in given]
    large = {
        n: x
        for n, x in enumerate(arrays)
        if place_of(x) and x.size * x.dtype.itemsize > _IN_MEMORY_BYTES
    }
    if not large:  # or of unknown size
        yield list(dask.compute(*arrays))
        return
    with tempfile.TemporaryDirectory(
        dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True
    ) as folder:
        spools = {n: _new_file(os.path.join(folder, str(n)), x) for n, x in large.items()}
        is_local = dask.base.get_scheduler(collections=[*large.values()]) in (
            dask.threaded.get,
            dask.local.get_sync,
        )
        results = (_fill_here if is_local else _fill_from_afar)(arrays, spools)
        yield [spools.get(n, x) for n, x in enumerate(results)]


def _new_file(path: str, like: Any) -> Any:
    return Buffer.mmap(path, like.dtype, shape=like.shape, mode="w+")._array.view(like.dtype)


def _fill_here(arrays: list[Any], spools: dict[int, np.ndarray]) -> Sequence[Any]:
    names, arrays = {n: uuid.uuid4().hex for n in spools}, [*arrays]
    try:
        for n, name in names.items():
            _spools[name], grid = spools[n], arrays[n].chunks
            task = functools.partial(_store, name, edges(grid))
            arrays[n] = map_chunks(
                "store", task, [arrays[n]], bool, collapsed(grid, range(len(grid)))
            )
        return dask.compute(*arrays)  # type: ignore[no-any-return]
    finally:
        for name in names.values():
            _spools.pop(name, None)


def _store(name: str, starts: list[Shape], chunk: Any, block_id: Shape) -> np.ndarray:
    _put(_spools[name], _slices(starts, block_id), chunk)
    return np.ones((1,) * len(block_id), bool)


def _fill_from_afar(arrays: list[Any], spools: dict[int, np.ndarray]) -> Sequence[Any]:
    """Workers cannot write this process's memory, so they hold the chunks until each is fetched."""
    held = dask.persist(*arrays)
    for n, spool in spools.items():
        starts = edges(held[n].chunks)
        for block_id in itertools.product(*map(range, held[n].numblocks)):
            index = _slices(starts, block_id)
            _put(spool, index, held[n][index].compute())
    return dask.compute(*(None if n in spools else x for n, x in enumerate(held)))  # type: ignore[no-any-return]


def _slices(starts: list[Shape], block_id: Shape) -> tuple[slice, ...]:
    return tuple(slice(x[at], x[at + 1]) for x, at in zip(starts, block_id, strict=True))


def _put(spool: np.ndarray, index: tuple[slice, ...], chunk: Any) -> None:
    if (shape := np.shape(chunk)) != (claimed := spool[index].shape):
        raise ValueError(f"assign: a chunk has shape {shape}, but its array claims {claimed}")
    target = as_view(spool[index], "assign")
    write(target, as_source(as_claimed("assign", chunk, target.format), "assign"))
