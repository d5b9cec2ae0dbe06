"""Arrow's arrays and tables, in any encoding, with their nulls."""

import sys
from typing import Any

from genlib.arrays.adapters.nulls import with_gaps
from genlib.arrays.metadata import Columns, Factors, Unwrapped
from genlib.runtime.guard import imported


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    arrow = sys.modules["pyarrow"]
    if isinstance(given, arrow.Table | arrow.RecordBatch):
        return Unwrapped(Columns(given.columns))
    if not isinstance(given, arrow.Array | arrow.ChunkedArray):
        return None
    # An encoding's own count of nulls leaves out those among its values.
    if arrow.types.is_dictionary(given.type):
        return Unwrapped(imported("pyarrow.compute").dictionary_decode(given))
    if arrow.types.is_run_end_encoded(given.type):
        return Unwrapped(imported("pyarrow.compute").run_end_decode(given))
    if given.null_count:
        is_null = given.is_null().to_numpy(zero_copy_only=False)
        return with_gaps(given.drop_null().to_numpy(zero_copy_only=False), is_null)
    values = given.to_numpy(zero_copy_only=False)
    values.flags.writeable = False  # it may be a copy, in which a write would be lost
    return Unwrapped(values)


def factored(given: Any) -> Unwrapped | None:
    arrow = sys.modules["pyarrow"]
    if not (
        isinstance(given, arrow.Array | arrow.ChunkedArray)
        and arrow.types.is_dictionary(given.type)
    ):
        return None
    whole = given.combine_chunks() if isinstance(given, arrow.ChunkedArray) else given
    if not whole.type.ordered or whole.dictionary.null_count:  # then it is only an encoding
        return None
    codes = whole.indices.cast(arrow.int64()).fill_null(-1).to_numpy()
    return Unwrapped(Factors(codes, whole.dictionary.to_numpy(zero_copy_only=False), True))
