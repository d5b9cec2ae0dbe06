"""Statistics of what is left once outliers are clipped."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.operations import ranks
from genlib.operations.options import as_doubles, at_least
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime.errors import warn
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.order import long_clipping, long_slices
from genlib.traversals.order.clipping_rules import CENTRES, SPREADS, ClippingRule
from genlib.traversals.order.readings import read_as
from genlib.traversals.order.slices import Statistic, find

_NAME = "sigma_clipped_stats"


@dataclass(frozen=True)
class ClippedStats:
    """What `sigma_clipped_stats` returns. Each field is a scalar, or an array if axes are kept.

    As a sequence it is `mean, median, std`, which is what astropy returns.
    """

    mean: Any
    median: Any
    std: Any
    count: Any

    def __iter__(self) -> Iterator[Any]:
        return iter((self.mean, self.median, self.std))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self)[index]


class Clipping(Operation):
    name, count = _NAME, 4

    def __init__(
        self, sigma: Any, lower: Any, upper: Any, maxiters: Any, readmits: bool, *functions: Any
    ) -> None:
        sigma = _sigma("sigma", sigma)
        self.rule = ClippingRule(
            sigma if lower is None else _sigma("sigma_lower", lower),
            sigma if upper is None else _sigma("sigma_upper", upper),
            math.inf if maxiters is None else at_least(_NAME, "maxiters", maxiters, 1),
            readmits,
            *map(_one_of, ("cenfunc", "stdfunc"), functions, (CENTRES, SPREADS)),
        )

    def results(self, task: Task) -> list[ResultType]:
        moment = ResultType(ranks.mean_format(ranks.real_format(task)))
        return [moment, moment, moment, ResultType(named("int64"), is_count=True)]

    def on_host(self, task: Task) -> Outcome:
        final, counter = self.results(task)[0].format, named("int64")
        kept, shape, is_quiet = task.over.extents(task.whole), task.shape, task.allows_empty
        moments, count = np.empty((3, *kept), final.value), np.empty((1, *kept), np.int64)
        settings, program = self.rule.settings(), None
        if 0 in task.whole:
            moments[:], count[:], status = np.nan, 0, count.size
        else:
            to = read_as(task.sources[0].format, clips=True)
            statistic = Statistic(
                self.rule.kernel, to, ((named("float64"), final), (counter, counter))
            )
            targets = [View(moments, final), View(count, counter)]
            status, program = find(statistic, settings, task.operands, task.over.reduced, targets)
        fields = _fields(moments.reshape(3, *shape), count.reshape(shape), status and not is_quiet)
        if program is None:
            return Outcome(fields)
        run = program.run

        def again(*arrays: np.ndarray) -> Any:
            moments, count = np.empty((3, *shape), final.value), np.empty(shape, np.int64)
            return _fields(moments, count, run(*arrays, moments, count, settings))

        return Outcome(fields, Repeat(again, gather(task.operands)[0], program.nbytes))

    def passes(self, task: Task) -> list[Pass] | None:
        if not ranks.is_one_slice(task):
            return None
        if self.rule.rounds == math.inf and all(x.place != "dask" for x in task.operands):
            return None
        if self.rule.rounds == math.inf:
            raise ValueError(
                f"{_NAME}: over all of a dask array each round is part of the graph, so maxiters "
                "must be a number"
            )
        rounds, dtype = imported("genlib.traversals.order.rounds"), task.sources[0].format
        keys = rounds.Keys.of(dtype, read_as(dtype, clips=True))
        count = keys.clipping_rounds(int(self.rule.rounds), self.rule.by_mad)
        known = self.results(task)[0].format, task.allows_empty, len(task.whole)
        inquiry = rounds.Inquiry(self._clip, keys).advanced()
        return ranks.inquiry_passes(inquiry, count, functools.partial(_found, *known))

    def counted(self, values: Source) -> Source | None:
        return ranks.applied(np.isfinite, values) if values.format.value.kind == "f" else None

    def presented(self, task: Task, results: Any) -> ClippedStats:
        return ClippedStats(*results)

    def _clip(self, ranking: long_slices.Ranks) -> tuple[np.ndarray, np.ndarray, int]:
        moments, count = np.empty(3), np.empty(1, np.int64)
        return moments, count, long_clipping.clipped(ranking, self.rule.settings(), moments, count)


def _found(final: Format, is_quiet: bool, rank: int, found: Any) -> tuple[Any, ...]:
    (moments, count, status), kept = found, (1,) * rank
    moments = ranks.as_final(moments, final).reshape(3, *kept)
    return _fields(moments, count.reshape(kept), status and not is_quiet)


def _fields(moments: np.ndarray, count: np.ndarray, lacks_some: int) -> tuple[Any, ...]:
    if lacks_some:
        warn(f"{_NAME}: a slice has no element left", RuntimeWarning)
    return moments[0], moments[1], moments[2], count[()]


def _one_of(keyword: str, given: Any, names: tuple[str, ...]) -> str:
    if isinstance(given, str) and given in names:
        return given
    error = ValueError if isinstance(given, str) else TypeError
    raise error(f"{_NAME}: {keyword} must be {' or '.join(map(repr, names))}, not {given!r}")


def _sigma(keyword: str, given: Any) -> float:
    number = given if type(given) in (int, float) else as_doubles(_NAME, keyword, given)[()]
    if isinstance(number, np.ndarray) or not number > 0:
        raise ValueError(f"{_NAME}: {keyword} must be one positive number, not {given!r}")
    return float(number)
