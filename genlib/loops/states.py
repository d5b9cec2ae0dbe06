"""Kernels that move a reduction's states between a traversal's table and an array for each field.

A tallied state has a count as its last field.
"""

from collections.abc import Callable
from typing import Any

from genlib import abi, lanes


def _parts(finish: Any, is_tallied: bool) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def identity() -> Any:
        return finish.identity(), lanes.splat(lanes.float64(0), finish.width)

    def merge(a: Any, b: Any) -> Any:
        return finish.merge(a[0], b[0]), a[1] + b[1]

    return (identity, merge) if is_tallied else (finish.identity, finish.merge)


def _fields(state: Any) -> list[Any]:
    return [x for part in state for x in _fields(part)] if isinstance(state, tuple) else [state]


def export_kernel(finish: Any, is_tallied: bool, fields: int) -> Any:
    """Merge partial tables. The operands are a conclusion's, with a target for each field."""
    width, count, (identity, merge) = finish.width, fields + 3, _parts(finish, is_tallied)
    merge = abi.traced(merge)

    @abi.traced
    def load(tiles: Any, part: int, row: int, column: int, size: int) -> Any:
        table, parts = tiles[0], tiles[-1]
        address, at = table.address + part * parts.stride, row * table.row_stride + column
        return lanes.load_fields(identity(), address, table.stride, at, size)

    @abi.traced
    def write(acc: Any, tiles: Any, row: int, column: int, size: int) -> None:
        for x, target in zip(_fields(acc), tiles[1:-2], strict=True):
            abi.store(target, row, column, x.element, x, size, False, "native")

    @abi.kernel
    def export(operands: int, rows: int, columns: int, flags: int) -> int:
        tiles = abi.tiles(operands, count)
        for row in range(rows):
            for column in range(0, columns, width):
                size = columns - column
                acc = load(tiles, 0, row, column, size)
                for part in range(1, tiles[-1].address):
                    acc = merge(acc, load(tiles, part, row, column, size))
                write(acc, tiles, row, column, size)
        return 0

    return export


def resume_kernel(finish: Any, is_tallied: bool, fields: int) -> Any:
    """Start a row of running states. The operands are each field's array, and then the states."""
    count, identity = fields + 1, _parts(finish, is_tallied)[0]

    @abi.traced
    def move(tiles: Any, at: int) -> None:
        pairs = zip(_fields(identity()), tiles[:-1], strict=True)
        state = tuple(
            lanes.load(tile.address + at * tile.stride, x.element, 1) for x, tile in pairs
        )
        lanes.store_fields(state, tiles[-1].address, tiles[-1].stride, at, 1)

    @abi.kernel
    def resume(operands: int, rows: int, columns: int, flags: int) -> int:
        tiles = abi.tiles(operands, count)
        for at in range(columns if flags & abi.FRESH else 0):
            move(tiles, at)
        return 0

    return resume
