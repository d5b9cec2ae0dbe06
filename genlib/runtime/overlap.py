"""Whether arrays share memory."""

import numpy as np

from genlib.runtime.planning.axes import broadcast_strides

# Deciding overlap exactly is NP-complete. Past this effort, assume the worst.
_EFFORT = 10_000


def address_of(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


def overlaps(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return np.may_share_memory(a, b) and np.shares_memory(a, b, max_work=_EFFORT)  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def holds_blocks(array: np.ndarray) -> bool:
    """Then its dtype is a record, and its items are not the elements."""
    return array.dtype.names is not None


def is_laid_like(target: np.ndarray, source: np.ndarray) -> bool:
    if holds_blocks(source) or holds_blocks(target):
        return False
    if source.strides == target.strides and source.shape == target.shape:
        return target.itemsize == source.itemsize
    strides = [broadcast_strides(a.shape, a.strides, target.shape) for a in (target, source)]
    return strides[0] == strides[1] and target.itemsize == source.itemsize


def coincide(target: np.ndarray, source: np.ndarray) -> bool:
    """Whether each element of `source` lies exactly where its result will."""
    return is_laid_like(target, source) and address_of(target) == address_of(source)
