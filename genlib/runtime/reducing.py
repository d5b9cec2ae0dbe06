"""Reduces whole arguments: gives the fold somewhere to write, and reports its alerts."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import folds, plans
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape, memory_order
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.registry import Reduction
from genlib.runtime.requests import Call, Request, alert, settle
from genlib.runtime.sinks import Results
from genlib.runtime.sources import Source, View, fits_template, shape_of, stacked_axes, views_of
from genlib.runtime.writing import write

# An error must leave `out` as it was. Up to this size results wait aside; past it, a dry run
# looks for the error first.
_ASIDE_BYTES = 256 << 10


class Plan(NamedTuple):
    run: Callable[..., int]  # of the sources' arrays, then the results
    reduction: Reduction
    dtypes: list[np.dtype[Any]]
    shape: Shape  # to allocate, in memory order
    axes: Shape | None  # the transposition from there to the result, if any
    cells: list[np.ndarray]  # idle 0-d results, since making one is a fifth of a small call
    may_fail: bool
    program: Any = None

    @property
    def nbytes(self) -> int:
        return self.program.nbytes if self.program else 0

    def answer(self, *arrays: np.ndarray) -> Any:
        """Reduce into new results: one, or a tuple if the reduction has several."""
        run, reduction, dtypes, shape, axes, cells, _, _ = self
        if shape or reduction.labels[0]:
            results = [np.empty(shape, each) for each in dtypes]
            if run(*arrays, *results):
                alert(reduction)
            shown = [each.transpose(axes) if axes else each[()] for each in results]
            return tuple(shown) if reduction.labels[0] else shown[0]
        try:
            cell = cells.pop()
        except IndexError:
            cell = np.empty((), dtypes[0])
        if run(*arrays, cell):
            alert(reduction)
        scalar = cell[()]
        cells.append(cell)
        return scalar


def reduce(request: Request, sources: Sequence[Source]) -> Any:
    return plan_for(request, sources).answer(*[view.array for view in views_of(sources)])


def reduce_into(request: Request, sources: Sequence[Source], outs: Sequence[View]) -> None:
    arrays, targets = [view.array for view in views_of(sources)], [view.array for view in outs]

    def run(plan: Plan, views: Sequence[View]) -> None:
        if plan.run(*arrays, *[view.array for view in views]):
            alert(request.reduction)

    plan = plan_for(request, sources, outs)
    # Results are written before all of the input is read.
    pairs = (*itertools.product(targets, arrays), *itertools.combinations(targets, 2))
    if any([overlaps(*pair) for pair in pairs]) or (
        plan.may_fail and targets[0].nbytes <= _ASIDE_BYTES
    ):
        aside = [View.empty(view.shape, view.format) for view in outs]
        run(plan_for(request, sources, aside), aside)
        for target, results in zip(outs, aside, strict=True):
            write(target, results)
        return
    if plan.may_fail:
        nowhere = [View.nowhere(view.shape, view.format) for view in outs]
        run(plan_for(request, sources, nowhere), nowhere)
    run(plan, outs)


def plan_for(request: Request, sources: Sequence[Source], outs: Sequence[View] = ()) -> Plan:
    whole = sources[0].shape if len(sources) == 1 else shape_of(sources)
    is_stacked = sources[0].stacked if len(sources) == 1 else stacked_axes(sources)
    return (_new_plan if is_stacked else _kept_plan)(request, whole, sources, outs)


def _kept_plan(
    request: Request, whole: Shape, sources: Sequence[Source], outs: Sequence[View]
) -> Plan:
    key = request, whole, *[x.layout for x in sources], *[(x.shape, x.layout) for x in outs]
    plan: Plan | None = plans.recall(key)
    if plan is not None:
        return plan
    if not outs and request.axis != () and fits_template(whole, views_of(sources)):
        template = _kept_plan(request, (TEMPLATE_LENGTH,), sources, outs)
        assert isinstance(template.program, Program)
        program = template.program.shortened(whole[0])
        plan = Plan(program.run, *template[1:-1], program)
    else:
        plan = _new_plan(request, whole, sources, outs)
    return plans.keep(key, plan, plan.nbytes)


def _new_plan(
    request: Request, whole: Shape, sources: Sequence[Source], outs: Sequence[View]
) -> Plan:
    call = settle(request, whole, [x.format for x in sources], [(x.shape, x.format) for x in outs])
    is_stacked, formats = stacked_axes(sources), [x.format for x in outs] or call.finals
    order = list(range(len(call.shape))) if outs or is_stacked else _order(call, sources[0])
    axes = None if order == sorted(order) else tuple(map(order.index, range(len(order))))
    shape, dtypes = tuple(call.shape[n] for n in order), [final.value for final in call.finals]

    def sink(results: Sequence[np.ndarray]) -> Results:
        hidden = () if request.keepdims else call.reduced
        arrays = (np.expand_dims(x.transpose(axes) if axes else x, hidden) for x in results)
        return Results(list(map(View, arrays, formats)))

    def run_stacked(*arrays: np.ndarray) -> int:
        return folds.fold(call, sources, sink(arrays[-len(formats) :]))

    may_fail = bool(request.reduction.error) and any(result.alerts for result in call.results)
    plan = Plan(run_stacked, request.reduction, dtypes, shape, axes, [], may_fail)
    if is_stacked:
        return plan
    like = [x.array for x in outs] or [np.empty(shape, each) for each in dtypes]
    for program, _ in folds.programs(call, sources, sink(like)):
        return plan._replace(run=program.run, program=program)
    return plan._replace(run=lambda *arrays: 0)  # there are no results


def _order(call: Call, source: Source) -> list[int]:
    """As in NumPy, the result is laid out like the input, so that both are read in order."""
    strides = list(map(source.views[0].strides(call.whole).__getitem__, call.visible))
    order, shape = list(range(len(strides))), call.shape
    movable = [n for n in order if shape[n] > 1 and strides[n]]
    for slot, rank in zip(movable, memory_order([strides[n] for n in movable]), strict=True):
        order[slot] = movable[rank]
    return order
