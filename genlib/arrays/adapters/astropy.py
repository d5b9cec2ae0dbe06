"""Astropy's quantities, masked arrays, table columns, `NDData` and sections."""

from typing import Any

import numpy as np

from genlib.arrays import foreign
from genlib.arrays.metadata import Metadata, Unwrapped
from genlib.arrays.places import is_instance


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if is_instance(given, "astropy.utils.masked", "Masked"):
        return Unwrapped(given.unmasked, _if_any(given.mask))
    if is_instance(given, "astropy.units", "Quantity"):
        return Unwrapped(given.view(np.ndarray), None, Metadata(given.unit))
    if is_instance(given, "astropy.nddata", "NDData"):
        return Unwrapped(given.data, _if_any(given.mask), Metadata(given.unit))
    if is_instance(given, "astropy.table.column", "BaseColumn"):  # whose data keeps any mask
        return Unwrapped(given.data, None, Metadata(given.unit))
    if type(given).__name__.endswith("Section"):  # of an image that is still in its file
        return foreign.unwrapped(given, getattr(given.hdu, "tile_shape", None))
    return None


def _if_any(mask: Any) -> np.ndarray | None:
    return np.asarray(mask, bool) if mask is not None and np.any(mask) else None
