"""A result at every element: of all before it, or of a window. Nothing is ever subtracted.

The operands are the inputs, the results, the constants, any that a window needs, the elements'
numbers along the axis, and the states. The axis runs along the tile's rows in a row kernel, and
down its columns in a column kernel.
"""

from functools import partial

from genlib import abi, lanes
from genlib.loops.lines import resumer
from genlib.loops.plain import column_kernel, row_kernel
from genlib.loops.tallies import concluder, tallied


def _writer(fold, finish, tally, rules):
    """Stores results. `live` says which are wanted, and `count` how many elements each has."""
    conclude, arity = concluder(finish, tally, rules), len(fold.inputs)

    def write(acc, tiles, row, column, size, live, count):
        x, status = conclude(acc, count, tiles[arity + 1], live)
        abi.store(tiles[arity], row, column, x.element, x, size, False, "native")
        return status

    return write


def _positions(tiles, row, column, width):
    """The elements' numbers, as float64. The lanes lie along the axis, unless `width` is 1."""
    numbers = tiles[-2]
    first = numbers.address + row * numbers.row_stride + column * numbers.stride
    return lanes.float64(first) + abi.ramp(width)


def total_row_kernel(fold, tally):
    """A part's total, without blocks: they round more, so a running sum could step back."""
    return row_kernel(tallied(fold._replace(block=None), tally))


def total_column_kernel(fold, tally):
    return column_kernel(tallied(fold._replace(block=None), tally))


def carry_kernel(fold, tally):
    """Start a part of the axis from the merged states of the parts before it.

    The operands are this part's own total; one whose address is the unit's number, and whose
    stride is the number of parts; and the states to start.
    """
    fold = tallied(fold, tally)
    width, identity, merge = fold.width, abi.traced(fold.identity), abi.traced(fold.merge)

    @abi.kernel
    def carry(operands: int, rows: int, columns: int, flags: int):
        totals, unit, states = abi.tiles(operands, 3)
        for at in range(0, columns if flags & abi.FRESH else 0, width):
            acc = identity()
            for back in range(unit.address % unit.stride, 0, -1):
                address = totals.address - back * totals.row_stride
                acc = merge(acc, lanes.load_fields(acc, address, totals.stride, at, columns - at))
            lanes.store_fields(acc, states.address, states.stride, at, width)
        return 0

    return carry


