"""Nulls lie in bitmaps, or behind private names, so a column that has any is copied."""

import numpy as np

from genlib.arrays.metadata import Unwrapped


def with_gaps(present: np.ndarray, is_null: np.ndarray) -> Unwrapped:
    values = np.zeros(len(is_null), present.dtype)
    values[~is_null] = present
    return Unwrapped(values, is_null)
