"""The edges of a histogram's bins. Numbers here are Python's, which compare exactly."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Ends = tuple[float, float]  # either may be an int

WHOLE_DOUBLES = 1 << 53  # float64 has every integer up to this
_LARGEST = sys.float_info.max


class Bins(NamedTuple):
    edges: np.ndarray  # float64 or integers; objects only if neither holds them all
    even_over: Ends | None = None  # the inner edges are those of `np.linspace` over these

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    def density(self, counts: np.ndarray) -> np.ndarray:
        # The difference of two integers in order always fits in an unsigned one.
        edges = self.edges.astype(np.uint64) if self.edges.dtype.kind in "iu" else self.edges
        density: np.ndarray = counts / np.diff(edges).astype(np.float64) / counts.sum()
        return density


def bins_of_extent(count: int, extent: Ends | None) -> Bins:
    """Even bins that hold the values, made wider if float64 could not tell them apart."""
    low, high = extent or (0, 1)
    low, high = double_at_most(low), double_at_least(high)
    margin = 0.5 if low == high else 0
    while True:
        bins = _even(count, max(low - margin, -_LARGEST), min(high + margin, _LARGEST))
        if _increase(bins.edges):
            return bins
        margin = max(2 * margin, count * math.ulp(max(-low, high)))


def bins_of_range(count: int, low: float, high: float, value_type: np.dtype) -> Bins:
    """Even bins over a range that was asked for, of values of that type."""
    are_floats = value_type.kind == "f"
    if low == high:
        bins = bins_of_extent(count, (low, high))
    elif are_floats:
        bins = _even(count, float(low), float(high))
    else:
        bins = _even(count, double_at_most(low), double_at_least(high))
        if bins.even_over != (low, high) or not _increase(bins.edges):
            bins = _even_integers(count, low, high) or bins
    if not _increase(bins.edges):
        raise ValueError(
            f"histogram: {count} bins cannot be told apart in a range from {low} to {high}"
        )
    if are_floats:  # float32's 0.3 is above float64's, and is meant to be inside
        bins.edges[0] = min(bins.edges[0], _nearest(bins.edges[0], value_type))
        bins.edges[-1] = max(bins.edges[-1], _nearest(bins.edges[-1], value_type))
    return bins


def exact_array(numbers: Sequence[float]) -> np.ndarray:
    if all(isinstance(x, int) for x in numbers) and (dtype := _integer_type(numbers)):
        return np.array(numbers, dtype)
    are_doubles = all(isinstance(x, float) or float(x) == x for x in numbers)
    return np.array(numbers, np.float64 if are_doubles else object)


def double_at_least(number: float) -> float:
    nearest = float(number)
    return math.nextafter(nearest, math.inf) if nearest < number else nearest


def double_at_most(number: float) -> float:
    nearest = float(number)
    return math.nextafter(nearest, -math.inf) if nearest > number else nearest


def _even(count: int, first: float, last: float) -> Bins:
    scale = 1 if last - first < math.inf else 4
    edges = np.arange(count + 1.0)
    edges[:-1] *= (last / scale - first / scale) / count
    edges += first / scale
    if scale > 1:
        edges[:-1] *= scale
    edges[0], edges[-1] = first, last
    return Bins(edges, (first, last))


def _even_integers(count: int, first: float, last: float) -> Bins | None:
    """Each edge is the first integer of its bin."""
    if not (isinstance(first, int) and isinstance(last, int)):
        return None
    if (dtype := _integer_type([first, last])) is None:
        return None
    step, rest = divmod(last - first, count)
    numbers = np.arange(count + 1, dtype=np.uint64)
    offsets = numbers * step + (numbers * rest + (count - 1)) // count
    return Bins((offsets + first % 2**64).view(dtype))


def _integer_type(numbers: Sequence[float]) -> type[np.integer] | None:
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
            return dtype
    return None


def _nearest(number: float, value_type: np.dtype) -> float:
    """In that float type, unless it is beyond its range."""
    with np.errstate(all="ignore"):
        nearest = float(value_type.type(number))
    return nearest if math.isfinite(nearest) else number


def _increase(edges: np.ndarray) -> bool:
    return bool((edges[:-1] < edges[1:]).all())
