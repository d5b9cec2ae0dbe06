"""Medians, quantiles and percentiles."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.operations import ranks
from genlib.operations.options import as_doubles
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime.errors import unsupported, warn
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Program
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.folds.requests import may_overflow
from genlib.traversals.maps.writing import write
from genlib.traversals.order import long_slices
from genlib.traversals.order.quantile_methods import METHODS
from genlib.traversals.order.readings import read_as
from genlib.traversals.order.slices import Statistic, find
from genlib.traversals.over import Axes
from genlib.traversals.patches import Patches


class Quantiles(Operation):
    """Its name says whether it skips NaN, and whether `q` is in percent."""

    loops = Axes, Patches

    def __init__(self, name: str, dtype: Any, q: Any = 0.5, method: str = "linear") -> None:
        if not (isinstance(method, str) and method in METHODS):
            raise ValueError(f"{name}: {method!r} is not a method; use one of {', '.join(METHODS)}")
        self.name, self.q = name, as_doubles(name, "q", q)
        self.skips_nan, in_percent = name.startswith("nan"), name.endswith("percentile")
        whole = 100 if in_percent else 1
        for stray in self.q[~((self.q >= 0) & (self.q <= whole))][:1]:
            raise ValueError(f"{name}: q must be from 0 to {whole}, not {stray}")
        self.dtype = None if dtype is None else resolve(dtype, name)
        if self.dtype and (self.dtype.numpy is None or self.dtype.value.kind == "c"):
            raise unsupported(name, f"dtype={self.dtype}", ["NumPy's real types as result types"])
        # Whether the kernels give the values' own type, rather than floats.
        self.picks = self.dtype.value.kind != "f" if self.dtype else METHODS[method].picks
        options = self.skips_nan, in_percent, self.picks
        self.settings = METHODS[method].settings(self.q.reshape(-1), *options)

    def results(self, task: Task) -> list[ResultType]:
        given, dtype = ranks.real_format(task), self.dtype
        if dtype and self.picks and not np.can_cast(given.value, dtype.value):
            raise TypeError(f"{task.name}: dtype={dtype.name} cannot hold every {given.value}")
        final = dtype or (given if self.picks else ranks.mean_format(given))
        return [ResultType(final.decoded, self.q.shape)]

    def on_host(self, task: Task) -> Outcome:
        final, to = self.results(task)[0].format, read_as(task.sources[0].format)
        shape, rows = self.q.shape + task.shape, (self.q.size, *task.over.extents(task.whole))
        may_fail = final.value.kind != "f" and (task.keep is not None or 0 in task.whole)
        if isinstance(task.over, Patches):
            known = task, task.over, self.settings, self.picks, self.skips_nan, final
            windows = imported("genlib.operations.quantile_windows").InWindows(*known)
            if not windows.line:
                return windows.filtered(self.q.shape)  # type: ignore[no-any-return]
            search, report, may_fail = windows.along_lines, windows.report, windows.may_fail
        else:
            search = functools.partial(self._along_axes, task, to, final)
            report = functools.partial(self._report, task.name, final, task.allows_empty)
        direct = None if may_fail else _landing(task, shape, rows, final)
        results = direct or View(np.empty(rows, final.value), final)
        status, program = (0, None) if 0 in rows else search(results)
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

    def _along_axes(
        self, task: Task, to: Format, final: Format, results: View
    ) -> tuple[int, Program | None]:
        if 0 in task.whole:
            nothing = np.array(np.nan if final.value.kind == "f" else 0.0)
            write(results, View(nothing, named("float64")))
            return 1, None
        statistic = Statistic("quantile", to, ((to if self.picks else named("float64"), final),))
        return find(statistic, self.settings, task.operands, task.over.reduced, [results])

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
    for target in task.outs:
        is_safe = type(target) is View and not may_overflow(final, target.format)
        inputs = gather(task.operands)[0]
        if is_safe and target.shape == shape and not any(overlaps(target.array, x) for x in inputs):
            with contextlib.suppress(ValueError):
                return View(target.array.reshape(rows, copy=False), target.format)
    return None
