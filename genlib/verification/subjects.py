"""An operation on one format, as `verify` sees it: rows of input, and a row of answers to each."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from genlib.api import declared
from genlib.api.job import Job
from genlib.api.run import run
from genlib.operations.declared_maps import Apply
from genlib.operations.reductions import Reduce
from genlib.runtime import registry
from genlib.spec import types
from genlib.spec.elementwise_tables import ElementwiseSpec
from genlib.spec.expr import Expr, walk
from genlib.spec.format_tables import FormatSpec
from genlib.spec.mistakes import SpecError
from genlib.spec.operation_tables import OperationSpec
from genlib.spec.reduction_tables import ReductionSpec
from genlib.spec.template_tables import RowSpec
from genlib.spec.vocabulary import ELEMENTARY
from genlib.traversals.over import Axes, Elements, Over
from genlib.verification.comparison import Judge
from genlib.verification.interpreter import Reducer, evaluate
from genlib.verification.samples import Sample

Params = Mapping[str, Any]  # and perhaps `ddof`
Answers = list[np.ndarray]  # a matrix for each result; or none, if there is no answer

_STEPPED_ROW = 131  # elements, where the declaration can only take one after another


class Subject:
    axes: tuple[int | None, ...] = (None,)  # to try on a matrix
    row_length = 5  # in a sweep
    long_row = 0  # if not 0, a large input is rows of this length
    is_total = False  # whether one answer depends on all of a row, in an order that is not fixed

    def __init__(
        self, package: registry.Package, spec: OperationSpec, dtype: FormatSpec, precision: str
    ) -> None:
        self.package, self.spec, self.dtype = package, spec, dtype
        self.judge = Judge(precision, spec.rtol)

    @property
    def source(self) -> str:
        return "the reference" if self.spec.reference else "the declaration, element by element,"

    @property
    def can_sweep(self) -> bool:
        """With no reference, a polynomial's last bit could be magnified into a false alarm."""
        inexact = {*ELEMENTARY, "hypot"}
        return bool(self.spec.reference) or not any(x.op in inexact for x in walk(*self._parts()))

    def rows(self, array: np.ndarray, axis: int | None) -> np.ndarray:
        return array.reshape(1, -1) if axis is None else array if axis else array.T

    def run(self, operands: Sequence[Any], axis: Any, params: Params) -> Answers:
        """Before any cast to a result's format, which that format's own check covers."""
        raise NotImplementedError

    def expected(self, rows: Sequence[Sample], params: Params) -> tuple[Answers, np.ndarray]:
        """And which rows have an answer."""
        if self.spec.reference:
            return self.referenced([x.values for x in rows], params)
        return self._declared(rows, params), np.ones(len(rows[0].raw), bool)

    def referenced(self, rows: Sequence[np.ndarray], params: Params) -> tuple[Answers, np.ndarray]:
        shape = self._shape(rows[0].shape[1])
        answers = [self._reference(row, params, shape) for row in zip(*rows, strict=True)]
        known = np.array([x is not None for x in answers], bool)
        if not known.any():
            return [], known
        filled = [answers[known.argmax()] if x is None else x for x in answers]
        return [np.reshape(each, (len(known), -1)) for each in zip(*filled, strict=True)], known

    def _reference(
        self, values: Sequence[np.ndarray], params: Params, shape: tuple[int, ...]
    ) -> Any:
        """Each result by the author's own Python, or None for input that it has no answer for."""
        spec, place = self.spec, self.spec.table.at("reference")
        names = {"np": np, "ddof": 0, **params, **dict(zip(spec.args, values, strict=True))}
        try:
            answer = eval(_compiled(spec.reference), names)
            results = list(map(np.asarray, answer if self._count() else [answer]))
        except (ArithmeticError, MemoryError):
            return None
        except Exception as error:  # the author's code can raise anything
            if not values[0].size:
                return None
            raise SpecError(f"{place}: {type(error).__name__}: {error}") from None
        if len(results) != (self._count() or 1):
            raise SpecError(f"{place}: must give {self._count()} results, not {len(results)}")
        for x in results:
            if x.shape != shape or x.dtype.kind not in "biufc":
                raise SpecError(
                    f"{place}: must give numbers of shape {shape}, not {x.dtype} of shape {x.shape}"
                )
        return results

    def _named(self, operands: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.spec.args, operands, strict=True))

    def _run(self, job: Job[Any]) -> Any:
        return run(self.spec.name, job).results

    def _values(self, params: Params) -> list[Any]:
        return [params[name] for name in self.spec.params]

    def _count(self) -> int:
        """Of the results that the reference gives as a sequence; or 0."""
        return 0

    def _shape(self, length: int) -> tuple[int, ...]:
        return ()

    def _parts(self) -> list[Expr]:
        return []

    def _declared(self, rows: Sequence[Sample], params: Params) -> Answers:
        raise NotImplementedError


