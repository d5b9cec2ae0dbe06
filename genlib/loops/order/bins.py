"""Kernels that give each value its bin, as an int32 or -1, and one that counts such labels.

The operands of the first kind are the values, a table and the labels.
"""

from genlib import abi, lanes

_WIDTH = 16
_PREFETCH_BYTES = 1024
_ROUNDER = 1.5 * 2**52  # added to a number, it leaves the nearest integer in the low bits
_COPIES = 8
# A table's rows of 256 are padded, or words that differ in one byte would share a set of the cache.
_CENSUS_COPIES, _CENSUS_PAD = 4, 16
_CENSUS_PITCH = 257 * (256 + _CENSUS_PAD)
_LEAD = 4 * _WIDTH
_RING = 8 * _LEAD  # bytes, for the labels that wait to be counted


def table_kernel(ordering, label, element, count, result=lanes.int32):
    """`label` takes the values, the table's address, and its first `count` numbers."""
    value = ordering.value

    @abi.traced
    def numbers_at(table):
        return tuple(lanes.load(table + 8 * n, element, 1) for n in range(count))

    @abi.loop
    def vector(tiles, row, column, size, numbers):
        abi.prefetch(tiles[0], row, column, _PREFETCH_BYTES)
        x = abi.load(tiles[0], row, column, value, _WIDTH, size, "native")
        found = label(x, tiles[1].address, numbers)
        abi.store(tiles[2], row, column, result, found, size, False, "native")

    @abi.kernel
    def labels(operands: int, rows: int, columns: int, flags: int):
        tiles, tail = abi.tiles(operands, 3), columns - columns % _WIDTH
        numbers = numbers_at(tiles[1].address)
        for row in range(rows):
            for column in range(0, tail, _WIDTH):
                vector(tiles, row, column, _WIDTH, numbers)
            if tail < columns:
                vector(tiles, row, tail, columns - tail, numbers)
        return 0

    return labels


def _reaches(doubles, edge):
    nearest, *rest = doubles
    return (nearest > edge) | ((nearest == edge) & (rest[0] >= 0)) if rest else nearest >= edge


def _is_between(doubles, first, last):
    negated = [-x for x in doubles]
    is_within = _reaches(negated, -last) if negated[1:] else doubles[0] <= last
    return _reaches(doubles, first) & is_within


def even_bin_kernel(ordering):
    """The table is the two outer edges, the origin, the step, its inverse, and the last bin.

    An estimate finds the nearest edge, which is then computed just as `np.linspace` did. The outer
    edges may lie a little beyond where it put them.
    """

    @abi.traced
    def label(x, table, numbers):
        (first, last, origin, step, inverse, top), doubles = numbers, ordering.doubles(x)
        rounded = (doubles[0] - origin) * inverse + _ROUNDER
        is_past = _reaches(doubles, (rounded - _ROUNDER) * step + origin)
        nearest = lanes.uint32(lanes.view(rounded, lanes.int64))
        number = lanes.where(is_past, nearest, lanes.maximum(nearest, 1) - 1)
        number = lanes.minimum(number, lanes.uint32(top))
        return lanes.where(_is_between(doubles, first, last), lanes.int32(number), -1)

    return table_kernel(ordering, label, lanes.float64, 6)


