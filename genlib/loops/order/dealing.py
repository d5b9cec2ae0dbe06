"""Deals items out by their labels, so that each group's lie side by side."""

from genlib import abi, lanes
from genlib.loops.numbers import add_to, number_at

_WIDTH = 16
_BLOCK = 256  # labels that are looked at together
_PICKS_BYTES = 4 * (_BLOCK + _WIDTH)


@abi.traced
def _pick(labels, column, live, low, groups, end, differences):
    """Lists the columns with a label in range, and notes any bit that is not as in the first."""
    x = lanes.load(labels + 4 * column, lanes.int32, _WIDTH, "native", live)
    is_wanted = abi.live(_WIDTH, live) & (lanes.uint32(x - lanes.int32(low)) < lanes.uint32(groups))
    numbers = lanes.int32(abi.ramp(_WIDTH)) + lanes.int32(column)
    differences |= x ^ lanes.load(labels, lanes.int32, 1)
    return lanes.pack(end, numbers, is_wanted), differences


@abi.loop
def _scatter(items, labels, picks, end, cursors, room, last, size: int):
    for pick in range(picks, end, 4):
        column = number_at(pick, lanes.int32)
        place = add_to(cursors + 8 * number_at(labels + 4 * column, lanes.int32), 1)
        lanes.move(room + min(place, last) * size, items + column * size, size)


def deal_kernel():
    """The operands are the items; int32 labels; the part's cursors; the room; and four words.

    Those are the first label, the number of groups, the items that fit in the room, and their size.
    With a size of 0 it only moves the cursors, which is to count. Labels that have changed since
    they were counted cannot make it write outside the room.
    """

    @abi.kernel
    def deal(operands: int, rows: int, columns: int, flags: int):
        given, numbers, table, target, words = abi.tiles(operands, 5)
        low, groups = abi.peek(words.address), abi.peek(words.address + 8)
        last, size = abi.peek(words.address + 16) - 1, abi.peek(words.address + 24)
        picks, labels = abi.raw_stack_bytes(_PICKS_BYTES), abi.raw_stack_bytes(_PICKS_BYTES)
        cursors, room = table.address - 8 * low, target.address
        for row in range(rows):
            for first in range(0, columns, _BLOCK):
                count, items = min(_BLOCK, columns - first), given.address + row * given.row_stride
                end, differences = picks, lanes.splat(lanes.int32(0), _WIDTH)
                lanes.move(
                    labels, numbers.address + row * numbers.row_stride + 4 * first, 4 * count
                )
                for at in range(0, count, _WIDTH):
                    end, differences = _pick(labels, at, count - at, low, groups, end, differences)
                items += first * size
                if end > picks and not lanes.any_true(differences):
                    found = (end - picks) // 4
                    place = add_to(cursors + 8 * number_at(labels, lanes.int32), found)
                    lanes.move(
                        room + place * size, items, max(0, min(found, last + 1 - place)) * size
                    )
                elif size == 0:
                    _scatter(items, labels, picks, end, cursors, room, last, 0)
                elif size == 1:
                    _scatter(items, labels, picks, end, cursors, room, last, 1)
                elif size == 2:
                    _scatter(items, labels, picks, end, cursors, room, last, 2)
                elif size == 4:
                    _scatter(items, labels, picks, end, cursors, room, last, 4)
                else:
                    _scatter(items, labels, picks, end, cursors, room, last, 8)
        return 0

    return deal
