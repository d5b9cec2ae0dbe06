"""Cuts an array into pieces that follow its chunks. Only shapes decide, and never the threads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from genlib.arrays.chunked import Tiling
from genlib.runtime import pool
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box, grown

PIECE_BYTES = 16 << 20  # that a thread reads and works on by itself
LARGE_PIECE_BYTES = 256 << 20  # that all threads share
MAX_READINGS = 4  # of a chunk. Past this, it is quicker to unpack them all into a temporary file.


class Cutting(NamedTuple):
    edges: list[list[int]]  # along each axis, with both ends
    nbytes: float  # of the largest piece
    readings: float  # of the average chunk
    pieces: int

    @property
    def threads(self) -> int:
        """That take pieces. With one, they all share each piece instead."""
        threads = min(pool.available(), 2 * LARGE_PIECE_BYTES // PIECE_BYTES)
        return threads if self.nbytes <= 2 * PIECE_BYTES and self.pieces >= threads else 1

    def boxes(self, last: Sequence[int] = ()) -> Iterator[Box]:
        """In C order, but that the axes `last` change fastest."""
        order = sorted(range(len(self.edges)), key=last.__contains__)
        slices = ([slice(*x) for x in itertools.pairwise(self.edges[n])] for n in order)
        places = [order.index(n) for n in range(len(order))]
        return (tuple(box[n] for n in places) for box in itertools.product(*slices))


class Layout(NamedTuple):
    shape: Shape
    tilings: Sequence[Tiling]
    weight: float  # bytes of memory for each element

    def cut(
        self,
        first: Sequence[int] = (),
        units: Mapping[int, int] = {},
        rims: Mapping[int, int] = {},
        room: int = LARGE_PIECE_BYTES,
    ) -> Cutting:
        """Pieces grow along the axes `first` before others, and have whole `units` along theirs.

        `rims` are how much more is read along some. They may take `room` bytes to save readings.
        """
        small, large = (self._cut(first, units, rims, x, room) for x in (PIECE_BYTES, room))
        return large if small.readings > 1.25 * large.readings else small

    def _cut(
        self,
        first: Sequence[int],
        units: Mapping[int, int],
        rims: Mapping[int, int],
        aim: int,
        room: int,
    ) -> Cutting:
        axes, shape = range(len(self.shape)), self.shape
        least = [min(shape[n], units.get(n) or 2 * rims.get(n, 0) or 1) for n in axes]
        chunk = [min(x.side, extent) for x, extent in zip(self.tilings, shape, strict=True)]
        sides = [min(shape[n], _multiple(least[n], chunk[n], n in units)) for n in axes]
        for n in axes:  # the leading ones first, so that rows stay long
            shares = math.ceil(math.prod(sides) * self.weight / room)
            sides[n] = (
                least[n] * math.ceil(sides[n] / shares / least[n]) if shares > 1 else sides[n]
            )
        order = sorted(axes, key=lambda n: (n not in first, -n))
        sides = [*map(min, grown(sides, shape, order, int(aim / self.weight)), shape)]
        edges = [self._edges(n, sides[n], least[n], n in rims) for n in axes]
        readings = (self._readings(n, edges[n], rims.get(n, 0)) for n in axes)
        nbytes = self.weight * math.prod(x + rims.get(n, 0) for n, x in enumerate(sides))
        return Cutting(edges, nbytes, math.prod(readings), math.prod(len(x) - 1 for x in edges))

    def _edges(self, axis: int, side: int, least: int, has_rims: bool) -> list[int]:
        extent, (chunk, phase) = self.shape[axis], self.tilings[axis]
        is_shifted = phase and least == 1 and side < extent
        starts = range((phase - chunk) % side if is_shifted else 0, extent, side)
        # A window may not reach past the next piece.
        return [0, *(x for x in starts if x and not (has_rims and extent - x < least)), extent]

    def _readings(self, axis: int, edges: list[int], rim: int) -> float:
        def chunks(start: int, stop: int) -> int:
            return (min(stop, extent) - 1 - phase) // side - (max(start, 0) - phase) // side + 1

        extent, (side, phase) = self.shape[axis], self.tilings[axis]
        touched = (chunks(a - (rim + 1) // 2, b + rim // 2) for a, b in itertools.pairwise(edges))
        return sum(touched) / chunks(0, extent)


def _multiple(least: int, chunk: int, is_strict: bool) -> int:
    """The side that has `least` and a chunk, and if it can, a whole number of both."""
    if not is_strict:
        return chunk * -(-least // chunk)
    both = math.lcm(least, chunk)
    return both if both <= 4 * max(least, chunk) else least * -(-chunk // least)
