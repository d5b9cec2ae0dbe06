"""The centres and bounds of a long slice that is clipped, as `_points.py` has them for kernels."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime.format import Format
from genlib.traversals.order.passes import call
from genlib.traversals.order.quantile_methods import METHODS

_LARGEST = sys.float_info.max
_LEAST_KEY, _GREATEST_KEY = -(1 << 63), (1 << 63) - 1
_NEAR_ZERO = 1 << 32  # as in the kernels
_MEDIAN = METHODS["linear"].settings(np.array([0.5]), skips_nan=True)

Bounds = tuple[float, float]  # of integers, they are keys


class Point(NamedTuple):
    anchor: int  # a key, which floats do not use
    offset: float


NOWHERE = Point(0, math.nan)


class Points(NamedTuple):
    """The arithmetic for values that are read as `to`."""

    to: Format

    @property
    def are_floats(self) -> bool:
        return self.to.value.kind == "f"

    @property
    def widest(self) -> Bounds:
        return (-_LARGEST, _LARGEST) if self.are_floats else (_LEAST_KEY, _GREATEST_KEY)

    @property
    def _zero_key(self) -> int:
        return _LEAST_KEY if self.to.value.kind == "u" else 0

    def halfway(self, keys: Sequence[int]) -> Point:
        if self.are_floats:
            median = np.empty(1)
            call(self.to, "blend", _MEDIAN, np.array(keys), np.array([0.5]), median)
            return Point(0, float(median[0]))
        middle, is_odd = divmod(sum(keys), 2)
        anchor = self._zero_key if abs(middle - self._zero_key) < _NEAR_ZERO else middle
        return Point(anchor, middle - anchor + is_odd / 2)

    def around(self, centre: Point, lower: float, upper: float, spread: float) -> Bounds:
        """What takes in so many spreads below and above the centre."""
        low = max(-_LARGEST, _reached(centre.offset, -lower, spread))  # in this order, NaN loses
        high = min(_LARGEST, _reached(centre.offset, upper, spread))
        if self.are_floats:
            return low, high
        return _moved(centre.anchor, math.ceil(low)), _moved(centre.anchor, math.floor(high))

    def rounded(self, point: Point) -> float:
        if self.are_floats:
            return point.offset
        value = point.anchor - self._zero_key
        return float(value) + (value - int(float(value)) + point.offset)

    def table(self, bounds: Bounds, centre: Point, scale: float = 1) -> np.ndarray:
        """As the kernels of moments and distances read it."""
        exact = np.array([*bounds, centre.anchor], np.float64 if self.are_floats else np.int64)
        floats = np.array([centre.offset, scale], np.float64)
        return np.concatenate([exact.view(np.int64), floats.view(np.int64)])


def _reached(centre: float, sigmas: float, spread: float) -> float:
    near = centre + sigmas * spread
    return near if math.isfinite(near) else (centre * 0.5 + sigmas * (spread * 0.5)) * 2


def _moved(key: int, steps: int) -> int:
    return min(max(key + steps, _LEAST_KEY), _GREATEST_KEY)
