"""Checks a reduction masked, grouped, rolling and cumulative, against its declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from genlib.operations.options import as_number
from genlib.traversals.groups import Groups
from genlib.traversals.over import Axes, Missing, Over
from genlib.traversals.windows import Prefixes, Windows
from genlib.verification.comparison import mismatch
from genlib.verification.samples import Sample
from genlib.verification.subjects import ReductionSubject

_LENGTH, _LINES, _GROUPS = 70, 17, 4
_WINDOW = 39  # more than one vector of any width, and a rest of several bits
_IN_PARTS = 300_000  # elements
_SOURCE = "the declaration, element by element,"


def check_forms(subject: ReductionSubject, draw: Callable[[Any], list[Sample]]) -> None:
    """Along a vector, and down the columns of a matrix, which take different kernels."""
    random, spec = np.random.default_rng(2), subject.spec
    for shape in ((_LENGTH,), (_LENGTH, _LINES)):
        inputs = draw(shape)
        operands = [sample.stored("<") for sample in inputs]
        lines = [sample.values.reshape(_LENGTH, -1).T for sample in inputs]
        for form, over, given, members in _forms(random, len(shape)):
            # A row for each result, in the results' own order.
            rows, keep = (
                [np.tile(x, (len(members), 1)) for x in lines],
                members.repeat(len(lines[0]), 0),
            )
            results = subject.run(operands, over, spec.params, **given)
            for reducer, got in zip(subject.reducers(spec.params), results, strict=False):
                want, alerts = reducer.of_rows(rows, keep)
                (wrong,) = np.nonzero(subject.judge.wrong(got[:, 0], want) & ~alerts)
                for at in sorted(wrong, key=lambda row: keep[row].sum())[:1]:
                    shown = {arg: x[at][keep[at]] for arg, x in zip(spec.args, rows, strict=True)}
                    raise mismatch(
                        f"{form}, shape {shape}",
                        shown,
                        got[at, 0],
                        want[at],
                        _SOURCE,
                        subject.judge,
                    )


def check_longest_window(subject: ReductionSubject, draw: Callable[[Any], list[Sample]]) -> None:
    """The last result of each column, of a window as long as a block claims to take."""
    params = subject.spec.params
    for number, reducer in enumerate(subject.reducers(params)):
        if window := reducer.window:
            inputs, over = draw((window, _LINES)), Windows(0, window, False, _zero())
            got = subject.run([x.stored("<") for x in inputs], over, params)[number][-_LINES:, 0]
            rows = [x.values.T for x in inputs]
            want, alerts = reducer.of_rows(rows)
            for at in np.flatnonzero(subject.judge.wrong(got, want) & ~alerts)[:1]:
                shown = {arg: x[at] for arg, x in zip(subject.spec.args, rows, strict=True)}
                raise mismatch(
                    f"a window of {window}", shown, got[at], want[at], _SOURCE, subject.judge
                )


def check_runs(subject: ReductionSubject, inputs: list[Sample]) -> None:
    """Each row as a long run of one label, repeated until the whole is cut into parts."""
    rows, length = inputs[0].raw.shape
    repeats = -(-_IN_PARTS // (rows * length))
    operands = [x.like(np.tile(x.raw.ravel(), repeats)).stored("<") for x in inputs]
    by = np.arange(rows * repeats, dtype=np.int32).repeat(length)
    over, values = Groups(0, False, rows * repeats, _zero()), [x.values for x in inputs]
    results = subject.run(operands, over, subject.spec.params, by=by)
    tiled = [np.tile(x, (repeats, 1)) for x in values]
    for reducer, got in zip(subject.reducers(subject.spec.params), results, strict=False):
        want, alerts = reducer.of_rows(tiled, first=np.arange(rows * repeats) * length)
        for at in np.flatnonzero(subject.judge.wrong(got[:, 0], want) & ~alerts)[:1]:
            shown = {arg: x[at] for arg, x in zip(subject.spec.args, tiled, strict=True)}
            raise mismatch(
                f"grouped, in runs of {length}", shown, got[at, 0], want[at], _SOURCE, subject.judge
            )


def _forms(random: np.random.Generator, rank: int) -> Iterator[tuple[str, Over, Any, np.ndarray]]:
    """Each with any `where` or `by`, and a row for each result that marks its elements."""
    numbers, mask = np.arange(_LENGTH), random.random(_LENGTH) < 0.7
    yield "masked", Axes(0), {"where": mask.reshape(-1, *[1] * (rank - 1))}, mask[None]
    by = np.where(numbers < 33, 0, random.integers(-1, _GROUPS, _LENGTH)).astype(np.int32)
    yield "grouped", Groups(0, False, _GROUPS, _zero()), {"by": by}, by == np.c_[:_GROUPS]
    ages = numbers[:, None] - numbers
    yield "rolling", Windows(0, _WINDOW, False, _zero()), {}, (ages >= 0) & (ages < _WINDOW)
    yield "cumulative", Prefixes(0, _zero()), {}, ages >= 0


def _zero() -> Missing:
    return Missing(fill=as_number("verify", "fill_value", 0))
