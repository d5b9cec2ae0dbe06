"""A reduction over windows of any rank, as passes over tables of states.

A table is flat, so along any axis a window is some states a fixed number apart. An operand of
states has the distance between fields as its stride, and counts its row stride in states. Tables
have room past their ends, and what lies between rows is never used, so no vector is cut short.
"""

import functools
import operator

from genlib import abi, lanes
from genlib.loops.tallies import Rules, concluder, tallied

_REGISTER_BYTES = 256  # of states that are merged side by side
_LAST_BYTES = 16 * _REGISTER_BYTES  # of their results, at the end of a row


def _load(identity, states, at, width, distance=0):
    return lanes.load_fields(identity(), states.address + distance, states.stride, at, width)


def _store(acc, states, at, width):
    lanes.store_fields(acc, states.address, states.stride, at, width)


def lift_kernel(fold, tally):
    """After the inputs come the states' numbers, the elements' indices, and the states."""
    fold = tallied(fold, tally)
    width, count = fold.width, len(fold.inputs) + 3

    @abi.traced
    def lift(tiles, row, column, size, order):
        at = tiles[-3].address + row * tiles[-3].row_stride + column
        _store(fold.lift(tiles, row, column, size, order), tiles[-1], at, width)

    @abi.kernel
    def lift_all(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, tail = abi.tiles(operands, count), columns - columns % width
        for row in range(rows):
            for column in range(0, tail, width):
                lift(tiles, row, column, width, order)
            if tail < columns:
                lift(tiles, row, tail, columns - tail, order)
        return 0

    return lift_all


def _terms_merger(fold):
    """Gives `merged(table, terms, at)`, for as many vectors side by side as fit in registers.

    The terms' stride is their number. Each is its own table's distance from that, and then a shift.
    """
    width = fold.width

    @abi.traced
    def term_at(table, at, term):
        at, distance = at + abi.peek(term + 8), abi.peek(term)
        count = max(1, _REGISTER_BYTES // (width * sum(abi.field_sizes(fold.identity()))))
        starts = (at + n * width for n in range(count))
        return tuple(_load(fold.identity, table, each, width, distance) for each in starts)

    merge_each = abi.traced(lambda earlier, later: tuple(map(fold.merge, earlier, later)))

    @abi.loop
    def merged(table, terms, at):
        states = term_at(table, at, terms.address)
        for term in range(terms.address + 16, terms.address + 16 * terms.stride, 16):
            states = merge_each(states, term_at(table, at, term))
        return states

    return merged


def terms_kernel(fold, tally):
    """Each state becomes the merge of a few, in order. It takes the target and the terms."""
    fold = tallied(fold, tally)
    width, merged = fold.width, _terms_merger(fold)

    @abi.traced
    def store(states, target, at):
        for n, acc in enumerate(states):
            _store(acc, target, at + n * width, width)

    @abi.kernel
    def merge_terms(operands: int, rows: int, columns: int, flags: int):
        target, terms = abi.tiles(operands, 2)
        for row in range(rows):
            at, end = row * target.row_stride, row * target.row_stride + columns
            while at < end:
                states = merged(target, terms, at)
                store(states, target, at)
                at += len(states) * width
        return 0

    return merge_terms


def slide_kernel(fold, tally, lifts):
    """Each row becomes the merge of so many, by van Herk's suffixes and prefixes.

    The operands are the source, or if it `lifts` the inputs' own tables; one whose address is that
    number; and the target.
    """
    fold = tallied(fold, tally)
    width, identity, merge = fold.width, abi.traced(fold.identity), abi.traced(fold.merge)
    count = 2 + (len(fold.inputs) if lifts else 1)
    load = abi.traced(lambda states, at: _load(fold.identity, states, at, width))
    store = abi.traced(lambda acc, states, at: _store(acc, states, at, width))

    @abi.traced
    def take(tiles, at, order):
        if lifts:
            return fold.lift(tiles, 0, at, width, order)
        return _load(fold.identity, tiles[0], at, width)

    @abi.kernel
    def slide(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        window, target = tiles[-2].address, tiles[-1]
        reach = (window - 1) * columns
        for column in range(0, columns, width):
            for first in range(0, rows, window):
                acc, start = identity(), first * columns + column
                for at in range(start + reach, start - 1, -columns):
                    acc = merge(take(tiles, at, order), acc)
                    store(acc, target, at)
                acc, end = identity(), start + min(window, rows - first) * columns
                for at in range(start + columns, end, columns):
                    acc = merge(acc, take(tiles, at + reach, order))
                    store(merge(load(target, at), acc), target, at)
        return 0

    return slide


def conclude_kernel(fold, finish, tally, rules):
    """As `terms_kernel`, but that the merged states are finished, so a slow division overlaps.

    After its operands come the results, the constants, and any table of which results are used.
    """
    fold, conclude = tallied(fold, tally), concluder(finish, tally, rules)
    width, merged, reports = fold.width, _terms_merger(fold), Rules(*rules).reports

    @abi.traced
    def write(states, target, constants, used, first):
        count, statuses = lanes.load(constants.address, lanes.float64, 1), []
        for n, acc in enumerate(states):
            at = first + n * width
            live = (
                lanes.load(used.address + at, lanes.bool_, width) if reports else abi.live(width, 0)
            )
            x, status = conclude(acc, count, constants, live)
            lanes.store(target + n * width * x.element.size, x.element, x)
            statuses.append(lanes.int64(status))
        return lanes.first(functools.reduce(operator.or_, statuses))

    @abi.kernel
    def conclude_all(operands: int, rows: int, columns: int, flags: int):
        (table, terms, target, constants, used), status = abi.tiles(operands, 5), 0
        last = abi.raw_stack_bytes(_LAST_BYTES)
        for row in range(rows):
            column, size = 0, target.stride
            while column < columns:
                at, place = (
                    row * table.row_stride + column,
                    target.address + row * target.row_stride,
                )
                states = merged(table, terms, at)
                place, left = place + column * size, columns - column
                is_whole = left >= len(states) * width
                status |= write(states, place if is_whole else last, constants, used, at)
                if not is_whole:
                    lanes.move(place, last, left * size)
                column += len(states) * width
        return status

    return conclude_all
