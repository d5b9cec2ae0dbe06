"""netCDF4's variables, which mask and scale what they read."""

from typing import Any

import numpy as np

from genlib.arrays.metadata import Unwrapped


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not type(given).__name__.endswith("Variable"):  # that of an MFDataset is private
        return None
    values = given[...]
    return Unwrapped(values if np.ma.is_masked(values) else np.ma.getdata(values))
