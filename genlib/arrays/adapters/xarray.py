"""xarray's arrays, with their dimensions and coordinates."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from genlib.arrays.metadata import Metadata, Unwrapped
from genlib.arrays.places import is_instance
from genlib.runtime.guard import imported


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if is_instance(given, "xarray", "Variable"):
        return Unwrapped(_data(given), None, Metadata(dims=given.dims))
    if not is_data_array(given):
        return None
    indexed = given.xindexes
    indexes = tuple(given.get_index(dim) if dim in indexed else None for dim in given.dims)
    return Unwrapped(_data(given.variable), None, Metadata(dims=given.dims, indexes=indexes))


def _data(variable: Any) -> Any:
    """`data` would load one that is still in its file, and keep it."""
    if variable._in_memory or variable.chunks is not None or variable.dtype.kind not in "biufc":
        return variable.data
    stated = variable.encoding.get("preferred_chunks", {})
    chunk = [stated.get(dim, 1) for dim in variable.dims]
    return imported("genlib.arrays.foreign").unwrapped(variable, chunk).values


def is_data_array(given: Any) -> bool:
    return is_instance(given, "xarray", "DataArray")


def coordinates(
    arguments: Sequence[Any], indexes: Mapping[Hashable, Any], replaced: set[Hashable]
) -> Any:
    """Those of the DataArrays, and any other `indexes`, on the axes that stay."""
    xarray, arrays = sys.modules["xarray"], [x for x in arguments if is_data_array(x)]
    variables = {
        key: coordinate.variable
        for x in reversed(arrays)
        for key, coordinate in x.coords.items()
        if not replaced.intersection(coordinate.dims)
    }
    own = {key: x.xindexes[key] for x in arrays for key in x.xindexes if key in variables}
    found = xarray.Coordinates(variables, own)
    for dim, index in indexes.items():
        if index is not None and dim not in (*replaced, *found):
            of_levels = xarray.Coordinates.from_pandas_multiindex
            found.update(of_levels(index, dim) if index.nlevels > 1 else {dim: (dim, index)})
    return found


def labelled(
    values: Any, dims: Sequence[Hashable], coords: Any, added: Mapping[Hashable, Any], name: Any
) -> Any:
    array = sys.modules["xarray"].DataArray(values, coords, dims).assign_coords(added)
    array.name = name  # which a dask array's own would stand in for
    return array
