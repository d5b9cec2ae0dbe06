"""The inputs that an operation is tried on, from small and ordinary to large and extreme."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.runtime import pool
from genlib.verification import samples
from genlib.verification.commuting import usual_params
from genlib.verification.comparison import Mismatch, wrong_places
from genlib.verification.laws import check_laws
from genlib.verification.samples import Sample
from genlib.verification.subjects import ReductionSubject, Subject
from genlib.verification.traversals import check_forms, check_longest_window, check_runs
from genlib.verification.trials import Trial

_GRID = 1024  # steps across a domain


class Inputs:
    """Draws a sample for each argument, inside its domain."""

    def __init__(self, subject: Subject) -> None:
        self._spec, self._dtype = subject.spec, subject.dtype
        self._random = np.random.default_rng(0)

    def ordinary(self, shape: Any, signed: bool = False) -> list[Sample]:
        random, dtype = self._random, self._dtype
        return self._confined(
            [samples.ordinary(random, shape, dtype, signed) for _ in self._spec.args]
        )

    def small(self, with_limits: bool) -> Iterator[list[Sample]]:
        for length in samples.LENGTHS:
            yield self.ordinary(length)
            if length < 70:
                yield self.ordinary(length, signed=True)
        yield from map(self.ordinary, samples.SHAPES)
        specials, positions = (
            samples.specials(self._dtype, with_limits),
            range(len(self._spec.args)),
        )
        for length, special, n, share in itertools.product(
            samples.SPECIAL_LENGTHS, specials, positions, (0, 0.7)
        ):
            inputs = self.ordinary(length)
            inputs[n] = samples.with_special(self._random, inputs[n], special, share)
            yield self._confined(inputs)

    def sweeps(self, length: int) -> Iterator[list[Sample]]:
        """Rows of every magnitude: of each argument beside ordinary others, and then of all."""
        args, random = self._spec.args, self._random
        for n, arg in enumerate(args):
            swept = [samples.magnitudes(random, self._dtype, length)]
            if arg in self._spec.domain:
                grid = samples.within(self._dtype, self._spec.domain[arg], _GRID)
                swept.append(grid.like(np.resize(grid.raw, (len(grid.raw), length))))
            for sample in swept:
                inputs = self.ordinary(sample.raw.shape)
                yield self._confined([*inputs[:n], sample, *inputs[n + 1 :]])
        if len(args) > 1:
            yield self._confined([samples.magnitudes(random, self._dtype, length) for _ in args])

    def _confined(self, inputs: list[Sample]) -> list[Sample]:
        for n, arg in enumerate(self._spec.args):
            if ends := self._spec.domain.get(arg):
                if (inside := samples.confined(self._random, inputs[n], ends)) is None:
                    raise Mismatch(f"the domain of {arg} holds no {self._dtype.name}")
                inputs[n] = inside
        return inputs


def check_operation(subject: Subject) -> None:
    spec, inputs = subject.spec, Inputs(subject)
    if isinstance(subject, ReductionSubject):
        for params, signed in itertools.product(usual_params(spec, subject.dtype), (False, True)):
            check_laws(subject, params, functools.partial(inputs.ordinary, signed=signed))
    # At the limits of a wide integer a kernel wraps, where a reference in floats would not.
    with_limits = not spec.reference or (subject.is_total and subject.dtype.itemsize <= 2)
    takes_ddof = "ddof" in getattr(spec, "keywords", ())
    for given in inputs.small(with_limits):
        is_matrix = given[0].raw.ndim == 2
        params = {**spec.params, **({"ddof": 1} if is_matrix and takes_ddof else {})}
        for axis in subject.axes if is_matrix else (None,):
            Trial(subject, params, is_far=bool(spec.domain)).check(given, axis)
    subject.judge.conclude()
    if subject.can_sweep:
        _check_magnitudes(subject, inputs)
    _check_large(subject, inputs)
    if isinstance(subject, ReductionSubject):
        check_forms(subject, inputs.ordinary)
        check_longest_window(subject, inputs.ordinary)
        first, *others = inputs.ordinary((2 * samples.OUTLIER_LENGTH, samples.OUTLIER_LENGTH))
        given = [samples.with_outliers(first), *others]
        Trial(subject, spec.params, is_extreme=True).check(given, 1)
        check_runs(subject, given)


def _check_magnitudes(subject: Subject, inputs: Inputs) -> None:
    spec = subject.spec
    for given in inputs.sweeps(subject.row_length):
        Trial(subject, spec.params, is_extreme=True).check(given, 1)
    for name, default in spec.params.items():
        for value in samples.parameter_values(default, subject.dtype, spec.domain.get(name)):
            trial = Trial(subject, {**spec.params, name: value}, is_extreme=True)
            trial.check(inputs.ordinary((8, 5), signed=True), 1)


def _check_large(subject: Subject, inputs: Inputs) -> None:
    """Enough for several threads, which must agree exactly."""
    length, params = samples.THREADED_LENGTH, subject.spec.params
    shape, axis = ((length // row, row), 1) if (row := subject.long_row) else (length, None)
    given = inputs.ordinary(shape)
    operands, before, answers = [x.stored("<") for x in given], pool.chosen, []
    try:
        for count in (1, 2, 3):
            pool.chosen = count
            answers.append(subject.run(operands, axis, params))
    finally:
        pool.chosen = before
    for count, answer in enumerate(answers[1:], start=2):
        if any(wrong_places(*pair).any() for pair in zip(answer, answers[0], strict=True)):
            raise Mismatch(f"{count} threads and one disagree on {given[0].raw.size} elements")
    Trial(subject, params, is_extreme=True).check(given, axis)
