"""Moving quantiles of long windows, in logarithmic time. The operands are as in `moving.py`.

All that a tile's windows reach is sorted once. A tree over the places in that order then counts
those that are in the window. A node is one vector, which has for each of 16 children the count of
those before it; so a step and a search each take a few instructions a level, and no branch.
"""

from genlib import abi, lanes
from genlib.loops.numbers import copy_items, number_at, put_int32
from genlib.loops.order.moving import (
    is_missing,
    quantile_count,
    reach_of,
    result_writer,
    writing_of,
)
from genlib.loops.order.quantiles import position
from genlib.loops.order.radix import sorter
from genlib.loops.order.sorting import LINE

_CHILDREN, _BITS = 16, 4
_LEVELS_BYTES = 8 * 8
_STEPS = 256  # go through each stage together, so that some stages can be vector code
_COLUMN = 8 * _STEPS  # bytes, for one number about each
_RANKED, _WANTED, _LOWER, _UPPER, _FRACTION, _RESULT, _TABLE = range(0, 7 * _COLUMN, _COLUMN)


@abi.traced
def _count_in(level, node, child, amount):
    address, children = level + node * LINE, lanes.int32(abi.ramp(_CHILDREN))
    counts = lanes.load(address, lanes.int32, _CHILDREN)
    is_later = children > lanes.int32(child)
    lanes.store(address, lanes.int32, lanes.where(is_later, counts + lanes.int32(amount), counts))


@abi.loop
def _descend(level, node, rank):
    """The child that has this rank of the node's, and what rank it has there."""
    counts = lanes.load(level + node * LINE, lanes.int32, _CHILDREN)
    child = lanes.count_true(counts <= lanes.int32(rank)) - 1
    return node * _CHILDREN + child, rank - number_at(level + node * LINE + 4 * child, lanes.int32)


@abi.loop
def _plant(tree, levels, count):
    """Clears a tree, lists where its levels start from the leaves up, and returns how many."""
    depth = 0
    while not depth or count > 1:
        count = (count + _CHILDREN - 1) >> _BITS
        abi.poke(levels + 8 * depth, tree)
        for _ in range(count):
            lanes.store(tree, lanes.int32, lanes.splat(lanes.int32(0), _CHILDREN))
            tree += LINE
        depth += 1
    return depth


@abi.loop
def _change(levels, depth, place, amount):
    for level in range(levels, levels + 8 * depth, 8):
        _count_in(abi.peek(level), place >> _BITS, place & _CHILDREN - 1, amount)
        place >>= _BITS


@abi.loop
def _places(levels, depth, lower, upper):
    low = high = 0
    for level in range(levels + 8 * depth - 8, levels - 8, -8):
        low, lower = _descend(abi.peek(level), low, lower)
        high, upper = _descend(abi.peek(level), high, upper)
    return low, high


