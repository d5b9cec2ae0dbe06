"""Arrow's arrays and tables, in any encoding, with their nulls."""

import sys
from typing import Any

from genlib.arrays.adapters.nulls import with_gaps
from genlib.arrays.metadata import Columns, Unwrapped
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
