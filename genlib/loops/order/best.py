"""The best few of each row, and where they are. Of equal values, the earliest is the best.

A row's state is a count, the key of its k-th best so far, and that many candidates: first their
indices, and after room for `capacity` of those, their values. A smaller key is better.
"""

import functools
from typing import NamedTuple

from genlib import abi, lanes
from genlib.loops.numbers import number_at, put_int32
from genlib.loops.order.radix import sorter
from genlib.loops.order.sorting import LINE, PAD, ranker

_COUNT, _IS_FULL, _THRESHOLD, _INDICES = range(0, 32, 8)
_FEW = 128  # candidates, which are quicker to compare with each other than to sort


class Contest(NamedTuple):
    k: int
    capacity: int
    flip: int  # all ones if the largest are wanted


@abi.traced
def _contest(constants):
    return Contest(*(abi.peek(constants.address + 8 * n) for n in range(len(Contest._fields))))


def _keys(ordering, x, flip):
    """NaN is the worst either way, and the two zeros are equal."""
    keys = ordering.to_key(x + 0) ^ ordering.key(flip)
    return lanes.where(x == x, keys, ordering.largest)


@functools.cache
def _settler(ordering):
    """Gives `settle(state, work, contest)`, which puts the best in order and drops the rest."""
    key, size, width = ordering.key, ordering.size, ordering.width
    sort = sorter(key, size)

    @abi.traced
    def rekey(target, values, flip):
        lanes.store(target, key, _keys(ordering, lanes.load(values, ordering.value, width), flip))

    @abi.traced
    def count_ahead(keys, at, count, n):
        x, own = lanes.load(keys + at * size, key, width), lanes.load(keys + n * size, key, 1)
        is_earlier, live = (abi.live(width, end + at * -1) for end in (n, count))
        return lanes.count_true(live & (x < own) | is_earlier & (x == own))

    @abi.loop
    def settle(state, work, contest):
        k, capacity, flip = contest
        count, indices = abi.peek(state + _COUNT), state + _INDICES
        values, order = indices + 8 * capacity, work + capacity * size
        aside = order + 8 * capacity
        for at in range(0, count * size, LINE):
            rekey(work + at, values + at, flip)
        if count > _FEW:
            order = sort(work, count, order, order + 4 * capacity)[0]
        for n in range(0 if count > _FEW else count):
            place = 0
            for at in range(0, count, width):
                place += count_ahead(work, at, count, n)
            put_int32(order + 4 * place, n)
        kept = min(count, k)
        for n in range(kept):
            number = number_at(order + 4 * n, lanes.int32)
            lanes.move(aside + 16 * n, indices + 8 * number, 8)
            lanes.move(aside + 16 * n + 8, values + number * size, size)
            abi.poke(state + _THRESHOLD, number_at(work + number * size, key))
        for n in range(kept):
            lanes.move(indices + 8 * n, aside + 16 * n, 8)
            lanes.move(values + n * size, aside + 16 * n + 8, size)
        abi.poke(state + _COUNT, kept)
        abi.poke(state + _IS_FULL, int(kept == k))

    return settle


def offer_kernel(ordering, masked):
    """After the values and mask come the states, the work, one whose address is the first column's
    index, and the `Contest`.
    """
    key, size, width, largest = ordering.key, ordering.size, ordering.width, ordering.largest
    settle, (begin, nth) = _settler(ordering), ranker(key, size)

    @abi.traced
    def keys_at(tiles, row, column, live, flip):
        x, wanted = ordering.read(masked, tiles, row, column, live)
        return lanes.where(wanted, _keys(ordering, x, flip), largest), wanted

    @abi.loop
    def best_of_lanes(tiles, row, columns, flip):
        tail = columns - columns % width
        best = keys_at(tiles, row, tail, columns - tail, flip)[0]
        for column in range(0, tail, width):
            best = lanes.minimum(best, keys_at(tiles, row, column, width, flip)[0])
        return best

    @abi.loop
    def list_within(tiles, row, columns, flip, bound):
        """Leaves the columns with keys up to `bound` in the work, and returns how many."""
        end, numbers = tiles[3].address, key(lanes.int32(abi.ramp(width)))
        for column in range(0, columns, width):
            keys, wanted = keys_at(tiles, row, column, columns - column, flip)
            end = lanes.pack(end, numbers + key(column), wanted & (keys <= key(bound)))
        return (end - tiles[3].address) // size

    @abi.loop
    def kth_key(tiles, row, columns, flip, k):
        work = tiles[3].address + PAD
        for column in range(0, columns, width):
            keys = keys_at(tiles, row, column, columns - column, flip)[0]
            lanes.store(work + column * size, key, keys)
        begin(work, columns)
        return lanes.first(lanes.int64(nth(work, columns, k - 1)))

    @abi.loop
    def candidates(tiles, row, columns, state):
        (k, _, flip), bound = _contest(tiles[5]), largest
        best = best_of_lanes(tiles, row, columns, flip)
        if abi.peek(state + _IS_FULL):
            if not lanes.any_true(best < key(abi.peek(state + _THRESHOLD))):
                return 0
            bound = abi.peek(state + _THRESHOLD) - 1
        if k <= width:  # the best of so many lanes are that good
            lanes.store(tiles[3].address, key, lanes.sort(best))
            bound = min(bound, number_at(tiles[3].address + (k - 1) * size, key))
        found = list_within(tiles, row, columns, flip, bound)
        if found <= 2 * k + _FEW // 2:
            return found
        return list_within(tiles, row, columns, flip, kth_key(tiles, row, columns, flip, k))

    @abi.kernel
    def offer(operands: int, rows: int, columns: int, flags: int):
        tiles = abi.tiles(operands, 6)
        given, _, states, work, numbers, constants = tiles
        contest = _contest(constants)
        for row in range(rows):
            state = states.address + row * states.row_stride
            if flags & abi.FRESH:
                abi.poke(state + _COUNT, 0)
                abi.poke(state + _IS_FULL, 0)
            count, start = abi.peek(state + _COUNT), given.address + row * given.row_stride
            indices, values = state + _INDICES, state + _INDICES + 8 * contest.capacity
            for n in range(candidates(tiles, row, columns, state)):
                column = number_at(work.address + n * size, key)
                abi.poke(indices + 8 * count, numbers.address + column)
                lanes.move(values + count * size, start + column * size, size)
                count += 1
            abi.poke(state + _COUNT, count)
            if count >= 2 * contest.k:
                settle(state, work.address, contest)
        return 0

    return offer


def award_kernel(ordering):
    """The operands are the states, the work, the values, the indices, and the `Contest`.

    Where there are too few, the last indices are -1.
    """
    size, settle = ordering.size, _settler(ordering)

    @abi.kernel
    def award(operands: int, rows: int, columns: int, flags: int):
        states, work, values, indices, constants = abi.tiles(operands, 5)
        contest, lacks = _contest(constants), False
        for row in range(rows):
            state = states.address + row * states.row_stride
            settle(state, work.address, contest)
            count, own = abi.peek(state + _COUNT), state + _INDICES
            lacks |= count < contest.k
            for n in range(contest.k):
                value = values.address + row * values.row_stride + n * values.stride
                index = indices.address + row * indices.row_stride + n * indices.stride
                lanes.move(value, own + 8 * contest.capacity + n * size, size)
                abi.poke(index, abi.peek(own + 8 * n) if n < count else -1)
        return abi.EMPTY * lacks

    return award
