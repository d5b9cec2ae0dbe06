"""Windows that keep their elements, since a state can be many times an element's size.

The axis is cut into groups of about the root of a window's length. A window is a suffix of two old
groups, the totals of those that follow, and a prefix of the newest. As each group starts, the
suffixes that it needs are made from a ring of the elements.
"""

from genlib import abi, lanes
from genlib.loops.scans import Window


def long_window_kernel(fold, finish, tally, rules, along):
    """The operands are those of any window, and before the numbers one more: a group's length, the
    number of elements that ever leave the window, and the length of their ring.

    A line is a row, if the window runs `along` those, and otherwise a vector of columns. The
    states' row stride is the bytes that it has for each of its lanes: a count of the elements that
    it has taken, its states, and its rings.
    """
    shared = Window(fold, finish, tally, rules)
    fold, first, count = shared.fold, shared.first, shared.count + 1
    width, sizes = fold.width, [abi.itemsize(port.carrier) for port in fold.inputs]
    span, across = (width, 1) if along else (1, width)  # of a vector: along the axis, and across it
    levels = range(span.bit_length() - 1)
    identity, merge = abi.traced(fold.identity), abi.traced(fold.merge)

    def place(tiles, line, slot):
        pitch = tiles[first + 4].stride * tiles[-1].stride * across
        return line + 64 * across, pitch, slot * across, width

    @abi.traced
    def get(tiles, line, slot):
        return lanes.load_fields(fold.identity(), *place(tiles, line, slot))

    @abi.traced
    def put(state, tiles, line, slot):
        lanes.store_fields(state, *place(tiles, line, slot))

    def rings(tiles, line, at):
        """A tile for each input, which starts at one of its ring's elements."""
        length, pitch = tiles[first + 5].stride, place(tiles, line, 0)[1]
        start = line + 64 * across + pitch * len(abi.field_sizes(fold.identity()))
        for n, size in enumerate(sizes):
            yield tiles[n]._replace(address=start + (length * sum(sizes[:n]) + at * size) * across)

    @abi.traced
    def keep(tiles, row, column, size, line, at, order):
        for port, tile, ring in zip(fold.inputs, tiles, rings(tiles, line, at), strict=False):
            x = port.load(tile, row, column, width, size, order)
            port.store(ring, 0, 0, x, width, False, order)

    @abi.traced
    def retreat(later, tiles, line, at, number, size, slot, order):
        """Put a kept vector's suffixes in their slots. Gives the longest."""
        kept = *rings(tiles, line, at), tiles[-2]._replace(address=number), tiles[-1]
        own = fold.lift(kept, 0, 0, size, order)
        for level in levels:
            own = fold.merge(own, abi.slide(own, fold.identity(), width - (1 << level)))
        own = fold.merge(own, later)
        lanes.store_fields(own, *place(tiles, line, slot))
        return abi.spread(own, 0, width) if along else own

    @abi.traced
    def advance(prefix, suffix, tiles, row, column, size, order):
        """The prefix that ends with a vector, and each of its elements' whole windows."""
        own = fold.lift(tiles, row, column, size, order)
        for level in levels:
            own = fold.merge(abi.slide(fold.identity(), own, 1 << level), own)
        own = fold.merge(prefix, own)
        return abi.spread(own, width - 1, width) if along else own, fold.merge(suffix, own)

    @abi.traced
    def write(acc, tiles, row, column, skipped, size):
        live = abi.live(width, size) & ~abi.live(width, skipped)
        return shared.write(acc, tiles, row, column, size, live, span)

    @abi.loop
    def start_group(prefix, tiles, line, taken, origin, beside, order):
        """The suffixes have the first slots. Then come the prefix, and a ring of groups' totals."""
        window, length, _ = tiles[first + 4]
        group, _, ring = tiles[first + 5]
        newest, oldest = taken // group, (taken - window + 1) // group
        totals, kept_totals, acc = 2 * group + span, window // group + 2, identity()
        put(prefix, tiles, line, totals + (newest - 1) % kept_totals * span)
        for n in range(max(oldest + 2, 0), newest):
            acc = merge(acc, get(tiles, line, totals + n % kept_totals * span))
        for slot in range(2 * group - span, -1, -span):
            at = oldest * group + slot
            is_there = at >= 0 and 0 <= origin + at < length
            size = 0 if not is_there else length - origin - at if along else beside
            acc = retreat(acc, tiles, line, max(at, 0) % ring, origin + at, size, slot, order)

    @abi.kernel
    def roll(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        extent, lines = (columns, rows) if along else (rows, columns)
        start, end = tiles[first].address, min(tiles[first + 1].address, extent)
        low, high = tiles[first + 2].address, min(tiles[first + 3].address, extent)
        window, (group, leaving, ring) = tiles[first + 4].address, tiles[first + 5]
        for n in range(0, lines, across):
            line = tiles[-1].address + n * tiles[-1].row_stride
            taken = 0 if flags & abi.FRESH else abi.peek(line)
            prefix = get(tiles, line, 2 * group) if taken else identity()
            origin, lag = tiles[-2].address - taken, (1 - window) % group
            for at in range(0, extent, span):
                row, column, within = n if along else at, at if along else n, taken & group - 1
                if within == 0:
                    start_group(prefix, tiles, line, taken, origin, lines - n, order)
                    prefix = identity()
                size = 0 if not start <= at < end else end - at if along else lines - n
                if taken < leaving + 2 * group:
                    keep(tiles, row, column, size, line, taken % ring, order)
                suffix = get(tiles, line, lag + within)
                prefix, total = advance(prefix, suffix, tiles, row, column, size, order)
                if low - span < at < high:
                    skipped, size = (low - at, high - at) if along else (0, lines - n)
                    status |= write(total, tiles, row, column, skipped, size)
                taken += span
            put(prefix, tiles, line, 2 * group)
            abi.poke(line, taken)
        return status

    return roll
