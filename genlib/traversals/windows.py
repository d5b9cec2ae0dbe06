"""The elements near each one along a single axis, or all of those before it."""

import math
from collections.abc import Iterator
from typing import Any, Self

from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source
from genlib.traversals.boxes import Box, slabs
from genlib.traversals.over import BATCH_ELEMENTS, Missing
from genlib.traversals.patches import Edges, Patches, Stretch

_PIECE_WINDOWS = 8  # along a piece, so that its rims are a small part of it


class Windows(Patches):
    """They are cut short at the edges. That is simple enough for loops that follow each line."""

    earlier: Any = None  # for a stretch of `Prefixes`: the partial result of all that precedes it

    def __init__(
        self, axis: Any, window: Shape | int, center: bool, missing: Missing | None
    ) -> None:
        super().__init__(axis, window, center, missing, Edges())

    @property
    def stretch(self) -> Stretch | None:
        return self.stretches.get(self.reduced[0])

    def is_masked(self, keep: Source | None) -> bool:
        return keep is not None

    def pieces(self, whole: Shape) -> Iterator[tuple[Box, Box, Self]]:
        """Boxes of a few MiB: what each reads, the index of its results, and what to go over."""
        ((axis, (behind, ahead)),), (*_, first, after) = (
            self.reaches.items(),
            self.stretch or Stretch(0),
        )
        length, span = whole[axis], max(_PIECE_WINDOWS * (behind + ahead + 1), 1 << 10)
        for box in slabs(whole, self.reduced, 2 * BATCH_ELEMENTS // min(span, length)):
            lines = math.prod(x.stop - x.start for n, x in enumerate(box) if n != axis)
            step = max(span, 2 * BATCH_ELEMENTS // lines)
            for start in range(first, length - after, step):
                stop = min(start + step, length - after)
                low, high = max(start - behind, 0), min(stop + ahead, length)
                along = slice(low, high), slice(start - first, stop - first)
                read, index = ((*box[:axis], x, *box[axis + 1 :]) for x in along)
                stretch = Stretch(length, low, start - low, high - stop)
                yield read, index, self.changed(stretches={axis: stretch})


class Prefixes(Windows):
    """Windows that reach back to the start."""

    description = "running results"

    def __init__(self, axis: Any, missing: Missing) -> None:
        super().__init__(axis, 1 << 62, False, missing)

    @property
    def reach(self) -> tuple[int | None, int]:
        return None, 0

    def settled(self, name: str, whole: Shape) -> Self:
        if self.axis is None or isinstance(self.axis, tuple):
            raise TypeError(f"{name} takes one axis, not {self.axis}")
        return super().settled(name, whole)


class FlatPrefixes(Prefixes):
    """Of all the elements in C order."""

    is_flat = True

    def __init__(self) -> None:
        super().__init__(None, Missing())

    def settled(self, name: str, whole: Shape) -> Self:
        return self.changed(reduced=tuple(range(len(whole))))

    def extents(self, whole: Shape) -> Shape:
        return (math.prod(whole),)