def listed_bin_kernel(ordering):
    """The table is the number of bins, and then the edges: as float64, or as 64-bit values."""
    element = ordering.value if ordering.size == 8 else lanes.float64

    @abi.traced
    def advance(x, table, number, step):
        edges = lanes.gather(table + 8, element, number + step)
        return lanes.where(element(x) >= edges, number + step, number)

    @abi.traced
    def checked(x, table, bins, number):
        first, last = (lanes.load(table + 8 + 8 * n, element, 1) for n in (0, bins))
        return lanes.where((element(x) >= first) & (element(x) <= last), lanes.int32(number), -1)

    @abi.loop
    def label(x, table, numbers):
        number = lanes.splat(lanes.int64(0), _WIDTH)
        left = bins = lanes.first(lanes.int64(numbers[0]))
        while left > 1:
            number = advance(x, table, number, left // 2)
            left -= left // 2
        return checked(x, table, bins, number)

    return table_kernel(ordering, label, element, 1)


def digit_kernel(ordering):
    """Bins of keys. The table is the first key, the last, and the bits in a bin, as int64."""
    unsigned = lanes.uint32 if ordering.size == 4 else lanes.uint64

    @abi.traced
    def label(x, table, numbers):
        first, last, shift = map(ordering.key, numbers)
        key = ordering.to_key(x)
        is_counted = (key >= first) & (key <= last) & (x == x)
        return lanes.where(is_counted, lanes.int32(unsigned(key - first) >> unsigned(shift)), -1)

    return table_kernel(ordering, label, lanes.int64, 3)


def tally_kernel(masked):
    """The operands are the labels, a mask, and int64 counts with one more bin for the rest.

    The counts' stride is the number of bins, and their row stride leads to any further copies.
    Neighbours go to different copies, so that equal labels do not wait for each other.
    """

    @abi.traced
    def set_aside(tiles, row, column, size, place):
        bins, pitch = lanes.uint32(tiles[2].stride), lanes.uint32(tiles[2].row_stride)
        labels = abi.load(tiles[0], row, column, lanes.uint32, _WIDTH, size, "native")
        wanted = abi.live(_WIDTH, size)
        if masked:
            wanted &= abi.load(tiles[1], row, column, lanes.bool_, _WIDTH, size, "native")
        slots = lanes.where(wanted, lanes.minimum(labels, bins), bins)
        copies = lanes.uint32(abi.ramp(_WIDTH)) & _COPIES - 1
        lanes.store(place, lanes.uint32, slots + copies * pitch)

    @abi.traced
    def count(counts, place):
        for n in range(_WIDTH):
            slot = lanes.first(lanes.int64(lanes.load(place + 4 * n, lanes.uint32, 1)))
            abi.poke(counts + 8 * slot, abi.peek(counts + 8 * slot) + 1)

    @abi.kernel
    def tally(operands: int, rows: int, columns: int, flags: int):
        tiles, aside = abi.tiles(operands, 3), abi.stack_bytes(_RING)
        for row in range(rows):
            # Each vector is checked a few turns before it is counted, so that the two overlap.
            for column in range(0, columns + _LEAD, _WIDTH):
                place = aside + (4 * column & _RING - 1)
                if column + _WIDTH <= columns:
                    set_aside(tiles, row, column, _WIDTH, place)
                elif column < columns:
                    set_aside(tiles, row, column, columns - column, place)
                if column >= _LEAD:
                    count(tiles[2].address, aside + (4 * (column - _LEAD) & _RING - 1))
        return 0

    return tally


def census_kernel():
    """The operands are words, no mask, and some copies of a table with a uint32 for every word."""

    @abi.traced
    def count(tiles, row, column, copies):
        for n in range(copies):
            word = lanes.int64(abi.load(tiles[0], row, column + n, lanes.uint16, 1, 1, "native"))
            slot = word + (word >> 8) * _CENSUS_PAD + n % _CENSUS_COPIES * _CENSUS_PITCH
            place = tiles[2].address + 4 * lanes.first(slot)
            lanes.store(place, lanes.uint32, lanes.load(place, lanes.uint32, 1) + 1)

    @abi.kernel
    def census(operands: int, rows: int, columns: int, flags: int):
        tiles, tail = abi.tiles(operands, 3), columns - columns % _WIDTH
        for row in range(rows):
            for column in range(0, tail, _WIDTH):
                abi.prefetch(tiles[0], row, column, _PREFETCH_BYTES)
                count(tiles, row, column, _WIDTH)
            for column in range(tail, columns):
                count(tiles, row, column, 1)
        return 0

    return census
