"""NiBabel's proxies, whose first axis is the fastest."""

from typing import Any

from genlib.arrays import foreign
from genlib.arrays.metadata import Unwrapped
from genlib.arrays.places import is_foreign
from genlib.traversals.boxes import grown

# Elements. Each slice of a compressed file unpacks all that lies before it, so those are large.
_PLAIN_SLICE, _PACKED_SLICE = 1 << 20, 1 << 25


def unwrap(given: Any, operation: str) -> Unwrapped | None:
    if not is_foreign(given):
        return None
    is_packed = str(getattr(given, "file_like", "")).lower().endswith(("z", ".bz2", ".zst"))
    axes, most = range(len(given.shape)), _PACKED_SLICE if is_packed else _PLAIN_SLICE
    return foreign.unwrapped(given, grown([1] * len(axes), given.shape, axes, most))
