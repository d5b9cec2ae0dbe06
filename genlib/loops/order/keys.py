"""Values as integer keys that have the same order.

A kernel's first operands are the values and a mask, which only its masked form reads. In a slice's
keys, NaN and what the mask leaves out are the largest: with fewer ranks to choose, none gets there.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from genlib import abi, lanes
from genlib.loops.numbers import add_to
from genlib.loops.order.sorting import BLOCK, LINE, in_order, networker, ranker

_PREFETCH_BYTES = 1024
_PENDING = 512  # keys that a thread gathers before it claims room for them
# A bracket's words, and those that a part counts for it.
_LOW, _HIGH, _ROOM, _CAPACITY, _CLAIMED = range(0, 40, 8)
_RANKED, _WANTED, _BELOW, _AT_LOW, _INSIDE, _AT_HIGH, _WAITING = range(0, 56, 8)


class Ordering(NamedTuple):
    value: Callable[..., Any]
    key: Callable[..., Any]
    size: int
    has_nan: bool
    to_key: Callable[..., Any]
    to_value: Callable[..., Any]
    doubles: Callable[..., Any]  # the nearest float64, and then the rest if there can be any

    @property
    def width(self):
        return LINE // self.size

    @property
    def largest(self):
        return 2 ** (8 * self.size - 1) - 1

    def read(self, masked, tiles, row, column, size):
        """A vector of values, and which of them are wanted."""
        place, wanted = (self.width, size, "native"), abi.live(self.width, size)
        if masked:
            wanted &= abi.load(tiles[1], row, column, lanes.bool_, *place)
        abi.prefetch(tiles[0], row, column, _PREFETCH_BYTES)
        return abi.load(tiles[0], row, column, self.value, *place), wanted

    def keys(self, masked, tiles, row, column, size):
        """A vector of keys, which of them have a rank, and which are wanted."""
        x, wanted = self.read(masked, tiles, row, column, size)
        return self.to_key(x), wanted & ~lanes.isnan(x) if self.has_nan else wanted, wanted

    def counted(self, masked, counts, *place):
        """The keys to order, and each lane's two counts with these added."""
        keys, *masks = self.keys(masked, *place)
        return lanes.where(masks[0], keys, self.largest), _added(counts, masks)


def _added(counts, masks):
    return tuple(lanes.where(x, n + 1, n) for n, x in zip(counts, masks, strict=True))


@abi.traced
def _totals(counts):
    return tuple(lanes.first(lanes.int64(lanes.sum(x))) for x in counts)


def row_slices(ordering, masked):
    """For a slice in each row: `prepare`, which gives its two counts, and `pair`, of two ranks.

    The third operand is where the keys go.
    """
    key, width = ordering.key, ordering.width
    begin, nth = ranker(key, ordering.size)

    @abi.traced
    def take(tiles, row, column, size, counts):
        keys, counts = ordering.counted(masked, counts, tiles, row, column, size)
        lanes.store(tiles[2].address + column * ordering.size, key, keys)
        return counts

    @abi.loop
    def prepare(tiles, row, size, length):
        none, tail = lanes.splat(key(0), width), length - length % width
        counts = none, none
        for column in range(0, tail, width):
            counts = take(tiles, row, column, width, counts)
        ranked, wanted = _totals(take(tiles, row, tail, length - tail, counts))
        begin(tiles[2].address, length)
        return lanes.float64(ranked), lanes.float64(wanted)

    @abi.loop
    def pair(tiles, length, lower, upper):
        first, last = lanes.first(lanes.int64(lower)), lanes.first(lanes.int64(upper))
        low = high = lanes.load(tiles[2].address, key, 1)
        for rank in range(first, last + 1):
            high = nth(tiles[2].address, length, rank)
            low = high if rank == first else low
        return low, high

    return prepare, pair


