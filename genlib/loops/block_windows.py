"""Windows that are one block each, of a reduction whose block only adds up.

A group of neighbouring windows shares over half of its elements, so a block that begins from three
of those suits them all. A window is then what precedes the group, plus a prefix of the group:
a few additions, where van Herk's method takes three merges. A group in which any window is not
valid is redone by that method.
"""

import functools
import operator

from genlib import abi, lanes
from genlib.lanes._tracing import Traced
from genlib.loops.scans import Window

_RUN = 16  # elements that are added up apart, so that a long window rounds no worse than a block
_INVALID = -1


class Sums:
    """The fields of a block's part that add up, with any count. The others stay as they began."""

    def __init__(self, block, is_tallied):
        self._joins, self._is_tallied = block.joins, is_tallied
        self._operators = [getattr(operator, name) for name in block.joins if name]
        self._operators += [operator.add] * is_tallied

    def of(self, part):
        own, *count = part if self._is_tallied else [part]
        fields = own if isinstance(own, tuple) else [own]
        return *(x for x, join in zip(fields, self._joins, strict=True) if join), *count

    def zeros(self, part):
        """Adding them changes no bit, not even the sign of a zero."""
        return tuple(Traced(x.value.like(-0.0)) for x in self.of(part))

    def has_begun(self, part, live):
        """A field that stays may still be waiting for its first number."""
        own = part[0] if self._is_tallied else part
        kept = (own[n] for n, join in enumerate(self._joins) if not join)
        return ~functools.reduce(operator.or_, map(lanes.isnan, kept), live & False) | ~live

    def within(self, seed, sums):
        own, left = seed[0] if self._is_tallied else seed, iter(sums)
        fields = [next(left) if join else own[n] for n, join in enumerate(self._joins)]
        own = own._make(fields) if hasattr(own, "_make") else fields[0]
        return (own, *left) if self._is_tallied else own

    def join(self, a, b):
        return tuple(add(x, y) for add, x, y in zip(self._operators, a, b, strict=True))


class Lines(Window):
    """A line is a vector of columns. It keeps its elements: a window's worth, and then the tile's.

    The last operand starts with a group's slots, and its stride is their bytes. The lines follow,
    and its row stride is the bytes that they have for each lane.
    """

    def __init__(self, fold, finish, tally, rules):
        self.bare, self.is_tallied = fold, tally is not None
        super().__init__(fold._replace(samples=0), finish, tally, rules)
        self._sizes = [abi.itemsize(port.carrier) * fold.width for port in self.fold.inputs]
        self.pitch = sum(self._sizes)

    def kept(self, tiles, line):
        starts = (line + sum(self._sizes[:n]) for n in range(len(self._sizes)))
        return tuple(tiles[0]._replace(address=at, row_stride=self.pitch) for at in starts)

    def read(self, tiles, line, row):
        return self.fold.read(self.kept(tiles, line), row, 0, self.fold.width, "native")

    def _slot(self, like, tiles, slot):
        sizes, width = abi.field_sizes(like), self.fold.width
        pitch = max(sizes) * width
        return tiles[-1].address + slot * (pitch * len(sizes)), pitch, 0, width

    def recall(self, like, tiles, slot):
        return lanes.load_fields(like, *self._slot(like, tiles, slot))

    def note(self, state, tiles, slot):
        lanes.store_fields(state, *self._slot(state, tiles, slot))

    def write_row(self, acc, tiles, row, column, size):
        return self.write(acc, tiles, row, column, size, abi.live(self.fold.width, size), 1)


def _seeder(lines):
    """Gives `seed(tiles, line, start, end, size)`: a part that begins from those rows' numbers,
    and whether every lane has one."""
    bare, width = lines.bare, lines.bare.width
    arity, decode = len(bare.inputs), bare.decode or (lambda raw: raw)

    def usable(loaded):
        is_usable = loaded[arity] if loaded[arity:] else lanes.splat(lanes.bool_(1), width)
        for raw in loaded[:arity]:
            is_usable &= ~lanes.isnan(decode(raw))
        return is_usable

    read = abi.traced(lambda *place: tuple(lines.read(*place)))
    either = abi.traced(lambda a, b: lanes.where(usable(a), a, b))
    suffices = abi.traced(lambda a, size: lanes.all_true(usable(a) | ~abi.live(width, size)))

    def median(*raws):
        p, q, r = map(decode, raws)
        return lanes.where(
            (p < q) == (q < r), raws[1], lanes.where((p < q) == (p < r), raws[2], raws[0])
        )

    @abi.traced
    def typical(found, tiles, line, row, apart):
        """The nearer the middle a block begins, the less it rounds."""
        three = (either(read(tiles, line, row + n * apart), found) for n in range(3))
        if bare.samples < 3 or decode(found[0]).element.kind == "c":
            return next(three)[:arity]
        return tuple(map(median, *(each[:arity] for each in three)))

    @abi.traced
    def begin(found, tiles, line, start, span):
        samples = (
            typical(found, tiles, line, start + (span * n >> 3), span * 3 >> 3)
            for n in range(bare.samples or 1)
        )
        part = bare.block.begin(*(x for each in samples for x in each))
        return (part, lanes.splat(lanes.int32(0), width)) if lines.is_tallied else part

    @abi.loop
    def seed(tiles, line, start, end, size):
        found = read(tiles, line, start)
        for row in range(start + 1, end):
            if suffices(found, size):
                break
            found = either(found, read(tiles, line, row))
        return begin(found, tiles, line, start, end - 1 - start), suffices(found, size)

    return seed


