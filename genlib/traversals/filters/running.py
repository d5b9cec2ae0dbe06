"""Runs a filter on any sources, into new results or into `out`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape, memory_order
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.staging import guide_of
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, View, gather, shape_of
from genlib.traversals.boxes import box_with_rims
from genlib.traversals.filters.tables import Tables
from genlib.traversals.folds.requests import may_overflow
from genlib.traversals.patches import Patches

TABLES_BYTES = 384 << 10  # within a small L2 cache, with what streams through it
_LONG_AXIS = 16


class Filter(Protocol):
    """It is hashable, and equal wherever its plans would be."""

    @property
    def formats(self) -> Sequence[Format]:
        """What the inputs are read as, and then any mask."""

    @property
    def results(self) -> Sequence[tuple[Shape, Format]]:
        """Each one's own leading axes, which are one axis to `emit`, and its format."""

    @property
    def element_bytes(self) -> int:
        """About what all its tables take for an element."""

    @property
    def is_dense(self) -> bool:
        """Whether it needs tables with no gaps between their rows."""

    def plan(self, tables: Tables, over: Patches) -> Program: ...

    def __hash__(self) -> int: ...


class Filtering(NamedTuple):
    name: str  # of the function that the user called
    filter: Filter
    over: Patches
    sources: Sequence[Source]
    keep: Source | None = None
    report: Callable[[int], None] | None = None  # raises, if the kernels' status can call for that

    def outcome(self, outs: Sequence[View] = (), is_tuple: bool = False) -> Outcome:
        """The results go straight to `outs` where no error or overlap can spoil that."""
        whole = shape_of(self.sources)
        shape, (arrays, stacked, _) = self.over.extents(whole), gather(self._operands)
        order = range(len(whole)) if stacked or 0 in shape else self._order(whole)
        allocate = functools.partial(_allocated, _layouts(self.filter.results, shape, order))
        is_direct = self._can_go_straight_to(outs, shape, arrays)
        results = [x.array for x in outs] if is_direct else allocate()
        formats = [x.format for x in outs] if is_direct else [x for _, x in self.filter.results]
        targets = [View(_with_rows(x, shape), to) for x, to in zip(results, formats, strict=True)]
        if all(x.size for x in results):
            run = (
                self._in_pieces(whole, targets) if stacked else self._at_once(whole, order, targets)
            )
        else:
            run = None
        if is_direct:
            return Outcome(None)
        repeat = run and Repeat(
            functools.partial(_again, run[0], allocate, is_tuple), arrays, run[1]
        )
        return Outcome(tuple(results) if is_tuple else results[0], None if outs else repeat)

    @property
    def _operands(self) -> list[Source]:
        return [*self.sources, *filter(None, [self.keep])]

    def _order(self, whole: Shape) -> list[int]:
        """The input's own, in memory."""
        arrays = [
            x
            for source in self.sources
            for x in source.stream(whole, source.format.decoded).arrays()
        ]
        return memory_order(guide_of(arrays))

    def _can_go_straight_to(
        self, outs: Sequence[View], shape: Shape, arrays: list[np.ndarray]
    ) -> bool:
        for out, (leading, final) in zip(outs, self.filter.results, strict=False):
            is_alike = type(out) is View and out.shape == leading + shape and len(leading) < 2
            if (
                not is_alike
                or may_overflow(final, out.format)
                or any(overlaps(out.array, x) for x in arrays)
            ):
                return False
            arrays = [*arrays, out.array]
        return bool(outs) and self.report is None

    def _in_pieces(self, whole: Shape, targets: Sequence[View]) -> None:
        """A stack has no strides along its own axis, so it is copied a few MiB at a time."""
        count = len(self.sources)
        for views, over, place in self.over.copies(self.name, whole, self.sources, self.keep):
            piece = self._replace(
                over=over, sources=views[:count], keep=next(iter(views[count:]), None)
            )
            parts = [View(x.array[:, *place], x.format) for x in targets]
            piece._at_once(views[0].shape, range(len(whole)), parts)

    def _at_once(
        self, whole: Shape, order: Sequence[int], targets: Sequence[View]
    ) -> tuple[Any, int]:
        """Returns what runs it again, on the operands' arrays and new results; and its size."""
        over, work = self.over, self.filter
        shape, sides = over.extents(whole), over.sides(whole)
        along = max(reversed(order), key=lambda n: min(shape[n], _LONG_AXIS))
        order = *(n for n in order if n != along), along
        box = box_with_rims(
            shape, [x - 1 for x in sides], order, TABLES_BYTES // work.element_bytes
        )
        covered = zip(over.corner(whole), shape, box, sides, strict=True)
        read = [range(at, at + x + -x % n + side - 1) for at, x, n, side in covered]
        inputs = over.padded(self.name, whole, read, self.sources, self.keep)
        arrays, _, layout = gather([*inputs, *targets])

        def plan() -> Program:
            tables, padded = Tables(shape, sides, box, order, work.is_dense), tuple(map(len, read))
            streams = [x.stream(padded, to) for x, to in zip(inputs, work.formats, strict=True)]
            tables.connect(streams, work.formats, targets)
            return work.plan(tables, over)

        key = work, shape, order, box, layout, *over.reaches.items(), *over.stretches.items(), whole
        program = plans.cached(key, plan)
        if (status := program.run(*arrays)) and self.report:
            self.report(status)
        given = [*map(id, gather(self._operands)[0])]
        own = [given.index(id(x)) if id(x) in given else x for x in arrays[: -len(targets)]]
        if not set(given) <= set(map(id, arrays)):  # it reads views of them
            return None  # type: ignore[return-value]
        return functools.partial(_rerun, program.run, own, bool(self.report)), program.nbytes


def _layouts(
    results: Sequence[tuple[Shape, Format]], shape: Shape, order: Sequence[int]
) -> list[Any]:
    """As in NumPy, a result is laid out like the input."""
    layouts = []
    for leading, final in results:
        axes = [*range(len(leading)), *(len(leading) + n for n in order)]
        back = None if axes == sorted(axes) else np.argsort(axes).tolist()
        layouts.append(([(leading + shape)[n] for n in axes], final.storage, back))
    return layouts


def _allocated(layouts: list[Any]) -> list[np.ndarray]:
    return [
        np.empty(x, dtype).transpose(back) if back else np.empty(x, dtype)
        for x, dtype, back in layouts
    ]


def _with_rows(result: np.ndarray, shape: Shape) -> np.ndarray:
    return result.reshape((-1, *shape), copy=False) if result.size else result


def _rerun(
    run: Any, own: list[Any], may_fail: bool, arrays: Sequence[np.ndarray], results: Any
) -> bool:
    return bool(run(*[arrays[x] if type(x) is int else x for x in own], *results) and may_fail)


def _again(run: Any, allocate: Any, is_tuple: bool, *arrays: np.ndarray) -> Any:
    results = allocate()
    return None if run(arrays, results) else tuple(results) if is_tuple else results[0]