def column_slices(ordering, masked):
    """As `row_slices`, for a vector of slices side by side."""
    width, key, largest = ordering.width, ordering.key, ordering.largest
    sort_block, merge, pair_of = networker(key, ordering.size)

    @abi.traced
    def take(tiles, row, column, size, counts):
        keys, counts = ordering.counted(masked, counts, tiles, row, column, size)
        lanes.store(tiles[2].address + row * LINE, key, keys)
        return counts

    @abi.traced
    def take_block(tiles, row, column, counts):
        rows = []
        for n in range(BLOCK):
            keys, counts = ordering.counted(masked, counts, tiles, row + n, column, width)
            rows.append(keys)
        for n, keys in enumerate(in_order(rows)):
            lanes.store(tiles[2].address + (row + n) * LINE, key, keys)
        return counts

    @abi.loop
    def prepare(tiles, column, size, length):
        none, work, blocks = lanes.splat(key(0), width), tiles[2].address, -(-length // BLOCK)
        counts, whole = (none, none), length // BLOCK * BLOCK if size >= width else 0
        for row in range(0, whole, BLOCK):
            counts = take_block(tiles, row, column, counts)
        for row in range(whole, length):
            counts = take(tiles, row, column, size, counts)
        for row in range(length, blocks * BLOCK):
            lanes.store(work + row * LINE, key, none + largest)
        for row in range(whole, length - 1, BLOCK):  # one row is in order
            sort_block(work + row * LINE)
        merge(work, blocks)
        return lanes.float64(lanes.int32(counts[0])), lanes.float64(lanes.int32(counts[1]))

    @abi.loop
    def pair(tiles, length, lower, upper):
        return pair_of(tiles[2].address, key(lanes.int32(lower)), key(lanes.int32(upper)))

    return prepare, pair


def pick_kernel(key, size):
    """Replaces ranks by their keys. Two words before them count the keys and the ranks."""
    begin, nth = ranker(key, size)

    @abi.kernel
    def pick(operands: int, rows: int, columns: int, flags: int):
        work, ranks = abi.tiles(operands, 2)
        length = abi.peek(ranks.address)
        begin(work.address, length)
        for n in range(abi.peek(ranks.address + 8)):
            place = ranks.address + 16 + 8 * n
            rank = min(max(abi.peek(place), 0), length - 1)
            lanes.store(place, lanes.int64, lanes.int64(nth(work.address, length, rank)))
        return 0

    return pick


def sift_kernel(ordering, masked):
    """Counts the keys below, inside and at the ends of some brackets, and packs those inside.

    The next operands are, for each bracket, room for those that wait; the part's counts; the
    brackets, whose number is their stride; and the room that threads share. With no rows, it packs
    what still waits.
    """
    key, size, width = ordering.key, ordering.size, ordering.width

    def keep(keys, live, low, high, end, below):
        is_below = live & (keys < key(low))
        end = lanes.pack(end, keys, live & ~is_below & (keys <= key(high)))
        return end, lanes.where(is_below, below + 1, below)

    @abi.traced
    def take(tiles, row, column, live, low, high, end, counts):
        keys, *masks = ordering.keys(masked, tiles, row, column, live)
        end, below = keep(keys, masks[0], low, high, end, counts[2])
        return end, (*_added(counts[:2], masks), below)

    @abi.traced
    def retake(place, live, low, high, end, below):
        return keep(lanes.load(place, key, width), abi.live(width, live), low, high, end, below)

    @abi.loop
    def narrow(waiting, count, low, high):
        """Keeps the keys from `low` to `high`. Returns how many were below, and how many stay."""
        end, below = waiting, lanes.splat(key(0), width)
        for at in range(0, count, width):
            end, below = retake(waiting + at * size, count - at, low, high, end, below)
        return _totals((below,))[0], (end - waiting) // size

    @abi.loop
    def hand_in(waiting, counts, bracket, shared):
        """Ties at the ends are only counted, so they cannot use up the room."""
        low, high = abi.peek(bracket + _LOW), abi.peek(bracket + _HIGH)
        count = abi.peek(counts + _WAITING)
        if low < high and low + 1 < high:
            at_low, inside = narrow(waiting, count, low + 1, high - 1)
        else:
            at_low, inside = narrow(waiting, count, low, low)[1], 0
        at = abi.fetch_add(bracket + _CLAIMED, inside) if inside else 0
        fits = min(inside, abi.peek(bracket + _CAPACITY) - at)
        if fits > 0:
            lanes.move(shared + abi.peek(bracket + _ROOM) + at * size, waiting, fits * size)
        add_to(counts + _AT_LOW, at_low)
        add_to(counts + _INSIDE, inside)
        add_to(counts + _AT_HIGH, count - at_low - inside)
        abi.poke(counts + _WAITING, 0)

    @abi.kernel
    def sift(operands: int, rows: int, columns: int, flags: int):
        tiles, none = abi.tiles(operands, 6), lanes.splat(key(0), width)
        _, _, rooms, part, brackets, shared = tiles
        tail = columns - columns % width
        for n in range(brackets.stride):
            counts, bracket = part.address + 56 * n, brackets.address + n * brackets.row_stride
            low, high = abi.peek(bracket + _LOW), abi.peek(bracket + _HIGH)
            waiting, seen = rooms.address + n * rooms.row_stride, (none, none, none)
            end = waiting + abi.peek(counts + _WAITING) * size
            for row in range(rows):
                for column in range(0, tail, width):
                    end, seen = take(tiles, row, column, width, low, high, end, seen)
                end, seen = take(tiles, row, tail, columns - tail, low, high, end, seen)
            ranked, wanted, below = _totals(seen)
            add_to(counts + _RANKED, ranked)
            add_to(counts + _WANTED, wanted)
            add_to(counts + _BELOW, below)
            abi.poke(counts + _WAITING, (end - waiting) // size)
            if not rows or abi.peek(counts + _WAITING) > _PENDING:
                hand_in(waiting, counts, bracket, shared.address)
        return 0

    return sift
