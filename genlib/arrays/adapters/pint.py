"""Pint's quantities."""

from typing import Any

from genlib.arrays.metadata import Metadata, Unwrapped


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not hasattr(type(given), "magnitude"):
        return None
    return Unwrapped(given.magnitude, None, Metadata(given.units))
