"""A user's reduction whose results are declared in formats that they are then cast to."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from genlib.arrays.buffer import present
from genlib.arrays.casting import keeps_nan
from genlib.arrays.dtypes import format_in
from genlib.arrays.memory import stored_as
from genlib.arrays.sources import as_view
from genlib.operations.protocol import ResultType, Task, each_of
from genlib.operations.reductions import Reduce
from genlib.runtime.format import Format, named
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import View
from genlib.traversals.folds.requests import Call, Request
from genlib.traversals.maps.writing import check_fits


def stored_type(to: Format, is_count: bool = False) -> ResultType:
    """What cannot be a Buffer has the rounded values; but chunks would cut a scaled block."""
    is_scaled = to.block and to.block.is_scaled
    return ResultType(to, is_count=is_count, dtype=None if is_scaled else to.value)


class ReduceAndCast(Reduce):
    @property
    def stored(self) -> list[Format | None]:
        package = self.reduction.package
        return [format_in(package, to) if to else None for to in self.reduction.stored]

    def results(self, task: Task) -> list[ResultType]:
        self._check_fill(task)
        pairs = zip(super().results(task), self.stored, strict=True)
        return [stored_type(to, x.is_count) if to else x for x, to in pairs]

    def on_host(self, task: Task) -> Outcome:
        return Outcome(self.through(task, lambda plain: plain.operation.on_host(plain).results))

    def through(self, task: Task, run: Callable[[Task], Any]) -> Any:
        """The executor fills `out`, since results are rounded to their own formats first."""
        self._check_fill(task)
        plain, over = Reduce(self.reduction, ddof=self.ddof), task.over
        if over.missing and not all(map(keeps_nan, self._later_formats(task))):
            over = over.changed(missing=over.missing._replace(lacks_nan=True))
        results = self._cast(run(task._replace(operation=plain, over=over, outs=())))
        return results if self.count else results[0]

    def request(self, task: Task) -> Request:
        request = super().request(task)
        lacks_nan = not all(map(keeps_nan, self._later_formats(task)))
        return request._replace(terms=request.terms and request.terms._replace(lacks_nan=lacks_nan))

    def _later_formats(self, task: Task) -> Sequence[Format]:
        return [*filter(None, self.stored), *(x.format for x in task.outs)]

    def _check_fill(self, task: Task) -> None:
        """A missing result must survive the casts."""
        if task.over.missing and (fill := task.over.missing.fill):
            number = np.frombuffer(fill[1], fill[0]).reshape(())
            for to in () if np.isnan(number) else self._later_formats(task):
                check_fits(View(number, named(number.dtype.name)), to)

    def _cast(self, results: Any) -> tuple[Any, ...]:
        pairs = zip(each_of(results), self.stored, strict=True)
        return tuple(self._in_format(x, to) if to else x for x, to in pairs)

    def _in_format(self, result: Any, to: Format) -> Any:
        stored = present(
            stored_as(as_view(np.atleast_1d(result), self.name), to, "ignore", self.name)
        )
        return stored if np.ndim(result) else stored[0]

    def _finish(self, call: Call, partial: Any, known: None) -> tuple[Any, ...]:
        return self._cast(super()._finish(call, partial, known))
