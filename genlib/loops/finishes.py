"""The loops that merge partial states, into results or into states again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from genlib import abi, lanes


def _gather_kernel(identity, merge, width, count, write):
    """Merge each column of the first operand's partial states, in order, and `write` it."""
    merge, write = abi.traced(merge), abi.traced(write)

    @abi.traced
    def load(states, row, column, size):
        address = states.address + row * states.row_stride
        return lanes.load_fields(identity(), address, states.stride, column, size)

    @abi.kernel
    def gather(operands: int, rows: int, columns: int, flags: int):
        tiles = abi.tiles(operands, count)
        status = 0
        for column in range(0, columns, width):
            size = columns - column
            acc = load(tiles[0], 0, column, size)
            for row in range(1, rows):
                acc = merge(acc, load(tiles[0], row, column, size))
            status |= write(acc, tiles, column, size)
        return status

    return gather


def fields_kernel(identity, merge, width, fields):
    """Merge partial states into one again, and write each of its fields to its own operand."""

    def write(acc, tiles, column, size):
        for field, target in zip(acc if isinstance(acc, tuple) else [acc], tiles[1:], strict=True):
            abi.store(target, 0, column, field.element, field, size, False, "native")
        return False

    return _gather_kernel(identity, merge, width, fields + 1, write)


class Finish(NamedTuple):
    identity: Callable[..., Any]
    merge: Callable[..., Any]
    width: int
    result: Callable[..., Any]
    alert: Callable[..., Any] | None


def signal(mask, constants):
    """The result's own bit, which is the fourth of its constants, if any lane is set; else 0."""
    bit = lanes.load(constants.address + 24, lanes.int64, 1)
    return lanes.first(lanes.where(lanes.any_true(mask), bit, 0))


def finish_kernel(identity, merge, width, result, alert=None):
    """Merge partial states into results, and `signal` whether `alert` held for any.

    The operands are the states, the results, and constants that start with the count and `ddof`.
    """

    def write(acc, tiles, column, size):
        known = [abi.load(tiles[2], 0, n, lanes.float64, 1, 1, "native") for n in (0, 1)]
        x = result(acc, *known)
        abi.store(tiles[1], 0, column, x.element, x, size, False, "native")
        return bool(alert) and signal(alert(acc, *known) & abi.live(width, size), tiles[2])

    kernel = _gather_kernel(identity, merge, width, 3, write)
    kernel.parts = Finish(identity, merge, width, result, alert)
    return kernel
