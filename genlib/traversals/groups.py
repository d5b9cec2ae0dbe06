"""The elements that have each label."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from genlib.runtime.format import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.boxes import slabs
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.folds.requests import stray_label
from genlib.traversals.maps.writing import converted, values_in
from genlib.traversals.over import BATCH_ELEMENTS, Batch, Missing, Over

MAX_GROUPS = 1 << 31


class Groups(Over):
    """The groups take the place of the first reduced axis. A negative label is in none."""

    description = "groups"

    def __init__(self, axis: Any, keepdims: bool, size: int | None, missing: Missing) -> None:
        super().__init__(axis, keepdims)
        self.size, self.missing = size, missing

    @property
    def lost(self) -> Shape:
        return super().lost[1:]

    def settled(self, name: str, whole: Shape) -> Self:
        if not whole:
            raise ValueError(f"{name} needs an array with an axis, not a scalar")
        return self.changed(reduced=tuple(sorted(super().settled(name, whole).reduced)))

    def counted(self, labels: Source, checks_now: bool) -> Self:
        """The kernels find a stray label too, but only after some results may have been written."""
        size = self.size
        if labels.format.value.kind not in "biu" and 0 not in labels.shape:
            raise TypeError(f"grouped: labels must be integers, not {labels.format}")
        if labels.place == "dask" and not size:
            raise ValueError(
                "grouped: labels in a dask array need a `size` above 0, since finding it would "
                "compute them"
            )
        if labels.place is None and (checks_now or size in (None, 0, MAX_GROUPS)):
            needed = 0 if 0 in labels.shape else max(0, int(reduced("max", labels)) + 1)
            if size is not None and needed > size:
                raise stray_label(size)
            size = needed if size is None else size
        if size is not None and size > MAX_GROUPS:
            raise ValueError(f"grouped: there may be {MAX_GROUPS} groups, not {size}")
        return self.changed(size=size)

    def extents(self, whole: Shape) -> Shape:
        first, extents = self.reduced[0], super().extents(whole)
        return (*extents[:first], self.size or 0, *extents[first + 1 :])

    def batches(
        self, whole: Shape, sources: Sequence[Source], keep: Source | None, labels: Source | None
    ) -> Iterator[Batch]:
        """Groups of about one size are gathered side by side, and padded to the largest."""
        assert labels is not None
        self.counted(labels, checks_now=True)
        along = tuple(extent if n in self.reduced else 1 for n, extent in enumerate(whole))
        numbers = np.broadcast_to(converted(labels, named("int64")), along).ravel()
        members = np.argsort(numbers, kind="stable")
        starts = np.searchsorted(numbers, np.arange((self.size or 0) + 1), sorter=members)
        sizes, first = np.diff(starts), self.reduced[0]
        bits = np.frexp(sizes)[1]
        for box in slabs(whole, self.reduced, BATCH_ELEMENTS // max(numbers.size, 1)):
            lines = [self._lines(values_in(x, whole, box)) for x in (*sources, keep) if x]
            for groups in (np.flatnonzero(bits == each) for each in np.unique(bits)):
                places = np.arange(sizes[groups].max())
                is_member = places < sizes[groups, None]
                picks = members[np.where(is_member, starts[groups, None] + places, 0)]
                arrays = [np.moveaxis(x[..., picks], -2, first) for x in lines]
                beside = (1,) * (len(whole) - first - 1)
                mask = is_member.reshape(len(groups), *beside, len(places))
                mask = arrays.pop() & mask if keep else np.broadcast_to(mask, arrays[0].shape)
                views = [View(x, named(x.dtype.name)) for x in (*arrays, mask)]
                yield Batch(views[:-1], views[-1], (*box[:first], groups, *box[first + 1 :]))

    def _lines(self, values: np.ndarray) -> np.ndarray:
        """Without the first reduced axis, and with all of the reduced elements along a last one."""
        rank, count = values.ndim, len(self.reduced)
        moved = np.moveaxis(values, self.reduced, range(rank - count, rank))
        extents = [1 if n in self.reduced else x for n, x in enumerate(values.shape)]
        del extents[self.reduced[0]]
        return moved.reshape(*extents, -1)
