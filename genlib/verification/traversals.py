"""Checks a reduction masked, grouped, rolling and cumulative, against its declaration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.api import declared
from genlib.api.dispatch import Along
from genlib.runtime.registry import Package
from genlib.spec.format_tables import FormatSpec
from genlib.spec.reduction_tables import ReductionSpec
from genlib.verification import interpreter, samples
from genlib.verification.comparison import Judge, mismatch

_LENGTH, _LINES, _GROUPS = 70, 17, 4
_WINDOW = 39  # more than one vector of any width, and a rest of several bits


def check_forms(
    package: Package, reduction: ReductionSpec, dtype: FormatSpec, judge: Judge
) -> None:
    """Along a vector, and down the columns of a matrix, which take different kernels."""
    random = np.random.default_rng(2)
    for shape in ((_LENGTH,), (_LENGTH, _LINES)):
        inputs = [samples.ordinary(random, shape, dtype, False) for _ in reduction.args]
        operands = [sample.stored("<") for sample in inputs]
        for axis, where, members in _forms(random, len(shape)):
            try:
                results = declared.reduce(
                    package, reduction.name, operands, axis, False, None, 0, where
                )
            except ValueError as error:
                if str(error) != reduction.error:
                    raise
                continue
            # A row for each result, in the results' own order.
            lines = [sample.values.reshape(_LENGTH, -1).T for sample in inputs]
            rows, keep = (
                [np.tile(x, (len(members), 1)) for x in lines],
                members.repeat(len(lines[0]), 0),
            )
            every = results if isinstance(results, tuple) else [results]
            for finish, result in zip(reduction.finishes[dtype.name], every, strict=True):
                want, alerts = interpreter.reduce_rows(finish, rows, dtype, 0, keep)
                (sound,) = np.nonzero(~alerts)
                got = np.ravel(result)
                if (wrong := judge.first_wrong(got[sound], want[sound])) is not None:
                    at, form = sound[wrong], axis.form if isinstance(axis, Along) else "masked"
                    shown = {a: x[at][keep[at]] for a, x in zip(reduction.args, rows, strict=True)}
                    source = "the declaration, element by element,"
                    raise mismatch(f"{form}, shape {shape}", shown, got[at], want[at], source)


def _forms(random: np.random.Generator, rank: int) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Each form's `axis` and `where`, and a row for each result that marks its elements."""
    numbers, mask = np.arange(_LENGTH), random.random(_LENGTH) < 0.7
    yield 0, mask.reshape(-1, *[1] * (rank - 1)), mask[None]
    by = np.where(numbers < 33, 0, random.integers(-1, _GROUPS, _LENGTH)).astype(np.int32)
    yield Along(0, "grouped", _GROUPS, fill_value=0, by=by), True, by == np.c_[:_GROUPS]
    ages = numbers[:, None] - numbers
    yield Along(0, "rolling", window=_WINDOW, fill_value=0), True, (ages >= 0) & (ages < _WINDOW)
    yield Along(0, "cumulative", fill_value=0), True, ages >= 0
