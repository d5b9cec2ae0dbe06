"""What an operation goes over: which elements go together, and so what shape its results have."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source

Number = tuple[str, bytes]  # a type and the bytes of one value, which hash exactly

BATCH_ELEMENTS = 1 << 19


class Missing(NamedTuple):
    """A result with no value, or with fewer than `min_count` elements, is `fill`, or else NaN."""

    min_count: int = 0
    fill: Number | None = None
    unit: Any = None  # of `fill`
    lacks_nan: bool = False  # the results are bound for a format that has none


class Batch(NamedTuple):
    """Some results' elements, as slices."""

    over: "Axes"
    sources: Sequence[Source]
    keep: Source | None
    place: tuple[Any, ...]  # the index of those results


class Over:
    """By itself, slices along some axes. A public function makes one, and `run` settles it."""

    description = "axes"  # as in "median over axes"
    takes_masks = True
    is_flat = False  # whether it goes along all the elements in C order; see `of_vector`
    missing: Missing | None = None
    reduced: Shape = ()  # the numbers of the axes, once it is settled

    def __init__(self, axis: Any = None, keepdims: bool = False) -> None:
        self.axis, self.keepdims = axis, bool(keepdims)

    @property
    def names(self) -> tuple[Any, ...]:
        """The dimensions that it goes along, if `axis` names any."""
        if self.axis is None or type(self.axis) is int:
            return ()
        axes = tuple(self.axis) if isinstance(self.axis, tuple | list) else (self.axis,)
        return axes if any(isinstance(x, str) for x in axes) else ()

    @property
    def lost(self) -> Shape:
        """The axes that the results lack."""
        return () if self.keepdims else self.reduced

    @property
    def replaced(self) -> Shape:
        """The axes whose positions the results do not keep."""
        return self.reduced

    @property
    def units(self) -> Mapping[str, Any]:
        """Those of the options that must have the values' own."""
        return {"fill_value": self.missing.unit} if self.missing else {}

    def settled(self, name: str, whole: Shape) -> Self:
        return self.changed(reduced=axis_numbers(name, self.axis, len(whole)))

    def check_sources(self, name: str, sources: Sequence[Source]) -> None:
        """Refuses any that its own options do not suit."""

    def is_masked(self, keep: Source | None) -> bool:
        """Whether the kernels get a mask."""
        return keep is not None

    def extents(self, whole: Shape) -> Shape:
        """The results' shape, with a 1 for each axis that is lost."""
        return tuple(1 if n in self.replaced else extent for n, extent in enumerate(whole))

    def shape(self, whole: Shape) -> Shape:
        return tuple(x for n, x in enumerate(self.extents(whole)) if n not in self.lost)

    def batches(
        self,
        name: str,
        whole: Shape,
        sources: Sequence[Source],
        keep: Source | None,
        labels: Source | None,
    ) -> Iterator[Batch]:
        """How it serves an operation that can only go along axes."""
        raise NotImplementedError

    def of_vector(self) -> "Over":
        """What a flat one goes over, once an executor has made a vector of the elements."""
        return self.changed(axis=0, reduced=(0,), is_flat=False)

    def changed(self, **fields: Any) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | fields
        return other


class Axes(Over):
    """One result for each slice."""

    # Where indices do not count from 0 in each slice: the first, and the step along each axis.
    numbering: tuple[int, Shape] | None = None


class Few(Over):
    """Some results for each slice along one axis, which take its place."""

    def __init__(self, axis: Any, count: int) -> None:
        super().__init__(axis, keepdims=True)
        self.count, self.is_flat = count, axis is None

    def settled(self, name: str, whole: Shape) -> Self:
        if not whole:
            raise ValueError(f"{name} needs an array with an axis, not a scalar")
        if isinstance(self.axis, tuple):
            raise TypeError(f"{name} takes one axis, not {self.axis}")
        other = super().settled(name, whole)
        if self.count > (length := math.prod(whole[n] for n in other.reduced)):
            raise ValueError(f"{name}: k is {self.count}, but the axis has {length} elements")
        return other

    def extents(self, whole: Shape) -> Shape:
        own = tuple(self.count if n in self.reduced else x for n, x in enumerate(whole))
        return own[:1] if self.is_flat else own


class Elements(Over):
    """One result for each element."""

    description = "elements"
    takes_masks = False

    def settled(self, name: str, whole: Shape) -> Self:
        return self


def axis_numbers(name: str, axis: Any, rank: int) -> Shape:
    if axis is None or (not rank and axis in (0, -1)):
        return tuple(range(rank))
    if type(axis) is int and -rank <= axis < rank:
        return (axis % rank,)
    numbers = axis if isinstance(axis, tuple) else (axis,)
    for x in numbers:
        if isinstance(x, bool | np.bool_) or not hasattr(x, "__index__"):
            raise TypeError(f"{name}: an axis must be an integer, not {type(x).__name__} {x!r}")
    return normalize_axis_tuple(tuple(map(operator.index, numbers)), rank, f"{name}'s axis")


def window_axes(
    name: str, axis: Any, window: Shape | int, rank: int, subject: str = ""
) -> dict[int, int]:
    """The window's side along each of its axes. Those default to the last, one for each side.

    `subject` says where the window comes from, if not from an argument of that name.
    """
    sides, subject = (
        window if isinstance(window, tuple) else (window,),
        subject or f"window is {window}",
    )
    if not rank:
        raise ValueError(f"{name} needs an array with an axis, not a scalar")
    if axis is None and len(sides) > rank:
        raise ValueError(f"{name}: {subject}, but the array has only {rank} axes")
    axes = range(rank - len(sides), rank) if axis is None else axis_numbers(name, axis, rank)
    if not axes or (isinstance(window, tuple) and len(axes) != len(sides)):
        raise ValueError(f"{name}: {subject}, so axis must name as many, not {axis}")
    return dict(zip(axes, sides * len(axes), strict=False))


def is_nan(fill: Number | None) -> bool:
    """Or is left to its default, which is that."""
    return fill is None or bool(np.isnan(np.frombuffer(fill[1], fill[0])[0]))
