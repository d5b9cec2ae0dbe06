"""Selection in a row of keys, and a sorting network down columns of them."""

import functools

from genlib import abi, lanes

PAD = 128  # bytes before and after each of a row's arrays, which vectors may touch
BLOCK = 8  # rows that the network holds in registers, twice over
LINE = 64
_AHEAD = 4  # vectors that are loaded before any is stored, at addresses that depend on the data


@functools.cache
def ranker(key, size):
    """Gives `begin(work, length)` and `nth(work, length, rank)`, for the keys at `work`.

    Room for as many again follows them, and then a byte for each: whether no key before it is
    larger than one from there on. So a later rank starts from the cuts that earlier ones made.
    """
    width, few, samples, largest = 32 // size, PAD // size, 16, 2 ** (8 * size - 1) - 1

    @abi.traced
    def cuts_at(address):
        return lanes.load(address, lanes.bool_, LINE)

    @abi.traced
    def deal(place, vectors, live, pivot, lows, highs):
        """Put the small keys of some vectors from `lows` up, and the others from `highs` down."""
        dealt = []
        for n in range(vectors):
            x = lanes.load(place + 32 * n, key, width)
            is_small = (x <= pivot) | ~abi.live(width, live)
            dealt.append((lanes.partition(x, is_small), lanes.count_true(is_small) * size))
        for x, small in dealt:
            highs = highs + -32
            lanes.store(lows, key, x)
            lanes.store(highs, key, x)
            lows, highs = lows + small, highs + small
        return lows, highs

    @abi.loop
    def split(first, count, pivot, top):
        """Move the keys above `pivot` to the end, and return how many others there are."""
        end, lows, highs = first + count * size, first, top
        following, tail = lanes.load(end, key, width), count - count % (_AHEAD * width)
        for at in range(0, tail, _AHEAD * width):
            lows, highs = deal(first + at * size, _AHEAD, width, pivot, lows, highs)
        for at in range(tail, count, width):
            lows, highs = deal(first + at * size, 1, count - at, pivot, lows, highs)
        lanes.move(end - (top - highs), highs, top - highs)
        lanes.store(end, key, following)
        return count - (top - highs) // size

    @abi.traced
    def sorted_sample(first, count):
        numbers = lanes.int64((abi.ramp(samples) + 0.5) * lanes.float64(count) * (1 / samples))
        return lanes.sort(lanes.gather(first, key, numbers))

    @abi.loop
    def extremes(first, count):
        low = high = lanes.load(first + (count - width) * size, key, width)
        for place in range(first, first + (count - width) * size, 32):
            x = lanes.load(place, key, width)
            low, high = lanes.minimum(low, x), lanes.maximum(high, x)
        return lanes.min(low), lanes.max(high)

    @abi.traced
    def sort_few(first, count, cuts):
        x, live = lanes.load(first, key, few), abi.live(few, count)
        lanes.store(first, key, lanes.where(live, lanes.sort(lanes.where(live, x, largest)), x))
        lanes.store(cuts, lanes.bool_, lanes.load(cuts, lanes.bool_, few) | live)

    @abi.loop
    def begin(work, length):
        cuts = work + 2 * (length * size + PAD)
        for place in range(cuts, cuts + length, LINE):
            lanes.store(place, lanes.uint8, lanes.splat(lanes.uint8(0), LINE))
        lanes.store(cuts, lanes.uint8, lanes.uint8(1))
        lanes.store(cuts + length, lanes.uint8, lanes.uint8(1))

    @abi.loop
    def nth(work, length, rank):
        cuts = work + 2 * (length * size + PAD)
        start, end, is_stuck = rank + 1, rank + 1, False
        while not lanes.any_true(cuts_at(cuts + start - LINE)):
            start -= LINE
        while not lanes.any_true(cuts_at(cuts + end)):
            end += LINE
        start -= 1 + lanes.first_true(lanes.reverse(cuts_at(cuts + start - LINE)))
        end += lanes.first_true(cuts_at(cuts + end))
        while end - start > few:
            first, count = work + start * size, end - start
            if is_stuck:  # halving the range of the keys bounds the time, whatever their order
                low, high = extremes(first, count)
                if lanes.all_true(low == high):
                    for place in range(cuts + start, cuts + end):
                        lanes.store(place, lanes.uint8, lanes.uint8(1))
                    return low
                pivot = (low & high) + ((low ^ high) >> 1)
            else:  # just past the rank, toward the middle, so that the part with it is small
                lanes.store(work + length * size + PAD, key, sorted_sample(first, count))
                place = ((rank - start) * (samples - 4)) // count + 2
                pivot = lanes.load(work + (length + place) * size + PAD, key, 1)
            cut = start + split(first, count, pivot, work + (length + count) * size + PAD)
            lanes.store(cuts + cut, lanes.uint8, lanes.uint8(1))
            start, end = (start, cut) if rank < cut else (cut, end)
            is_stuck = 8 * (end - start) > 7 * count
        if end - start > 1:
            sort_few(work + start * size, end - start, cuts + start)
        return lanes.load(work + rank * size, key, 1)

    return begin, nth


def merged(a, b):
    """Batcher's odd-even merge of two sorted lists."""
    if not (a and b):
        return [*a, *b]
    if len(a) == len(b) == 1:
        return [lanes.minimum(*a, *b), lanes.maximum(*a, *b)]
    (least, *even), odd = merged(a[::2], b[::2]), merged(a[1::2], b[1::2])
    pairs = [x for pair in zip(odd, even, strict=False) for x in merged(pair[:1], pair[1:])]
    return [least, *pairs, *odd[len(even) :], *even[len(odd) :]]


def in_order(x):
    half = len(x) // 2
    return merged(in_order(x[:half]), in_order(x[half:])) if half else [*x]


@functools.cache
def networker(key, size):
    """For rows of one line each: sorts a block of them, merges all blocks, and reads two ranks."""
    width = LINE // size

    def rearrange(arrange, *blocks):
        places = [block + row * LINE for block in blocks for row in range(BLOCK)]
        rows = arrange([lanes.load(place, key, width) for place in places])
        for place, row in zip(places, rows, strict=True):
            lanes.store(place, key, row)

    sort_block = abi.traced(lambda block: rearrange(in_order, block))
    merge_blocks = abi.traced(
        lambda low, high: rearrange(lambda x: merged(x[:BLOCK], x[BLOCK:]), low, high)
    )

    @abi.loop
    def merge(work, blocks):
        """Batcher's merge exchange, with a merge of sorted blocks for each comparison."""
        top = 1
        while 2 * top < blocks:
            top *= 2
        bit = top
        while bit:
            span, side, distance = top, 0, bit
            while distance:
                n = side
                while n + distance < blocks:
                    merge_blocks(work + n * BLOCK * LINE, work + (n + distance) * BLOCK * LINE)
                    n += 1 if (n + 1) & bit == side else bit + 1
                span, side, distance = span >> 1, bit, span - bit
            bit >>= 1

    @abi.loop
    def pair(work, lower, upper):
        """Each lane's keys at two ranks. The lanes' ranks are mostly equal, or close."""
        low = high = lower
        for row in range(lanes.first(lanes.min(lower)), lanes.first(lanes.max(upper)) + 1):
            keys = lanes.load(work + row * LINE, key, width)
            low, high = lanes.where(lower == row, keys, low), lanes.where(upper == row, keys, high)
        return low, high

    return sort_block, merge, pair
