"""Takes an operation that only goes along axes over any other parts, a batch of them at a time."""

from typing import Any

import numpy as np

from genlib.arrays.casting import keeps_nan
from genlib.operations.protocol import ResultType, Task, each_of
from genlib.runtime.format import Format
from genlib.traversals.folds.recipes import number_in
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.folds.requests import needs_fill
from genlib.traversals.over import Axes, Missing


def in_batches(task: Task) -> Any:
    operation, over, whole = task.operation, task.over, task.whole
    types, missing = operation.results(task), over.missing or Missing()
    results = [np.empty(x.leading + over.extents(whole), x.format.value) for x in types]
    outs = [x.format for x in task.outs] or [x.format for x in types]
    fills = [_fill(missing, kind, to) for kind, to in zip(types, outs, strict=True)]
    # Otherwise the operation's own NaN for no elements will do.
    needs_counts = missing.min_count or missing.fill or any(x is None for x in fills)
    along = Axes().changed(reduced=(len(whole),))
    batches = over.batches(whole, task.sources, task.keep, task.labels)
    for sources, keep, index in batches if 0 not in over.extents(whole) else ():
        batch = Task(task.name, operation, along, sources, keep, allows_empty=True)
        found = each_of(operation.on_host(batch).results)
        is_missing = needs_counts and _counts(batch) < max(missing.min_count, 1)
        for result, values, kind, fill in zip(results, found, types, fills, strict=True):
            if not kind.is_count and np.any(is_missing):
                if fill is None:
                    raise needs_fill(task.name)
                np.copyto(values, fill, where=is_missing)
            result[..., *index] = values
    arrays = tuple(
        x.reshape(kind.leading + task.shape) for x, kind in zip(results, types, strict=True)
    )
    return arrays if operation.count else arrays[0]


def _fill(missing: Missing, kind: ResultType, out: Format) -> Any:
    """What stands for a missing result; or None, if nothing can."""
    if kind.is_count:
        return 0
    stored = number_in(kind.format, missing.fill, is_fill=True)
    fill = np.frombuffer(stored, kind.format.value)[0] if stored else None
    return None if fill is None or (np.isnan(fill) and not keeps_nan(out)) else fill


def _counts(batch: Task) -> Any:
    counted, keep, axes = batch.operation.counted(batch.sources[0]), batch.keep, batch.over.reduced
    if counted is not None:
        return reduced("count_nonzero", counted, keep, axes)
    return np.array(batch.whole[-1]) if keep is None else reduced("count_nonzero", keep, None, axes)
