"""Counts of values in bins, and sums of their weights."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from genlib.arrays.sources import as_source
from genlib.operations import ranks
from genlib.operations.bins import as_bins, as_range, checked_count
from genlib.operations.options import at_least, unit_of
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime import registry
from genlib.runtime.format import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.folds.reducing import plan_for, reduce, reduced
from genlib.traversals.folds.requests import Request, Terms
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.bin_tables import bin_table, unit_table
from genlib.traversals.order.census import Census
from genlib.traversals.order.counting import counter
from genlib.traversals.order.edges import Bins, Ends, bins_of_extent, bins_of_range
from genlib.traversals.order.readings import Reading, labels, read_as


class Counts(Operation):
    """Its arguments are the values, and any weights."""

    weights, hides = "weights", False

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        sources = [as_source(x, name) for name, x in arguments.items()]
        if any(x.format.value.kind == "c" for x in sources[1:]):
            raise TypeError(f"{self.name}: weights must be real; count each part of them alone")
        return sources

    def weights_axes(self, name: str, shape: Shape, whole: Shape, axis: Any) -> Sequence[int]:
        if shape != whole:
            raise ValueError(f"{name}: weights have shape {shape}, but the values have {whole}")
        return range(len(whole))


class Histogram(Counts):
    name, count = "histogram", 2

    def __init__(self, bins: Any, ends: Any, density: bool) -> None:
        self.bins, self.density = as_bins(bins), density
        self.ends = as_range(ends) if ends is not None and type(self.bins) is int else None
        self.units = {
            key: unit_of(self.name, key, x) for key, x in (("bins", bins), ("range", ends))
        }

    def results(self, task: Task) -> list[ResultType]:
        bins = self._bins(task)
        size, edges = (bins, None) if isinstance(bins, int) else (bins.size, bins.edges)
        counts = named("float64" if self.density or task.sources[1:] else "int64")
        dtype = None if edges is None else edges.dtype
        return [
            ResultType(counts, (size,)),
            ResultType(named("float64"), (size + 1,), dtype=dtype, known=edges),
        ]

    def on_host(self, task: Task) -> Outcome:
        bins, shape, task = self._bins(task), task.shape, _condensed(task)
        if is_open := isinstance(bins, int):
            bins = bins_of_extent(bins, _extent(task))
        assert isinstance(bins, Bins)
        counts, repeat = _binned(task, bins)
        if repeat is None or is_open or self.density or shape:
            return Outcome(self._concluded(bins, shape, counts, None))
        count, edges = repeat.run, bins.edges.copy()
        again = repeat._replace(run=lambda *arrays: (count(*arrays), edges.copy()))
        return Outcome(
            (counts, bins.edges), again._replace(nbytes=repeat.nbytes + 3 * edges.nbytes)
        )

    def passes(self, task: Task) -> list[Pass]:
        """Without a range, a first one finds the values' own."""
        bins, ones = self._bins(task), (1,) * len(task.whole)
        given = None if isinstance(bins, int) else bins
        take, conclude = (
            functools.partial(_take_bins, given),
            functools.partial(self._concluded, given, ones),
        )
        finding = Pass(_take_extent, _widest, functools.partial(_bins_over, bins))
        return [*[finding] * (given is None), Pass(take, ranks.added, conclude)]

    def _bins(self, task: Task) -> Bins | int:
        """Their number, if the values must decide their range."""
        dtype = ranks.real_format(task)
        if self.ends and isinstance(self.bins, int):
            return bins_of_range(self.bins, *self.ends, dtype.value)
        return self.bins

    def _concluded(self, given: Bins | None, ones: Shape, counts: np.ndarray, found: Any) -> Any:
        bins = given or found
        results = bins.density(counts) if self.density else counts, bins.edges
        return tuple(x.reshape(-1, *ones) for x in results)


