"""Polars' columns and tables, with their nulls."""

from typing import Any

from genlib.arrays.adapters.nulls import with_gaps
from genlib.arrays.metadata import Columns, Factors, Unwrapped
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


def factored(given: Any) -> Unwrapped | None:
    """A Categorical's own order is that of its text, so only an Enum has one to keep."""
    if not (is_instance(given, "polars", "Series") and is_instance(given.dtype, "polars", "Enum")):
        return None
    codes = given.to_physical().cast(int).fill_null(-1).to_numpy()
    return Unwrapped(Factors(codes, given.dtype.categories.to_numpy(), True))


def rewrap(like: Any, values: Any) -> Any:
    is_alike = is_instance(like, "polars", "Series") and like.shape == values.shape
    return type(like)(like.name, values) if is_alike else None
