"""From a count to two ranks and a fraction, and from the keys of those ranks to a result.

`traversals/order/quantile_methods.py` reduces each of NumPy's methods to a few numbers.

Settings are float64: a `Method`, and then each quantile, its offset and its percentage.
"""

import math
from typing import NamedTuple

from genlib import abi, lanes
from genlib.loops.order.keys import column_slices, row_slices
from genlib.loops.order.sorting import LINE

_NOTED = 16  # quantiles whose positions in a full slice are worked out once for a whole tile
_NOTED_BYTES = 24 * _NOTED
_ABOVE_ZERO, _BELOW_ONE = math.nextafter(0, 1), math.nextafter(1, 0)


class Method(NamedTuple):
    quantiles: object
    picks: object  # whether a result is an element, of its own type, rather than a float64
    skips_nan: object
    shortens: object  # the position is `(count - shortens) * q + offset - lowers`
    lowers: object
    rounds: object
    steps: object  # whether the fraction is one of the next two
    on_element: object
    between: object
    in_percent: object
    # For a percentage p, in whole numbers: `((parts * count + extra) * p / 100 + start) / parts`.
    parts: object
    extra: object
    start: object


def method_of(settings):
    numbers = range(len(Method._fields))
    return Method(*(lanes.load(settings.address + 8 * n, lanes.float64, 1) for n in numbers))


@abi.traced
def _count_and_kind(settings):
    method = method_of(settings)
    return lanes.first(lanes.int64(method.quantiles)), lanes.any_true(method.picks != 0)


def _rounded(method, at):
    return lanes.where(method.rounds != 0, lanes.rint(at), at) - method.lowers


def _at_quantile(method, count, q, offset):
    """The rank before the position, and the fraction of the way to the next."""
    at = _rounded(method, (count - method.shortens) * q + offset)
    lower = lanes.floor(at)
    return lower, at - lower


def _at_percentage(method, count, p):
    """The same, for the exact p / 100.

    Ranks change only at whole and half positions. The percentage of the nearest such mark is a
    quotient of whole numbers, so it is rounded once, and `p` compares with it as the exact numbers
    would. Where it rounds to `p`, that is what `p` stands for, as 99.9 does for 999 in 1000.
    """
    slope, unit = method.parts * count + method.extra, method.parts * 100
    scaled, start = slope * p, method.start * 100
    mark = lanes.rint((scaled + start) * (2 / unit)) * 0.5
    marked = (mark * unit - start) / slope
    beside = lanes.where(p > marked, mark + 0.25, lanes.where(p < marked, mark - 0.25, mark))
    at = _rounded(method, beside)  # it has the exact position's ranks
    lower = lanes.floor(at)
    fraction = (scaled - ((lower + method.lowers) * unit - start)) / unit
    fraction = lanes.minimum(lanes.maximum(fraction, _ABOVE_ZERO), _BELOW_ONE)
    return lower, lanes.where((beside == mark) | (method.rounds != 0), at - lower, fraction)


@abi.traced
def position(settings, number, ranked, wanted):
    """The fraction is NaN where there is no result. An element has both ranks."""
    method, place = method_of(settings), settings.address + 8 * len(Method._fields) + 24 * number
    q, offset, percentage = (lanes.load(place + at, lanes.float64, 1) for at in (0, 8, 16))
    lower, fraction = abi.unless(
        method.in_percent == 0,
        _at_quantile(method, ranked, q, offset),
        lambda: _at_percentage(method, ranked, percentage),
    )
    stepped = lanes.where(fraction == 0, method.on_element, method.between)
    fraction = lanes.where(method.steps != 0, stepped, fraction)
    ranks = (lanes.where(moves, lower + 1, lower) for moves in (fraction == 1, fraction > 0))
    is_known = (ranked > 0) & ((ranked == wanted) | (method.skips_nan != 0))
    return *(within(rank, ranked) for rank in ranks), lanes.where(is_known, fraction, math.nan)


def within(rank, count):
    rank = lanes.where(rank < count - 1, rank, count - 1)
    return lanes.where(rank > 0, rank, 0)


def counted(settings, ranked, wanted):
    return lanes.where(method_of(settings).skips_nan != 0, ranked, wanted)


@abi.traced
def _is_empty(settings, ranked, wanted, live):
    return lanes.any_true(live & (counted(settings, ranked, wanted) == 0))


def between(a, b, fraction):
    """From the nearer end, as NumPy does; but halfway, rounded once."""
    gap = b - a
    near = lanes.where(fraction < 0.5, a + gap * fraction, b - gap * (1 - fraction))
    near = lanes.where(fraction == 0.5, (a + b) * 0.5, near)
    return abi.unless(abs(near) < math.inf, near, lambda: a * (1 - fraction) + b * fraction)


def interpolated(ordering, low, high, fraction):
    lows, highs = (ordering.doubles(ordering.to_value(key)) for key in (low, high))

    def blended():
        near, *rest = (between(a, b, fraction) for a, b in zip(lows, highs, strict=True))
        return near + rest[0] if rest else near

    return abi.unless(low == high, lows[0], blended)


