"""Brings each group's elements together, in bounded memory, for an operation that needs them so.

Where a label stands for a row, the rows are read in place through a list. Otherwise the values are
dealt out into a table, for as many groups at a time as fit. Either way, groups of about one size go
side by side, padded to the largest.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.native.loader import Kernel
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Operand
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Computed, Source, View, gather
from genlib.runtime.taken import taken
from genlib.traversals.boxes import slabs
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.passes import Pass
from genlib.traversals.order.readings import Reading, module_for
from genlib.traversals.over import Axes, Batch

# With a batch's mask and its threads' work, that is within 64 MiB or an eighth of the input.
ROOM_BYTES, _ROOM_SHARE = 46 << 20, 11
_BATCH_ELEMENTS = 1 << 20
_WORTH_A_BATCH = 1 << 15  # elements of one group, in rows: then it is not padded
_MAX_CURSORS, _MAX_PARTS = 1 << 18, 16
_BYTES_PER_ROW = 20  # of the list of rows, while it is made


class Table(NamedTuple):
    """A row for each of some groups. With no items, it is one group that is too large for that."""

    groups: np.ndarray
    sizes: np.ndarray  # rising
    items: np.ndarray | None

    def members(self, beside: int) -> list[Source]:
        """A mask for the items, with so many further axes, if any are padding."""
        least, most = int(self.sizes[0]), int(self.sizes[-1])
        if least == most:
            return []
        mask = np.ones((len(self.sizes), most), bool)
        mask[:, least:] = np.arange(least, most) < self.sizes[:, None]
        return [View(mask.reshape(mask.shape + (1,) * beside), named("bool"))]


class _Labelled(Reading):
    """Has labels in place of a mask."""

    def kernel(self, name: str) -> Kernel:
        return module_for(named("int32")).kernel("order", name)

    def streams(self) -> list[list[Stream]]:
        return [
            [
                items.stream(self.shape, self.to),
                labels.stream(self.shape, named("int32"), "saturate"),
            ]
            for items, labels in self.rounds
        ]


class Gathering(NamedTuple):
    whole: Shape
    reduced: Shape
    size: int  # the number of groups

    def batches(self, values: Source, keep: Source | None, labels: Source) -> Iterator[Batch]:
        along = tuple(x if n in self.reduced else 1 for n, x in enumerate(self.whole))
        if 0 in along:
            yield self._of_nothing(values.format.decoded)
            return
        room = max(
            ROOM_BYTES, Reading.of(self.whole, [values], values.format).nbytes // _ROOM_SHARE
        )
        if along != self.whole and _BYTES_PER_ROW * math.prod(along) <= room:
            yield from self._of_rows([values, *filter(None, [keep])], labels, along, room // 2)
            return
        for box in slabs(self.whole, self.reduced, 1):
            yield from self._of_line(values.part(box), keep and keep.part(box), labels, box, room)

    def _place(self, box: Sequence[slice], groups: Any) -> tuple[Any, ...]:
        return *box[: self.reduced[0]], groups, *box[self.reduced[0] + 1 :]

    def _of_nothing(self, dtype: Format) -> Batch:
        shape = [1 if n in self.reduced else x for n, x in enumerate(self.whole)]
        shape[self.reduced[0]] = self.size
        empty = View(np.empty((*shape, 0), dtype.value), dtype)
        return Batch(_along(len(shape)), [empty], None, ())

    def _of_line(
        self, values: Source, keep: Source | None, labels: Source, box: Any, room: int
    ) -> Iterator[Batch]:
        if keep:
            labels = _applied(lambda k, x: np.where(k & (x >= 0), x.astype("i4"), -1), keep, labels)
        to = values.format.decoded
        for table in self._dealt(values, labels, room // to.itemsize, 1):
            place = self._place(box, table.groups)
            if table.items is None:
                is_member = _applied(lambda x, group=int(table.groups[0]): x == group, labels)
                yield Batch(_along(*self.reduced), [values], is_member, place)
            else:
                yield Batch(_along(1), [View(table.items, to)], _all_of(table.members(0)), place)

    def _of_rows(
        self, sources: Sequence[Source], labels: Source, along: Shape, room: int
    ) -> Iterator[Batch]:
        length, first = math.prod(along), self.reduced[0]
        numbers = np.arange(length, dtype=np.int32 if length < 2**31 else np.int64).reshape(along)
        width = math.prod(self.whole) // length
        tables = [*self._dealt(View(numbers, named(numbers.dtype.name)), labels, math.inf, width)]
        for box, rows in self._slabs(sources, room // length):
            for table in tables:
                assert table.items is not None
                values, *masks = (_taken(x, first, table.items) for x in rows)
                masks += table.members(len(values.shape) - first - 2)
                yield Batch(
                    _along(first + 1), [values], _all_of(masks), self._place(box, table.groups)
                )

    def _slabs(self, sources: Sequence[Source], room: int) -> Iterator[tuple[Any, list[Source]]]:
        """With one axis for all the reduced ones. Where no view has that, a slab is copied."""

        def merged(array: np.ndarray, copy: bool | None = False) -> np.ndarray:
            first, end = self.reduced[0], self.reduced[0] + len(self.reduced)
            moved = np.moveaxis(array, self.reduced, range(first, end))
            return moved.reshape((*moved.shape[:first], -1, *moved.shape[end:]), copy=copy)

        try:
            views = [] if gather(sources)[1] else [x.viewed(self.whole, merged) for x in sources]
        except ValueError:
            views = []
        if views:
            yield [slice(None)] * len(self.whole), views
            return
        formats = [x.format.decoded for x in sources]
        for box in slabs(self.whole, self.reduced, room // (2 * sum(x.itemsize for x in formats))):
            shape = [each.stop - each.start for each in box]
            copies = map(converted, (x.part(box) for x in sources), formats)
            arrays = (merged(np.broadcast_to(x, shape), None) for x in copies)
            yield box, [*map(View, arrays, formats)]

    def _dealt(self, items: Source, labels: Source, room: float, weight: int) -> Iterator[Table]:
        """A table lasts until the next round. `room` is in items, each of `weight` elements."""
        to, parts = items.format.decoded, max(1, min(_MAX_PARTS, _MAX_CURSORS // self.size))
        reading = _Labelled.of(items.shape, [items, labels], to)
        cursors, target = np.zeros((parts, self.size), np.int64), np.empty(0, to.value)
        operands = (
            Operand(0, 0, 0, 0, unit_stride=8 * self.size),
            *(Operand(n, 0, 0, 0) for n in (1, 2)),
        )
        program, arrays = Pass("deal", operands, parts=parts).plan(reading)
        program.run(*arrays, cursors, target, np.array([0, self.size, 0, 0], np.int64))
        sizes = cursors.sum(axis=0)
        cursors = cursors.cumsum(axis=0) - cursors
        for low, high in _rounds(sizes, room):
            if sizes[low] > room:
                yield Table(np.array([low]), sizes[low:high], None)
                continue
            groups, starts, total = low + np.argsort(sizes[low:high], kind="stable"), [], 0
            classes = [groups[each] for each in _classes(sizes[groups], weight)]
            for own in classes:
                starts.append(total)
                cursors[:, own] += total + sizes[own[-1]] * np.arange(len(own))
                total += len(own) * int(sizes[own[-1]])
            if total > len(target):
                target = np.zeros(total if high == self.size else max(total, int(room)), to.value)
            words = np.array([low, high - low, len(target), to.itemsize * bool(total)], np.int64)
            program.run(*arrays, cursors[:, low:], target, words)
            for own, start in zip(classes, starts, strict=True):
                shape = len(own), int(sizes[own[-1]])
                yield Table(
                    own, sizes[own], target[start : start + math.prod(shape)].reshape(shape)
                )


def _most_beside(size: Any) -> Any:
    """The size of the largest group that may share a table with one of this size."""
    return size + size // 4


def _rounds(sizes: np.ndarray, room: float) -> Iterator[tuple[int, int]]:
    """Ranges of groups that fit the room together; or single ones."""
    ends, low = np.cumsum(np.minimum(_most_beside(sizes), sizes + _BATCH_ELEMENTS // 8)), 0
    while low < len(sizes):
        high = max(low + 1, int(ends.searchsorted((ends[low - 1] if low else 0) + room, "right")))
        yield low, high
        low = high


def _classes(sizes: np.ndarray, weight: int) -> Iterator[slice]:
    """Runs of rising sizes that share a table."""
    start = 0
    while start < len(sizes):
        least = int(sizes[start])
        is_large = weight > 1 and least * weight >= _WORTH_A_BATCH
        end = int(sizes.searchsorted(least if is_large else _most_beside(least), "right"))
        end = (
            end if is_large else min(end, start + max(1, _BATCH_ELEMENTS // max(least * weight, 1)))
        )
        yield slice(start, end)
        start = end


def _taken(source: Source, axis: int, rows: np.ndarray) -> Source:
    shape = (*source.shape[:axis], *rows.shape, *source.shape[axis + 1 :])
    if not rows.size:
        return View(np.empty(shape, source.format.value), source.format.decoded)
    if isinstance(source, Computed):
        operands = [_taken(x, axis, rows) if x.shape else x for x in source.operands]
        return Computed(shape, source.formula, operands)
    return taken(source, axis, [rows])


def _along(*axes: int) -> Axes:
    return Axes().changed(reduced=axes)


def _all_of(masks: Sequence[Source]) -> Source | None:
    return _applied(operator.and_, *masks) if len(masks) > 1 else next(iter(masks), None)


def _applied(function: Callable[..., Any], *sources: Source) -> Source:
    return imported("genlib.fusion.traces").applied(function, *sources)  # type: ignore[no-any-return]
