"""Takes an operation that only goes along axes over any other parts, a batch of them at a time."""

import math
from typing import Any

import numpy as np

from genlib.arrays.casting import keeps_nan
from genlib.operations.protocol import ResultType, Task, each_of
from genlib.runtime.format import named
from genlib.runtime.overlap import overlaps
from genlib.runtime.sources import View, gather
from genlib.traversals.folds.recipes import fill_for
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.folds.requests import needs_fill
from genlib.traversals.over import Missing


def in_batches(task: Task) -> Any:
    """The results; or None, once they are in `out`."""
    operation, whole, types = task.operation, task.whole, task.operation.results(task)
    missing = task.over.missing or Missing()
    missing = (
        missing if all(keeps_nan(x.format) for x in task.outs) else missing._replace(lacks_nan=True)
    )
    is_direct = _can_go_straight_out(task, types)
    results = [x.array for x in task.outs] if is_direct else _aside(task, types)
    extents = task.over.extents(whole)
    targets = [x.reshape(kind.leading + extents) for x, kind in zip(results, types, strict=True)]
    fills = [0 if x.is_count else fill_for(missing, x.format) for x in types]
    batches = task.over.batches(task.name, whole, task.sources, task.keep, task.labels)
    for over, sources, keep, place in batches if 0 not in extents else ():
        batch = Task(task.name, operation, over.changed(missing=missing), sources, keep)
        if operation.fills_missing:
            arrays = (x[place].reshape(batch.shape, copy=False) for x in targets)
            operation.on_host(batch._replace(outs=[View(x, named(x.dtype.name)) for x in arrays]))
            continue
        for target, values in zip(targets, _filled(batch, missing, types, fills), strict=True):
            target[..., *place] = values.reshape(_shape_at(target, place))
    return None if is_direct else tuple(results) if operation.count else results[0]


def _can_go_straight_out(task: Task, types: list[ResultType]) -> bool:
    """An error must leave `out` as it was. In floats, none can come of the values."""
    others = gather(task.operands)[0]
    for out, kind in zip(task.outs, types, strict=False):
        is_alike = type(out) is View and out.shape == kind.leading + task.shape
        if not (is_alike and out.format is kind.format and kind.format.value.kind in "fc"):
            return False
        if any(overlaps(out.array, x) for x in others):
            return False
        others = [*others, out.array]
    return bool(task.outs)


def _aside(task: Task, types: list[ResultType]) -> list[np.ndarray]:
    """An operation that writes them itself can make use of a finer `out`."""
    dtypes = [x.format.value for x in types]
    if task.outs and task.operation.fills_missing:
        dtypes = [x.format.value for x in task.outs]
    return [np.empty(x.leading + task.shape, to) for x, to in zip(types, dtypes, strict=True)]


def _shape_at(target: np.ndarray, place: tuple[Any, ...]) -> tuple[int, ...]:
    rank = target.ndim - len(place)
    own = zip(target.shape[rank:], place, strict=True)
    return *target.shape[:rank], *(len(range(n)[x] if type(x) is slice else x) for n, x in own)


def _filled(batch: Task, missing: Missing, types: list[ResultType], fills: list[Any]) -> Any:
    results = batch.operation.on_host(batch._replace(allows_empty=True)).results
    found = [*map(np.asarray, each_of(results))]
    # Otherwise the operation's own NaN for no elements will do.
    if missing.min_count or missing.fill or any(x is None for x in fills):
        is_missing = _counts(batch) < max(missing.min_count, 1)
        for values, kind, fill in zip(found, types, fills, strict=True):
            if not kind.is_count and is_missing.any():
                if fill is None:
                    raise needs_fill(batch.name)
                np.copyto(values, fill, where=is_missing)
    return found


def _counts(batch: Task) -> np.ndarray:
    counted, axes = batch.operation.counted(batch.sources[0]), batch.over.reduced
    if counted is None and batch.keep is None:
        return np.array(math.prod(batch.whole[n] for n in axes))
    counted = counted or View(np.broadcast_to(True, batch.whole), named("bool"))
    return np.asarray(reduced("count_nonzero", counted, batch.keep, axes))
