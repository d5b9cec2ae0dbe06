"""Medians, quantiles and percentiles."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from genlib.operations import ranks
from genlib.operations.options import as_doubles
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime.errors import warn
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.folds.requests import may_overflow
from genlib.traversals.maps.writing import write
from genlib.traversals.order import long_slices
from genlib.traversals.order.quantile_methods import METHODS
from genlib.traversals.order.readings import read_as
from genlib.traversals.order.slices import Statistic, find


class Quantiles(Operation):
    """Its name says whether it skips NaN, and whether `q` is in percent."""

    def __init__(self, name: str, q: Any = 0.5, method: str = "linear") -> None:
        if not (isinstance(method, str) and method in METHODS):
            raise ValueError(f"{name}: {method!r} is not a method; use one of {', '.join(METHODS)}")
        self.name, self.q = name, as_doubles(name, "q", q)
        self.skips_nan, in_percent = name.startswith("nan"), name.endswith("percentile")
        whole = 100 if in_percent else 1
        for stray in self.q[~((self.q >= 0) & (self.q <= whole))][:1]:
            raise ValueError(f"{name}: q must be from 0 to {whole}, not {stray}")
        self.picks = METHODS[method].picks
        self.settings = METHODS[method].settings(self.q.reshape(-1), self.skips_nan, in_percent)

    def results(self, task: Task) -> list[ResultType]:
        dtype = ranks.real_format(task)
        return [ResultType(dtype.decoded if self.picks else ranks.mean_format(dtype), self.q.shape)]

    def on_host(self, task: Task) -> Outcome:
        final, to = self.results(task)[0].format, read_as(task.sources[0].format)
        shape, rows = self.q.shape + task.shape, (self.q.size, *task.over.extents(task.whole))
        direct = _landing(task, shape, rows, final)
        results, status, program = direct or View(np.empty(rows, final.value), final), 0, None
        if 0 in task.whole and 0 not in rows:
            status, nothing = 1, np.array(np.nan if final.value.kind == "f" else 0.0)
            write(results, View(nothing, named("float64")))
        elif 0 not in rows:
            statistic = Statistic(
                "quantile", to, ((to if self.picks else named("float64"), final),)
            )
            status, program = find(
                statistic, self.settings, task.operands, task.over.reduced, [results]
            )
        report = functools.partial(self._report, task.name, final, task.allows_empty)
        report(status)
        if direct:
            return Outcome(None)
        if program is None:
            return Outcome(results.array.reshape(shape)[()])
        run, settings, dtype = program.run, self.settings, final.value

        def again(*arrays: np.ndarray) -> Any:
            found = np.empty(shape, dtype)
            if status := run(*arrays, found, settings):
                report(status)
            return found[()]

        repeat = Repeat(again, gather(task.operands)[0], program.nbytes)
        return Outcome(results.array.reshape(shape)[()], repeat)

    def passes(self, task: Task) -> list[Pass] | None:
        if not (ranks.is_one_slice(task) and self.q.size):
            return None
        rounds, dtype = imported("genlib.traversals.order.rounds"), task.sources[0].format
        keys = rounds.Keys.of(dtype, read_as(dtype), self.q.size)
        known = task.name, self.results(task)[0].format, task.allows_empty, len(task.whole)
        inquiry = rounds.Inquiry(self._rank, keys).advanced()
        return ranks.inquiry_passes(inquiry, keys.rounds, functools.partial(self._found, *known))

    def counted(self, values: Source) -> Source | None:
        has_nan = self.skips_nan and values.format.value.kind == "f"
        return ranks.applied(lambda x: x == x, values) if has_nan else None

    def leading_coordinates(self) -> Mapping[str, np.ndarray]:
        if self.q.ndim > 1:
            raise ValueError(
                f"{self.name}: with names as the axis, q must be a number or a row of them"
            )
        return {self.name.removeprefix("nan"): self.q} if self.q.ndim else {}

    def _report(self, name: str, final: Format, allows_empty: bool, status: int) -> None:
        if not status or allows_empty:
            return
        if final.value.kind != "f":
            raise ValueError(f"{name}: a slice has no element to pick, and integers have no NaN")
        warn(
            "All-NaN slice encountered" if self.skips_nan else "Mean of empty slice.",
            RuntimeWarning,
        )

    def _rank(self, ranking: long_slices.Ranks) -> tuple[np.ndarray, int]:
        results = np.empty(self.q.size, ranking.to.value if self.picks else np.float64)
        return results, long_slices.quantiles(ranking, self.settings, results)

    def _found(
        self, name: str, final: Format, allows_empty: bool, rank: int, found: tuple[np.ndarray, int]
    ) -> tuple[np.ndarray]:
        self._report(name, final, allows_empty, found[1])
        return (ranks.as_final(found[0], final).reshape(self.q.shape + (1,) * rank),)


def _landing(task: Task, shape: Shape, rows: Shape, final: Format) -> View | None:
    """`out` with a row for each quantile, if results can go straight there."""
    may_fail = final.value.kind != "f" and (task.keep is not None or 0 in task.whole)
    for target in task.outs:
        is_safe = type(target) is View and not (may_fail or may_overflow(final, target.format))
        inputs = gather(task.operands)[0]
        if is_safe and target.shape == shape and not any(overlaps(target.array, x) for x in inputs):
            with contextlib.suppress(ValueError):
                return View(target.array.reshape(rows, copy=False), target.format)
    return None
