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
from genlib.traversals.over import BATCH_ELEMENTS, Batch, Missing, Over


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
    stretch: Stretch | None = None
    earlier: Any = None  # for a stretch of `Prefixes`: the partial result of all that precedes it

    def __init__(self, axis: Any, window: int, center: bool, missing: Missing) -> None:
        super().__init__(axis, keepdims=True)
        self.ahead, self.missing = (window - 1) // 2 if center else 0, missing
        self.behind = window - 1 - self.ahead

    @property
    def replaced(self) -> Shape:
        return ()

    def settled(self, name: str, whole: Shape) -> Self:
        if not whole:
            raise ValueError(f"{name} needs an array with an axis, not a scalar")
        if self.axis is None or isinstance(self.axis, tuple):
            raise TypeError(f"{name} takes one axis, not {self.axis}")
        other = super().settled(name, whole)
        most = max(whole[other.reduced[0]] - 1, 0)
        behind = None if self.behind is None else min(self.behind, most)
        return other.changed(behind=behind, ahead=min(self.ahead, most))

    def extents(self, whole: Shape) -> Shape:
        rims = self.stretch.before + self.stretch.after if self.stretch else 0
        return tuple(x - rims * (n in self.reduced) for n, x in enumerate(whole))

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
                yield Batch(views, mask, index)


class Prefixes(Windows):
    """Windows that reach back to the start."""

    description = "running results"

    def __init__(self, axis: Any, missing: Missing) -> None:
        super().__init__(axis, 1, False, missing)
        self.behind = None


class FlatPrefixes(Prefixes):
    """Of all the elements in C order. An executor makes a vector of them first."""

    def __init__(self) -> None:
        super().__init__(None, Missing())

    def settled(self, name: str, whole: Shape) -> Self:
        return self.changed(reduced=tuple(range(len(whole))))

    def extents(self, whole: Shape) -> Shape:
        return (math.prod(whole),)

    def of_vector(self) -> Prefixes:
        return Prefixes(0, Missing()).changed(reduced=(0,))
