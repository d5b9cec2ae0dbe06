"""The elements that have each label."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Elsewhere, Source
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.folds.requests import stray_label
from genlib.traversals.over import Batch, Missing, Over

MAX_GROUPS = 1 << 31


class Groups(Over):
    """The groups take the place of the first reduced axis. A negative label is in none."""

    description = "groups"

    def __init__(
        self, axis: Any, keepdims: bool, size: int | None, missing: Missing, wanted: Any = None
    ) -> None:
        """`wanted` are the only labels that count, in order."""
        super().__init__(axis, keepdims)
        self.size, self.missing, self.wanted = size, missing, wanted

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
        if labels.place == "dask" and not size:
            raise ValueError(
                "grouped: labels in a dask array need a `size` above 0, since finding it would "
                "compute them"
            )
        if labels.place in (None, "chunks") and (checks_now or size in (None, 0, MAX_GROUPS)):
            needed = 0 if 0 in labels.shape else max(0, _largest(labels) + 1)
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
        self,
        name: str,
        whole: Shape,
        sources: Sequence[Source],
        keep: Source | None,
        labels: Source | None,
    ) -> Iterator[Batch]:
        assert labels is not None
        self.counted(labels, checks_now=True)
        gathering = imported("genlib.traversals.gathering").Gathering(
            whole, self.reduced, self.size
        )
        return gathering.batches(*sources, keep, labels)  # type: ignore[no-any-return]


def _largest(labels: Source) -> int:
    is_elsewhere = isinstance(labels, Elsewhere)
    return int(imported("genlib").max(labels.given) if is_elsewhere else reduced("max", labels))  # type: ignore[attr-defined]
