"""What the kernels of moving quantiles share, and the one for short windows.

Their operands are the values and any mask, at any strides; the work; the settings; the results; one
whose address is the position of the tile's first column; and a `Writing`, then a `Reach`.
A tile has a line in each
row. The kernels read as far past its ends as their windows do, but never past the line's.
"""

from typing import NamedTuple

from genlib import abi, lanes
from genlib.loops.numbers import copy_items
from genlib.loops.order.quantiles import as_double, as_element, counted, method_of, position
from genlib.loops.order.sorting import LINE, networker

_WANTED = 1 << 16  # a lane counts what is wanted above this, and what has a rank below


class Writing(NamedTuple):
    least: int  # elements that a result needs
    itemsize: int  # of a result
    apart: int  # the bytes from one quantile's results to the next one's
    fill: int  # the bits of a missing result


class Reach(NamedTuple):
    behind: int
    ahead: int
    length: int  # of a line
    block: int  # steps that the work has room for


@abi.traced
def writing_of(tiles):
    return Writing(*(abi.peek(tiles[6].address + at) for at in range(0, 32, 8)))


@abi.traced
def reach_of(tiles):
    return Reach(*(abi.peek(tiles[6].address + at) for at in range(32, 64, 8)))


@abi.traced
def quantile_count(tiles):
    return lanes.first(lanes.int64(method_of(tiles[3]).quantiles))


@abi.traced
def is_missing(tiles, ranked, wanted):
    return counted(tiles[3], ranked, wanted) < lanes.float64(writing_of(tiles).least)


def result_writer(ordering):
    """Gives `write(tiles, address, low, high, fraction, missing)`, which stores a vector."""

    def storer(element, result):
        @abi.traced
        def store(tiles, address, low, high, fraction, missing):
            fill = lanes.load(tiles[6].address + 8 * Writing._fields.index("fill"), element, 1)
            x = element(result(ordering, low, high, fraction))
            lanes.store(address, element, lanes.where(missing, fill, x))

        return store

    elements = storer(ordering.value, as_element)
    singles, doubles = (storer(x, as_double) for x in (lanes.float32, lanes.float64))

    @abi.traced
    def picks(tiles):
        return lanes.any_true(method_of(tiles[3]).picks != 0)

    @abi.loop
    def write(tiles, address, low, high, fraction, missing):
        if picks(tiles):
            elements(tiles, address, low, high, fraction, missing)
        elif writing_of(tiles).itemsize == 4:
            singles(tiles, address, low, high, fraction, missing)
        else:
            doubles(tiles, address, low, high, fraction, missing)

    return write


class _Lanes(NamedTuple):
    """Each lane is a line, or a strand of one. At step 0 it is at its first result."""

    row: int
    used: int
    strand: int  # the steps from one lane to the next along a line; or 0, if they are lines
    steps: int


@abi.loop
def _transfer(tile, size, staged, pitch, own, first, end, low, high, is_out):
    """Copies steps `first` to `end` of each lane, as far as they lie from column `low` to `high`.

    At `staged`, the lanes of a step are side by side.
    """
    start, step = tile.address + own.row * tile.row_stride, tile.stride
    if not own.strand and tile.row_stride == size:
        for n in range(max(first, low), min(end, high)):
            here, there = staged + (n - first) * pitch, start + n * step
            target, source = (there, here) if is_out else (here, there)
            if own.used * size == LINE:
                lanes.move(target, source, LINE)
            else:
                lanes.move(target, source, own.used * size)
        return
    for lane in range(own.used):
        ahead = lane * own.strand
        n = max(first, 0 if is_out else low - ahead)
        here, count = staged + (n - first) * pitch + lane * size, min(end, high - ahead) - n
        there = start + (ahead + n) * step + (0 if own.strand else lane * tile.row_stride)
        if is_out:
            copy_items(there, step, here, pitch, count, size)
        else:
            copy_items(here, pitch, there, step, count, size)


