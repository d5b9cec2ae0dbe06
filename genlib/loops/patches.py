"""A reduction over windows of any rank, as passes over tables of states.

A table is flat, so along any axis a window is some states a fixed number apart. An operand of
states has the distance between fields as its stride, and counts its row stride in states. Tables
have room past their ends, and what lies between rows is never used, so no vector is cut short.
"""

from genlib import abi, lanes
from genlib.loops.tallies import concluder, tallied

_REGISTER_BYTES = 256  # of states that are merged side by side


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


def terms_kernel(fold, tally):
    """Each state becomes the merge of a few, in order. The operands are the target and the terms.

    Their stride is their number. Each is its table's distance from the target, and then a shift.
    """
    fold = tallied(fold, tally)
    width = fold.width

    @abi.traced
    def term_at(target, at, term):
        at, distance = at + abi.peek(term + 8), abi.peek(term)
        count = max(1, _REGISTER_BYTES // (width * sum(abi.field_sizes(fold.identity()))))
        return tuple(
            _load(fold.identity, target, at + n * width, width, distance) for n in range(count)
        )

    @abi.traced
    def merged(earlier, later):
        return tuple(map(fold.merge, earlier, later))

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
                states = term_at(target, at, terms.address)
                for term in range(terms.address + 16, terms.address + 16 * terms.stride, 16):
                    states = merged(states, term_at(target, at, term))
                store(states, target, at)
                at += len(states) * width
        return 0

    return merge_terms


def slide_kernel(fold, tally):
    """Each row becomes the merge of so many, by van Herk's suffixes and prefixes.

    The operands are the source, the target, and one whose address is that number.
    """
    fold = tallied(fold, tally)
    width, identity, merge = fold.width, abi.traced(fold.identity), abi.traced(fold.merge)
    load = abi.traced(lambda states, at: _load(fold.identity, states, at, width))
    store = abi.traced(lambda acc, states, at: _store(acc, states, at, width))

    @abi.kernel
    def slide(operands: int, rows: int, columns: int, flags: int):
        source, target, number = abi.tiles(operands, 3)
        window, reach = number.address, (number.address - 1) * columns
        for first in range(0, rows, window):
            for start in range(first * columns, (first + 1) * columns, width):
                acc = identity()
                for at in range(start + reach, start - 1, -columns):
                    acc = merge(load(source, at), acc)
                    store(acc, target, at)
                acc = identity()
                for at in range(
                    start + columns, start + min(window, rows - first) * columns, columns
                ):
                    acc = merge(acc, load(source, at + reach))
                    store(merge(load(target, at), acc), target, at)
        return 0

    return slide


def conclude_kernel(fold, finish, tally, rules):
    """The operands are the states, the results, the constants, and any table of which are used."""
    fold, conclude = tallied(fold, tally), concluder(finish, tally, rules)
    width, reports = fold.width, rules[3]

    @abi.traced
    def write(states, target, constants, used, at):
        count = lanes.load(constants.address, lanes.float64, 1)
        live = lanes.load(used.address + at, lanes.bool_, width) if reports else abi.live(width, 0)
        x, status = conclude(_load(fold.identity, states, at, width), count, constants, live)
        lanes.store(target.address + at * x.element.size, x.element, x)
        return status

    @abi.kernel
    def conclude_all(operands: int, rows: int, columns: int, flags: int):
        (states, target, constants, used), status = abi.tiles(operands, 4), 0
        for row in range(rows):
            for at in range(row * states.row_stride, row * states.row_stride + columns, width):
                status |= write(states, target, constants, used, at)
        return status

    return conclude_all
