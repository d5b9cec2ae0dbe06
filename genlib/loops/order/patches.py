"""Quantiles of windows of any rank, over a flat table of keys.

The operands are the keys; a byte for each, as in `long_moving.py`; the work; the settings; the
results; any table of which results are used; the `Writing`; a word that is set if some key has no
rank; and the taps, which are distances in elements, and whose stride is their number.
"""

from genlib import abi, lanes
from genlib.loops.numbers import add_to, number_at, put_int32
from genlib.loops.order.moving import is_missing, quantile_count, result_writer, writing_of
from genlib.loops.order.quantiles import as_double, as_element, position
from genlib.loops.order.radix import sorter
from genlib.loops.order.sorting import BLOCK, LINE, in_order, merged, networker


def rekey_kernel(ordering, masked):
    """After the values and mask come the keys, their bytes, and that word."""
    key, width = ordering.key, ordering.width

    @abi.traced
    def rekey(tiles, row, column, size, have_ranks):
        keys, has_rank, wanted = ordering.keys(masked, tiles, row, column, size)
        keys, kinds = lanes.where(has_rank, keys, ordering.largest), lanes.uint8(wanted) * 2
        abi.store(tiles[2], row, column, key, keys, width, False, "native")
        kinds = kinds + lanes.uint8(has_rank)
        abi.store(tiles[3], row, column, lanes.uint8, kinds, width, False, "native")
        return have_ranks & (has_rank | ~abi.live(width, size))

    @abi.kernel
    def rekey_all(operands: int, rows: int, columns: int, flags: int):
        tiles, tail = abi.tiles(operands, 5), columns - columns % width
        have_ranks = abi.live(width, width)
        for row in range(rows):
            for column in range(0, tail, width):
                have_ranks = rekey(tiles, row, column, width, have_ranks)
            if tail < columns:
                have_ranks = rekey(tiles, row, tail, columns - tail, have_ranks)
        if flags & abi.FRESH or not lanes.all_true(have_ranks):
            abi.poke(tiles[4].address, int(not lanes.all_true(have_ranks)))
        return 0

    rekey_all.parts = ordering
    return rekey_all


def _selected(columns, lower, upper):
    """Two ranks among sorted columns of one height. LLVM drops what they do not depend on.

    Once the rows are sorted too, most places are known to be too low or too high.
    """
    height, width, runs, dropped = len(columns[0]), len(columns), [], 0
    for i, row in enumerate(map(in_order, zip(*columns, strict=True))):
        is_low = [height * width - (height - i) * (width - j) < lower for j in range(width)]
        runs.append(
            [x for j, x in enumerate(row) if not is_low[j] and (i + 1) * (j + 1) <= upper + 1]
        )
        dropped += sum(is_low)
    while len(runs) > 1:
        runs.sort(key=len)
        both, runs = merged(*runs[:2]), runs[2:]
        too_low = max(0, lower - dropped - sum(map(len, runs)))
        runs.append(both[too_low : upper - dropped + 1])
        dropped += too_low
    return runs[0][lower - dropped], runs[0][upper - dropped]


def network_kernel(ordering, height, side, lower, upper, written):
    """For a small rectangle, as if every key had a rank. Neighbours share their sorted columns.

    In place of the taps is the fraction between the two ranks; its stride leads down a column.
    """
    key, size, width = ordering.key, ordering.size, ordering.width
    element = getattr(lanes, written) if written else ordering.value

    @abi.traced
    def sorted_columns(tiles, at):
        places = (tiles[0].address + (at + n * tiles[8].stride) * size for n in range(height))
        return tuple(in_order([lanes.load(place, key, width) for place in places]))

    @abi.traced
    def select(tiles, row, column, live, here, following):
        columns = [abi.slide(here, following, width - n) for n in range(side)]
        low, high = _selected(columns, lower, upper)
        if lower == upper and (ordering.has_nan or size < 8 or not written):
            x = ordering.to_value(low)
        else:
            fraction = lanes.load(tiles[8].address, lanes.float64, 1)
            x = (as_double if written else as_element)(ordering, low, high, fraction)
        abi.store(tiles[4], row, column, element, element(x), live, False, "native")

    @abi.kernel
    def network(operands: int, rows: int, columns: int, flags: int):
        tiles = abi.tiles(operands, 9)
        for row in range(rows):
            start = row * tiles[0].row_stride
            here = sorted_columns(tiles, start)
            for column in range(0, columns, width):
                following = sorted_columns(tiles, start + column + width)
                select(tiles, row, column, columns - column, here, following)
                here = following
        return 0

    return network


