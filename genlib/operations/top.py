"""The largest or smallest few of each slice."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.operations import ranks
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime.format import Format, named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, gather
from genlib.traversals.order.best import MAX_K, Contest, Winners
from genlib.traversals.order.readings import read_as
from genlib.traversals.over import Few

_MODES = ("largest", "smallest")


class TopK(NamedTuple):
    """What `top_k` returns."""

    values: Any
    indices: Any


class Top(Operation):
    name, count, loops, hides = "top_k", 2, (Few,), False

    def __init__(self, k: int, mode: Any) -> None:
        if not (isinstance(mode, str) and mode in _MODES):
            raise ValueError(f"top_k: mode must be 'largest' or 'smallest', not {mode!r}")
        if k > MAX_K:
            raise ValueError(f"top_k: k may be {MAX_K}, not {k}")
        self.k, self.is_for_largest = k, mode == "largest"

    def results(self, task: Task) -> list[ResultType]:
        return [ResultType(ranks.real_format(task).decoded), ResultType(named("int64"))]

    def on_host(self, task: Task) -> Outcome:
        final, shape, contest = self.results(task)[0].format, task.shape, self._contest(task)
        if 0 in shape:
            return Outcome((np.empty(shape, final.value), np.empty(shape, np.int64)))
        sources, (axis, *others) = task.operands, task.over.reduced
        if others and not (sources := _flattened(sources)):
            return Outcome(_finished(final, contest.among_all(task.operands)))
        results, (arrays, stacked, _) = (
            _finished(final, contest.among(sources, axis)),
            gather(sources),
        )
        if stacked or others or final is not contest.to:
            return Outcome(results)
        program, parts, nbytes = contest.planned(sources, task.whole, axis)

        def again(*arrays: np.ndarray) -> Any:
            found = np.empty(shape, final.value), np.empty(shape, np.int64)
            return None if program.run(*arrays, *found) else found

        return Outcome(results, Repeat(again, arrays, nbytes) if parts == 1 else None)

    def passes(self, task: Task) -> list[Pass] | None:
        if 0 in task.shape:
            return None
        contest, (axis,), final = (
            self._contest(task),
            task.over.reduced,
            self.results(task)[0].format,
        )
        take = functools.partial(_of_piece, contest, axis)
        merge = functools.partial(contest.merged, axis=axis)
        return [Pass(take, merge, functools.partial(_concluded, final))]

    def presented(self, task: Task, results: Any) -> TopK:
        return TopK(*results)

    def _contest(self, task: Task) -> Contest:
        return Contest(read_as(task.sources[0].format), self.k, self.is_for_largest)


def _flattened(sources: Sequence[Source]) -> list[Source]:
    """As vectors, if views can make those."""
    with contextlib.suppress(ValueError):
        if not gather(sources)[1]:
            return [
                x.viewed(sources[0].shape, lambda a: a.reshape(-1, copy=False)) for x in sources
            ]
    return []


def _of_piece(contest: Contest, axis: int, piece: Task, start: Shape, known: None) -> Winners:
    if 0 not in piece.whole:
        return contest.among(piece.operands, axis).moved(start[axis])
    return Winners(np.zeros(piece.shape, contest.to.value), np.full(piece.shape, -1), True)


def _concluded(final: Format, found: Winners, known: None) -> tuple[np.ndarray, np.ndarray]:
    return _finished(final, found)


def _finished(final: Format, found: Winners) -> tuple[np.ndarray, np.ndarray]:
    if found.are_too_few:
        raise ValueError("top_k: `where` or a mask leaves a slice with fewer than k elements")
    is_final = found.values.dtype == final.value
    return found.values if is_final else ranks.as_final(found.values, final), found.indices
