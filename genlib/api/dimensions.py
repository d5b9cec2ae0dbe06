"""Lines a call's arrays up by the names of their dimensions."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from genlib.api.job import Job
from genlib.arrays.metadata import Unwrapped
from genlib.traversals.over import Over

Dims = tuple[Hashable, ...]


def positions(
    name: str, job: Job[Any], given: Mapping[str, Unwrapped]
) -> tuple[Dims, dict[str, list[int]]]:
    """The arguments' dimensions, and where each array's own are. One with none goes by position."""
    sizes: dict[Hashable, int] = {}
    named = {}
    for role, (values, _, metadata) in given.items():
        if metadata and metadata.names_all(len(np.shape(values))):
            named[role] = metadata.dims
            for dim, size in zip(metadata.dims, values.shape, strict=True):
                if role not in job.arguments and dim not in sizes:
                    raise ValueError(
                        f"{name}: the dimensions {metadata.dims} are not among {(*sizes,)}"
                    )
                if sizes.setdefault(dim, size) != size:
                    raise ValueError(f"{name}: {dim!r} has the sizes {sizes[dim]} and {size}")
    if job.over.names and not sizes:
        raise TypeError(
            f"{name}: axis={job.over.axis!r} is a name, which needs an xarray DataArray, not "
            f"{type(job.operands[0]).__name__}; pass the axis's number"
        )
    if job.out is not None:
        raise TypeError(f"{name}: a DataArray is returned, so `out` needs the axis's number")
    dims = tuple(sizes)
    return dims, {role: [*map(dims.index, own)] for role, own in named.items()}


def numbered(name: str, over: Over, dims: Dims, labelled: Sequence[int]) -> Over:
    """`labelled` are the axes of any labels that have names."""
    if not over.names:  # then the labels' own dimensions are the default
        return over.changed(axis=tuple(labelled)) if labelled and over.axis is None else over
    for each in over.names:
        if each not in dims:
            raise ValueError(f"{name}: {each!r} is not one of the dimensions {dims}")
    numbers = tuple(map(dims.index, over.names))
    if not set(labelled) <= set(numbers):
        own = tuple(dims[n] for n in labelled)
        raise ValueError(f"{name}: the dimensions {own} of `by` are not among {over.names}")
    return over.changed(axis=numbers[0] if len(numbers) == 1 else numbers)
