"""The loops of reductions. Each factory makes a kernel out of one format's typed parts.

A kernel works on a tile whose rows are contiguous. Typed parts, and whatever is `abi.traced`, run
as Python while the kernel compiles, so their `if` and `for` leave nothing behind in it. Those of an
`abi.loop` or a kernel are real. The order of arithmetic depends only on a tile's shape and the lane
count, never on an address or the CPU.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from genlib import abi, lanes
from genlib.loops.lines import line_kernel
from genlib.loops.ports import FAR, Constant, Port, load_all, prefetch_all

_NEAR = 512  # bytes ahead, at which to ask for memory along each of a tile's many rows
_NOT_SO_FAR = 1024  # along one row, on older x86: Zen 3 finds extremes a sixth sooner than by FAR
_BELOW = 12  # rows. With a mask or weights a tile is narrow, so the next one is asked for instead.
_UNROLLED = 12  # a block of up to this many vectors is straight-line code; a longer one goes by 4


class Block(NamedTuple):
    """A cheaper reduction of up to `size` vectors, which is redone step by step unless `valid`."""

    size: int
    begin: Callable[..., Any]
    advance: Callable[..., Any]
    end: Callable[..., Any]
    valid: Callable[..., Any] | None = None
    joins: Sequence[str] = ()  # for windows: the operator by which each field adds up, if it does


class Fold(NamedTuple):
    """A state, and how it takes in elements.

    Its kernels' operands are the inputs, then the elements' numbers if `indexed`, then the states.
    """

    inputs: list[Port | Constant]
    width: int
    identity: Callable[..., Any]
    merge: Callable[..., Any]
    step: Callable[..., Any]
    lifts: bool = False  # `step` takes no state, and gives that of its elements alone
    decode: Callable[..., Any] | None = None  # of each input, for `step`; a block reads the carrier
    formula: Callable[..., Any] | None = None  # of all the inputs, as an expression's operands
    block: Block | None = None
    samples: int = 0  # how many of a block's first elements its `begin` reads
    settled: Callable[..., Any] | None = None
    indexed: bool = False
    order: str = ""  # "ordered" if `merge` does not commute, and "serial" if it is of no use
    turns: int = 1  # states that take turns along a row: 1, 2 or 4

    def read(self, tiles, row, column, size, order):
        loaded = load_all(self.inputs, tiles, row, column, self.width, size, order)
        return [self.formula(*loaded)] if self.formula else loaded

    def elements(self, tiles, row, column, size, order):
        values = self.read(tiles, row, column, size, order)
        if self.decode:
            values = [self.decode(raw) for raw in values]
        if self.indexed:
            values.append(abi.indices(tiles[-2], row, column, self.width))
        return tuple(values)

    def take(self, acc, tiles, row, column, size, order):
        """Step over the `size` elements at one place. Lanes past them keep their state."""
        values = self.elements(tiles, row, column, size, order)
        after = self.merge(acc, self.step(*values)) if self.lifts else self.step(acc, *values)
        return lanes.where(abi.live(self.width, size), after, acc)

    def lift(self, tiles, row, column, size, order):
        """The state of each of those elements alone."""
        values, none = self.elements(tiles, row, column, size, order), self.identity()
        alone = self.step(*values) if self.lifts else self.step(none, *values)
        return lanes.where(abi.live(self.width, size), alone, none)

    def merge_lanes(self, acc):
        """To one lane, by halves. With AVX-512, LLVM miscompiles rotating the whole vector."""
        for level in reversed(range(self.width.bit_length() - 1)):
            half = 1 << level
            acc = self.merge(abi.excerpt(acc, 0, half), abi.excerpt(acc, half, half))
        return abi.excerpt(acc, 0, 1)

    def places(self, state, tiles, row, column, down, count):
        """Where the next `count` vectors are: down a column, or along a row."""
        # Older x86 cores are a tenth faster left to themselves, if there is little to compute.
        if not down and count > 1 and (isinstance(state, tuple) or abi.likes_prefetching()):
            ahead = FAR if abi.likes_prefetching() else _NOT_SO_FAR
            prefetch_all(self.inputs, tiles, row, column, count * self.width, ahead)
        for n in range(count):
            place = (row + n, column) if down else (row, column + n * self.width)
            if down and len(self.inputs) > 1 and not self.formula:
                prefetch_all(self.inputs, tiles, place[0] + _BELOW, column, self.width, 0)
            elif down:  # the CPU's own prefetcher loses track of so many rows
                prefetch_all(self.inputs, tiles, *place, self.width, _NEAR)
            yield place


def walker(fold, down):
    """Fold in whole vectors: down a column if `down` is 1, and along a row if it is 0."""

    @abi.traced
    def is_settled(acc):
        return bool(fold.settled and not down) and lanes.any_true(fold.settled(acc))

    walk = _walk_by_blocks if fold.block else _walk_by_steps
    return walk(fold, down, 0 if down else fold.width, is_settled)


def _walk_by_steps(fold, down, across, is_settled):
    by_fours = not (down or fold.settled)

    @abi.traced
    def advance(acc, tiles, row, column, order):
        (place,) = fold.places(acc, tiles, row, column, down, 1)
        return fold.take(acc, tiles, *place, fold.width, order)

    @abi.traced
    def share(acc):
        return acc, *(fold.identity() for _ in range(fold.turns - 1))

    @abi.traced
    def advance_all(states, tiles, row, column, order):
        for place in fold.places(states[0], tiles, row, column, down, 4):
            states = *states[1:], fold.take(states[0], tiles, *place, fold.width, order)
        return states

    @abi.traced
    def join(states):
        return functools.reduce(fold.merge, states)

    @abi.loop
    def walk(acc, tiles, row, column, vectors, order):
        if by_fours and vectors >= 4:
            states = share(acc)
            while vectors >= 4:
                states = advance_all(states, tiles, row, column, order)
                column, vectors = column + 4 * across, vectors - 4
            acc = join(states)
        while vectors > 0 and not is_settled(acc):
            acc = advance(acc, tiles, row, column, order)
            row, column, vectors = row + down, column + across, vectors - 1
        return acc

    return walk


def _walk_by_blocks(fold, down, across, is_settled):
    block, width, size = fold.block, fold.width, fold.block.size
    run = size if size <= _UNROLLED else 4

    @abi.traced
    def begin(tiles, row, column, second, third, order):
        numbers = (0, second, third) if fold.samples > 1 else (0,)
        places = ((row + n * down, column + n * across) for n in numbers)
        return block.begin(*(x for place in places for x in fold.read(tiles, *place, width, order)))

    @abi.traced
    def redo(acc, tiles, n, row, column, order):
        return fold.take(acc, tiles, row + n * down, column + n * across, width, order)

    @abi.traced
    def advance(part, tiles, row, column, count, order):
        for place in fold.places(part, tiles, row, column, down, count):
            part = block.advance(part, *fold.read(tiles, *place, width, order))
        return part

    @abi.traced
    def is_valid(part, taken):
        return not block.valid or lanes.all_true(block.valid(part, lanes.float64(taken)))

    @abi.traced
    def end(acc, part, tiles, row, column, taken):
        index = index_step = None
        if fold.indexed:
            index = abi.indices(tiles[-2], row, column, width)
            index_step = lanes.int64(down * tiles[-2].row_stride + across * tiles[-2].stride)
        return fold.merge(acc, block.end(part, lanes.float64(taken), index, index_step))

    @abi.loop
    def walk(acc, tiles, row, column, vectors, order):
        while vectors > 0 and not is_settled(acc):
            taken = size if size < vectors else vectors
            second, third = 1 if taken > 1 else 0, 2 if taken > 2 else taken - 1
            part = begin(tiles, row, column, second, third, order)
            i, j, left = row, column, taken
            while left >= run:
                part = advance(part, tiles, i, j, run, order)
                i, j, left = i + run * down, j + run * across, left - run
            while left > 0:
                part = advance(part, tiles, i, j, 1, order)
                i, j, left = i + down, j + across, left - 1
            if is_valid(part, taken):
                acc = end(acc, part, tiles, row, column, taken)
            else:
                for n in range(taken):
                    acc = redo(acc, tiles, n, row, column, order)
            row, column, vectors = i, j, vectors - taken
        return acc

    return walk


def row_kernel(fold):
    """Reduce each row to its own state, or all rows to one if the states' row stride is 0."""
    if fold.order:
        return line_kernel(fold)
    width, count = fold.width, len(fold.inputs) + fold.indexed + 1
    identity, take, walk = abi.traced(fold.identity), abi.traced(fold.take), walker(fold, down=0)
    merge_lanes = abi.traced(fold.merge_lanes)

    @abi.traced
    def merge_earlier(total, states, at):
        earlier = lanes.load_fields(total, states.address, states.stride, at, 1)
        return abi.excerpt(fold.merge(earlier, total), 0, 1)

    @abi.kernel
    def reduce_rows(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        states, vectors, acc = tiles[-1], columns // width, identity()
        for row in range(rows):
            acc = walk(acc, tiles, row, 0, vectors, order)
            if columns % width:
                acc = take(acc, tiles, row, vectors * width, columns % width, order)
            if states.row_stride or row == rows - 1:
                total, at = merge_lanes(acc), row * states.row_stride
                if not flags & abi.FRESH:
                    total = merge_earlier(total, states, at)
                lanes.store_fields(total, states.address, states.stride, at, 1)
                acc = identity()
        return 0

    reduce_rows.parts = fold  # the other traversals are made from it, on first use
    return reduce_rows


def column_kernel(fold):
    """Reduce each column to its own state. The states are padded to whole vectors."""
    width, count = fold.width, len(fold.inputs) + fold.indexed + 1
    identity, take, walk = abi.traced(fold.identity), abi.traced(fold.take), walker(fold, down=1)

    @abi.kernel
    def reduce_columns(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        states = tiles[-1]
        for column in range(0, columns, width):
            acc = identity()
            if not flags & abi.FRESH:
                acc = lanes.load_fields(acc, states.address, states.stride, column, width)
            if column + width <= columns:
                acc = walk(acc, tiles, 0, column, rows, order)
            else:
                for row in range(rows):
                    acc = take(acc, tiles, row, column, columns - column, order)
            lanes.store_fields(acc, states.address, states.stride, column, width)
        return 0

    return reduce_columns
