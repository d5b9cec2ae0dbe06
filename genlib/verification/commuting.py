"""The quick check, at `genlib generate`, that a merge which is not `ordered` commutes.

It must never refuse a sound one, so it counts only gross differences, and several of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from genlib.spec.format_tables import FormatSpec
from genlib.spec.mistakes import SpecError
from genlib.spec.project import Project
from genlib.spec.reduction_tables import ReductionSpec
from genlib.verification import samples
from genlib.verification.comparison import differing, show
from genlib.verification.interpreter import Reducer, Values

_CASES, _ENOUGH = 64, 3
_CUT, _LENGTH = 3, 7  # `a` has the elements before the cut


def check_merges(project: Project) -> None:
    with np.errstate(all="ignore"):
        for spec in project.reductions.values():
            for name, finishes in spec.finishes.items():
                dtype = project.known_formats[name]
                claims = [x for x in finishes if not x.state.order]
                for finish, params in itertools.product(claims, usual_params(spec, dtype)):
                    for rows in _rows(spec, dtype):
                        _check(spec, dtype, Reducer(finish, dtype, params), rows, params)


def usual_params(spec: Any, dtype: FormatSpec) -> Iterator[dict[str, Any]]:
    """The defaults, and then each parameter near 1, where rounding cannot break a law."""
    yield spec.params
    for name, default in spec.params.items():
        for value in samples.parameter_values(default, dtype, spec.domain.get(name))[:3]:
            yield {**spec.params, name: value}


def _rows(spec: ReductionSpec, dtype: FormatSpec) -> Iterator[list[np.ndarray]]:
    """Each argument's: ordinary numbers, and then so few different ones that they tie."""
    random, shape = np.random.default_rng(0), (_CASES, _LENGTH)
    for signed in (False, True):
        drawn: list[Any] = [samples.ordinary(random, shape, dtype, signed) for _ in spec.args]
        for n, arg in enumerate(spec.args):
            drawn[n] = (
                samples.confined(random, drawn[n], spec.domain[arg])
                if arg in spec.domain
                else drawn[n]
            )
        if all(drawn):
            yield [x.values for x in drawn]
            yield [np.take_along_axis(x.values, random.integers(0, 3, shape), 1) for x in drawn]


def _check(
    spec: ReductionSpec,
    dtype: FormatSpec,
    reducer: Reducer,
    rows: list[np.ndarray],
    params: Mapping[str, Any],
) -> None:
    a = reducer.state_of([x[:, :_CUT] for x in rows], 0)
    b = reducer.state_of([x[:, _CUT:] for x in rows], _CUT)
    ab, ba, count = reducer.merge(a, b), reducer.merge(b, a), np.full(_CASES, _LENGTH)
    one, other = reducer.result(ab, count)[0], reducer.result(ba, count)[0]
    kinds = [x.dtype for x in (one, *ab.values()) if x.dtype.kind in "fc"]
    tolerance = max((float(np.finfo(kind).eps) ** 0.5 for kind in kinds), default=0)
    states_differ = sum(_differ(ab[field], ba[field], tolerance) for field in ab)
    nans = sum(x != x for x in (*a.values(), *b.values()))  # of numbers that it is not meant for
    wrong = np.flatnonzero(_differ(one, other, tolerance) & (states_differ > 0) & (nans == 0))
    if len(wrong) >= _ENOUGH:
        case = wrong[0]
        lines = [
            f"{spec.table.place}: `merge` does not commute for {dtype.name}, so a result would "
            "depend on how the elements are cut up",
            f"a = {_shown(a, case)}",
            f"b = {_shown(b, case)}",
            *(f"{name} = {value}" for name, value in params.items()),
            f"merge(a, b) finishes as {show(one[case])}, and merge(b, a) as {show(other[case])}",
        ]
        advice = "If `a` is meant to be the earlier part, add: ordered = true"
        raise SpecError("\n    ".join(lines) + f"\n{advice}")


def _differ(one: np.ndarray, other: np.ndarray, tolerance: float) -> Any:
    if one.dtype.kind not in "fc":
        return one != other
    largest = np.abs(one[np.isfinite(one)]).max(initial=0)
    return differing(one, other, tolerance, tolerance * largest)


def _shown(state: Values, case: int) -> str:
    fields = {name: show(np.broadcast_to(x, _CASES)[case]) for name, x in state.items()}
    return fields.get("") or "{ " + ", ".join(f"{k} = {x}" for k, x in fields.items()) + " }"
