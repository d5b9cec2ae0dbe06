"""Clips about the median or the mean, by the standard deviation or the median absolute one.

What is kept is a range of values, and so of ranks: the keys are ordered once, and each round only
counts and sums. Settings are float64: how many spreads the two bounds lie from the centre, the
rounds, whether the last bounds readmit what earlier ones clipped, and whether the mean is the
centre. `traversals/order/long_clipping.py` takes the same steps over a slice too long for cache.
"""

import math
from typing import NamedTuple

from genlib import abi, lanes
from genlib.loops.order.deviations import median_distance_of
from genlib.loops.order.keys import column_slices, row_slices
from genlib.loops.order.points import points_for, reach
from genlib.loops.order.quantiles import within

_RUN = 16  # vectors that are summed plainly, before a compensated addition
_ROW_LANES = 4  # so that a row's sums stay in registers
_SCALE = 2.0**600  # brings the square of any deviation that needs it into range


class Kept(NamedTuple):
    mean: object  # a point, as the median is
    median: object
    std: object
    count: object  # type: ignore[assignment]
    below: object  # how many ranks come before those that are kept


@abi.traced
def _carried(sums, run):
    """Counts are exact. The sum of deviations and that of their squares each keep an error."""
    added = (a + b for a, b in zip(sums, run, strict=False))
    return *added, *(sums[n + 2] + lanes.sum_error(sums[n], run[n]) for n in (2, 3))


