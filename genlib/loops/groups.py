"""Reductions into a table with a state for each label.

The operands are the inputs; the labels, as int32; one whose address is the number of groups; the
elements' numbers, if the state is indexed; and the table. Its row stride counts states.
"""

from genlib import abi, lanes
from genlib.loops.lines import line_walker, resumer
from genlib.loops.plain import walker
from genlib.loops.tallies import tallied

_SHORT_RUN = 4  # rows: fewer are quicker stepped than taken as a block
_LONG_RUN = 32  # elements: fewer are quicker scattered than merged across the lanes
_BATCH = 64  # elements that are lifted before they are scattered
_PITCH = 16 * _BATCH  # bytes, for a field of the widest type
_SPILL_BYTES = 18 * _PITCH  # the slots, 16 fields and a count
_PRIVATE_BYTES = 48 << 10  # of the lanes' own tables, which must stay in L1
_AHEAD = 4096  # bytes


def _labels(tile, row, column, width, size):
    return abi.load(tile, row, column, lanes.int32, width, size, "native")


@abi.traced
def _label(labels, row, column):
    return lanes.first(lanes.int64(_labels(labels, row, column, 1, 1)))


def group_column_kernel(fold, tally):
    """For a label on each row. The table has a row of states for each group."""
    fold = tallied(fold, tally)
    width, arity, count = fold.width, len(fold.inputs), len(fold.inputs) + fold.indexed + 3
    identity, take, walk = abi.traced(fold.identity), abi.traced(fold.take), walker(fold, down=1)

    @abi.kernel
    def group_columns(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        labels, groups, table = tiles[arity], tiles[arity + 1].address, tiles[-1]
        if flags & abi.FRESH:
            for at in range(0, groups * table.row_stride, width):
                lanes.store_fields(identity(), table.address, table.stride, at, width)
        row = 0
        while row < rows:
            label, run = _label(labels, row, 0), 1
            if label >= groups:
                return abi.STRAY
            while row + run < rows and _label(labels, row + run, 0) == label:
                run += 1
            for column in range(0, columns if label >= 0 else 0, width):
                at = label * table.row_stride + column
                acc = lanes.load_fields(identity(), table.address, table.stride, at, width)
                if column + width > columns:
                    for n in range(row, row + run):
                        acc = take(acc, tiles, n, column, columns - column, order)
                elif run < _SHORT_RUN:
                    for n in range(row, row + run):
                        acc = take(acc, tiles, n, column, width, order)
                else:
                    acc = walk(acc, tiles, row, column, run, order)
                lanes.store_fields(acc, table.address, table.stride, at, width)
            row += run
        return 0

    return group_columns


def _slots(tiles, arity, row, column, width, size):
    """Where in a table a vector's elements go, and whether any label is too large."""
    for tile in (tiles[0], tiles[arity]):
        abi.prefetch(tile, row, column, _AHEAD)
    labels = lanes.uint32(_labels(tiles[arity], row, column, width, size))
    groups = lanes.uint32(tiles[arity + 1].address)
    is_stray = lanes.any_true((labels >= groups) & (lanes.int32(labels) >= 0))
    return lanes.minimum(labels, groups), is_stray


def _private_tables(fold):
    """With few groups, each lane has a table of `span` states, and whole vectors are stepped."""
    width, arity = fold.width, len(fold.inputs)

    def pitch():
        return _PRIVATE_BYTES // len(abi.field_sizes(fold.identity())) // 64 * 64 - 64

    @abi.traced
    def most_states():
        return lanes.first(lanes.int64(pitch() // max(abi.field_sizes(fold.identity()))))

    @abi.traced
    def clear(private, at):
        lanes.store_fields(fold.identity(), private, pitch(), at, width)

    @abi.traced
    def aim(tiles, row, column, span, spill, at):
        slots, is_stray = _slots(tiles, arity, row, column, width, width)
        starts = lanes.uint32(lanes.int32(abi.ramp(width))) * lanes.uint32(span)
        lanes.store_fields(slots + starts, spill, 0, at, width)
        return is_stray

    @abi.traced
    def step(tiles, row, column, private, spill, at, order):
        slots = (lanes.load(spill + 4 * (at + n), lanes.uint32, 1) for n in range(width))
        places = [(private, pitch(), lanes.first(lanes.int64(slot)), 1) for slot in slots]
        like = abi.spread(fold.identity(), 0, 1)
        acc = abi.joined(tuple(lanes.load_fields(like, *place) for place in places))
        acc = fold.take(acc, tiles, row, column, width, order)
        for lane, place in enumerate(places):
            lanes.store_fields(abi.spread(acc, lane, 1), *place)

    @abi.traced
    def hand_in(private, at, table, there):
        place = table.address, table.stride, there, width
        own = lanes.load_fields(fold.identity(), private, pitch(), at, width)
        lanes.store_fields(fold.merge(lanes.load_fields(own, *place), own), *place)

    return most_states, clear, aim, step, hand_in


def _adder(fold):
    def add(table, at, state):
        place = table.address, table.stride, at, 1
        lanes.store_fields(fold.merge(lanes.load_fields(state, *place), state), *place)

    return add


def _run_taker(fold):
    """Gives `take_run(table, at, tiles, row, start, end, order)`, for columns with one label."""
    if fold.order:
        follow, resume = line_walker(fold), resumer(fold)

        @abi.loop
        def take_in_order(table, at, tiles, row, start, end, order):
            acc = follow(resume(table, at), tiles, row, start, end, order)
            lanes.store_fields(acc, table.address, table.stride, at, 1)

        return take_in_order
    width, identity, walk = fold.width, abi.traced(fold.identity), walker(fold, down=0)
    add = abi.traced(lambda table, at, acc: _adder(fold)(table, at, fold.merge_lanes(acc)))

    @abi.loop
    def take_vectors(table, at, tiles, row, start, end, order):
        add(table, at, walk(identity(), tiles, row, start, (end - start) // width, order))

    return take_vectors


def _serial_kernel(fold):
    width, arity, count = fold.width, len(fold.inputs), len(fold.inputs) + fold.indexed + 3
    identity, take_run = abi.traced(fold.identity), _run_taker(fold)

    @abi.kernel
    def group_in_turn(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        labels, groups, table = tiles[arity], tiles[arity + 1].address, tiles[-1]
        for row in range(rows):
            first = row * table.row_stride
            if flags & abi.FRESH and (first or not row):
                for at in range(first, first + groups, width):
                    lanes.store_fields(identity(), table.address, table.stride, at, width)
            for column in range(columns):
                label = _label(labels, row, column)
                if label >= groups:
                    return abi.STRAY
                if label >= 0:
                    take_run(table, first + label, tiles, row, column, column + 1, order)
        return 0

    return group_in_turn


def group_row_kernel(fold, tally):
    """For a label on each element. Each row has its own table, unless their row stride is 0.

    A table has one more state, at its end, for what is skipped.
    """
    fold = tallied(fold, tally)
    if fold.order == "serial":
        return _serial_kernel(fold)
    width, arity, count = fold.width, len(fold.inputs), len(fold.inputs) + fold.indexed + 3
    identity, add, take_run = abi.traced(fold.identity), _adder(fold), _run_taker(fold)
    (most_states, clear, aim, step, hand_in), commutes = _private_tables(fold), not fold.order

    @abi.traced
    def are_all(labels, row, column, label):
        return lanes.all_true(_labels(labels, row, column, width, width) == label)

    @abi.traced
    def lift(tiles, row, column, size, spill, at, order):
        """Set a vector's states and slots aside. Returns whether a label is too large."""
        slots, is_stray = _slots(tiles, arity, row, column, width, size)
        lifted = slots, fold.lift(tiles, row, column, size, order)
        lanes.store_fields(lifted, spill, _PITCH, at, width)
        return is_stray

    @abi.traced
    def add_lifted(table, first, spill, at):
        like = abi.spread((lanes.uint32(0), fold.identity()), 0, 1)
        slot, state = lanes.load_fields(like, spill, _PITCH, at, 1)
        add(table, first + lanes.first(lanes.int64(slot)), state)

    @abi.kernel
    def group_rows(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, spill = abi.tiles(operands, count), abi.raw_stack_bytes(_SPILL_BYTES)
        labels, groups, table = tiles[arity], tiles[arity + 1].address, tiles[-1]
        is_stray, private = False, abi.raw_stack_bytes(_PRIVATE_BYTES)
        span = (groups + width) // width * width
        are_few = commutes and span * width <= most_states() and 4 * span * width <= columns
        for row in range(rows):
            first, column, used = row * table.row_stride, 0, 0
            if flags & abi.FRESH and (first or not row):
                for at in range(first, first + groups + 1, width):
                    lanes.store_fields(identity(), table.address, table.stride, at, width)
            while column < columns:
                label, end = _label(labels, row, column), column
                while end + width <= columns and are_all(labels, row, end, label):
                    end += width
                if end - column < _LONG_RUN:
                    # Where one run ends and another starts, a single vector is mixed.
                    end, far = column + width, column + width + _LONG_RUN
                    if far >= columns or _label(labels, row, end) != _label(labels, row, far):
                        end = min(columns, column + _BATCH)
                    if are_few and end - column == _BATCH:
                        while used < span * width:
                            clear(private, used)
                            used += width
                        for at in range(0, _BATCH, width):
                            is_stray |= aim(tiles, row, column + at, span, spill, at)
                        for at in range(0, _BATCH, width):
                            step(tiles, row, column + at, private, spill, at, order)
                    else:
                        for at in range(column, end, width):
                            is_stray |= lift(tiles, row, at, end - at, spill, at - column, order)
                        for at in range(end - column):
                            add_lifted(table, first, spill, at)
                elif 0 <= label < groups:
                    take_run(table, first + label, tiles, row, column, end, order)
                is_stray |= label >= groups
                column = end
            for at in range(0, used, width):
                hand_in(private, at, table, first + at % span)
        return abi.STRAY * is_stray

    return group_rows
