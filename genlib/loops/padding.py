"""Reads past an array's edges, and writes only inside them. Both go by rectangles.

To pad, the operands are the origin, as the one or more that read it plainly; the words; one for
each padded axis, whose address is as far past theirs as the position is past the first; and the
output. The words are the number of axes, the mode, and 16 bytes to fill with; and then for each
axis the first position, the extent, and two steps. `runtime/padded.py` lays them out.
"""

import functools

from genlib import abi, lanes
from genlib.loops.taking import unpacker

_REFLECT, _MIRROR, _WRAP, _CONSTANT = map(
    abi.EDGE_MODES.index, ("reflect", "mirror", "wrap", "constant")
)
_OPERAND, _AXIS = 24, 32  # bytes
_ENDLESS = 1 << 62


@abi.loop
def _run_from(position, extent, mode):
    """The position inside that stands for this one, which way the next go, and for how long."""
    if 0 <= position < extent:
        return position, 1, extent - position
    if mode == _WRAP:
        return position % extent, 1, extent - position % extent
    if (mode == _REFLECT) | (mode == _MIRROR) and extent > 1:
        period = 2 * extent - 2 * (mode == _MIRROR)
        place = position % period
        if place < extent:
            return place, 1, extent - place
        return period - place - (mode == _REFLECT), -1, period - place
    return (0, 0, -position) if position < 0 else (extent - 1, 0, _ENDLESS)


@functools.cache
def _rectangle_copier(size):
    @abi.loop
    def copy(target, target_down, target_across, source, down, across, rows, columns):
        for row in range(rows):
            here, there = source + row * down, target + row * target_down
            if across == size and target_across == size:
                lanes.move(there, here, columns * size)
            else:
                for n in range(columns):
                    lanes.move(there + n * target_across, here + n * across, size)

    return copy


def _padder(origins, size, read):
    """`read(origin, row, column, shifts, down, across, rows, columns, target, pitch, order)` gives
    a rectangle that starts so far from where it would, and runs in those directions.
    """
    copy = _rectangle_copier(size)

    @abi.kernel
    def pad(operands: int, rows: int, columns: int, flags: int, order: str):
        origin, places = abi.tiles(operands, origins), operands + (origins + 1) * _OPERAND
        words = abi.peek(places - _OPERAND)
        axes, mode = abi.peek(words), abi.peek(words + 8)
        (output,), row, column = abi.tiles(places + axes * _OPERAND, 1), 0, 0
        while row < rows:
            height, width, down, across = rows - row, columns - column, 1, 1
            first, second, is_outside = 0, 0, False
            for n in range(axes):
                (place,), own = abi.tiles(places + n * _OPERAND, 1), words + (n + 1) * _AXIS
                at = place.address - words + row * place.row_stride + column * place.stride
                inside, direction, length = _run_from(at + abi.peek(own), abi.peek(own + 8), mode)
                first += (inside - at) * abi.peek(own + 16)
                second += (inside - at) * abi.peek(own + 24)
                is_outside |= inside != at + abi.peek(own)
                if place.stride:
                    width, across = min(width, length if place.stride == 1 else 1), direction
                if place.row_stride:
                    height, down = min(height, length if place.row_stride == 1 else 1), direction
            target, pitch = (
                output.address + row * output.row_stride + column * size,
                output.row_stride,
            )
            if is_outside and mode == _CONSTANT:
                copy(target, pitch, size, words + 16, 0, 0, height, width)
            else:
                shifts = first, second
                read(origin, row, column, shifts, down, across, height, width, target, pitch, order)
            column += width
            if column == columns:
                row, column = row + height, 0
        return 0

    return pad


def item_padder(size):
    copy = _rectangle_copier(size)

    @abi.loop
    def read(origin, row, column, shifts, down, across, rows, columns, target, pitch, order):
        address, row_stride, stride = origin[0]
        start = address + row * row_stride + column * stride + shifts[0]
        copy(target, pitch, size, start, down * row_stride, across * stride, rows, columns)

    return _padder(1, size, read)


def block_padder_kernel(blocks):
    unpack = unpacker(blocks)

    @abi.loop
    def moved(tile, row, column, shift, down, across):
        start = tile.address + row * tile.row_stride + column * tile.stride + shift
        return start, down * tile.row_stride, across * tile.stride

    @abi.loop
    def read(origin, row, column, shifts, down, across, rows, columns, target, pitch, order):
        numbers = moved(origin[0], row, column, shifts[0], down, across)
        starts = moved(origin[1], row, column, shifts[1], down, across)
        unpack(numbers, starts, target, pitch, rows, columns, order)

    return _padder(3, blocks.itemsize, read)


def item_cropper(size):
    """Copies as much of a box as lies inside an array, of two or more axes.

    The operands are the source, the target, the words, and one for each axis whose address is how
    much of the array is left. The words are the number of axes; and for each the box's extent, and
    the steps of the source and the target.
    """
    copy = _rectangle_copier(size)

    @abi.loop
    def along(operands, axis):
        own, left = (
            abi.peek(operands + 2 * _OPERAND) + 8 + 24 * axis,
            operands + (3 + axis) * _OPERAND,
        )
        return min(abi.peek(left), abi.peek(own)), abi.peek(own + 8), abi.peek(own + 16)

    @abi.loop
    def crop(operands: int):
        source, target, words = abi.tiles(operands, 3)
        outer, planes = abi.peek(words.address) - 2, 1
        rows, down, target_down = along(operands, outer)
        columns, across, target_across = along(operands, outer + 1)
        for axis in range(outer):
            planes *= along(operands, axis)[0]
        for plane in range(planes):
            here, there, left = source.address, target.address, plane
            for axis in range(outer - 1, -1, -1):
                count, step, target_step = along(operands, axis)
                here, there = here + left % count * step, there + left % count * target_step
                left //= count
            copy(there, target_down, target_across, here, down, across, rows, columns)
        return 0

    return crop
