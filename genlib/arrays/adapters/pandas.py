"""pandas' columns and tables, with their indexes and nulls."""

from typing import Any

import numpy as np

from genlib.arrays.adapters.nulls import with_gaps
from genlib.arrays.metadata import Columns, Factors, Metadata, Unwrapped
from genlib.arrays.places import is_instance


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if is_instance(given, "pandas", "DataFrame"):
        is_plain = all(isinstance(dtype, np.dtype) for dtype in given.dtypes)
        values = given.to_numpy() if is_plain else Columns(x.array for _, x in given.items())
        return Unwrapped(values, None, Metadata(indexes=tuple(given.axes)))
    if is_instance(given, "pandas", "Series"):
        return Unwrapped(_values(given), None, Metadata(indexes=(given.index,)))
    if is_instance(given, "pandas", "Index"):
        return Unwrapped(_values(given))
    if is_instance(given, "pandas.arrays", "ArrowExtensionArray"):
        return Unwrapped(given.__arrow_array__())
    if not is_instance(given, "pandas.api.extensions", "ExtensionArray"):
        return None
    # In one of NumPy's types, NaN is only a number.
    if is_instance(given, "pandas.arrays", "NumpyExtensionArray") or not given.isna().any():
        return Unwrapped(np.asarray(given))
    is_null = np.asarray(given.isna())
    return with_gaps(np.asarray(given[~is_null]), is_null)


def factored(given: Any) -> Unwrapped | None:
    if getattr(given, "ndim", 0) != 1:
        return None
    if getattr(given, "nlevels", 1) > 1:
        given = given.to_flat_index()
    values, metadata = getattr(given, "array", given), None
    if is_instance(given, "pandas", "Series"):
        metadata = Metadata(indexes=(given.index,))
    if is_instance(values, "pandas", "Categorical"):
        return Unwrapped(Factors(values.codes, values.categories.to_numpy(), True), None, metadata)
    if values.dtype.kind in "biufc":
        return None
    codes, names = values.factorize()
    return Unwrapped(Factors(codes, np.asarray(names), False), None, metadata)


def rewrap(like: Any, values: Any) -> Any:
    if not hasattr(like, "axes") or like.shape != values.shape:
        return None
    named = {"name": like.name} if like.ndim == 1 else {}
    return type(like)(values, *like.axes, copy=False, **named)


def _values(column: Any) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
