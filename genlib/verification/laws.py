"""Checks that `identity` is neutral, and that `merge` minds no grouping, nor order unless it may.

States may differ and still mean the same, so they are compared by what they finish as.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from genlib.verification.comparison import Mismatch, show
from genlib.verification.interpreter import Reducer, Values
from genlib.verification.samples import Sample
from genlib.verification.subjects import Params, ReductionSubject

_CASES = 64


def check_laws(
    subject: ReductionSubject, params: Params, draw: Callable[[Any], list[Sample]]
) -> None:
    """`draw` gives each argument's sample of some shape."""
    for length, reducer in itertools.product((1, 3), subject.reducers(params)):
        runs = [[x.values for x in draw((_CASES, length))] for _ in "abc"]
        states = [reducer.state_of(run, n * length) for n, run in enumerate(runs)]
        for law, used, sides in _laws(reducer, *states):
            count = np.full(_CASES, used * length)
            left, right = (reducer.result(state, count)[0] for state in sides.values())
            for case in np.flatnonzero(subject.judge.differ(left, right))[:1]:
                lines = [
                    f"{name} is the state of "
                    + ", ".join(
                        f"{arg} = {show(x[case])}"
                        for arg, x in zip(subject.spec.args, run, strict=True)
                    )
                    for name, run in zip("abc"[:used], runs, strict=False)
                ]
                lines += [f"{name} = {value}" for name, value in params.items()]
                lines += [
                    f"{side} finishes as {show(x[case])}"
                    for side, x in zip(sides, (left, right), strict=True)
                ]
                raise Mismatch("\n    ".join([law, *lines, *subject.judge.terms(left, right)]))


def _laws(
    reducer: Reducer, a: Values, b: Values, c: Values
) -> Iterator[tuple[str, int, dict[str, Values]]]:
    """What is broken if two states finish differently, and how many of the three they use."""
    if reducer.order == "serial":
        return
    merge, none = reducer.merge, reducer.identity()
    neutral, ab = "`identity` is not neutral", merge(a, b)
    yield neutral, 1, {"merge(a, identity)": merge(a, none), "a": a}
    yield neutral, 1, {"merge(identity, a)": merge(none, a), "a": a}
    yield (
        neutral,
        2,
        {
            "merge(merge(identity, identity), merge(a, b))": merge(merge(none, none), ab),
            "merge(a, b)": ab,
        },
    )
    sides = {"merge(merge(a, b), c)": merge(ab, c), "merge(a, merge(b, c))": merge(a, merge(b, c))}
    yield "`merge` is not associative", 3, sides
    if not reducer.order:
        yield "`merge` is not commutative", 2, {"merge(a, b)": ab, "merge(b, a)": merge(b, a)}