def running_column_kernel(fold, finish, tally, rules):
    fold = tallied(fold, tally)
    width, count, write = fold.width, len(fold.inputs) + 4, _writer(fold, finish, tally, rules)
    identity = abi.traced(fold.identity)

    @abi.traced
    def advance(acc, tiles, row, column, size, order):
        acc = fold.take(acc, tiles, row, column, size, order)
        taken = _positions(tiles, row, 0, 1) + 1
        return acc, write(acc, tiles, row, column, size, abi.live(width, size), taken)

    @abi.kernel
    def run_columns(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        states = tiles[-1]
        for column in range(0, columns, width):
            acc = identity()
            if not flags & abi.FRESH:
                acc = lanes.load_fields(acc, states.address, states.stride, column, width)
            for row in range(rows):
                if column + width <= columns:
                    acc, reports = advance(acc, tiles, row, column, width, order)
                else:
                    acc, reports = advance(acc, tiles, row, column, columns - column, order)
                status |= reports
            lanes.store_fields(acc, states.address, states.stride, column, width)
        return status

    return run_columns


def running_row_kernel(fold, finish, tally, rules):
    """Each vector is scanned in its registers, by doubling."""
    fold = tallied(fold, tally)
    width, count, write = fold.width, len(fold.inputs) + 4, _writer(fold, finish, tally, rules)
    identity, resume = abi.traced(fold.identity), resumer(fold)

    @abi.traced
    def advance(acc, tiles, row, column, size, order):
        own = fold.lift(tiles, row, column, size, order)
        for level in range(width.bit_length() - 1):
            own = fold.merge(abi.slide(fold.identity(), own, 1 << level), own)
        acc, taken = fold.merge(acc, own), _positions(tiles, row, column, width) + 1
        reports = write(acc, tiles, row, column, size, abi.live(width, size), taken)
        return abi.spread(acc, width - 1, width), reports

    @abi.kernel
    def run_rows(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        states, tail = tiles[-1], columns - columns % width
        for row in range(rows):
            acc = identity() if flags & abi.FRESH else resume(states, row)
            for column in range(0, tail, width):
                acc, reports = advance(acc, tiles, row, column, width, order)
                status |= reports
            if tail < columns:
                acc, reports = advance(acc, tiles, row, tail, columns - tail, order)
                status |= reports
            lanes.store_fields(acc, states.address, states.stride, row, 1)
        return status

    return run_rows


class Window:
    """What both window kernels do. They follow van Herk's method, in each lane.

    The axis is cut into blocks of a window's length, so a window is a suffix of one block and a
    prefix of the next. A ring holds the last block's suffixes, and this block's states take their
    places. The slot after them stays empty, and the one after that keeps the prefix.

    After the constants come four operands whose addresses say where in the tile the inputs start
    and end, and the results; then one that holds the window, the axis's length and a ring's size.
    The states' stride is the size of a field, and their row stride that of all of a lane's.
    """

    def __init__(self, fold, finish, tally, rules):
        self.fold = fold = tallied(fold, tally)
        self.first, self.count = len(fold.inputs) + 2, len(fold.inputs) + 9
        self._write = _writer(fold, finish, tally, rules)

    def _place(self, states, slot):
        width = self.fold.width
        return states.address + slot * states.row_stride * width, states.stride * width, 0, width

    def get(self, states, slot):
        return lanes.load_fields(self.fold.identity(), *self._place(states, slot))

    def put(self, state, states, slot):
        lanes.store_fields(state, *self._place(states, slot))

    def write(self, acc, tiles, row, column, size, live, spanned):
        window, length, _ = tiles[self.first + 4]
        last = _positions(tiles, row, column, spanned) + 1
        start = lanes.where(last > window, last - window, 0)
        count = lanes.where(last < length, last, length) - start
        return self._write(acc, tiles, row, column, size, live, count)

    def traced(self):
        return map(abi.traced, (self.get, self.put, self.fold.identity, self.fold.merge))


def window_column_kernel(*parts):
    """A slot is a whole row of states. Going row by row hides the latency of a merge."""
    shared = Window(*parts)
    width, first, count = shared.fold.width, shared.first, shared.count
    (get, put, identity, merge), lift = shared.traced(), abi.traced(shared.fold.lift)

    @abi.traced
    def write(acc, tiles, row, column, size):
        return shared.write(acc, tiles, row, column, size, abi.live(width, size), 1)

    @abi.kernel
    def roll_columns(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        ring, window, vectors = tiles[-1], tiles[first + 4].address, -(-columns // width)
        slot, prefixes = tiles[-2].address % window, (window + 1) * vectors
        for n in range(prefixes + vectors if flags & abi.FRESH else 0):
            put(identity(), ring, n)
        for row in range(rows):
            has_input = tiles[first].address <= row < tiles[first + 1].address
            has_result = tiles[first + 2].address <= row < tiles[first + 3].address
            for n in range(vectors):
                column, size, item = n * width, columns - n * width, identity()
                if has_input and size >= width:
                    item = lift(tiles, row, column, width, order)
                elif has_input:
                    item = lift(tiles, row, column, size, order)
                prefix = merge(get(ring, prefixes + n), item) if slot else item
                put(prefix, ring, prefixes + n)
                put(item, ring, slot * vectors + n)
                if has_result:
                    total = merge(get(ring, (slot + 1) * vectors + n), prefix)
                    status |= write(total, tiles, row, column, size)
            slot = slot + 1 if slot + 1 < window else 0
            for n in range((window - 1) * vectors - 1 if slot == 0 else 0, vectors - 1, -1):
                put(merge(get(ring, n), get(ring, n + vectors)), ring, n)
        return status

    return roll_columns


def window_row_kernel(*parts):
    """A window is some whole vectors' worth of elements, after a rest of fewer than one.

    Doubling gives the state of a vector's worth, and of a rest, that ends at each element. The
    first go through van Herk's ring; the second wait in another until they are a window's oldest.
    The inputs start at a whole vector. So do the results, unless they go to scratch.
    """
    shared = Window(*parts)
    fold, first, count = shared.fold, shared.first, shared.count
    width, levels = fold.width, range(fold.width.bit_length() - 1)
    get, put, identity, merge = shared.traced()

    @abi.traced
    def recall(states, history):
        return tuple(shared.get(states, history + 2 * level) for level in levels)

    @abi.traced
    def remember(earlier, states, history):
        for level, state in enumerate(earlier):
            shared.put(state, states, history + 2 * level)

    @abi.traced
    def double(earlier, tiles, row, column, size, history, rest_length, order):
        """`earlier` has the last vector's states at each level. A rest's are in `history`."""

        def extended(rest, whole, level):
            before = shared.get(tiles[-1], history + 2 * level + 1)
            shared.put(rest, tiles[-1], history + 2 * level + 1)
            return fold.merge(abi.slide(before, rest, 1 << level), whole)

        rest, later, bits = fold.identity(), [], lanes.int64(rest_length)
        whole = fold.lift(tiles, row, column, size, order)
        for level, before in enumerate(earlier):
            longer = partial(extended, rest, whole, level)
            longer = partial(abi.unless, bits & (1 << level) - 1 == 0, whole, longer)
            rest = abi.unless(bits & 1 << level == 0, rest, longer)
            later.append(whole)
            whole = fold.merge(abi.slide(before, whole, 1 << level), whole)
        return tuple(later), whole, rest

    @abi.traced
    def write(acc, tiles, row, column, skipped, size):
        live = abi.live(width, size) & ~abi.live(width, skipped)
        return shared.write(acc, tiles, row, column, size, live, width)

    @abi.loop
    def within(bound, columns):
        return max(0, min(bound.address, columns))

    @abi.kernel
    def roll_rows(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        states, window = tiles[-1], tiles[first + 4].address
        start, end = within(tiles[first], columns), within(tiles[first + 1], columns)
        low, high = within(tiles[first + 2], columns), within(tiles[first + 3], columns)
        slots, size = window // width, tiles[first + 4].stride // width
        for row in range(rows):
            ring = row * size
            rests, history = ring + slots + 2, ring + 2 * slots + 2
            for n in range(size if flags & abi.FRESH else 0):
                put(identity(), states, ring + n)
            prefix, earlier = get(states, ring + slots + 1), recall(states, history)
            slot = tiles[-2].address // width % max(slots, 1)
            for column in range(0, columns, width):
                taken = end - column if start <= column < end else 0
                earlier, item, total = double(
                    earlier, tiles, row, column, taken, history, window % width, order
                )
                if slots:
                    oldest, prefix = get(states, rests + slot), merge(prefix, item)
                    put(total, states, rests + slot)
                    put(item, states, ring + slot)
                    total = merge(merge(oldest, get(states, ring + slot + 1)), prefix)
                    slot += 1
                    if slot == slots:
                        for n in range(ring + slots - 2, ring, -1):
                            item = merge(get(states, n), item)
                            put(item, states, n)
                        prefix, slot = identity(), 0
                if low - width < column < high:
                    status |= write(total, tiles, row, column, low - column, high - column)
            put(prefix, states, ring + slots + 1)
            remember(earlier, states, history)
        return status

    return roll_rows
