"""The median distance of the kept values from their median.

Where their keys are at hand, it is found among the ranks with no second ordering. A long slice's
distances are a formula of its values, and are ranked like any others.
"""

import math

from genlib import abi, lanes
from genlib.loops.order.bins import table_kernel
from genlib.loops.order.points import points_for
from genlib.loops.order.quantiles import between, within


def median_distance_of(ordering, pair):
    """The nearer half of the values are neighbours in rank, so a bisection finds the first."""
    points = points_for(ordering)

    @abi.traced
    def deviation_of(key, median):
        return points.deviation(points.comparable(ordering.to_value(key)), median)

    @abi.traced
    def held(rank, ranked):
        return within(rank, ranked)

    @abi.loop
    def deviation_at(tiles, length, ranked, median, rank):
        rank = held(rank, ranked)
        return deviation_of(pair(tiles, length, rank, rank)[0], median)

    @abi.traced
    def narrowed(first, last, probe, leaving, entering):
        moves = -leaving > entering
        halves = lanes.where(moves, probe + 1, first), lanes.where(moves, last, probe)
        return lanes.where(first < last, halves, (first, last))

    @abi.traced
    def middle_distance(farthest, next_farthest, count, half):
        halfway = between(farthest, next_farthest, count * 0 + 0.5)
        return lanes.where(2 * half == count, halfway, farthest)

    @abi.loop
    def median_distance(tiles, length, ranked, below, count, median):
        half, end = lanes.ceil(count * 0.5), below + count
        first, last = below, end - half
        while lanes.any_true(first < last):
            probe = lanes.floor((first + last) * 0.5)
            leaving = deviation_at(tiles, length, ranked, median, probe)
            entering = deviation_at(tiles, length, ranked, median, probe + half)
            first, last = narrowed(first, last, probe, leaving, entering)
        # The middle distances: the farthest in that half, and the nearest beside it.
        farthest = count * 0
        next_farthest = farthest + math.inf
        for side in range(2):
            inner = first + (half - 1) * side
            outer = inner + (2 * side - 1)
            inside = abs(deviation_at(tiles, length, ranked, median, inner))
            outside = abs(deviation_at(tiles, length, ranked, median, outer))
            farthest = lanes.maximum(farthest, inside)
            is_nearer = (outer >= below) & (outer < end) & (outside < next_farthest)
            next_farthest = lanes.where(is_nearer, outside, next_farthest)
        return middle_distance(farthest, next_farthest, count, half)

    return median_distance


def distance_kernel(ordering):
    """Each value's float64 distance from a point, or NaN outside two bounds.

    The table is the bounds, the anchor and the offset.
    """
    points = points_for(ordering)

    @abi.traced
    def distance(x, table, numbers):
        low, high, anchor, offset = numbers
        x = points.comparable(x)
        found = abs(points.deviation(x, (anchor, lanes.view(offset, lanes.float64))))
        return lanes.where((x >= low) & (x <= high), found, math.nan)

    return table_kernel(ordering, distance, points.bound, 4, lanes.float64)
