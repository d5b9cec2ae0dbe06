"""Polars' columns and tables, with their nulls."""

from typing import Any

from genlib.arrays.adapters.nulls import with_gaps
from genlib.arrays.metadata import Columns, Unwrapped
from genlib.arrays.places import is_instance


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if is_instance(given, "polars", "DataFrame"):
        return Unwrapped(Columns(given.get_columns()))
    if not is_instance(given, "polars", "Series"):
        return None
    if is_instance(given.dtype, "polars", "Array"):  # whose rows are an axis
        flat = given.reshape((-1,))
        if given.null_count() or flat.null_count():
            raise TypeError(f"{operation} would read nulls in {given.dtype} as numbers; fill them")
        unwrap(flat, operation)  # for its refusal
    elif given.dtype.is_nested():
        raise TypeError(
            f"{operation} takes a column of numbers, not {given.dtype}; unnest it first"
        )
    if not given.null_count():
        return Unwrapped(given.to_numpy())
    return with_gaps(given.drop_nulls().to_numpy(), given.is_null().to_numpy())


def rewrap(like: Any, values: Any) -> Any:
    is_alike = is_instance(like, "polars", "Series") and like.shape == values.shape
    return type(like)(like.name, values) if is_alike else None