def _by_blocks(lines):
    """Gives what writes a group's results, and returns their reports or `_INVALID`."""
    block, width, first = lines.fold.block, lines.fold.width, lines.first
    sums, seed = Sums(lines.bare.block, lines.is_tallied), _seeder(lines)
    begun, zeros, has_begun = map(abi.traced, (sums.of, sums.zeros, sums.has_begun))
    join, get, put = map(abi.traced, (sums.join, lines.recall, lines.note))

    @abi.traced
    def advance(part, so_far, tiles, line, row):
        return sums.of(block.advance(sums.within(part, so_far), *lines.read(tiles, line, row)))

    @abi.traced
    def write(part, total, count, tiles, row, column, size):
        part, count = sums.within(part, total), lanes.float64(count)
        valid = block.valid(part, count) if block.valid else lanes.bool_(1)
        reports = lines.write_row(block.end(part, count, None, None), tiles, row, column, size)
        return reports, lanes.all_true(valid | ~abi.live(width, size))

    @abi.loop
    def by_blocks(tiles, line, low, high, column, size):
        start, end, window = (
            tiles[first].address,
            tiles[first + 1].address,
            tiles[first + 4].address,
        )
        shared_start, shared_end = max(start, high - window), min(end, low + 1)
        if shared_start >= shared_end:
            return _INVALID
        part, is_begun = seed(tiles, line, shared_start, shared_end, size)
        if not (is_begun and lanes.all_true(has_begun(part, abi.live(width, size)))):
            return _INVALID
        earlier, none = begun(part), zeros(part)
        for top in range(low - 1, low - window, -_RUN):
            run = none
            for row in range(top, max(top - _RUN, low - window), -1):
                if start <= row < end:
                    run = advance(part, run, tiles, line, row)
                if row + window <= high:
                    put(join(earlier, run), tiles, row + window - 1 - low)
            earlier = join(earlier, run)
        earlier = none
        for top in range(low, high, _RUN):
            run = none
            for row in range(top, min(top + _RUN, high)):
                if start <= row < end:
                    run = advance(part, run, tiles, line, row)
                put(join(get(none, tiles, row - low), join(earlier, run)), tiles, row - low)
            earlier = join(earlier, run)
        status = 0
        for row in range(low, high):  # apart, so that more of its divisions overlap
            count = min(row + 1, end) - max(row + 1 - window, start)
            reports, is_valid = write(
                part, get(none, tiles, row - low), count, tiles, row, column, size
            )
            if not is_valid:
                return _INVALID
            status |= reports
        return status

    return by_blocks


def _by_merges(lines):
    fold, first = lines.fold, lines.first
    get, put, write = map(abi.traced, (lines.recall, lines.note, lines.write_row))
    identity, merge = abi.traced(fold.identity), abi.traced(fold.merge)

    @abi.traced
    def take(acc, tiles, line, row):
        return fold.take(acc, lines.kept(tiles, line), row, 0, fold.width, "native")

    @abi.loop
    def by_merges(tiles, line, low, high, column, size):
        start, end, window = (
            tiles[first].address,
            tiles[first + 1].address,
            tiles[first + 4].address,
        )
        acc = identity()
        for row in range(low - 1, low - window, -1):
            if start <= row < end:
                acc = take(acc, tiles, line, row)
            if row + window <= high:
                put(acc, tiles, row + window - 1 - low)
        acc, status = identity(), 0
        for row in range(low, high):
            if start <= row < end:
                acc = take(acc, tiles, line, row)
            status |= write(merge(get(acc, tiles, row - low), acc), tiles, row, column, size)
        return status

    return by_merges


def block_window_kernel(*parts):
    """The operands are those of any window, which goes down the columns."""
    lines = Lines(*parts)
    width, first, count, pitch = lines.fold.width, lines.first, lines.count, lines.pitch
    by_blocks, by_merges = _by_blocks(lines), _by_merges(lines)

    @abi.traced
    def keep(tiles, line, row, column, size, order):
        for port, tile, home in zip(
            lines.fold.inputs, tiles, lines.kept(tiles, line), strict=False
        ):
            x = port.load(tile, row, column, width, size, order)
            port.store(home, row, 0, x, width, False, "native")
        for tile in tiles[: first - 1]:  # the CPU's own prefetcher loses track of so many rows
            abi.prefetch(tile, row, column + 2 * width, 0)

    @abi.kernel
    def roll_blocks(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, status = abi.tiles(operands, count), 0
        window, homes = tiles[first + 4].address, tiles[-1]
        low, high = max(tiles[first + 2].address, 0), min(tiles[first + 3].address, rows)
        group, past = window // 2, (window - 1) * pitch
        for column in range(0, columns, width):
            line = homes.address + homes.stride + column * homes.row_stride + past
            size = columns - column
            for row in range(max(tiles[first].address, 0), min(tiles[first + 1].address, rows)):
                keep(tiles, line, row, column, size, order)
            for row in range(low, high, group):
                stop = min(row + group, high)
                reports = by_blocks(tiles, line, row, stop, column, size)
                if reports == _INVALID:
                    reports = by_merges(tiles, line, row, stop, column, size)
                status |= reports
            lanes.move(line - past, line - past + rows * pitch, past)
        return status

    return roll_blocks
