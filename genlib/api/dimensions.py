"""Reduces xarray's DataArrays along named dimensions, and labels the results."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from genlib.api.dispatch import Along
from genlib.fusion.expression import Expression
from genlib.storage.foreign import is_instance
from genlib.storage.labels import Labels, combined, labels_of

Dims = tuple[Hashable, ...]


def reduce_named(
    name: str,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    axis: Any,
    where: Any,
    out: Any = None,
    leading: Mapping[str, np.ndarray] = {},
) -> Any:
    """`function` takes bare arguments, `axis` by position and `where`. Its results gain labels.

    `leading` has the coordinates of any axes that they have in front of the arguments' own.
    """
    along = axis if type(axis) is Along else Along(axis)
    name, labelled = along.form or name, [x for x in arguments if _is_labelled(x)]
    if not labelled:
        raise TypeError(
            f"{name}: axis={along.axis!r} is a name, which needs an xarray DataArray, not "
            f"{type(arguments[0]).__name__}; pass the axis's number"
        )
    if out is not None:
        raise TypeError(f"{name}: a DataArray is returned, so `out` needs the axis's number")
    if any(x.ndim > 1 for x in leading.values()):
        raise ValueError(f"{name}: with names as the axis, q must be a number or a row of them")
    others = [x for x in (where, along.by) if _is_labelled(x)]
    xarray = sys.modules["xarray"]
    xarray.align(*labelled, *others, join="exact", copy=False)  # for its refusals
    sizes = {dim: size for x in labelled for dim, size in x.sizes.items()}
    reduced = _reduced(name, along.axis, tuple(sizes))
    numbers = tuple(map(list(sizes).index, reduced))
    by = _bare(name, along.by, {dim: sizes[dim] for dim in sizes if dim in reduced})
    along = along._replace(axis=numbers[0] if len(numbers) == 1 else numbers, by=by)
    results = function(
        *(_bare(name, x, sizes) for x in arguments),
        axis=along if along.form else along.axis,
        where=_bare(name, where, sizes),
    )
    lost = () if along.form in ("rolling", "cumulative") else reduced
    coords = {
        key: coordinate.variable
        for x in reversed(labelled)
        for key, coordinate in x.coords.items()
        if not set(coordinate.dims) & set(lost)
    }
    indexes = {key: x.xindexes[key] for x in labelled for key in x.xindexes if key in coords}
    group = _group_name(axis.by) if along.form == "grouped" else None
    for dim in filter(None, (group, *leading)):
        if dim in coords or (dim in sizes and dim not in lost):
            raise ValueError(f"{name}: the result needs a new dimension {dim!r}; rename the old")

    def label(values: Any) -> Any:
        dims, added = list(sizes), dict[Any, Any](leading)
        keeps_dims = values.ndim == len(leading) + len(dims)
        dims = [group if group and n == min(numbers) else dim for n, dim in enumerate(dims)]
        dims = [dim for dim in dims if keeps_dims or dim == group or dim not in lost]
        if group:
            added[group] = np.arange(values.shape[dims.index(group)])
        kept = xarray.Coordinates(coords, indexes)
        array = xarray.DataArray(values, kept, (*leading, *dims)).assign_coords(added)
        array.name = labelled[0].name  # which a dask array's own would stand in for
        return array

    if dataclasses.is_dataclass(results):
        return type(results)(*map(label, vars(results).values()))  # type: ignore[misc]
    return tuple(map(label, results)) if isinstance(results, tuple) else label(results)


def _is_labelled(given: Any) -> bool:
    return is_instance(given, "xarray", "DataArray")


def _reduced(name: str, axis: Any, dims: Dims) -> Dims:
    names = (axis,) if isinstance(axis, str) else tuple(axis)
    for each in names:
        if each not in dims:
            raise ValueError(f"{name}: {each!r} is not one of the dimensions {dims}")
    return names


def _bare(name: str, given: Any, sizes: dict[Hashable, int]) -> Any:
    """Its data, with just these dimensions. Whatever has an axis with no name goes by position."""
    dims = (labels_of(given, name) or Labels()).dims
    is_named = is_instance(given, "xarray", "Variable") or _is_labelled(given)
    if not (is_named or (isinstance(given, Expression) and _names_all(dims, given.ndim))):
        combined(name, [Labels(dims=tuple(sizes)), Labels(dims=dims)])  # for its refusal
        return given
    if not set(dims) <= set(sizes):
        raise ValueError(f"{name}: the dimensions {dims} are not among {tuple(sizes)}")
    if isinstance(given, Expression):
        moved = given.transpose([dims.index(dim) for dim in sizes if dim in dims])
        moved = moved[tuple(slice(None) if dim in dims else None for dim in sizes)]
        everywhere = np.broadcast_to(True, tuple(sizes.values()))
        return moved if moved.shape == everywhere.shape else np.where(everywhere, moved, moved)
    return getattr(given, "variable", given).set_dims(sizes).data


def _names_all(dims: Dims, rank: int) -> bool:
    return 0 < len(dims) == rank and None not in dims


def _group_name(by: Any) -> Hashable:
    return by.name if _is_labelled(by) and by.name else "group"