def long_moving_kernel(ordering):
    """The work has, for each element: a key; a byte, with a bit if it is wanted and a lower one if
    it has a rank; two int32 for sorting; and then the tree. `block` elements fit.
    """
    key, size, width = ordering.key, ordering.size, ordering.width
    sort, write = sorter(key, size), result_writer(ordering)

    @abi.traced
    def classify(keys, kinds, is_unmasked):
        x = lanes.load(keys, ordering.value, width)
        wanted = lanes.load(kinds, lanes.bool_, width) | lanes.bool_(is_unmasked)
        lanes.store(keys, key, ordering.to_key(x))
        lanes.store(kinds, lanes.uint8, lanes.uint8(wanted) * 2 + lanes.uint8(wanted & (x == x)))

    @abi.loop
    def read(tile, row, first, count, target, itemsize):
        start = tile.address + row * tile.row_stride + first * tile.stride
        copy_items(target, itemsize, start, tile.stride, count, itemsize)

    @abi.loop
    def kind_of(kinds, count, n):
        return number_at(kinds + n, lanes.uint8) if 0 <= n < count else 0

    @abi.traced
    def counts_at(table, n):
        columns = (table + column + 4 * n for column in (_RANKED, _WANTED))
        return tuple(lanes.float64(lanes.load(x, lanes.int32, width)) for x in columns)

    @abi.traced
    def aim(tiles, table, quantile, n):
        lower, upper, fraction = position(tiles[3], quantile, *counts_at(table, n))
        lanes.store(table + _LOWER + n * size, key, key(lanes.int32(lower)))
        lanes.store(table + _UPPER + n * size, key, key(lanes.int32(upper)))
        lanes.store(table + _FRACTION + 8 * n, lanes.float64, fraction)

    @abi.loop
    def conclude(tiles, table, steps):
        """The two ranks have become keys."""
        lacks, itemsize = False, writing_of(tiles).itemsize
        for n in range(0, steps, width):
            missing = is_missing(tiles, *counts_at(table, n))
            low = lanes.load(table + _LOWER + n * size, key, width)
            high = lanes.load(table + _UPPER + n * size, key, width)
            fraction = lanes.load(table + _FRACTION + 8 * n, lanes.float64, width)
            write(tiles, table + _RESULT + n * itemsize, low, high, fraction, missing)
            lacks |= lanes.any_true(missing & abi.live(width, steps - n))
        return lacks

    @abi.loop
    def slide(tiles, target, columns, quantile, count, newest, order, places):
        """`newest` is the last element of the first window, which may lie past those there are."""
        (behind, ahead, _, block), itemsize = reach_of(tiles), writing_of(tiles).itemsize
        keys, window, lacks = tiles[2].address, behind + ahead + 1, False
        kinds, table = keys + block * size, abi.stack_bytes(_TABLE)
        levels, ranked, wanted = abi.raw_stack_bytes(_LEVELS_BYTES), 0, 0
        depth = _plant(kinds + 9 * block, levels, count)
        for n in range(min(newest, count)):
            kind = number_at(kinds + n, lanes.uint8)
            ranked, wanted = ranked + (kind & 1), wanted + (kind >> 1)
            _change(levels, depth, number_at(places + 4 * n, lanes.int32), kind & 1)
        for first in range(newest, newest + columns, _STEPS):
            steps = min(_STEPS, newest + columns - first)
            for n in range(steps):
                new, old = (
                    kind_of(kinds, count, first + n),
                    kind_of(kinds, count, first + n - window),
                )
                ranked, wanted = ranked + (new & 1) - (old & 1), wanted + (new >> 1) - (old >> 1)
                put_int32(table + _RANKED + 4 * n, ranked)
                put_int32(table + _WANTED + 4 * n, wanted)
            for n in range(0, steps, width):
                aim(tiles, table, quantile, n)
            for n in range(steps):
                for at, sign in ((first + n, 1), (first + n - window, -1)):
                    if 0 <= at < count:
                        amount = sign * (number_at(kinds + at, lanes.uint8) & 1)
                        _change(levels, depth, number_at(places + 4 * at, lanes.int32), amount)
                if number_at(table + _RANKED + 4 * n, lanes.int32):
                    lower, upper = table + _LOWER + n * size, table + _UPPER + n * size
                    low, high = _places(levels, depth, number_at(lower, key), number_at(upper, key))
                    lanes.move(lower, keys + number_at(order + 4 * low, lanes.int32) * size, size)
                    lanes.move(upper, keys + number_at(order + 4 * high, lanes.int32) * size, size)
            lacks |= conclude(tiles, table, steps)
            place = target + (first - newest) * tiles[4].stride
            copy_items(place, tiles[4].stride, table + _RESULT, itemsize, steps, itemsize)
        return lacks

    @abi.kernel
    def moving(operands: int, rows: int, columns: int, flags: int):
        tiles, lacks = abi.tiles(operands, 7), False
        values, mask, work, _, results, start, _ = tiles
        (behind, ahead, length, block), apart = reach_of(tiles), writing_of(tiles).apart
        keys, kinds = work.address, work.address + block * size
        first = max(-start.address, -behind)
        count = min(length - start.address, columns + ahead) - first
        for row in range(rows):
            read(values, row, first, count, keys, size)
            if mask.address:
                read(mask, row, first, count, kinds, 1)
            for n in range(0, count, width):
                classify(keys + n * size, kinds + n, mask.address == 0)
            order, places = sort(keys, count, kinds + block, kinds + 5 * block)
            for n in range(count):
                put_int32(places + 4 * number_at(order + 4 * n, lanes.int32), n)
            for n in range(quantile_count(tiles)):
                target = results.address + row * results.row_stride + n * apart
                lacks |= slide(tiles, target, columns, n, count, ahead - first, order, places)
        return abi.EMPTY * lacks

    return moving
