"""The elements near each one along an axis, or all of those before it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genlib.runtime.format import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.boxes import slabs
from genlib.traversals.maps.writing import values_in
from genlib.traversals.over import BATCH_ELEMENTS, Axes, Batch, Missing, Over, window_axes

Box = tuple[slice, ...]

_PIECE_WINDOWS = 8  # along a piece, so that its rims are a small part of it


class Stretch(NamedTuple):
    """Where a piece lies along a longer axis."""

    length: int  # of that axis
    start: int = 0  # the number of the piece's first element
    before: int = 0  # how many of its first elements are only there to fill windows
    after: int = 0  # and of its last


class Windows(Over):
    """A window reaches `behind` each element and `ahead` of it, and is cut short at the edges."""

    description = "windows"
    behind: int | None
    ahead: int
    stretch: Stretch | None = None
    earlier: Any = None  # for a stretch of `Prefixes`: the partial result of all that precedes it

    def __init__(self, axis: Any, window: Shape | int, center: bool, missing: Missing) -> None:
        super().__init__(axis, keepdims=True)
        self.window, self.center, self.missing = window, center, missing

    @property
    def replaced(self) -> Shape:
        return ()

    def settled(self, name: str, whole: Shape) -> Self:
        (axis, side), *others = window_axes(name, self.axis, self.window, len(whole)).items()
        if others:
            raise TypeError(f"{name} takes one axis, not {len(others) + 1}")
        most, ahead = max(whole[axis] - 1, 0), (side - 1) // 2 if self.center else 0
        return self.changed(
            reduced=(axis,), behind=min(side - 1 - ahead, most), ahead=min(ahead, most)
        )

    def extents(self, whole: Shape) -> Shape:
        rims = self.stretch.before + self.stretch.after if self.stretch else 0
        return tuple(x - rims * (n in self.reduced) for n, x in enumerate(whole))

    def span(self, whole: Shape) -> int:
        """The most elements that a window has."""
        length = whole[self.reduced[0]]
        return length if self.behind is None else min(length, self.behind + self.ahead + 1)

    def pieces(self, whole: Shape) -> Iterator[tuple[Box, Box, Stretch]]:
        """Boxes of a few MiB: what each reads, the index of its results, and its rims."""
        (axis,), (_, _, first, after) = self.reduced, self.stretch or Stretch(0)
        length, behind = whole[axis], whole[axis] if self.behind is None else self.behind
        span = max(_PIECE_WINDOWS * self.span(whole), 1 << 10)
        for box in slabs(whole, self.reduced, 2 * BATCH_ELEMENTS // min(span, length)):
            lines = math.prod(x.stop - x.start for n, x in enumerate(box) if n != axis)
            step = max(span, 2 * BATCH_ELEMENTS // lines)
            for start in range(first, length - after, step):
                stop = min(start + step, length - after)
                low, high = max(start - behind, 0), min(stop + self.ahead, length)
                read, index = slice(low, high), slice(start - first, stop - first)
                boxes = ((*box[:axis], x, *box[axis + 1 :]) for x in (read, index))
                yield *boxes, Stretch(length, low, start - low, high - stop)  # type: ignore[misc]

    def batches(
        self, whole: Shape, sources: Sequence[Source], keep: Source | None, labels: Source | None
    ) -> Iterator[Batch]:
        """Sliding views. Only those that pass an edge need padding, and a mask for it."""
        (axis,), ahead = self.reduced, self.ahead
        length, (_, _, first, after) = whole[axis], self.stretch or Stretch(0)
        behind, end = length if self.behind is None else self.behind, length - after
        span = min(length, 2 * (behind + ahead + 1))
        for box in slabs(whole, self.reduced, BATCH_ELEMENTS // span):
            lines = math.prod(x.stop - x.start for n, x in enumerate(box) if n != axis)
            cuts = {*range(first, end, max(BATCH_ELEMENTS // lines, 1)), end}
            cuts |= {x for x in (behind, length - ahead) if first < x < end}
            for start, stop in itertools.pairwise(sorted(cuts)):
                low, high = start - min(behind, stop - 1), stop + ahead
                read = (*box[:axis], slice(max(low, 0), min(high, length)), *box[axis + 1 :])
                arrays = [values_in(x, whole, read) for x in (*sources, keep) if x]
                if low < 0 or high > length:
                    widths = [(0, 0)] * len(whole)
                    widths[axis] = max(-low, 0), max(high - length, 0)
                    arrays += [] if keep else [np.ones(arrays[0].shape, bool)]
                    arrays = [np.pad(x, widths) for x in arrays]
                width = high - low - (stop - start) + 1
                views = [
                    View(sliding_window_view(x, width, axis), named(x.dtype.name)) for x in arrays
                ]
                index = (*box[:axis], slice(start - first, stop - first), *box[axis + 1 :])
                mask = views.pop() if len(views) > len(sources) else None
                yield Batch(Axes().changed(reduced=(len(whole),)), views, mask, index)


class Prefixes(Windows):
    """Windows that reach back to the start."""

    description = "running results"

    def __init__(self, axis: Any, missing: Missing) -> None:
        super().__init__(axis, 1, False, missing)

    def settled(self, name: str, whole: Shape) -> Self:
        if self.axis is None or isinstance(self.axis, tuple):
            raise TypeError(f"{name} takes one axis, not {self.axis}")
        return super().settled(name, whole).changed(behind=None)


class FlatPrefixes(Prefixes):
    """Of all the elements in C order."""

    is_flat, behind, ahead = True, None, 0

    def __init__(self) -> None:
        super().__init__(None, Missing())

    def settled(self, name: str, whole: Shape) -> Self:
        return self.changed(reduced=tuple(range(len(whole))))

    def extents(self, whole: Shape) -> Shape:
        return (math.prod(whole),)
