"""The elements of each block, where blocks lie side by side along some axes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.boxes import boxes
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import BATCH_ELEMENTS, Axes, Batch, Missing, Over, window_axes

_MOST_RESULTS = BATCH_ELEMENTS


class Blocks(Over):
    """The last block along each axis is cut short."""

    description = "blocks"
    sides: Shape  # along every axis, once it is settled
    within: tuple[Shape, Shape] | None = None  # for a piece: its start, and the shape of the whole

    def __init__(self, axis: Any, window: Shape | int, missing: Missing) -> None:
        super().__init__(axis, keepdims=True)
        self.window, self.missing = window, missing

    def settled(self, name: str, whole: Shape) -> Self:
        sides = window_axes(name, self.axis, self.window, len(whole))
        every = tuple(min(sides.get(n, 1), max(extent, 1)) for n, extent in enumerate(whole))
        return self.changed(reduced=tuple(sorted(sides)), sides=every)

    def extents(self, whole: Shape) -> Shape:
        return tuple(-(-extent // side) for extent, side in zip(whole, self.sides, strict=True))

    def batches(
        self,
        name: str,
        whole: Shape,
        sources: Sequence[Source],
        keep: Source | None,
        labels: Source | None,
    ) -> Iterator[Batch]:
        """Views, in which an axis of blocks is followed by one along each. A stack has none."""
        operands = [*sources, *filter(None, [keep])]
        is_stacked = bool(gather(operands)[1])
        for region in itertools.product(*map(_runs, whole, self.sides)):
            firsts, counts, sides = zip(*region, strict=True)
            most = max(1, 2 * BATCH_ELEMENTS // math.prod(sides)) if is_stacked else _MOST_RESULTS
            for origin, grid in boxes(counts, most, 1):
                numbers = [first + at for first, at in zip(firsts, origin, strict=True)]
                starts = [n * side for n, side in zip(numbers, self.sides, strict=True)]
                box = tuple(
                    slice(at, at + n * x) for at, n, x in zip(starts, grid, sides, strict=True)
                )
                parts = [x.part(box) for x in operands]
                if is_stacked and math.prod(grid) == 1:
                    over = Axes().changed(
                        reduced=self.reduced, numbering=self._numbering(whole, starts)
                    )
                else:
                    over = self._along_blocks(whole, starts, sides)
                    parts = [_split(x, grid, sides, self.reduced) for x in parts]
                place = tuple(slice(at, at + n) for at, n in zip(numbers, grid, strict=True))
                yield Batch(over, parts[: len(sources)], keep and parts[-1], place)

    def _numbering(self, whole: Shape, starts: Sequence[int]) -> tuple[int, Shape]:
        """An index counts through all the axes that have blocks, in C order."""
        corner, whole = self.within or ((0,) * len(whole), whole)
        extents = tuple(x if n in self.reduced else 1 for n, x in enumerate(whole))
        steps = tuple(x * (n in self.reduced) for n, x in enumerate(packed_strides(extents, 1)))
        return sum((a + b) * x for a, b, x in zip(corner, starts, steps, strict=True)), steps

    def _along_blocks(self, whole: Shape, starts: Sequence[int], sides: Shape) -> Axes:
        first, steps = self._numbering(whole, starts)
        between = [step * side for step, side in zip(steps, sides, strict=True)]
        inside = tuple(axis + n for n, axis in enumerate(self.reduced, 1))
        return Axes().changed(
            reduced=inside, numbering=(first, _paired(between, steps, self.reduced))
        )


def _runs(extent: int, side: int) -> list[tuple[int, int, int]]:
    """Of blocks of one size along an axis: the number of the first, how many, and that size."""
    count, rest = divmod(extent, side)
    return [run for run in ((0, count, side), (count, 1, rest)) if all(run[1:])]


def _paired(outer: Sequence[int], inner: Sequence[int], axes: Shape) -> Shape:
    return tuple(
        x for n, pair in enumerate(zip(outer, inner, strict=True)) for x in pair[: 1 + (n in axes)]
    )


def _split(source: Source, grid: Shape, sides: Shape, axes: Shape) -> Source:
    whole, shape = (
        tuple(n * x for n, x in zip(grid, sides, strict=True)),
        _paired(grid, sides, axes),
    )
    if source.stacked:
        source = View(converted(source, source.format.decoded), source.format.decoded)
    return source.viewed(whole, lambda array: array.reshape(shape, copy=False))
