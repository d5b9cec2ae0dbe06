"""Takes a row's elements in their order, where the lanes would otherwise interleave them.

The running state lies in the first lane.
"""

from genlib import abi, lanes

_VECTORS = 8  # that are merged in pairs, before the lanes of one are


def line_walker(fold):
    """Gives `walk(acc, tiles, row, start, end, order)`, which takes in those columns."""
    return (_one_by_one if fold.order == "serial" else _by_neighbours)(fold)


def _one_by_one(fold):
    take = abi.traced(fold.take)

    @abi.loop
    def walk(acc, tiles, row, start, end, order):
        for column in range(start, end):
            acc = take(acc, tiles, row, column, 1, order)
        return acc

    return walk


def _by_neighbours(fold):
    width, span = fold.width, _VECTORS * fold.width

    def paired(state):
        return fold.merge(abi.alternate(state, 0), abi.alternate(state, 1))

    def merged(tiles, row, column, size, order, count):
        """Each lane has the state of `count` neighbours."""
        if count == 1:
            return fold.lift(tiles, row, column, size, order)
        starts = column, column + count // 2 * width
        halves = (merged(tiles, row, start, size, order, count // 2) for start in starts)
        return paired(abi.joined(tuple(halves)))

    @abi.traced
    def take(acc, tiles, row, column, size, order, count):
        state = merged(tiles, row, column, size, order, count)
        for _ in range(width.bit_length() - 1):
            state = paired(state)
        return abi.spread(fold.merge(abi.excerpt(acc, 0, 1), state), 0, width)

    @abi.traced
    def is_settled(acc):
        return bool(fold.settled) and lanes.any_true(fold.settled(abi.excerpt(acc, 0, 1)))

    @abi.loop
    def walk(acc, tiles, row, start, end, order):
        while start + span <= end and not is_settled(acc):
            acc, start = take(acc, tiles, row, start, width, order, _VECTORS), start + span
        while start < end and not is_settled(acc):
            acc, start = take(acc, tiles, row, start, end - start, order, 1), start + width
        return acc

    return walk


def resumer(fold):
    """Gives `resume(states, at)`, the running state of one that was stored."""

    @abi.traced
    def resume(states, at):
        stored = lanes.load_fields(fold.identity(), states.address, states.stride, at, 1)
        return abi.spread(stored, 0, fold.width)

    return resume


def line_kernel(fold):
    """As `row_kernel`."""
    count, identity = len(fold.inputs) + fold.indexed + 1, abi.traced(fold.identity)
    walk, resume = line_walker(fold), resumer(fold)

    @abi.kernel
    def reduce_lines(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        states = tiles[-1]
        for row in range(rows):
            at = row * states.row_stride
            acc = identity() if flags & abi.FRESH and (at or not row) else resume(states, at)
            acc = walk(acc, tiles, row, 0, columns, order)
            lanes.store_fields(acc, states.address, states.stride, at, 1)
        return 0

    reduce_lines.parts = fold
    return reduce_lines