def _measurer(ordering, masked, down):
    """Each lane's count below `low`, and its count, sum and squares from there to `high`."""
    width, key, points = ordering.width, ordering.key, points_for(ordering)
    lanes_of_sums = width if down else _ROW_LANES

    def narrowed(x, half=width // 2):
        if half < lanes_of_sums:
            return x
        return narrowed(abi.excerpt(x, 0, half) + abi.excerpt(x, half, half), half // 2)

    @abi.traced
    def tightened(low, high):
        """The same bounds for float32 values, which are then compared before they are widened."""
        if ordering.size == 8:
            return low, high
        lower, upper = ordering.value(low), ordering.value(high)
        above, below = (
            ordering.to_value(ordering.to_key(x) + n) for x, n in ((lower, 1), (upper, -1))
        )
        return (
            lanes.where(lanes.float64(lower) < low, above, lower),
            lanes.where(lanes.float64(upper) > high, below, upper),
        )

    @abi.traced
    def take(run, tiles, at, n, size, low, high, centre, scale):
        x, wanted = ordering.read(masked, tiles, *((n, at) if down else (at, n * width)), size)
        exact = points.comparable(x)
        x = exact if ordering.size == 8 else x
        is_kept = wanted & (x >= low) & (x <= high)
        deviation = lanes.where(is_kept, points.deviation(exact, centre, scale, (low, high)), 0)
        below, up_to, total, squares = run
        below, up_to = below + key(wanted & (x < low)), up_to + key(wanted & (x <= high))
        return below, up_to, total + narrowed(deviation), squares + narrowed(deviation * deviation)

    @abi.traced
    def carried(sums, run):
        """A run counts single comparisons in lanes of their own width, which takes no shuffle."""
        counts = run[0], lanes.maximum(run[1] - run[0], 0)
        return _carried(sums, (*(lanes.float64(narrowed(x)) for x in counts), *run[2:]))

    @abi.loop
    def measure(tiles, at, size, length, low, high, centre, scale):
        zero, none = lanes.splat(lanes.float64(0), lanes_of_sums), lanes.splat(key(0), width)
        sums, steps = (zero, zero, zero, zero, zero, zero), length if down else -(-length // width)
        whole = (steps if size >= width else 0) if down else length // width
        low, high = tightened(low, high)
        for start in range(0, steps, _RUN):
            run, end = (none, none, zero, zero), min(start + _RUN, steps)
            for n in range(start, min(end, whole)):
                run = take(run, tiles, at, n, width, low, high, centre, scale)
            for n in range(max(start, whole), end):
                live = size if down else length - n * width
                run = take(run, tiles, at, n, live, low, high, centre, scale)
            sums = carried(sums, run)
        return finish(sums)

    @abi.traced
    def finish(sums):
        sums = sums[0], sums[1], sums[2] + sums[4], sums[3] + sums[5]
        return sums if down else tuple(map(lanes.sum, sums))

    return measure


@abi.traced
def _rescaled(count, total, squares, centre):
    """Where the sums hold their accuracy, and else the scale that would make them."""
    is_tiny = (squares < 2.0**-800) & (abs(centre) < 2.0**-300)
    is_sound = (squares < 2.0**1000) & ~is_tiny & (total / count * total <= 0.75 * squares)
    return is_sound | (count == 0), lanes.where(is_tiny, lanes.float64(_SCALE), 1 / _SCALE)


@abi.traced
def _moments(count, total, squares, centre, scale):
    shift = total / count
    variance = lanes.maximum((squares - total * shift) / count, 0)
    return (centre * scale + shift) / scale, lanes.sqrt(variance) / scale


def _describer(ordering, pair, measure):
    """Gives `median_of`, for a range of ranks, and `describe`, for what is between two bounds."""
    points = points_for(ordering)

    @abi.traced
    def middle(below, count, ranked):
        ranks = lanes.floor((count - 1) * 0.5), lanes.floor(count * 0.5)
        return tuple(within(below + rank, ranked) for rank in ranks)

    @abi.traced
    def halfway(keys, count):
        anchor, offset = points.halfway(*keys)
        return anchor, lanes.where(count > 0, offset, math.nan)

    @abi.loop
    def median_of(tiles, length, below, count, ranked):
        lower, upper = middle(below, count, ranked)
        return halfway(pair(tiles, length, lower, upper), count)

    @abi.loop
    def describe(tiles, at, size, length, ranked, low, high, centre):
        """Sums that are not sound are taken again about the median, and then to scale."""
        centre = centre[0], lanes.where(lanes.isfinite(centre[1]), centre[1], 0)
        median, scale, attempt = centre, ranked * 0 + 1, 0
        while True:
            sums = measure(tiles, at, size, length, low, high, centre, scale)
            below, count, total, squares = sums
            if attempt == 0:
                median = median_of(tiles, length, below, count, ranked)
            is_sound, better = _rescaled(count, total, squares, centre[1])
            if attempt == 2 or lanes.all_true(is_sound):
                mean, std = _moments(count, total, squares, centre[1], scale)
                return Kept((centre[0], mean), median, std, count, below)
            centre = lanes.where(is_sound, centre, median)
            scale = lanes.where(is_sound, scale, better) if attempt else scale
            attempt += 1

    return median_of, describe


def _bounder(ordering, pair, by_mad):
    """Gives the bounds that follow from what is kept."""
    points, median_distance = points_for(ordering), median_distance_of(ordering, pair)

    @abi.traced
    def around(settings, kept, spread):
        places = (settings.address + at for at in (0, 8, 32))
        lower, upper, is_mean = (lanes.load(place, lanes.float64, 1) for place in places)
        anchor, centre = lanes.where(is_mean != 0, kept.mean, kept.median)
        return points.bounds(anchor, *reach(centre, lower, upper, spread))

    @abi.traced
    def bounds_by_std(tiles, length, ranked, kept):
        return around(tiles[3], kept, kept.std)

    @abi.loop
    def bounds_by_mad(tiles, length, ranked, kept):
        spread = median_distance(tiles, length, ranked, kept.below, kept.count, kept.median)
        return around(tiles[3], kept, spread)

    return bounds_by_mad if by_mad else bounds_by_std


def _clip_kernel(ordering, slices, measure, width, by_mad):
    """The operands end with the settings; rows for the mean, median and std; and the counts."""
    (prepare, pair), points = slices, points_for(ordering)
    median_of, describe = _describer(ordering, pair, measure)
    bounds = _bounder(ordering, pair, by_mad)

    @abi.traced
    def widest():
        return tuple(lanes.splat(points.bound(x), width) for x in points.widest)

    @abi.traced
    def write(tiles, at, size, kept):
        results = points.rounded(*kept.mean), points.rounded(*kept.median), kept.std
        for row, x in enumerate(results):
            x = lanes.where(kept.count > 0, x, math.nan)
            abi.store(tiles[4], row, at, lanes.float64, x, size, False, "native")
        abi.store(tiles[5], 0, at, lanes.int64, lanes.int64(kept.count), size, False, "native")
        return lanes.any_true((kept.count == 0) & abi.live(width, size))

    @abi.kernel
    def clip(operands: int, length: int, count: int, flags: int):
        tiles, is_empty = abi.tiles(operands, 6), False
        rounds = lanes.first(lanes.load(tiles[3].address + 16, lanes.float64, 1))
        readmits = abi.peek(tiles[3].address + 24) != 0
        for at in range(0, count, width):
            ranked = prepare(tiles, at, count - at, length)[0]
            zero, turn, is_last = ranked * 0, 0, False
            centre = median_of(tiles, length, zero, ranked, ranked)
            kept, goes_on = Kept(centre, centre, zero, zero - 1, zero), zero == 0
            low, high = latest = widest()
            while True:
                new = describe(tiles, at, count - at, length, ranked, low, high, kept.median)
                has_changed = (new.count != kept.count) & (new.count > 0)
                kept = lanes.where(goes_on, new, kept)
                goes_on &= has_changed
                if is_last:
                    break
                if turn < rounds and lanes.any_true(goes_on):
                    latest = lanes.where(goes_on, bounds(tiles, length, ranked, kept), latest)
                    low, high = lanes.maximum(low, latest[0]), lanes.minimum(high, latest[1])
                    turn += 1
                    continue
                goes_on, is_last = (latest[0] < low) | (latest[1] > high), True
                if not (readmits and lanes.any_true(goes_on)):
                    break
                low, high = latest
            is_empty |= write(tiles, at, count - at, kept)
        return abi.EMPTY * is_empty

    return clip


def clip_row_kernel(ordering, masked, by_mad=False):
    slices, measure = row_slices(ordering, masked), _measurer(ordering, masked, False)
    return _clip_kernel(ordering, slices, measure, 1, by_mad)


def clip_column_kernel(ordering, masked, by_mad=False):
    slices, measure = column_slices(ordering, masked), _measurer(ordering, masked, True)
    return _clip_kernel(ordering, slices, measure, ordering.width, by_mad)


def moment_kernel(ordering, masked):
    """For a long slice: adds a tile to its part's six sums.

    The last operand has the two bounds, the centre's anchor and offset, and the scale.
    """
    measure, bound = _measurer(ordering, masked, False), points_for(ordering).bound

    @abi.traced
    def words(address, element, count):
        return tuple(lanes.load(address + 8 * n, element, 1) for n in range(count))

    @abi.kernel
    def moments(operands: int, rows: int, columns: int, flags: int):
        tiles = abi.tiles(operands, 4)
        low, high, anchor = words(tiles[3].address, bound, 3)
        offset, scale = words(tiles[3].address + 24, lanes.float64, 2)
        centre, sums = (anchor, offset), words(tiles[2].address, lanes.float64, 6)
        for row in range(rows):
            sums = _carried(sums, measure(tiles, row, 1, columns, low, high, centre, scale))
        lanes.store_fields(sums, tiles[2].address, 8, 0, 1)
        return 0

    return moments
