"""How a loop reads and writes its operands."""

from collections.abc import Callable
from typing import Any, NamedTuple

from genlib import abi, lanes

_LINE = 64
FAR = 4096  # bytes ahead, at which to ask for memory along one row


class Port(NamedTuple):
    """An operand's carrier, and its byte order unless that is the kernel's own."""

    carrier: Callable[..., Any]
    order: str = ""

    def load(self, tile, row, column, width, size, order):
        return abi.load(tile, row, column, self.carrier, width, size, self.order or order)

    def store(self, tile, row, column, x, size, streaming, order):
        abi.store(tile, row, column, self.carrier, x, size, streaming, self.order or order)

    def prefetch(self, tile, row, column, count, ahead):
        """Ask for the lines that lie `ahead` bytes past `count` elements."""
        size = abi.itemsize(self.carrier)
        for offset in range(0, count * size, _LINE):
            abi.prefetch(tile, row, column, ahead + offset, size)


class Constant(NamedTuple):
    """An operand of one native element, which stands for every other."""

    carrier: Callable[..., Any]

    def load(self, tile, row, column, width, size, order):
        return lanes.splat(lanes.load(tile.address, self.carrier, 1), width)

    def prefetch(self, tile, row, column, count, ahead):
        pass


def load_all(ports, tiles, *place):
    return [port.load(tile, *place) for port, tile in zip(ports, tiles, strict=False)]


def prefetch_all(ports, tiles, *place):
    for port, tile in zip(ports, tiles, strict=False):
        port.prefetch(tile, *place)
