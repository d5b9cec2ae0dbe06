"""Takes any argument apart: its numbers, which of them are missing, and what else it carries."""

from typing import Any

import numpy as np

from genlib.arrays.adapters import adapter_for
from genlib.arrays.metadata import Columns, Metadata, Unwrapped, combined
from genlib.arrays.places import is_foreign, place_of, refusal
from genlib.runtime.guard import imported

_NUMBERS = {bool, int, float, complex}


def unwrap(given: Any, operation: str) -> Unwrapped:
    """Each adapter takes off one wrapper, under which there may be another library's."""
    if type(given) is np.ndarray:
        return Unwrapped(given)
    if type(given) is Columns:
        values, mask, _ = _of_items(given, operation)
        return Unwrapped(np.asarray(values).T, None if mask is None else mask.T)
    if isinstance(given, list | tuple):
        return _of_items(given, operation)
    if hasattr(type(given), "_unwrapped"):  # an expression
        return given._unwrapped()  # type: ignore[no-any-return]
    adapter = adapter_for(given)
    if adapter is None and is_foreign(given):
        outer = imported("genlib.arrays.foreign").unwrapped(given)
    elif not (outer := adapter and adapter.unwrap(given, operation)):
        return Unwrapped(given)
    inner = unwrap(outer.values, operation)
    masks = [x.mask for x in (outer, inner) if x.mask is not None]
    mask = masks[0] | masks[1] if len(masks) > 1 else next(iter(masks), None)
    return Unwrapped(inner.values, mask, combined(operation, [outer.metadata, inner.metadata]))


def unmasked(given: Any, operation: str) -> Unwrapped:
    """For a use that has nowhere to keep a mask."""
    if (found := unwrap(given, operation)).mask is None:
        return found
    if place_of(found.mask) == "chunks":  # netCDF4 gives one whether or not anything is missing
        is_harmless = not imported("genlib").any(found.mask)
    else:
        is_harmless = isinstance(found.mask, np.ndarray | np.generic) and not found.mask.any()
    if not is_harmless:
        raise ignored_mask(operation)
    return Unwrapped(found.values, None, found.metadata)


def in_memory(values: Any) -> Any:
    """For a use that needs all of an array at once. Only what lies in chunks is changed."""
    return (
        imported("genlib").astype(values, values.dtype) if place_of(values) == "chunks" else values
    )


def ignored_mask(operation: str) -> TypeError:
    return TypeError(
        f"{operation} would ignore the mask, or read nulls as numbers; fill or drop those "
        "elements first"
    )


def _of_items(given: list[Any] | tuple[Any, ...], operation: str) -> Unwrapped:
    """NumPy would drop a mask, copy from a device or compute a graph."""
    others = set(map(type, given)) - _NUMBERS
    if not others or all(issubclass(kind, np.generic) for kind in others):
        return Unwrapped(given)
    items = [unwrap(item, operation) for item in given]
    items = [x._replace(values=in_memory(x.values), mask=in_memory(x.mask)) for x in items]
    for place in filter(None, (place_of(item.values) for item in items)):
        raise refusal(f"{operation} of a list", place)
    metadata: Metadata | None = combined(operation, [item.metadata for item in items])
    values = [item.values for item in items]
    if all(item.mask is None for item in items):
        return Unwrapped(values, None, metadata)
    masks = [np.broadcast_to(False if x is None else x, np.shape(v)) for v, x, _ in items]
    return Unwrapped(values, np.array(masks, bool), metadata)