def short_moving_kernel(ordering):
    """Each lane keeps its window sorted. A sweep with no branch swaps the oldest for the newest.

    The work has rows of one line: the sorted keys and one more; a ring of the keys, and one of what
    each adds to the counts; and for a block of steps the values, the mask, and two for each result.
    """
    key, size, width, largest = ordering.key, ordering.size, ordering.width, ordering.largest
    pair_of, write = networker(key, size)[2], result_writer(ordering)

    @abi.traced
    def row_at(address):
        return lanes.load(address, key, width)

    @abi.traced
    def columns_at(own, step):
        """Each lane's column, and whether the lane is in use."""
        ahead = key(lanes.int32(abi.ramp(width))) * key(own.strand)
        return ahead + key(step), abi.live(width, own.used)

    @abi.traced
    def entering(values, mask, wanted):
        x = lanes.load(values, ordering.value, width)
        wanted &= lanes.load(mask, lanes.bool_, width)
        has_rank = wanted & (x == x)
        weights = lanes.where(has_rank, key(_WANTED + 1), lanes.where(wanted, key(_WANTED), 0))
        return lanes.where(has_rank, ordering.to_key(x), largest), weights

    @abi.loop
    def exchange(keys, window, old, new):
        before, here = lanes.splat(key(-largest - 1), width), row_at(keys)
        for place in range(keys, keys + window * LINE, LINE):
            after = row_at(place + LINE)
            kept = lanes.where(here < old, here, after)
            lanes.store(place, key, lanes.maximum(before, lanes.minimum(kept, new)))
            before, here = kept, after

    @abi.loop
    def conclude(tiles, counts, results, apart):
        ranked = lanes.float64(lanes.int32(counts) & _WANTED - 1)
        wanted = lanes.float64(lanes.int32(counts) >> 16)
        missing = is_missing(tiles, ranked, wanted)
        for n in range(quantile_count(tiles)):
            lower, upper, fraction = position(tiles[3], n, ranked, wanted)
            low, high = pair_of(tiles[2].address, key(lanes.int32(lower)), key(lanes.int32(upper)))
            write(tiles, results + n * apart, low, high, fraction, missing)
        return missing

    @abi.loop
    def slide(tiles, own, columns):
        (behind, ahead, length, block), (_, itemsize, apart, _) = reach_of(tiles), writing_of(tiles)
        window, none, keys = behind + ahead + 1, lanes.splat(key(0), width), tiles[2].address
        ring, weights = keys + (window + 1) * LINE, keys + (2 * window + 1) * LINE
        values = weights + window * LINE
        mask, results, room = values + block * LINE, values + 2 * block * LINE, 2 * block * LINE
        for place in range(keys, values, LINE):
            lanes.store(place, key, none + largest if place < weights else none)
        for place in range(mask, results, LINE):
            lanes.store(place, key, none - 1)
        low = max(-tiles[5].address, -behind)
        high = min(length - tiles[5].address, columns + ahead)
        counts, oldest, lacks, last = none, 0, False, own.steps + ahead
        for first in range(-behind if own.strand else low, last, block):
            end = min(first + block, last)
            _transfer(tiles[0], size, values, LINE, own, first, end, low, high, False)
            if tiles[1].address:
                _transfer(tiles[1], 1, mask, LINE, own, first, end, low, high, False)
            for step in range(first, end):
                at, (column, live) = (step - first) * LINE, columns_at(own, step)
                is_inside = live & (column >= key(low)) & (column < key(high))
                new, weight = entering(values + at, mask + at, is_inside)
                exchange(keys, window, row_at(ring + oldest), new)
                counts += weight - row_at(weights + oldest)
                lanes.store(ring + oldest, key, new)
                lanes.store(weights + oldest, key, weight)
                oldest = 0 if oldest == (window - 1) * LINE else oldest + LINE
                if step >= ahead:
                    missing = conclude(tiles, counts, results + 2 * at, room)
                    lacks |= lanes.any_true(missing & live & (column < key(columns + ahead)))
            for n in range(quantile_count(tiles)):
                target, done = _moved(tiles[4], n * apart), (first - ahead, end - ahead, 0, columns)
                _transfer(target, itemsize, results + n * room, 2 * LINE, own, *done, True)
        return lacks

    @abi.kernel
    def moving(operands: int, rows: int, columns: int, flags: int):
        tiles, lacks, row = abi.tiles(operands, 7), False, 0
        window = reach_of(tiles).behind + reach_of(tiles).ahead + 1
        strand = -(-columns // width)
        strand += LINE // size * (strand * size % 512 == 0)  # or lanes would share a cache set
        while row < rows:
            count = min(rows - row, width)
            if count * (strand + window) < columns + window:
                own, count = _Lanes(row, -(-columns // strand), strand, strand), 1
            else:
                own = _Lanes(row, count, 0, columns)
            lacks |= slide(tiles, own, columns)
            row += count
        return abi.EMPTY * lacks

    return moving


@abi.traced
def _moved(tile, distance):
    return tile._replace(address=tile.address + distance)
