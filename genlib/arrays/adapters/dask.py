"""Dask's arrays, whose chunks may be masked."""

import sys
from typing import Any

import numpy as np

from genlib.arrays.metadata import Metadata, Unwrapped
from genlib.arrays.places import is_instance
from genlib.runtime.planning.axes import Shape


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not (
        is_instance(given, "dask.array", "Array") and isinstance(given._meta, np.ma.MaskedArray)
    ):
        return None
    like = given._meta.data
    mask = given.map_blocks(np.ma.getmaskarray, meta=like.astype(bool))
    return Unwrapped(given.map_blocks(np.ma.getdata, meta=like), mask, Metadata(is_masked=True))


def reshaped(array: Any, whole: Shape, shape: Shape) -> Any:
    """An operand of an expression that has the shape `whole`, and some elements."""
    full = array.rechunk(tuple(tuple(filter(None, sizes)) for sizes in array.chunks))
    return sys.modules["dask.array"].broadcast_to(full, whole).reshape(shape)
