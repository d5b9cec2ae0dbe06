"""Any declared reduction. If its states merge, it has loops for every kind of part."""

import functools
import math
from typing import Any

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.arrays.places import needs_sizes
from genlib.operations.options import as_ddof, as_number, unit_of
from genlib.operations.protocol import Operation, Pass, ResultType, Task
from genlib.runtime import registry
from genlib.runtime.format import named
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.repeats import Outcome, Repeat, guarded_run
from genlib.runtime.sources import gather
from genlib.traversals.folds.programs import Origin
from genlib.traversals.folds.recipes import Recipes
from genlib.traversals.folds.reducing import plan_for, reduce_into
from genlib.traversals.folds.requests import Call, Request, Terms, alert, no_values, settle
from genlib.traversals.groups import Groups
from genlib.traversals.over import Axes, Over
from genlib.traversals.patches import Patches
from genlib.traversals.windows import Prefixes, Windows


class Reduce(Operation):
    loops: tuple[type[Over], ...] = (Axes, Groups, Patches)
    fills_missing = True

    def __init__(
        self,
        reduction: str | registry.Reduction,
        *,
        dtype: Any = None,
        initial: Any = None,
        ddof: Any = 0,
        correction: Any = None,
    ) -> None:
        """A built-in reduction goes by its name."""
        if isinstance(reduction, str):
            reduction = registry.built_in().reductions[reduction]
        self.reduction, self.name = reduction, (name := reduction.name)
        self.count = len(reduction.labels) * bool(reduction.labels[0])
        self.dtype = None if dtype is None else resolve(dtype, name)
        self.ddof, self.initial = (
            as_ddof(name, ddof, correction),
            as_number(name, "initial", initial),
        )
        self.mixes_units = "mixes_units" in reduction.keywords
        if reduction.args:
            self.formats = reduction.formats
        if reduction.order:
            self.order = reduction.order
            self.loops = (Axes, Groups, Prefixes) if self.order == "serial" else self.loops
        if initial is not None:
            self.units, self.hides = {"initial": unit_of(name, "initial", initial)}, False

    def request(self, task: Task) -> Request:
        options = task.over.keepdims, self.dtype, self.ddof, self._terms(task)
        return Request(self.reduction, task.over.reduced, *options, task.name)

    def _terms(self, task: Task) -> Terms | None:
        over = task.over
        if not (task.keep or self.initial or task.allows_empty or over.missing):
            return None
        terms = Terms(over.is_masked(task.keep), self.initial, task.allows_empty)
        if not over.missing:
            return terms
        # The kernels see for themselves what NumPy's formats hold.
        others = (x.format for x in task.outs if x.format.numpy is None)
        return terms._replace(
            groups=over.size if isinstance(over, Groups) else None,
            reach=over.reach if isinstance(over, Patches) else None,
            min_count=over.missing.min_count,
            fill=over.missing.fill,
            lacks_nan=over.missing.lacks_nan or not all(_casting().keeps_nan(x) for x in others),
            fills=True,
            numbering=over.numbering if isinstance(over, Axes) else None,
        )

    def results(self, task: Task) -> list[ResultType]:
        call = self._call(task)
        if math.isnan(call.length) and any(result.indexed for result in call.results):
            raise needs_sizes(task.name)
        if call.request.terms:
            Recipes(call).constants()  # for its refusals
        pairs = zip(call.finals, call.results, strict=True)
        return [ResultType(final, is_count="always" in x.traits) for final, x in pairs]

    def on_host(self, task: Task) -> Outcome:
        if type(task.over) is Patches:
            return self._in_patches(task)
        request, operands, over = self.request(task), task.operands, task.over
        if task.outs:
            return self._into(request, task)
        if isinstance(over, Windows) and over.stretch:
            scan = imported("genlib.traversals.folds.partial_scans").scan_stretch
            results = scan(self._call(task), operands, over.stretch, over.earlier)
            return Outcome(tuple(results) if self.count else results[0])
        plan, arrays = plan_for(request, operands)
        repeat = plan.program and Repeat(plan.answer, arrays, plan.program.nbytes)
        return Outcome(plan.answer(*arrays), repeat)

    def passes(self, task: Task) -> list[Pass] | None:
        if self.order == "serial":
            return None
        call = self._call(task)
        take, merge, finish = (
            functools.partial(x, call) for x in (_take, _partials().merge, self._finish)
        )
        return [Pass(take, merge, finish)]

    def _call(self, task: Task) -> Call:
        if type(task.over) is Patches:
            return self._call_for_a_patch(task, task.over)
        return settle(self.request(task), task.whole, [x.format for x in task.operands])

    def _call_for_a_patch(self, task: Task, over: Patches) -> Call:
        sides, masks = over.sides(task.whole), [named("bool")] * over.is_masked(task.keep)
        formats, outs = [x.format for x in task.sources], [(sides, x.format) for x in task.outs]
        call = settle(self.request(task), sides, formats + masks, outs)
        if over.edges.mode and any(result.indexed for result in call.results):
            raise ValueError(
                f"{task.name}: {self.name} gives an index, and there is none past the edges; "
                "leave out `mode`"
            )
        # Every window has an element, unless `where` leaves it out.
        may_lack = task.keep or call.may_alert or (over.missing and over.missing.min_count > 1)
        return call._replace(lacks_fill=call.lacks_fill and bool(may_lack))

    def _in_patches(self, task: Task) -> Outcome:
        call, count = self._call(task), len(task.sources) + task.over.is_masked(task.keep)
        work = imported("genlib.traversals.filters.merging").Merging(call, count)
        report = functools.partial(alert, call) if call.lacks_fill else None
        known = task.name, work, task.over, task.sources, task.keep, report
        filtering = imported("genlib.traversals.filters.running").Filtering(*known)
        return filtering.outcome(task.outs, bool(self.count))  # type: ignore[no-any-return]

    def _into(self, request: Request, task: Task) -> Outcome:
        plan = reduce_into(request, task.operands, task.outs)
        # After an alert the call is made again in full, to report it.
        is_harmless = not self.reduction.errors and math.prod(task.whole) < TEMPLATE_LENGTH
        is_safe = (is_harmless or not plan.call.may_alert) and not plan.call.may_overflow
        if not (is_safe and type(plan.program) is Program) or request.terms or self.count:
            return Outcome(None)
        *inputs, target = arrays = gather([*task.operands, *task.outs])[0]
        run = guarded_run(plan.program, inputs, target, may_coincide=False)
        return Outcome(None, Repeat(run, arrays, plan.program.nbytes, writes=True))

    def _finish(self, call: Call, partial: Any, known: None) -> tuple[np.ndarray, ...]:
        if self.reduction.needs_values and not (call.request.terms or partial.length):
            raise no_values(self.name)
        return tuple(_partials().finish(call, [partial]))


def _take(call: Call, piece: Task, start: Shape, known: None) -> Any:
    origin = None
    if any(result.indexed for result in call.results):
        along = [n in call.reduced for n in range(len(start))]
        whole = tuple(
            x if is_reduced else 1 for x, is_reduced in zip(call.whole, along, strict=True)
        )
        origin = Origin(whole, tuple(x if y else 0 for x, y in zip(start, along, strict=True)))
    if isinstance(piece.over, Groups) and piece.labels:
        piece.over.counted(piece.labels, checks_now=True)
    return _partials().take(call, piece.operands, origin)


def _partials() -> Any:
    return imported("genlib.traversals.folds.partials")


def _casting() -> Any:
    return imported("genlib.arrays.casting")
