"""Finds the elements that another library's array says are missing."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from genlib.storage.foreign import is_instance

_MASKED = [("astropy.utils.masked", "Masked"), ("astropy.nddata", "NDData")]
_PANDAS = [("pandas", "Series"), ("pandas", "Index"), ("pandas.api.extensions", "ExtensionArray")]
_ARROW = [("pyarrow", "Array"), ("pyarrow", "ChunkedArray")]


def check_unmasked(given: Any, operation: str) -> None:
    if is_instance(given, "numpy.ma", "MaskedArray"):
        raise TypeError(f"{operation} would ignore the mask; pass a.compressed() or a.filled(...)")
    if is_instance(given, "torch.masked", "MaskedTensor") or _has_mask(given):
        raise TypeError(f"{operation} would ignore the mask; fill the masked elements first")
    if _has_nulls(given):
        raise TypeError(f"{operation} would read nulls as numbers; drop or fill them first")


def split_mask(given: Any) -> tuple[Any, Any]:
    """The numbers, and which are missing; or `given` and None, for `check_unmasked` to judge."""
    if is_instance(given, "numpy.ma", "MaskedArray"):
        return given.data, given.mask
    if is_numpy_masked(given):
        like = given._meta.data
        mask = given.map_blocks(np.ma.getmaskarray, meta=like.astype(bool))
        return given.map_blocks(np.ma.getdata, meta=like), mask
    if _has_mask(given):
        return given.unmasked if hasattr(given, "unmasked") else given.data, given.mask
    if not _has_nulls(given):
        return given, None
    # Nulls lie in bitmaps, or behind private names, so these are copies.
    if _is_any(given, _PANDAS) and hasattr(given.dtype, "numpy_dtype"):
        return given.to_numpy(given.dtype.numpy_dtype, na_value=0), np.asarray(given.isna())
    if is_instance(given, "polars", "Series"):
        return given.fill_null(strategy="zero"), given.is_null()
    if is_instance(given, "polars", "DataFrame"):
        return given.fill_null(strategy="zero"), given.select(sys.modules["polars"].all().is_null())
    if _is_any(given, _ARROW):
        return given.fill_null(sys.modules["pyarrow"].scalar(0).cast(given.type)), np.asarray(
            given.is_null()
        )
    return given, None


def is_numpy_masked(given: Any) -> bool:
    """Whether it is an `np.ma` array, or a dask array of them."""
    is_chunked = is_instance(given, "dask.array", "Array")
    return is_instance(given._meta if is_chunked else given, "numpy.ma", "MaskedArray")


def _is_any(given: Any, classes: list[tuple[str, str]]) -> bool:
    return any(is_instance(given, *each) for each in classes)


def _has_mask(given: Any) -> bool:
    return _is_any(given, _MASKED) and bool(np.any(given.mask))


def _has_nulls(given: Any) -> bool:
    if _is_any(given, _PANDAS):  # in one of NumPy's types, NaN is only a number
        dtype = given.dtype
        is_plain = isinstance(dtype, np.dtype) or is_instance(
            given, "pandas.arrays", "NumpyExtensionArray"
        )
        return not is_plain and bool(np.any(given.isna()))
    if is_instance(given, "pandas", "DataFrame"):
        return any(_has_nulls(column) for _, column in given.items())
    if is_instance(given, "polars", "Series"):
        is_nested = given.dtype.is_nested() and len(given)
        return bool(given.null_count() or (is_nested and _has_nulls(given.explode())))
    if is_instance(given, "polars", "DataFrame"):
        return any(map(_has_nulls, given.get_columns()))
    if _is_any(given, [("pyarrow", "Table"), ("pyarrow", "RecordBatch")]):
        return any(map(_has_nulls, given.columns))
    return _is_any(given, _ARROW) and bool(given.null_count)
