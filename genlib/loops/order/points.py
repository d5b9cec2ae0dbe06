"""Centres and bounds that keep the digits of the values, as `traversals/order/points.py` does.

A point, such as a mean, is an anchor and a float64 offset from it. The anchor of 64-bit integers is
a key among them, so only their differences are rounded; and a bound is a key too. Floats need no
anchor, and their bounds are float64.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from genlib import abi, lanes
from genlib.loops.order.quantiles import interpolated

_LARGEST = sys.float_info.max
_WIDEST_KEYS = -(2**63), 2**63 - 1
_NEAR_ZERO = 2**32  # a smaller median has zero as its anchor, and so the results that floats give
# A small integer that is added to this float's bits is added to its value. Few CPUs can convert
# 64-bit integers as quickly.
_BIAS, _BIAS_BITS, _SMALL = 1.5 * 2**52, 0x4338 << 48, 2**51


class Points(NamedTuple):
    bound: Callable[..., Any]  # the type of bounds and anchors
    widest: tuple[Any, ...]  # the bounds that take in every finite value
    comparable: Callable[..., Any]  # a value, as a bound
    deviation: Callable[
        ..., Any
    ]  # of such a value from a point, at a scale that keeps its square in range
    halfway: Callable[..., Any]  # the point between two keys
    bounds: Callable[..., Any]  # that take in just what lies between two offsets from an anchor
    rounded: Callable[..., Any]  # a point, as a float64


def points_for(ordering):
    return _float_points(ordering) if ordering.has_nan else _integer_points(ordering)


def _float_points(ordering):
    def deviation(x, centre, scale=1, bounds=None):
        return x * scale - centre[1] * scale

    def halfway(low, high):
        half = lanes.splat(lanes.float64(0.5), low.value.width)
        return half * 0, interpolated(ordering, low, high, half)

    def bounds(anchor, lower, upper):
        return lower, upper

    def rounded(anchor, offset):
        return offset

    widest = -_LARGEST, _LARGEST
    return Points(lanes.float64, widest, lanes.float64, deviation, halfway, bounds, rounded)


def _distance(a, b):
    """Between two keys. It always fits in an unsigned integer."""
    return lanes.uint64(lanes.where(a < b, b - a, a - b))


def _difference(a, b):
    """Of two keys, rounded once."""
    size = lanes.float64(_distance(a, b))
    return lanes.where(a < b, -size, size)


def _small_difference(a, b):
    return lanes.view(a + (_BIAS_BITS - b), lanes.float64) - _BIAS


def _moved(key, steps):
    """By a whole float, but no further than the keys go."""

    def saturated():
        room = _distance(key, lanes.where(steps < 0, *map(lanes.int64, _WIDEST_KEYS)))
        size = lanes.int64(lanes.minimum(lanes.uint64(abs(steps)), room))
        return lanes.where(steps < 0, key - size, key + size)

    moved = key + (lanes.view(steps + _BIAS, lanes.int64) - _BIAS_BITS)
    return abi.unless((abs(steps) < _SMALL) & ((moved < key) == (steps < 0)), moved, saturated)


def _integer_points(ordering):
    def deviation(x, centre, scale=1, bounds=None):
        """It may be wrong outside the `bounds`. Only zeros are ever given a scale."""
        anchor, offset = centre
        if bounds is None:
            return _difference(x, anchor) - offset
        is_small = lanes.maximum(*(_distance(bound, anchor) for bound in bounds)) < _SMALL
        small = _small_difference(x, anchor)
        return abi.unless(is_small, small, lambda: _difference(x, anchor)) - offset

    def halfway(low, high):
        middle = (low & high) + ((low ^ high) >> 1)
        zero = ordering.to_key(ordering.value(0))
        anchor = lanes.where(_distance(middle, zero) < _NEAR_ZERO, zero, middle)
        offset = _small_difference(middle, anchor)
        return anchor, lanes.where((low ^ high) & 1 == 1, offset + 0.5, offset)

    def bounds(anchor, lower, upper):
        return _moved(anchor, lanes.ceil(lower)), _moved(anchor, lanes.floor(upper))

    def rounded(anchor, offset):
        nearest, rest = ordering.doubles(ordering.to_value(anchor))
        return nearest + (rest + offset)

    return Points(lanes.int64, _WIDEST_KEYS, ordering.to_key, deviation, halfway, bounds, rounded)


def reach(centre, lower, upper, spread):
    """The finite offsets that are so many spreads below and above a centre."""
    ends = centre - lower * spread, centre + upper * spread

    def without_overflow():
        halves = centre * 0.5 - lower * (spread * 0.5), centre * 0.5 + upper * (spread * 0.5)
        low, high = (
            lanes.where(lanes.isfinite(end), end, half * 2)
            for end, half in zip(ends, halves, strict=True)
        )
        return lanes.fmax(low, -_LARGEST), lanes.fmin(high, _LARGEST)

    return abi.unless(ends[1] - ends[0] < math.inf, ends, without_overflow)
