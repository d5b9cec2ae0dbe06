"""Reductions that leave elements out, and results that may have too few.

A tallied state is a pair: the reduction's own, and how many elements it has taken.
"""

import operator
from typing import NamedTuple

from genlib import abi, lanes
from genlib.loops.finishes import signal
from genlib.loops.plain import Block, column_kernel, row_kernel
from genlib.loops.ports import Port


class Tally(NamedTuple):
    """Which elements count. A mask is the last input."""

    is_masked: bool
    skips_nan: bool


class Rules(NamedTuple):
    """What becomes of a result with too few elements."""

    needs_values: bool
    has_minimum: bool
    fills: bool
    reports: bool
    initial: str  # the operation that takes in an initial value, if there is one


def _tallied_parts(identity, merge, width):
    def both():
        return identity(), lanes.splat(lanes.float64(0), width)

    return both, lambda a, b: (merge(a[0], b[0]), a[1] + b[1])


def tallied(fold, tally):
    """`fold`, with a count in its state; or as it is, if there is no `tally`."""
    if tally is None:
        return fold
    is_masked, skips_nan = Tally(*tally)
    arity, decode = len(fold.inputs), fold.decode or (lambda raw: raw)
    identity, merge = _tallied_parts(fold.identity, fold.merge, fold.width)

    def choose(loaded):
        """The elements as `fold` reads them, and which of them count."""
        raws = [fold.formula(*loaded[:arity])] if fold.formula else loaded[:arity]
        keep = loaded[arity] if is_masked else lanes.splat(lanes.bool_(1), fold.width)
        for raw in raws if skips_nan else ():
            keep &= ~lanes.isnan(decode(raw))
        return raws, keep

    def step(acc, *loaded):
        raws, keep = choose(loaded)
        values = [*map(decode, raws), *loaded[arity + is_masked :]]
        after = fold.step(*values) if fold.lifts else fold.step(acc[0], *values)
        return lanes.where(keep, (after, acc[1] + 1), acc)

    # A block finds an index by counting its steps, so it may skip none.
    has_block = fold.block and not fold.indexed
    return fold._replace(
        inputs=fold.inputs + [Port(lanes.bool_, "native")] * is_masked,
        identity=identity,
        merge=merge,
        step=(lambda *loaded: step(identity(), *loaded)) if fold.lifts else step,
        block=_tallied_block(fold, choose, identity, any(tally)) if has_block else None,
        **dict.fromkeys(("decode", "formula", "settled")),
        samples=0,
    )


def _tallied_block(fold, choose, identity, is_selective):
    block = fold.block

    def begin(*loaded):
        raws = choose(loaded)[0] * max(1, fold.samples)
        return block.begin(*raws), lanes.splat(lanes.int32(0), fold.width)

    def advance(state, *loaded):
        (part, taken), (raws, keep) = state, choose(loaded)
        if fold.samples and is_selective:  # each lane begins at its first element that counts
            part = lanes.where(taken == 0, begin(*loaded)[0], part)
        return lanes.where(keep, (block.advance(part, *raws), taken + 1), (part, taken))

    def end(state, *unused):
        size = lanes.float64(state[1])
        return lanes.where(size > 0, (block.end(state[0], size, None, None), size), identity())

    def valid(state, unused):
        return block.valid(state[0], lanes.float64(state[1])) | (state[1] == 0)

    return Block(block.size, begin, advance, end, block.valid and valid)


def tallied_row_kernel(fold, tally):
    return row_kernel(tallied(fold, tally))


def tallied_column_kernel(fold, tally):
    return column_kernel(tallied(fold, tally))


def concluder(finish, tally, rules):
    """Gives the results of states, and what to report of those that are `live`.

    `count` is for states with no tally. The constants are those of `finish_kernel`, with the least
    count third; then, from bytes 32 and 48, the fill value and the initial value.
    """
    needs_values, has_minimum, fills, reports, initial = Rules(*rules)

    def conclude(state, count, constants, live):
        def constant(offset, element=lanes.float64):
            return lanes.load(constants.address + offset, element, 1)

        acc, count = state if tally else (state, count)
        x, is_empty = finish.result(acc, count, constant(8)), count == 0
        lacks = is_empty if needs_values else lanes.bool_(0)
        if finish.alert:
            lacks |= finish.alert(acc, count, constant(8))
        if initial:
            start = constant(48, x.element)
            take_in = getattr(lanes, initial, None) or getattr(operator, initial)
            x, lacks = lanes.where(lacks, start, take_in(x, start)), lanes.bool_(0)
        is_short = count < constant(16) if has_minimum else lanes.bool_(0)
        if fills:
            x = lanes.where(lacks | is_short, constant(32, x.element), x)
            return x, signal((lacks | is_short) & int(reports) & live, constants)
        alerts, empties = (signal(lacks & mask & live, constants) for mask in (~is_empty, is_empty))
        return x, alerts + empties * 2

    return conclude


def conclusion_kernel(finish, tally, rules):
    """Merge partial tables of states into results.

    The operands are the first table, the results, the constants, and then one whose address is the
    number of tables and whose stride is their distance.
    """
    width, conclude, parts = finish.width, concluder(finish, tally, rules), finish[:2]
    identity, merge = _tallied_parts(parts[0], parts[1], width) if tally else parts
    merge = abi.traced(merge)

    @abi.traced
    def load(tiles, part, row, column, size):
        table, _, _, parts = tiles
        address, at = table.address + part * parts.stride, row * table.row_stride + column
        return lanes.load_fields(identity(), address, table.stride, at, size)

    @abi.traced
    def write(acc, tiles, row, column, size):
        _, target, constants, _ = tiles
        count = lanes.load(constants.address, lanes.float64, 1)
        x, status = conclude(acc, count, constants, abi.live(width, size))
        abi.store(target, row, column, x.element, x, size, False, "native")
        return status

    @abi.kernel
    def conclude_all(operands: int, rows: int, columns: int, flags: int):
        tiles, status = abi.tiles(operands, 4), 0
        for row in range(rows):
            for column in range(0, columns, width):
                size = columns - column
                acc = load(tiles, 0, row, column, size)
                for part in range(1, tiles[3].address):
                    acc = merge(acc, load(tiles, part, row, column, size))
                status |= write(acc, tiles, row, column, size)
        return status

    return conclude_all
