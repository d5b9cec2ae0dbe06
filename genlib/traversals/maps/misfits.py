"""Names the value that did not fit. A kernel only says that there was one."""

from __future__ import annotations

from collections.abc import Callable

from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape


def first_misfit(shape: Shape, fails: Callable[[tuple[slice, ...]], object]) -> tuple[slice, ...]:
    """Bisects to the first element, in C order. `fails` is given slices of the leading axes."""
    index: tuple[slice, ...] = ()
    for extent in shape:
        low, high = 0, extent
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if fails((*index, slice(low, middle))) else (middle, high)
        index += (slice(low, high),)
    return index


def overflow_error(value: object, index: Shape, to: Format) -> OverflowError:
    place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
    error = OverflowError(f"the value {value}{place} does not fit in {to.name}")
    vars(error)["_misfit"] = value, index, to
    return error
