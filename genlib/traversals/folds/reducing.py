"""Reduces whole arguments: gives the fold somewhere to write, and reports its alerts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import empty

from genlib.runtime import plans, registry
from genlib.runtime.overlap import coincide, overlaps
from genlib.runtime.planning.axes import Shape, broadcast_strides, memory_order
from genlib.runtime.planning.program import TEMPLATE_LENGTH
from genlib.runtime.sources import Source, View, fits_template, gather, shape_of
from genlib.traversals.folds import programs
from genlib.traversals.folds.requests import Call, Request, Terms, alert, settle
from genlib.traversals.folds.sinks import Results
from genlib.traversals.maps.writing import write

# An error must leave `out` as it was. Up to this size results wait aside; past it, a dry run
# looks for the error first.
_ASIDE_BYTES = 256 << 10


class Plan(NamedTuple):
    run: Callable[..., int]  # of the sources' arrays, then the results
    answer: Callable[..., Any]  # of the sources' arrays: gives new results
    program: Any
    call: Call
    order: list[int]  # of the results' axes in memory


def reduce(request: Request, sources: Sequence[Source]) -> Any:
    """One result, or a tuple if the reduction has several."""
    plan, arrays = plan_for(request, sources)
    return plan.answer(*arrays)


def reduced(
    name: str, source: Source, keep: Source | None = None, axes: Shape | None = None
) -> Any:
    """A built-in reduction, as a step of some other work."""
    terms = None if keep is None else Terms(is_masked=True, allows_empty=True)
    request = Request(registry.built_in().reductions[name], axes, terms=terms)
    return reduce(request, [source] if keep is None else [source, keep])


def reduce_into(request: Request, sources: Sequence[Source], outs: Sequence[View]) -> Plan:
    if any(type(each) is not View for each in outs):  # blocks are written whole
        aside = [View(np.empty(x.shape, x.format.storage), x.format) for x in outs]
        plan = reduce_into(request, sources, aside)
        for target, results in zip(outs, aside, strict=True):
            write(target, results)
        return plan._replace(program=None)
    plan, arrays = plan_for(request, sources, outs)
    call, reduction = plan.call, request.reduction
    may_fail = bool(reduction.errors and call.may_alert) or bool(
        request.terms and reduction.needs_values
    )
    may_fail = call.lacks_fill if request.terms and request.terms.fills else may_fail
    may_fail |= call.may_overflow
    goes_aside = may_fail and arrays[-1].nbytes <= _ASIDE_BYTES
    # A running result replaces only the element that it has just taken in.
    runs_in_place = (
        len(outs) == 1 and plan.program and request.terms and request.terms.reach == (None, 0)
    )
    for n in range(-len(outs), 0):  # results are written before all of the input is read
        for array in arrays[:n]:
            if overlaps(arrays[n], array):
                goes_aside = goes_aside or not (runs_in_place and coincide(arrays[n], array))
    if goes_aside:
        aside = [View(np.empty(x.shape, x.format.storage), x.format) for x in outs]
        _run(*plan_for(request, sources, aside))
        for target, results in zip(outs, aside, strict=True):
            write(target, results)
        return plan
    if may_fail:
        _run(*plan_for(request, sources, [View.nowhere(x.shape, x.format) for x in outs]))
    _run(plan, arrays)
    return plan


def plan_for(
    request: Request, sources: Sequence[Source], outs: Sequence[View] = (), whole: Shape = ()
) -> tuple[Plan, list[np.ndarray]]:
    """The plan, and the arrays of the sources and then of `outs`."""
    arrays, stacked, layout = gather((*sources, *outs) if outs else sources)
    whole = whole or shape_of(sources)
    if stacked:  # the fold keeps its own plans, one for each piece
        return _plan(request, whole, sources, outs, is_stacked=True), arrays
    key = request, whole, layout, tuple([view.shape for view in outs]) if outs else ()
    plan: Plan | None = plans.recall(key)
    if plan is not None:
        return plan, arrays
    if not (outs or request.terms) and request.axes != () and fits_template(whole, arrays):
        _, _, long, call, order = plan_for(request, sources, (), (TEMPLATE_LENGTH,))[0]
        program = long.shortened(whole[0])
        plan = Plan(program.run, _answerer(program.run, call, order), program, call, order)
    else:
        plan = _plan(request, whole, sources, outs, is_stacked=False)
    return plans.keep(key, plan, plan.program.nbytes if plan.program else 0), arrays


def _run(plan: Plan, arrays: list[np.ndarray]) -> None:
    if status := plan.run(*arrays):
        alert(plan.call, status)


def _plan(
    request: Request,
    whole: Shape,
    sources: Sequence[Source],
    outs: Sequence[View],
    is_stacked: bool,
) -> Plan:
    key = request, whole, (*[x.format for x in sources],), (*[(x.shape, x.format) for x in outs],)
    call = plans.recall(("call", key)) or plans.keep(("call", key), settle(*key), 0)
    formats = [x.format for x in outs] or call.finals
    order = list(range(len(call.shape))) if outs or is_stacked else _order(call, sources[0])
    restored = tuple(map(order.index, range(len(order))))
    index = tuple(slice(None) if n in call.visible else None for n in range(len(whole)))

    def sink(results: Sequence[np.ndarray]) -> Results:
        arrays = (each.transpose(restored)[*index, ...] for each in results)
        return Results(list(map(View, arrays, formats)))

    def run(*arrays: np.ndarray) -> int:
        return programs.fold(call, sources, sink(arrays[-len(formats) :]))

    if is_stacked:
        return Plan(run, _answerer(run, call, order), None, call, order)
    like = [x.array for x in outs] or [
        np.empty([call.shape[n] for n in order], x.value) for x in formats
    ]
    program = next((program for program, _ in programs.programs(call, sources, sink(like))), None)
    kept = program.run if program else lambda *arrays: 0  # there are no results
    return Plan(kept, _answerer(kept, call, order), program, call, order)


def _answerer(run: Callable[..., int], call: Call, order: list[int]) -> Callable[..., Any]:
    reduction, dtypes = call.request.reduction, [final.value for final in call.finals]
    shape, dtype = tuple(map(call.shape.__getitem__, order)), dtypes[0]
    axes = None if order == sorted(order) else tuple(map(order.index, range(len(order))))
    cells: list[np.ndarray] = []  # idle 0-d results, since making one is a fifth of a small call

    def several(*arrays: np.ndarray) -> Any:
        results = [np.empty(shape, each) for each in dtypes]
        if status := run(*arrays, *results):
            alert(call, status)
        return tuple([each.transpose(axes) if axes else each[()] for each in results])

    def one(first: np.ndarray, *others: np.ndarray) -> Any:
        result = empty(shape, dtype)
        if status := run(first, *others, result) if others else run(first, result):
            alert(call, status)
        return result.transpose(axes) if axes else result

    def scalar(first: np.ndarray, *others: np.ndarray) -> Any:
        try:
            cell = cells.pop()
        except IndexError:
            cell = np.empty((), dtype)
        if status := run(first, *others, cell) if others else run(first, cell):
            alert(call, status)
        result = cell[()]
        cells.append(cell)
        return result

    return several if reduction.labels[0] else one if shape else scalar


def _order(call: Call, source: Source) -> list[int]:
    """As in NumPy, the result is laid out like the input, so that both are read in order."""
    first = source.arrays[0]
    strides = [broadcast_strides(first.shape, first.strides, call.whole)[n] for n in call.visible]
    order, shape = list(range(len(strides))), call.shape
    movable = [n for n in order if shape[n] > 1 and strides[n]]
    for slot, rank in zip(movable, memory_order([strides[n] for n in movable]), strict=True):
        order[slot] = movable[rank]
    return order