class Bincount(Counts):
    name = "bincount"

    def __init__(self, minlength: Any) -> None:
        self.least = checked_count(self.name, at_least(self.name, "minlength", minlength, 0))

    def results(self, task: Task) -> list[ResultType]:
        if (dtype := ranks.real_format(task)).value.kind not in "biu" and 0 not in task.whole:
            raise TypeError(f"bincount counts integers, not {dtype}")
        return [ResultType(named("float64" if task.sources[1:] else "int64"), (math.nan,))]

    def on_host(self, task: Task) -> Outcome:
        self.results(task)  # for its refusals
        shape, task = task.shape, _condensed(task)
        values, size = task.sources[0], self._size(_minmax(task.sources[0], task.keep, task.whole))
        if size and task.sources[1:] and task.keep:  # a masked label may be too large
            values = labels(values, "even_bin", unit_table(size))
        counts, repeat = _totals(task, values, size)
        if repeat is None or task.keep or shape:
            return Outcome(counts.reshape(size, *shape))
        minmax = plan_for(Request(registry.built_in().reductions["minmax"]), [values])[0].answer
        count = repeat.run
        return Outcome(
            counts,
            repeat._replace(run=lambda *x: count(*x) if self._size(minmax(*x)) == size else None),
        )

    def passes(self, task: Task) -> list[Pass]:
        return [Pass(self._take, ranks.added, functools.partial(_as_column, len(task.whole)))]

    def _size(self, ends: Ends | None) -> int:
        if ends is None:
            return self.least
        if ends[0] < 0:
            raise ValueError(
                f"bincount: the values must not be negative, but the least is {ends[0]}"
            )
        return checked_count(self.name, max(self.least, int(ends[1]) + 1))

    def _take(self, piece: Task, start: Shape, known: None) -> Any:
        return self.on_host(piece).results.ravel()


class _Frequencies(View):
    """Weights whose sums are counts."""


def _condensed(task: Task) -> Task:
    """Each value that occurs, and how often; if that is quickly found."""
    to = read_as(task.sources[0].format)
    is_plain = len(task.operands) == 1 and not task.sources[0].stacked
    if not (census := is_plain and Census.of(Reading(task.whole, [task.sources], to))):
        return task
    return task._replace(
        sources=[View(census.values, to), _Frequencies(census.counts, named("int64"))]
    )


def _binned(task: Task, bins: Bins) -> Outcome:
    values = task.sources[0]
    kernel, table = bin_table(bins, read_as(values.format))
    found = labels(values, kernel, table)
    counts, repeat = _totals(task, found, bins.size)
    if repeat is None:
        return Outcome(counts)
    count, split, constant = repeat.run, len(values.arrays), found.arrays[-1]
    again = Repeat(
        lambda *x: count(*x[:split], constant, *x[split:]), gather(task.operands)[0], repeat.nbytes
    )
    return Outcome(counts, again)


def _totals(task: Task, numbers: Source, size: int) -> Outcome:
    """Of the weights, or else of ones, for each of the bins that the elements' `numbers` give."""
    weights, masks = task.sources[1:], [task.keep] if task.keep else []
    if not size or 0 in task.whole:
        return Outcome(np.zeros(size, np.float64 if weights else np.int64))
    if not weights:
        run, arrays, nbytes = counter(
            Reading.of(task.whole, [numbers, *masks], named("int32")), size
        )
        is_stacked = gather([numbers, *masks])[1]
        return Outcome(run(*arrays), None if is_stacked else Repeat(run, arrays, nbytes))
    sums, by = (
        x if x.shape else View(converted(x, x.format).reshape(1), x.format)
        for x in (*weights, numbers)
    )
    terms, reduction = (
        Terms(bool(masks), groups=size, fills=True),
        registry.built_in().reductions["sum"],
    )
    dtype = named("int64" if type(sums) is _Frequencies else "float64")
    request = Request(reduction, dtype=dtype, terms=terms, caller=task.name)
    return Outcome(reduce(request, [sums, *masks, by]))


def _minmax(values: Source, keep: Source | None, whole: Shape) -> Ends | None:
    if 0 in whole or (keep and not reduced("any", keep)):
        return None
    low, high = reduced("minmax", values, keep)
    return low.item(), high.item()


def _extent(task: Task) -> Ends | None:
    """Of the finite values, if there are any."""
    values, keep = task.sources[0], task.keep
    ends = _minmax(values, keep, task.whole)
    if ends is None or all(map(math.isfinite, ends)):
        return ends
    if keep is None:
        return _minmax(values, ranks.applied(np.isfinite, values), task.whole)
    return _minmax(values, ranks.applied(lambda x, y: np.isfinite(x) & y, values, keep), task.whole)


def _take_extent(piece: Task, start: Shape, known: None) -> Ends | None:
    return _extent(piece)


def _widest(extents: list[Ends | None]) -> Ends | None:
    ends = [end for extent in extents for end in extent or ()]
    return (min(ends), max(ends)) if ends else None


def _bins_over(count: Any, extent: Ends | None, known: None) -> Bins:
    return bins_of_extent(count, extent)


def _take_bins(given: Bins | None, piece: Task, start: Shape, found: Bins) -> Any:
    return _binned(_condensed(piece), given or found).results


def _as_column(rank: int, counts: np.ndarray, known: None) -> tuple[np.ndarray]:
    return (counts.reshape(len(counts), *(1,) * rank),)
