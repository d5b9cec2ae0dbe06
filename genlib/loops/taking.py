"""Reads elements through arrays of indices. `runtime/taken.py` lays out the operands.

Two only guide the planner and keep the memory. Then come the terms; the origin, as the one or more
operands that read it plainly; each term's indices; and the output. The terms are their number, and
for each the extent of its axis, the size of an index, whether that has a sign, and two steps.
"""

from genlib import abi, lanes
from genlib.loops.numbers import add_to, number_at

_OPERAND, _TERM = 24, 40  # bytes
_ORIGIN = 3 * _OPERAND
_BLOCK = 256  # elements that are located together
_SHIFTS_BYTES = 16 * _BLOCK
_UNPACKING_BYTES = 4 * _OPERAND


@abi.loop
def _index_at(address, size, has_sign):
    if size == 8:
        return abi.peek(address)
    if size == 4:
        return number_at(address, lanes.int32) if has_sign else number_at(address, lanes.uint32)
    if size == 2:
        return number_at(address, lanes.int16) if has_sign else number_at(address, lanes.uint16)
    return number_at(address, lanes.int8) if has_sign else number_at(address, lanes.uint8)


def _taker(origins, read):
    """`read(operands, row, column, count, shifts, target, order)` gives a run of elements."""

    @abi.loop
    def locate(term, indices, row, column, count, shifts):
        """An index that has left its range since it was checked is kept inside."""
        extent, size, has_sign = abi.peek(term), abi.peek(term + 8), abi.peek(term + 16)
        start = indices.address + row * indices.row_stride + column * indices.stride
        steps = abi.peek(term + 24), abi.peek(term + 32)
        for n in range(count):
            index = _index_at(start + n * indices.stride, size, has_sign)
            index = min(max(index + extent * (index < 0), 0), extent - 1)
            add_to(shifts + 16 * n, index * steps[0])
            if origins > 1:
                add_to(shifts + 16 * n + 8, index * steps[1])

    @abi.kernel
    def take(operands: int, rows: int, columns: int, flags: int, order: str):
        words, indices = abi.tiles(operands, 3)[2].address, operands + _ORIGIN + origins * _OPERAND
        terms, shifts, varies = abi.peek(words), abi.raw_stack_bytes(_SHIFTS_BYTES), False
        (output,) = abi.tiles(indices + terms * _OPERAND, 1)
        for n in range(terms):
            varies |= abi.tiles(indices + n * _OPERAND, 1)[0].stride != 0
        for row in range(rows):
            for first in range(0, columns, _BLOCK if varies else columns):
                count, run = (min(_BLOCK, columns - first), 1) if varies else (1, columns)
                for place in range(shifts, shifts + 16 * count, 8):
                    abi.poke(place, 0)
                for n in range(terms):
                    (own,) = abi.tiles(indices + n * _OPERAND, 1)
                    locate(words + 8 + n * _TERM, own, row, first, count, shifts)
                origin, start = abi.tiles(operands + _ORIGIN, origins), row * output.row_stride
                for n in range(count):
                    target = output.address + start + (first + n) * output.stride
                    read(origin, row, first + n, run, shifts + 16 * n, target, order)
        return 0

    return take


@abi.traced
def _shifted(tile, row, column, shift):
    return tile.address + row * tile.row_stride + column * tile.stride + abi.peek(shift)


def item_taker(size):
    @abi.loop
    def read(origin, row, column, count, shifts, target, order):
        start, step = _shifted(origin[0], row, column, shifts), origin[0].stride
        if count == 1:
            lanes.move(target, start, size)
        elif step == size:
            lanes.move(target, start, count * size)
        else:
            for n in range(count):
                lanes.move(target + n * size, start + n * step, size)

    return _taker(1, read)


def unpacker(blocks):
    """Calls a block format's own kernel on a tile, given the three words of each of its layouts."""
    unpack = blocks.kernel

    @abi.loop
    def unpack_tile(numbers, starts, target, pitch, rows, columns, order):
        operands = abi.stack_bytes(_UNPACKING_BYTES)
        for n in (0, 1, 2):
            abi.poke(operands + 8 * n, numbers[n])
            abi.poke(operands + _OPERAND + 8 * n, starts[n])
        abi.poke(operands + 3 * _OPERAND, target)
        abi.poke(operands + 3 * _OPERAND + 8, pitch)
        unpack(operands, rows, columns, 0, order)

    return unpack_tile


def block_taker_kernel(blocks):
    unpack = unpacker(blocks)

    @abi.loop
    def read(origin, row, column, count, shifts, target, order):
        numbers = _shifted(origin[0], row, column, shifts), 0, origin[0].stride
        starts = _shifted(origin[1], row, column, shifts + 8), 0, origin[1].stride
        unpack(numbers, starts, target, 0, 1, count, order)

    return _taker(3, read)
