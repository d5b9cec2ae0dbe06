"""netCDF4's variables, which mask and scale what they read."""

from typing import Any

from genlib.arrays import foreign
from genlib.arrays.metadata import Unwrapped


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if type(given).__name__ == "Variable":
        return foreign.unwrapped(given, given.chunking(), given.mask)
    # That of an MFDataset is private.
    return foreign.unwrapped(given, None, True) if type(given).__name__ == "_Variable" else None
