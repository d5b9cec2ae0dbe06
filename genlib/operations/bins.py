"""Checks a histogram's `bins` and `range`. Integers among them stay exact."""

import math
import sys
from typing import Any

import numpy as np

from genlib.arrays.unwrapping import unmasked
from genlib.operations.options import as_reals, at_least
from genlib.runtime.format import named
from genlib.traversals.groups import MAX_GROUPS
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.edges import WHOLE_DOUBLES, Bins, Ends, exact_array

_NAME = "histogram"


def as_bins(given: Any) -> Bins | int:
    if isinstance(given, str):
        raise TypeError(f"{_NAME}: bins must be a number or the edges; {given!r} is not offered")
    given = unmasked(given, f"{_NAME}: bins").values
    is_row = isinstance(given, list | tuple)
    if type(given) is int or not (is_row or np.ndim(given)):
        return checked_count(_NAME, at_least(_NAME, "bins", given, 1))
    checked_count(_NAME, len(given) - 1)
    edges = _as_exact("bins", given)
    if edges.ndim != 1 or len(edges) < 2:
        raise ValueError(
            f"{_NAME}: bins must be a row of two or more edges, not of shape {edges.shape}"
        )
    with np.errstate(invalid="ignore"):  # which NaN among objects would raise
        is_in_order = edges[:-1] <= edges[1:]
    for n in np.flatnonzero(~is_in_order)[:1]:
        raise ValueError(f"{_NAME}: bins must increase, but {edges[n + 1]} follows {edges[n]}")
    return Bins(edges)


def as_range(given: Any) -> Ends:
    is_row = isinstance(given, tuple | list)  # whose integers stay so, even beside a float
    if (len(given) == 2) if is_row else (np.shape(given) == (2,)):
        low, high = map(_end_of_range, given if is_row else _as_exact("range", given))
        if -sys.float_info.max <= low <= high <= sys.float_info.max:
            return low, high
    raise ValueError(f"{_NAME}: range must be two finite numbers in order, not {given!r}")


def checked_count(name: str, count: int) -> int:
    if count > MAX_GROUPS:
        raise ValueError(f"{name}: there may be {MAX_GROUPS} bins, not {count}")
    return count


def _end_of_range(given: Any) -> float:
    """It is NaN if it is not one number."""
    if type(given) in (int, float):
        return given  # type: ignore[no-any-return]
    number = _as_exact("range", given)
    return math.nan if number.ndim else number.item()


def _as_exact(keyword: str, given: Any) -> np.ndarray:
    """Doubles or integers; even those of a list that has floats too."""
    if isinstance(given, list | tuple) and any(map(_is_large_integer, given)):
        numbers = [x if type(x) is int else _as_exact(keyword, x).item() for x in given]
        if any(type(x) is int and abs(x) > sys.float_info.max for x in numbers):
            raise ValueError(f"{_NAME}: {keyword} has an integer beyond the range of float64")
        return exact_array(numbers)
    source = as_reals(_NAME, keyword, given)
    is_integer = source.format.value.kind in "iu"
    return converted(source, source.format.decoded if is_integer else named("float64"))


def _is_large_integer(number: Any) -> bool:
    return isinstance(number, int | np.integer) and abs(int(number)) > WHOLE_DOUBLES
