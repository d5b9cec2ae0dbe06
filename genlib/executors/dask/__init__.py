"""Builds a task's graph, whatever the operation. Only one that assigns computes it."""

from __future__ import annotations

import functools
from typing import Any

import dask.array as da
import numpy as np

from genlib.arrays.sources import Viewable
from genlib.executors.dask import byte_streams, spooling
from genlib.executors.dask.chunks import map_chunks
from genlib.executors.dask.cutting import result_tuples
from genlib.operations.protocol import ResultType, Task
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome
from genlib.traversals.byte_streams import Packing, Unpacking


def execute(task: Task) -> Outcome:
    if task.outs:
        return spooling.assigned(task)
    if isinstance(task.over, Packing):
        return Outcome(byte_streams.packed(task))
    types = task.operation.results(task)
    if isinstance(task.over, Unpacking):
        return Outcome(byte_streams.unpacked(task, types[0].format))
    if task.over.is_flat:
        task = byte_streams.as_vector(task)
    dtypes = [_dtype(task.name, kind) for kind in types]
    tuples = result_tuples(task)
    arrays = tuple(
        _picked(task, tuples, n, *each) for n, each in enumerate(zip(types, dtypes, strict=True))
    )
    return Outcome(arrays if task.operation.count else arrays[0])


def _dtype(name: str, kind: ResultType) -> Any:
    if kind.dtype is None and kind.format.numpy is None:
        raise TypeError(
            f"{name}: a dask array cannot hold {kind.format}; gl.encode gives its bytes"
        )
    return kind.format.numpy if kind.dtype is None else kind.dtype


def _picked(task: Task, tuples: Any, number: int, kind: ResultType, dtype: Any) -> Any:
    if kind.known is not None:
        return da.from_array(kind.known.copy(), -1)
    grid, pick = [*zip(kind.leading), *tuples.chunks], functools.partial(_item, number)
    array = map_chunks(task.name, pick, [tuples], dtype, grid, kind.is_masked)
    lost = [len(kind.leading) + n for n in task.over.lost]
    return (
        array[tuple(0 if n in lost else slice(None) for n in range(array.ndim))] if lost else array
    )


def _item(number: int, results: tuple[Any, ...], block_id: Shape) -> Any:
    result = results[number]
    return np.array(result) if isinstance(result, Viewable) else result
