"""Checks of reductions and elementwise operations."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from genlib.api import declared
from genlib.runtime import pool
from genlib.runtime.registry import Package
from genlib.spec import types
from genlib.spec.elementwise_tables import ElementwiseSpec
from genlib.spec.format_tables import FormatSpec
from genlib.spec.mistakes import SpecError
from genlib.spec.reduction_tables import ReductionSpec
from genlib.verification import interpreter, samples
from genlib.verification.comparison import Judge, Mismatch, mismatch, wrong_places
from genlib.verification.samples import Sample
from genlib.verification.traversals import check_forms

_ORDER_NAMES = {"<": "little-endian", ">": "big-endian"}


def check_reduction(package: Package, reduction: ReductionSpec, dtype: FormatSpec) -> None:
    finishes = reduction.finishes[dtype.name]
    floats = [x.type for x in finishes[0].state.identity.values() if types.kind(x.type) in "fc"]
    precision = min(floats, key=lambda name: types.size(types.part(name)), default="float64")

    judge = Judge(precision)

    def run(operands: Sequence[Any], axis: int | None = None, ddof: int = 0) -> list[np.ndarray]:
        """An array for each result; or none, where the reduction raises its own `error`."""
        try:
            results = declared.reduce(package, reduction.name, operands, axis, False, ddof=ddof)
        except ValueError as error:
            if str(error) != reduction.error:
                raise
            return []
        return [np.ravel(x) for x in (results if isinstance(results, tuple) else [results])]

    for inputs in _inputs(reduction, dtype):
        shape = inputs[0].raw.shape
        if reduction.needs_values and 0 in shape:
            continue
        ddof = int("ddof" in reduction.keywords and len(shape) == 2)
        for axis in (None, 0, 1) if len(shape) == 2 else (None,):
            rows = [_as_rows(sample.values, axis) for sample in inputs]
            wanted = _expected_rows(reduction, dtype, rows, ddof)
            detail = f", shape {shape}, axis {axis}" + ", ddof 1" * ddof
            for operands, where in _stored(inputs, detail):
                for got, want in zip(run(operands, axis, ddof), wanted, strict=False):
                    if (row := judge.first_wrong(got, want)) is not None:
                        shown = {a: x[row] for a, x in zip(reduction.args, rows, strict=True)}
                        raise mismatch(where, shown, got[row], want[row], _source(reduction))
    judge.conclude()
    _check_threads(run, reduction, dtype)
    check_forms(package, reduction, dtype, judge)


def check_elementwise(package: Package, operation: ElementwiseSpec, dtype: FormatSpec) -> None:
    kernel, judge = operation.kernels[dtype.name], Judge("float64")

    def run(operands: Sequence[Any]) -> list[np.ndarray]:
        return [declared.apply(package, operation.name, operands, None)]

    for inputs in _inputs(operation, dtype):
        values = [sample.values for sample in inputs]
        if operation.reference:
            want = _reference(operation, values)
        else:
            loaded = {port.variable: x.raw for port, x in zip(kernel.inputs, inputs, strict=True)}
            want = interpreter.evaluate(kernel.body, loaded, dtype)
        if want is None:
            continue
        want = _shaped(want, values[0].shape, operation)
        for operands, where in _stored(inputs, f", shape {want.shape}"):
            for got in (run(operands)[0], run([x.T for x in operands])[0].T):
                if (at := judge.first_wrong(got, want)) is not None:
                    shown = {a: x.flat[at] for a, x in zip(operation.args, values, strict=True)}
                    raise mismatch(where, shown, got.flat[at], want.flat[at], _source(operation))
    judge.conclude()
    _check_threads(run, operation, dtype)


def _inputs(
    operation: ReductionSpec | ElementwiseSpec, dtype: FormatSpec
) -> Iterator[list[Sample]]:
    random = np.random.default_rng(0)

    def draw(shape: Any, signed: bool = False) -> list[Sample]:
        return [samples.ordinary(random, shape, dtype, signed) for _ in operation.args]

    for length in samples.LENGTHS:
        yield draw(length)
        if length < 70:
            yield draw(length, signed=True)
    yield from map(draw, samples.SHAPES)
    # At the limits of a wide integer a kernel wraps, where a reference in floats would not.
    with_limits = not operation.reference or (
        isinstance(operation, ReductionSpec) and dtype.itemsize <= 2
    )
    for length in samples.SPECIAL_LENGTHS:
        for special in samples.specials(dtype, with_limits):
            for position in range(len(operation.args)):
                for share in (0, 0.7):
                    inputs = draw(length)
                    inputs[position] = samples.with_special(
                        random, inputs[position], special, share
                    )
                    yield inputs


def _stored(inputs: list[Sample], detail: str) -> Iterator[tuple[list[Any], str]]:
    for order, offset in samples.placements(inputs[0].dtype):
        where = f"{_ORDER_NAMES[order]}, {'unaligned' if offset else 'aligned'}{detail}"
        yield [sample.stored(order, offset) for sample in inputs], where


def _as_rows(values: np.ndarray, axis: int | None) -> np.ndarray:
    return values.reshape(1, -1) if axis is None else values if axis else values.T


def _expected_rows(
    reduction: ReductionSpec, dtype: FormatSpec, rows: list[np.ndarray], ddof: int
) -> list[np.ndarray]:
    """An array for each result; or none, where the reference is undefined."""
    finishes = reduction.finishes[dtype.name]
    if not reduction.reference:
        return [interpreter.reduce_rows(finish, rows, dtype, ddof)[0] for finish in finishes]
    answers = [_reference(reduction, row, ddof) for row in zip(*rows, strict=True)]
    if any(answer is None for answer in answers):
        return []
    shape = (len(finishes),) if len(finishes) > 1 else ()
    return list(np.array([_shaped(x, shape, reduction).ravel() for x in answers]).T)


def _reference(
    operation: ReductionSpec | ElementwiseSpec, values: Sequence[np.ndarray], ddof: int = 0
) -> Any:
    """What the author's own Python gives, or None for input that it has no answer for."""
    names = {"np": np, "ddof": ddof, **dict(zip(operation.args, values, strict=True))}
    try:
        return np.asarray(eval(_compiled(operation.reference), names))
    except ArithmeticError:
        return None
    except Exception as error:  # the author's code can raise anything
        if not values[0].size:
            return None
        raise SpecError(f"{operation.place}: reference: {type(error).__name__}: {error}") from None


