"""Reduces each chunk to a partial state, and has dask's own tree merge them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.api import conversions
from genlib.api.selecting import group_count
from genlib.backends import partials
from genlib.backends.dask import chunk_scans
from genlib.backends.dask.chunks import collapsed, edges, map_chunks, merged, meta, unpacked
from genlib.backends.dask.operands import Operands, refuse_out
from genlib.backends.partials import Partial
from genlib.fusion.expression import lazy
from genlib.runtime.folds import Origin
from genlib.runtime.planning.axes import Shape
from genlib.runtime.recipes import Recipes
from genlib.runtime.requests import Call, Request, no_values, settle
from genlib.storage.arrays import as_source
from genlib.storage.foreign import needs_sizes

_EXACT = 2**53  # float64 has every integer up to this


def reduce(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    return _reduce(request, Operands.of_call(request.reduction.name, arguments, out))


def reduce_selected(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    """The arguments have been checked, and end with any mask and labels that the terms have."""
    refuse_out(request.reduction.name, out)
    return _reduce(request, Operands.of(request.reduction.name, arguments))


def nan_where_empty(extremes: Any, count: Any) -> Any:
    """For `stats` of integers."""
    return map_chunks("stats", _as_floats, [extremes, count], np.float64)


def _reduce(request: Request, operands: Operands) -> Any:
    call, terms = settle(request, operands.shape, operands.formats), request.terms
    if math.isnan(call.length) and any(result.indexed for result in call.results):
        raise needs_sizes(operands.name)
    for final in call.finals:
        if final.numpy is None:
            raise TypeError(f"{operands.name}: a dask array cannot hold {final}, which NumPy lacks")
    if terms:
        Recipes(call).constants()  # for its refusals
    if not (terms and terms.reach):
        tuples = _folded(call, operands)
    elif terms.reach[0] is None:
        tuples = chunk_scans.running(call, operands, _states)
    else:
        tuples = chunk_scans.rolling(call, operands)
    pairs = zip(call.finals, _hidden(call), strict=True)
    results = unpacked(tuples, [meta(len(call.shape), x.value, hides) for x, hides in pairs])
    return results if request.reduction.labels[0] else results[0]


def _states(call: Call, operands: Operands) -> Any:
    """An array whose chunks are the partial states of the operands' own."""
    starts = edges(operands.grid) if any(result.indexed for result in call.results) else None
    task, grid = functools.partial(_take, call, starts), collapsed(operands.grid, call.reduced)
    return operands.map(f"{operands.name}-states", task, grid=grid)


def _folded(call: Call, operands: Operands) -> Any:
    terms, merge = call.request.terms, functools.partial(partials.merge, call)
    states = _states(call, operands)
    tree = functools.partial(merged, operands.name, states, merge)
    if terms is None or terms.groups is None:
        return tree(functools.partial(_finish, call), call.reduced, call.request.keepdims)
    # The other reduced axes go first, so that the groups' own is left to be given its length.
    first, *others = sorted(call.reduced)
    states = tree(merge, others, call.request.keepdims) if others else states
    states = merged(operands.name, states, merge, merge, [first], keepdims=True)
    grid = [(terms.groups,) if n == first else sizes for n, sizes in enumerate(states.chunks)]
    return map_chunks(
        operands.name, functools.partial(_finish_groups, call), [states], object, grid
    )


def _finish_groups(call: Call, states: Partial, block_id: Shape) -> tuple[Any, ...]:
    return _finish(call, [states])


def _take(call: Call, starts: list[Shape] | None, *chunks: Any, block_id: Shape) -> Partial:
    origin, terms = None, call.request.terms
    if starts is not None:
        index = tuple(starts[n][at] if n in call.reduced else 0 for n, at in enumerate(block_id))
        origin = Origin(
            tuple(x[-1] if n in call.reduced else 1 for n, x in enumerate(starts)), index
        )
    sources = [as_source(chunk, call.request.reduction.name) for chunk in chunks]
    if terms and terms.groups is not None:
        group_count(sources[-1], terms.groups, checks_now=True)
    return partials.take(call, sources, origin)


def _finish(call: Call, pieces: list[Partial]) -> tuple[Any, ...]:
    reduction, terms = call.request.reduction, call.request.terms
    if reduction.needs_values and not (terms or any(piece.length for piece in pieces)):
        raise no_values(reduction.name)
    results, hidden = partials.finish(call, pieces), _hidden(call)
    if any(hidden):  # so there is a mask, and the last field is its tally
        is_empty = partials.fields_of(call, partials.merge(call, pieces))[-1].array == 0
        pairs = zip(results, hidden, strict=True)
        results = [np.ma.array(x, mask=is_empty.copy()) if hides else x for x, hides in pairs]
    lost = tuple(n for n in call.reduced if n not in call.visible)
    return tuple(result.squeeze(lost)[()] for result in results)


def _hidden(call: Call) -> list[bool]:
    """Which results are masked where nothing is left. A count is never missing."""
    terms = call.request.terms
    hides = terms is not None and terms.allows_empty and terms.is_masked
    return [hides and "always" not in result.traits for result in call.results]


def _as_floats(extremes: Any, count: Any, block_id: Shape) -> Any:
    floats = conversions.astype(extremes, np.float64)
    if extremes.itemsize == 8 and ((abs(floats) >= _EXACT) & (count > 0)).any():
        raise ValueError(
            "stats: with `where`, the extremes of a dask array are float64, which cannot hold "
            "these; use gl.min and gl.max"
        )
    return np.where(lazy(count) > 0, floats, np.nan).evaluate()  # type: ignore[attr-defined]
