"""Gives results the kind of their arguments: a DataArray's dimensions, or a Series' index."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.api.intake import Intake
from genlib.api.job import Job
from genlib.arrays.adapters import adapter_for, xarray
from genlib.arrays.sources import Viewable
from genlib.traversals.groups import Groups


def rewrapped(job: Job[Any], intake: Intake, results: Any) -> Any:
    wrap = _labeller(job, intake) if intake.dims else lambda values: _like(job, values)
    if dataclasses.is_dataclass(results):
        return type(results)(*map(wrap, vars(results).values()))  # type: ignore[misc]
    if isinstance(results, tuple):
        return getattr(results, "_make", tuple)(map(wrap, results))
    return wrap(results)


def _like(job: Job[Any], values: Any) -> Any:
    for given in job.arguments.values():
        rewrap = getattr(adapter_for(given), "rewrap", None)
        if rewrap and (wrapped := rewrap(given, _as_array(values))) is not None:
            return wrapped
    return values


def _labeller(job: Job[Any], intake: Intake) -> Callable[[Any], Any]:
    over, dims, arguments = intake.task.over, [*intake.dims], [*job.arguments.values()]
    assert intake.metadata is not None
    indexes = dict(zip(dims, intake.metadata.padded(len(dims)).indexes, strict=True))
    coords = xarray.coordinates(arguments, indexes, {dims[n] for n in over.replaced})
    added = dict[Any, Any](leading := job.operation.leading_coordinates())
    others = [dim for n, dim in enumerate(dims) if n not in over.replaced]
    if isinstance(over, Groups):
        dims[over.reduced[0]] = group = (xarray.is_data_array(job.by) and job.by.name) or "group"
        added[group] = (
            np.arange(over.size or 0) if intake.group_names is None else intake.group_names
        )
    for dim in (dim for dim in added if dim in coords or dim in others):
        raise ValueError(f"{intake.name}: the result needs a new dimension {dim!r}; rename the old")
    kept = [*leading, *(dim for n, dim in enumerate(dims) if n not in over.lost)]
    name = next((x.name for x in arguments if xarray.is_data_array(x)), None)
    return lambda values: xarray.labelled(_as_array(values), kept, coords, added, name)


def _as_array(values: Any) -> Any:
    """Another library's array cannot hold a Buffer, so it gets the rounded values."""
    return np.array(values) if isinstance(values, Viewable) else values