class ReductionSubject(Subject):
    spec: ReductionSpec
    axes, is_total = (None, 0, 1), True

    def __init__(self, package: registry.Package, spec: ReductionSpec, dtype: FormatSpec) -> None:
        self.finishes = spec.finishes[dtype.name]
        fields = self.finishes[0].state.identity.values()
        floats = [x.type for x in fields if types.kind(x.type) in "fc"]
        precision = min(floats, key=lambda name: types.size(types.part(name)), default="float64")
        super().__init__(package, spec, dtype, precision)
        self.long_row = _STEPPED_ROW * (spec.order == "serial")

    def reducers(self, params: Params) -> list[Reducer]:
        return [Reducer(finish, self.dtype, params) for finish in self.finishes]

    def run(self, operands: Sequence[Any], axis: Any, params: Params, **given: Any) -> Answers:
        """`axis` may be what to go over, with the job's `where` and `by`."""
        words, ddof = registry.as_words(self._values(params)), params.get("ddof", 0)
        reduction = registry.with_parameters(self.package, self.spec.name, words)
        if self.spec.needs_values and 0 in operands[0].shape:
            return []
        try:
            over = axis if isinstance(axis, Over) else Axes(axis)
            results = self._run(
                Job(Reduce(reduction, ddof=ddof), self._named(operands), over, **given)
            )
        except ValueError as error:
            if str(error) not in reduction.errors:
                raise
            return []
        return [
            np.reshape(x, (-1, 1)) for x in (results if isinstance(results, tuple) else [results])
        ]

    def _count(self) -> int:
        return len(self.finishes) * (len(self.finishes) > 1)

    def _parts(self) -> list[Expr]:
        states = [finish.state for finish in self.finishes]
        parts = [x for state in states for x in (*state.step.values(), *state.merge.values())]
        return parts + [finish.value for finish in self.finishes]

    def _declared(self, rows: Sequence[Sample], params: Params) -> Answers:
        return [
            x.of_rows([each.values for each in rows])[0][:, None] for x in self.reducers(params)
        ]


class ElementwiseSubject(Subject):
    """Each element is a row. An `axis` of 0 means that the operands are transposed."""

    spec: ElementwiseSpec
    axes: tuple[int | None, ...] = (None, 0)
    row_length = 1

    def __init__(self, package: registry.Package, spec: ElementwiseSpec, dtype: FormatSpec) -> None:
        super().__init__(package, spec, dtype, "float64")
        self._kernel = spec.kernels[dtype.name]

    def rows(self, array: np.ndarray, axis: int | None) -> np.ndarray:
        return (array.T if axis == 0 else array).reshape(-1, 1)

    def run(self, operands: Sequence[Any], axis: Any, params: Params) -> Answers:
        operation = self.package.elementwise[self.spec.name]._replace(stored=(), is_tuple=True)
        operands = [x.T if axis == 0 else x for x in operands]
        job: Job[Any] = Job(
            Apply(operation, self._values(params)), self._named(operands), Elements()
        )
        return [x.reshape(-1, 1) for x in self._run(job)]

    def referenced(self, rows: Sequence[np.ndarray], params: Params) -> tuple[Answers, np.ndarray]:
        answers = self._reference([x[:, 0] for x in rows], params, rows[0].shape[:1])
        return [x[:, None] for x in answers or ()], np.full(len(rows[0]), answers is not None)

    def _count(self) -> int:
        return 0 if "" in self.spec.stored else len(self.spec.stored)

    def _parts(self) -> list[Expr]:
        return self._kernel.results

    def _declared(self, rows: Sequence[Sample], params: Params) -> Answers:
        loaded = {port.variable: x.raw for port, x in zip(self._kernel.inputs, rows, strict=False)}
        return [evaluate(x, {**params, **loaded}, self.dtype) for x in self._kernel.results]


class RowSubject(Subject):
    """It has a reference."""

    spec: RowSpec
    axes, long_row = (0, 1), 40_009

    def __init__(self, package: registry.Package, spec: RowSpec, dtype: FormatSpec) -> None:
        super().__init__(package, spec, dtype, "float64")

    def run(self, operands: Sequence[Any], axis: Any, params: Params) -> Answers:
        if 0 in operands[0].shape:
            return []
        name, along = self.spec.name, -1 if axis is None else axis
        given = self._named(operands), along, None, self._values(params)
        result = self._run(declared.apply_to_rows(self.package, name, *given))
        return [
            self.rows(result, axis) if self.spec.gives == "row" else np.reshape(result, (-1, 1))
        ]

    def _shape(self, length: int) -> tuple[int, ...]:
        return (length,) if self.spec.gives == "row" else ()


@functools.cache
def _compiled(text: str) -> Any:
    return compile(text.strip(), "<reference>", "eval")