def _concluder(ordering, width):
    write, last_bytes = result_writer(ordering), 8 * width

    @abi.loop
    def conclude(tiles, where, low, high, fraction, ranked, wanted):
        """Returns whether a result that is used is missing."""
        row, column, live, quantile = where
        (_, itemsize, apart, _), missing = writing_of(tiles), is_missing(tiles, ranked, wanted)
        place = tiles[4].address + quantile * apart + row * tiles[4].row_stride + column * itemsize
        last = abi.raw_stack_bytes(last_bytes)
        write(tiles, place if live >= width else last, low, high, fraction, missing)
        if live < width:
            lanes.move(place, last, live * itemsize)
        if not tiles[5].address:
            return False
        used = lanes.load(tiles[5].address + row * tiles[0].row_stride + column, lanes.bool_, width)
        return lanes.any_true(missing & used)

    return conclude


def small_patch_kernel(ordering):
    """Sorts a window in each lane. A row stride on that word says that a network has run."""
    key, size, width, largest = ordering.key, ordering.size, ordering.width, ordering.largest
    (sort_block, merge, pair_of), conclude = networker(key, size), _concluder(ordering, width)

    @abi.loop
    def counts_at(kinds, taps):
        ranked = wanted = lanes.splat(lanes.uint8(0), width)
        for tap in range(taps.address, taps.address + 8 * taps.stride, 8):
            kind = lanes.load(kinds + abi.peek(tap), lanes.uint8, width)
            ranked, wanted = ranked + (kind & 1), wanted + (kind >> 1)
        return ranked, wanted

    @abi.loop
    def sort_windows(keys, work, taps):
        blocks = -(-taps.stride // BLOCK)
        for n in range(taps.stride):
            lanes.move(work + n * LINE, keys + abi.peek(taps.address + 8 * n) * size, LINE)
        for n in range(taps.stride, blocks * BLOCK):
            lanes.store(work + n * LINE, key, lanes.splat(key(largest), width))
        for n in range(0, taps.stride - 1, BLOCK):
            sort_block(work + n * LINE)
        merge(work, blocks)

    @abi.kernel
    def small_patches(operands: int, rows: int, columns: int, flags: int):
        tiles, lacks = abi.tiles(operands, 9), False
        is_mending = tiles[7].row_stride != 0
        for row in range(0 if is_mending and not abi.peek(tiles[7].address) else rows):
            for column in range(0, columns, width):
                at, taps = row * tiles[0].row_stride + column, tiles[8]
                counts = counts_at(tiles[1].address + at, taps)
                if is_mending and lanes.all_true(counts[0] == lanes.uint8(taps.stride)):
                    continue
                sort_windows(tiles[0].address + at * size, tiles[2].address, taps)
                ranked, wanted = lanes.float64(counts[0]), lanes.float64(counts[1])
                for n in range(quantile_count(tiles)):
                    lower, upper, fraction = position(tiles[3], n, ranked, wanted)
                    ranks = key(lanes.int32(lower)), key(lanes.int32(upper))
                    low, high = pair_of(tiles[2].address, *ranks)
                    where = row, column, columns - column, n
                    lacks |= conclude(tiles, where, low, high, fraction, ranked, wanted)
        return abi.EMPTY * lacks

    return small_patches


@abi.loop
def _count_edge(start, taps, bits, counts, shift, cursor, amount):
    """Moves some places into or out of the window. Returns the change below the cursor's group."""
    below = 0
    for tap in range(taps.address, taps.address + 8 * taps.stride, 8):
        place = number_at(start + 4 * abi.peek(tap), lanes.int32)
        word = bits + 8 * (place >> 6)
        abi.poke(word, abi.peek(word) ^ 1 << (place & 63))
        add_to(counts + 8 * (place >> shift), amount)
        below += place >> shift < cursor
    return below * amount


@abi.loop
def _place_of(rank, bits, counts, shift, cursor, below):
    """With the cursor, which moves to that place's group, and the count below it."""
    while below > rank:
        cursor -= 1
        below -= abi.peek(counts + 8 * cursor)
    while below + abi.peek(counts + 8 * cursor) <= rank:
        below += abi.peek(counts + 8 * cursor)
        cursor += 1
    place, left = cursor << shift, rank - below
    while abi.count_bits(abi.peek(bits + (place >> 3))) <= left:
        left -= abi.count_bits(abi.peek(bits + (place >> 3)))
        place += 64
    word, bit = abi.peek(bits + (place >> 3)), 0
    for half in (32, 16, 8, 4, 2, 1):
        bit += half * (abi.count_bits(word & ~(-1 << bit + half)) <= left)
    return place + bit, cursor, below


def large_patch_kernel(ordering):
    """Sorts all the keys, and slides a histogram of their places along each row.

    That has a bit for each place, and a count for each group of them. Two more groups stand for NaN
    and for what is left out. The taps are one edge of the window, and their row stride its side.
    The work's row stride is the number of keys, and its stride a group's size in bits.
    """
    key, size = ordering.key, ordering.size
    sort, conclude = sorter(key, size), _concluder(ordering, 1)

    @abi.traced
    def key_at(keys, order, place):
        return lanes.load(keys + number_at(order + 4 * place, lanes.int32) * size, key, 1)

    @abi.loop
    def slide(tiles, row, columns, quantile, order, places, bits, groups):
        keys, shift, taps, lacks = tiles[0].address, tiles[2].stride, tiles[8], False
        counts, side = bits + (groups + 2 << shift - 3), taps.row_stride
        for word in range(bits, counts + 8 * (groups + 2), 8):
            abi.poke(word, 0)
        first, cursor, below, known = row * tiles[0].row_stride, 0, 0, (-1, -1)
        lower, upper, fraction = lanes.float64(0), lanes.float64(0), lanes.float64(0)
        for at in range(first - side + 1, first + columns):
            below += _count_edge(places + 4 * (at + side - 1), taps, bits, counts, shift, cursor, 1)
            if at < first:
                continue
            wanted = side * taps.stride - abi.peek(counts + 8 * (groups + 1))
            ranked = wanted - abi.peek(counts + 8 * groups)
            both = lanes.float64(ranked), lanes.float64(wanted)
            if ranked != known[0] or wanted != known[1]:
                (lower, upper, fraction), known = (
                    position(tiles[3], quantile, *both),
                    (ranked, wanted),
                )
            low = high = key(0)
            start, end = lanes.first(lanes.int64(lower)), lanes.first(lanes.int64(upper))
            for rank in range(start, end + 1 if ranked else 0):
                place, cursor, below = _place_of(rank, bits, counts, shift, cursor, below)
                high = key_at(keys, order, place)
                low = high if rank == start else low
            lacks |= conclude(tiles, (row, at - first, 1, quantile), low, high, fraction, *both)
            below += _count_edge(places + 4 * at, taps, bits, counts, shift, cursor, -1)
        return lacks

    @abi.kernel
    def large_patches(operands: int, rows: int, columns: int, flags: int):
        tiles, lacks = abi.tiles(operands, 9), False
        work, count, shift = tiles[2]
        order, places = sort(tiles[0].address, count, work, work + 4 * count)
        groups = (count >> shift) + 1
        for place in range(count):
            n = number_at(order + 4 * place, lanes.int32)
            kind = number_at(tiles[1].address + n, lanes.uint8)
            put_int32(places + 4 * n, place if kind == 3 else groups + (kind == 0) << shift)
        for row in range(rows):
            for n in range(quantile_count(tiles)):
                lacks |= slide(tiles, row, columns, n, order, places, work + 8 * count, groups)
        return abi.EMPTY * lacks

    return large_patches