def as_double(ordering, low, high, fraction):
    return lanes.where(fraction == fraction, interpolated(ordering, low, high, fraction), math.nan)


def as_element(ordering, low, high, fraction):
    """Between two integers, it is rounded toward zero."""
    x = ordering.to_value(low)
    if ordering.has_nan:
        return lanes.where(fraction == fraction, x, math.nan)

    def truncated():
        near = ordering.value(interpolated(ordering, low, high, fraction))
        return lanes.minimum(lanes.maximum(near, x), ordering.to_value(high))

    return lanes.where(fraction == fraction, abi.unless(low == high, x, truncated), 0)


def _writer(ordering):
    @abi.traced
    def write_element(results, row, column, size, low, high, fraction):
        x = as_element(ordering, low, high, fraction)
        abi.store(results, row, column, ordering.value, x, size, False, "native")

    @abi.traced
    def write_double(results, row, column, size, low, high, fraction):
        x = as_double(ordering, low, high, fraction)
        abi.store(results, row, column, lanes.float64, x, size, False, "native")

    @abi.loop
    def write(results, row, column, size, low, high, fraction, picks):
        if picks:
            write_element(results, row, column, size, low, high, fraction)
        else:
            write_double(results, row, column, size, low, high, fraction)

    return write


def _quantile_kernel(ordering, slices, width):
    """The operands end with the settings and the results, which have a row for each quantile."""
    (prepare, pair), write = slices, _writer(ordering)
    key, is_wide = ordering.key, width > 1

    @abi.traced
    def row_of(tiles, rank):
        return lanes.load(tiles[2].address + lanes.first(lanes.int64(rank)) * LINE, key, width)

    @abi.traced
    def position_at(address):
        return tuple(lanes.load(address + at, lanes.float64, 1) for at in (0, 8, 16))

    @abi.kernel
    def quantiles(operands: int, length: int, count: int, flags: int):
        tiles, is_empty, full = abi.tiles(operands, 5), False, lanes.float64(length)
        settings, results = tiles[3], tiles[4]
        (rows, picks), noted = _count_and_kind(settings), abi.raw_stack_bytes(_NOTED_BYTES)
        for row in range(min(rows, _NOTED) if is_wide else 0):
            lanes.store_fields(position(settings, row, full, full), noted + 24 * row, 8, 0, 1)
        for at in range(0, count, width):
            ranked, wanted = prepare(tiles, at, count - at, length)
            if is_wide and lanes.all_true(ranked == full):  # all columns have the same ranks
                for row in range(rows):
                    if row < _NOTED:
                        below, above, part = position_at(noted + 24 * row)
                    else:
                        below, above, part = position(settings, row, full, full)
                    keys = row_of(tiles, below), row_of(tiles, above)
                    write(results, row, at, count - at, keys[0], keys[1], part, picks)
                continue
            is_empty |= _is_empty(settings, ranked, wanted, abi.live(width, count - at))
            for row in range(rows):
                lower, upper, fraction = position(settings, row, ranked, wanted)
                low, high = pair(tiles, length, lower, upper)
                write(results, row, at, count - at, low, high, fraction, picks)
        return abi.EMPTY * is_empty

    return quantiles


def quantile_row_kernel(ordering, masked):
    return _quantile_kernel(ordering, row_slices(ordering, masked), 1)


def quantile_column_kernel(ordering, masked):
    return _quantile_kernel(ordering, column_slices(ordering, masked), ordering.width)


def position_kernel():
    """For a long slice: from its two counts, two int64 ranks and a fraction for each quantile."""

    @abi.kernel
    def positions(operands: int, rows: int, columns: int, flags: int):
        settings, counts, ranks, fractions = abi.tiles(operands, 4)
        ranked = lanes.float64(abi.peek(counts.address))
        wanted = lanes.float64(abi.peek(counts.address + 8))
        for n in range(_count_and_kind(settings)[0]):
            lower, upper, fraction = position(settings, n, ranked, wanted)
            lanes.store(ranks.address + 16 * n, lanes.int64, lanes.int64(lower))
            lanes.store(ranks.address + 16 * n + 8, lanes.int64, lanes.int64(upper))
            lanes.store(fractions.address + 8 * n, lanes.float64, fraction)
        return abi.EMPTY * _is_empty(settings, ranked, wanted, abi.live(1, 1))

    return positions


def blend_kernel(ordering):
    """For a long slice: the results, once those ranks have become keys."""
    write, key = _writer(ordering), ordering.key

    @abi.kernel
    def blend(operands: int, rows: int, columns: int, flags: int):
        settings, keys, fractions, results = abi.tiles(operands, 4)
        count, picks = _count_and_kind(settings)
        for n in range(count):
            low, high = abi.peek(keys.address + 16 * n), abi.peek(keys.address + 16 * n + 8)
            fraction = lanes.load(fractions.address + 8 * n, lanes.float64, 1)
            write(results, 0, n, 1, key(low), key(high), fraction, picks)
        return 0

    return blend
