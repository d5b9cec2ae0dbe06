"""The elements near each one, along any axes, and what lies past the edges."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.sources import Source, View
from genlib.traversals.boxes import box_with_rims
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import BATCH_ELEMENTS, Axes, Batch, Missing, Number, Over, window_axes

MAX_ELEMENTS = 1 << 27  # of a window that passes the edges by a mode, or has several axes


class Stretch(NamedTuple):
    """Where a piece lies along a longer axis."""

    length: int  # of that axis
    start: int = 0  # the number of the piece's first element
    before: int = 0  # how many of its first elements are only there to fill windows
    after: int = 0  # and of its last


class Edges(NamedTuple):
    mode: str | None = None  # with none, the outside is left out
    cval: Number | None = None
    unit: Any = None  # of `cval`

    def fill(self, name: str, dtype: Format) -> bytes:
        """What a source of this format has outside, if its mode has no other way to tell."""
        to = dtype.decoded
        if self.mode != "constant" or self.cval is None:
            return bytes(to.itemsize)
        number = np.frombuffer(self.cval[1], self.cval[0]).reshape(())
        try:
            held = converted(View(number, named(number.dtype.name)), to, "raise")
        except OverflowError:
            held = None
        if held is None or (to.value.kind in "biu" and held.item() != number.item()):
            raise ValueError(f"{name}: cval is {number}, which {to.name} cannot hold")
        return held.tobytes()


class Patches(Over):
    """A window `reaches` so far behind each element and ahead of it, along each of some axes."""

    description = "windows"
    reaches: Mapping[int, tuple[int, int]]
    stretches: Mapping[int, Stretch] = {}
    subject = ""  # as for `window_axes`
    spans_all = False  # whether `axis` defaults to all the axes, not the last ones
    is_foldable = False  # whether the operation can make do with a reach no longer than the axis

    def __init__(
        self, axis: Any, window: Shape | int, center: bool, missing: Missing | None, edges: Edges
    ) -> None:
        super().__init__(axis, keepdims=True)
        self.window, self.center, self.missing, self.edges = window, center, missing, edges

    @property
    def replaced(self) -> Shape:
        return ()

    @property
    def reach(self) -> tuple[int | None, int]:
        """Behind, which is None for all the way, and ahead; along the first of its axes."""
        return self.reaches[self.reduced[0]]

    @property
    def units(self) -> Mapping[str, Any]:
        return {**super().units, "cval": self.edges.unit}

    def settled(self, name: str, whole: Shape) -> Self:
        axis = tuple(range(len(whole))) if self.spans_all and self.axis is None else self.axis
        reaches, is_cut = {}, self.is_foldable or not self.edges.mode
        for n, side in window_axes(name, axis, self.window, len(whole), self.subject).items():
            ahead = (side - 1) // 2 if self.center else 0
            most = max(whole[n] - (not self.is_foldable), 0) if is_cut else side
            reaches[n] = min(side - 1 - ahead, most), min(ahead, most)
        other = self.changed(reduced=tuple(reaches), reaches=reaches)
        if type(self) is Patches and not self.is_foldable and other.size(whole) > MAX_ELEMENTS:
            raise ValueError(
                f"{name}: a window may have {MAX_ELEMENTS} elements, not {self.window}"
            )
        return other

    def check_sources(self, name: str, sources: Sequence[Source]) -> None:
        for source in sources:
            self.edges.fill(name, source.format)

    def is_masked(self, keep: Source | None) -> bool:
        return keep is not None or not self.edges.mode

    def sides(self, whole: Shape) -> Shape:
        """The window's, along every axis."""
        return tuple(sum(self.reaches.get(n, ())) + 1 for n in range(len(whole)))

    def size(self, whole: Shape) -> int:
        return math.prod(self.sides(whole))

    def extents(self, whole: Shape) -> Shape:
        return tuple(x - sum(self.stretches.get(n, Stretch(0))[2:]) for n, x in enumerate(whole))

    def corner(self, whole: Shape) -> Shape:
        """Where the first result's window starts."""
        befores = (self.stretches.get(n, Stretch(0)).before for n in range(len(whole)))
        return tuple(x - self.reaches.get(n, (0, 0))[0] for n, x in enumerate(befores))

    def padded(
        self,
        name: str,
        whole: Shape,
        box: Sequence[range],
        sources: Sequence[Source],
        keep: Source | None,
    ) -> list[Source]:
        """What lies in any box. A mask comes last, if there was one or there is no mode."""
        padded, mode = imported("genlib.runtime.padded").padded, self.edges.mode
        found = [
            padded(x, whole, box, mode or "nearest", self.edges.fill(name, x.format))
            for x in sources
        ]
        if Patches.is_masked(self, keep):
            keep = keep or View(np.array(True), named("bool"))
            found.append(padded(keep, whole, box, mode or "constant", bytes([bool(mode)])))
        return found

    def copies(
        self, name: str, whole: Shape, sources: Sequence[Source], keep: Source | None
    ) -> Iterator[tuple[list[View], Self, tuple[slice, ...]]]:
        """Pieces with all their rims, what to go over in each, and the index of its results."""
        extents, corner = self.extents(whole), self.corner(whole)
        rims = [side - 1 for side in self.sides(whole)]
        box = box_with_rims(extents, rims, range(len(whole)), BATCH_ELEMENTS)
        for origin in itertools.product(*map(range, (0,) * len(whole), extents, box)):
            place = tuple(
                slice(at, min(at + n, end)) for at, n, end in zip(origin, box, extents, strict=True)
            )
            read = [
                range(x.start + at, x.stop + at + rim)
                for x, at, rim in zip(place, corner, rims, strict=True)
            ]
            views, stretches = [], {}
            for x in self.padded(name, whole, read, sources, keep):
                values = np.broadcast_to(converted(x, x.format.decoded), [*map(len, read)])
                views.append(View(values, x.format.decoded))
            for n, reach in self.reaches.items():
                length, start, *_ = self.stretches.get(n, Stretch(whole[n]))
                stretches[n] = Stretch(length, start + read[n].start, *reach)
            yield views, self.changed(stretches=stretches, edges=Edges("nearest")), place

    def batches(
        self,
        name: str,
        whole: Shape,
        sources: Sequence[Source],
        keep: Source | None,
        labels: Source | None,
    ) -> Iterator[Batch]:
        """Sliding views."""
        axes, sides = sorted(self.reduced), self.sides(whole)
        along = Axes().changed(reduced=tuple(range(len(whole), len(whole) + len(axes))))
        for copies, piece, place in self.copies(name, whole, sources, keep):
            along = along.changed(numbering=piece._numbering(len(whole)))
            window = [sides[n] for n in axes]
            views = [View(sliding_window_view(x.array, window, axes), x.format) for x in copies]  # type: ignore[call-overload]
            yield Batch(
                along, views[: len(sources)], next(iter(views[len(sources) :]), None), place
            )

    def _numbering(self, rank: int) -> tuple[int, Shape]:
        """For a piece's sliding views. An index counts through the window's axes, in C order."""
        own = [self.stretches.get(n, Stretch(1)) for n in range(rank)]
        steps = packed_strides(tuple(x.length for x in own), 1)
        steps = tuple(x * (n in self.reduced) for n, x in enumerate(steps))
        first = sum(x.start * step for x, step in zip(own, steps, strict=True))
        return first, (*steps, *(steps[n] for n in sorted(self.reduced)))