@functools.cache
def _compiled(text: str) -> Any:
    return compile(text.strip(), "<reference>", "eval")


def _shaped(
    answer: np.ndarray, shape: tuple[int, ...], operation: ReductionSpec | ElementwiseSpec
) -> np.ndarray:
    if answer.shape != shape or answer.dtype.kind not in "biufc":
        raise SpecError(
            f"{operation.place}: reference: must give numbers of shape {shape}, "
            f"not {answer.dtype} of shape {answer.shape}"
        )
    return answer


def _source(operation: ReductionSpec | ElementwiseSpec) -> str:
    return "the reference" if operation.reference else "the declaration, element by element,"


def _check_threads(
    run: Callable[[Sequence[Any]], list[np.ndarray]],
    operation: ReductionSpec | ElementwiseSpec,
    dtype: FormatSpec,
) -> None:
    random = np.random.default_rng(1)
    inputs = [
        samples.ordinary(random, samples.THREADED_LENGTH, dtype, False) for _ in operation.args
    ]
    operands, before, answers = [x.stored("<") for x in inputs], pool.chosen, []
    try:
        for count in (1, 2, 3):
            pool.chosen = count
            answers.append(run(operands))
    finally:
        pool.chosen = before
    for count, answer in enumerate(answers[1:], start=2):
        if any(wrong_places(*pair).any() for pair in zip(answer, answers[0], strict=True)):
            raise Mismatch(
                f"{count} threads and one disagree on {samples.THREADED_LENGTH} elements"
            )
