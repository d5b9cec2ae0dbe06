"""unyt's arrays."""

from typing import Any

import numpy as np

from genlib.arrays.metadata import Metadata, Unwrapped


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not isinstance(given, np.ndarray):
        return None
    return Unwrapped(given.view(np.ndarray), None, Metadata(given.units))  # type: ignore[attr-defined]
