"""NumPy's masked arrays."""

from typing import Any

import numpy as np

from genlib.arrays.metadata import Metadata, Unwrapped


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not isinstance(given, np.ma.MaskedArray) or given.dtype.names:
        return None
    return Unwrapped(given.data, given.mask, Metadata(is_masked=True))
