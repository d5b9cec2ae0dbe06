"""Runs a subject on one input, decides what is really wrong, and makes a failure small."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.spec.mistakes import SpecError
from genlib.verification import samples
from genlib.verification.comparison import mismatch
from genlib.verification.samples import Sample
from genlib.verification.subjects import Answers, Params, ReductionSubject, Subject

_ORDER_NAMES = {"<": "little-endian", ">": "big-endian"}
_NUDGE = 1 / 8  # of the tolerance: how far the inputs may be taken to have been rounded
_LONG = 64  # elements: fewer cannot round past the tolerance
_SPREADS = 4  # how much further from the truth than from each other a reference's answers may be
_SHRINKS = 200  # attempts
_WIDEST = {"f": np.longdouble, "c": np.clongdouble, "i": np.int64, "u": np.uint64}


class Failure(NamedTuple):
    inputs: list[Sample]  # of one row
    got: np.ndarray
    want: np.ndarray


class Trial(NamedTuple):
    subject: Subject
    params: Params
    # Far from 1, or over very many elements, a right kernel and its reference may part company.
    is_extreme: bool = False
    is_far: bool = False  # as that, but for small inputs that a domain may have moved

    def check(self, inputs: Sequence[Sample], axis: int | None) -> None:
        subject = self.subject
        rows = [x.like(subject.rows(x.raw, axis)) for x in inputs]
        expected = subject.expected(rows, self.params)
        for order, offset in list(samples.placements(subject.dtype))[
            : 1 if self.is_extreme else None
        ]:
            got = subject.run([x.stored(order, offset) for x in inputs], axis, self.params)
            if failure := self._failure(rows, got, *expected):
                where = f"{_ORDER_NAMES[order]}, {'unaligned' if offset else 'aligned'}"
                where += f", shape {inputs[0].raw.shape}" + f", axis {axis}" * (axis is not None)
                failure = self._shrunk(failure)
                shown = {
                    a: _alone(x.values[0], subject)
                    for a, x in zip(subject.spec.args, failure.inputs, strict=True)
                }
                given, wanted = (x[0] if len(x) == 1 else x for x in (failure.got, failure.want))
                raise mismatch(
                    where, shown | dict(self.params), given, wanted, subject.source, subject.judge
                )

    def _failure(
        self, rows: Sequence[Sample], results: Answers, wanted: Answers, known: np.ndarray
    ) -> Failure | None:
        """The wrong row whose numbers are nearest to 1."""
        for number, (got, want) in enumerate(zip(results, wanted, strict=False)):
            values = [x.values for x in rows]
            sizes: Any = (
                np.max([_sizes(x) for x in values], 0)
                if self.is_extreme
                else np.ones((len(got), 1))
            )
            (wrong,) = np.nonzero(self.subject.judge.wrong(got, want, sizes).any(1) & known)
            if len(wrong) and (self.is_extreme or self.is_far):
                own = [x[wrong] for x in values]
                wrong = wrong[
                    self._is_inexcusable(own, number, got[wrong], want[wrong], sizes[wrong])
                ]
            excused = [self._is_references_rounding(rows, n, number, got, want) for n in wrong]
            wrong = wrong[~np.array(excused, bool)]
            if len(wrong):
                distances = sum(abs(np.log2(_sizes(x[wrong]) + 1e-300))[:, 0] for x in values)
                row = wrong[np.argmin(np.nan_to_num(distances, nan=np.inf))]
                return Failure([x.like(x.raw[row : row + 1]) for x in rows], got[row], want[row])
        return None

    def _is_references_rounding(
        self, rows: Sequence[Sample], row: Any, number: int, got: np.ndarray, want: np.ndarray
    ) -> bool:
        """A reference that takes a long row in turn can lose more digits than any sound kernel.

        That shows as answers that differ with the order, beside a declaration that agrees.
        """
        subject, length = self.subject, rows[0].raw.shape[1]
        if not (isinstance(subject, ReductionSubject) and subject.spec.reference):
            return False
        own, got, want = [x.values[row : row + 1] for x in rows], got[row], want[row]
        if want.dtype.kind not in "fc" or length < _LONG:
            return False
        reducer, most = (
            subject.reducers(self.params)[number],
            length * np.finfo(float).eps * abs(want),
        )
        if not reducer.order:
            rising = np.argsort(own[0][0], kind="stable")
            orders = (np.s_[::-1], rising, rising[::-1])
            others = [self._answer([x[:, n] for x in own], number, want[None]) for n in orders]
            most = np.minimum(most, _SPREADS * abs(np.array(others) - want).max(0))
        is_near = (abs(got - want) <= most).all()
        return bool(is_near and not subject.judge.wrong(got, reducer.of_rows(own)[0]).any())

    def _is_inexcusable(
        self,
        rows: list[np.ndarray],
        number: int,
        got: np.ndarray,
        want: np.ndarray,
        sizes: np.ndarray,
    ) -> Any:
        """The reference is tried again, in a wider type, and on inputs that differ by rounding."""
        subject, judge = self.subject, self.subject.judge
        if not subject.spec.reference:  # where an overflow strikes depends on the order
            return ~((~np.isfinite(got) | ~np.isfinite(want)).any(1) & subject.is_total)
        wide = [x.astype(_WIDEST.get(x.dtype.kind, x.dtype)) for x in rows]
        want = self._answer(wide, number, want)
        nudge, slack = 1 + _NUDGE * np.longdouble(judge.tolerance(got, want)), np.zeros(want.shape)
        for n in range(len(wide) if wide[0].dtype.kind in "fc" else 0):
            # Every other element moves, since a common factor may cancel.
            for factors in (nudge, np.resize([nudge, 1], wide[n].shape[1])):
                nudged = [*wide[:n], wide[n] * factors, *wide[n + 1 :]]
                change = abs(self._answer(nudged, number, want) - 1.0 * want)
                slack += np.where(np.isfinite(change), change, 0)
        is_wrong = judge.wrong(got, want, sizes, slack)
        if got.dtype.kind in "iu":  # a true answer that the type cannot hold
            is_wrong &= ~(
                (want < np.iinfo(got.dtype).min) | (want >= np.iinfo(got.dtype).max + 1.0)
            )
        is_lost = (~np.isfinite(want) | (want == 0)) & np.isfinite(got)
        for row in np.flatnonzero((is_wrong & is_lost).any(1)):
            with np.errstate(over="raise", under="raise"), contextlib.suppress(SpecError):
                is_wrong[row] &= subject.referenced([x[row : row + 1] for x in wide], self.params)[
                    1
                ][0]
        return is_wrong.any(1)

    def _answer(self, rows: list[np.ndarray], number: int, otherwise: np.ndarray) -> Any:
        with contextlib.suppress(SpecError):  # it may not take a wider type
            answers, known = self.subject.referenced(rows, self.params)
            if known.any():
                return np.where(known[:, None], answers[number], otherwise)
        return otherwise

    def _shrunk(self, failure: Failure) -> Failure:
        """Drop runs of elements, ever shorter, for as long as it still fails."""
        run, start = failure.inputs[0].raw.shape[1] // 2, 0
        for _ in range(_SHRINKS):
            length = failure.inputs[0].raw.shape[1]
            if start >= length:
                run, start = run // 2, 0
            if not run or length == 1:
                break
            run = min(run, length - 1)
            rows = [x.like(np.delete(x.raw, slice(start, start + run), 1)) for x in failure.inputs]
            got = self.subject.run([x.stored("<") for x in rows], 1, self.params)
            smaller = self._failure(rows, got, *self.subject.expected(rows, self.params))
            failure, start = smaller or failure, start if smaller else start + run
        return failure


def _sizes(rows: np.ndarray) -> Any:
    return abs(rows.astype(complex)).max(1, initial=0, keepdims=True)


def _alone(row: np.ndarray, subject: Subject) -> Any:
    return row[0] if subject.row_length == 1 else row
