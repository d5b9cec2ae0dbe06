"""Runs any reduction: finds its plan, gives it somewhere to write, and reports its alerts."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime import registry
from genlib.runtime.applying import Layout
from genlib.runtime.errors import warn
from genlib.runtime.formats import resolve
from genlib.runtime.planning.axes import Shape
from genlib.runtime.reduction_plans import Plan, Request, plan_reduction
from genlib.runtime.transfer import overlaps, transfer
from genlib.storage.arrays import Deferred, Operand, as_operand, as_target
from genlib.storage.foreign import backend_for


def reduce_array(
    operation: str | registry.Reduction,
    a: Any,
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
) -> Any:
    """Reduce one argument; a built-in reduction goes by its name.

    Small arrays feel every line of this, so it repeats a little of `run_plan`.
    """
    if dtype is not None:
        dtype = resolve(dtype, str(operation))
    if axis is not None and type(axis) is not int:
        axis = as_axis(axis)
    if type(ddof) is not int or type(keepdims) is not bool:
        keepdims, ddof = bool(keepdims), as_ddof(ddof)
    if type(a) is np.ndarray and out is None:
        program, reduction, dtypes, shape, axes, cells = plan_reduction(
            operation, axis, keepdims, dtype, ddof, None, (a.shape, a.strides, a.dtype)
        )
        if program is not None and not axes:
            if reduction.labels[0]:
                results = [np.empty(shape, each) for each in dtypes]
                if program.run(a, *results):
                    alert(reduction)
                return tuple([each[()] for each in results])
            try:
                result = np.empty(shape, dtypes[0]) if shape else cells.pop()
            except IndexError:
                result = np.empty((), dtypes[0])
            if program.run(a, result):
                alert(reduction)
            if shape:
                return result
            scalar = result[()]
            cells.append(result)
            return scalar
    if isinstance(operation, str):
        operation = registry.built_in().reductions[operation]
    request = Request(operation, axis, keepdims, dtype, ddof)
    if backend := backend_for(a, out):
        return backend.reduce(request, [a], out)
    if isinstance(a, Deferred):
        return a._reduce(request, out)
    return reduce_operands(request, [as_operand(a, operation.name)], out)


def reduce_operands(request: Request, operands: Sequence[Operand], out: Any = None) -> Any:
    layouts = [(array.shape, array.strides, given) for array, given in operands]
    return reduce_layouts(request, layouts, [array for array, _ in operands], out)


def reduce_layouts(
    request: Request, layouts: Sequence[Layout], arrays: Sequence[np.ndarray], out: Any = None
) -> Any:
    """Returns one result, or a tuple if the reduction has several."""
    if out is None:
        return run_plan(plan_reduction(*request, None, *layouts), arrays)
    target, to = as_target(out, request.reduction.name, "out")
    # Results may be written before all of the input is read, or withdrawn by an error.
    aside = request.reduction.error or any(overlaps(target, a) for a in arrays)
    landing = np.empty(target.shape, target.dtype) if aside else target
    _run(plan_reduction(*request, (landing.shape, landing.strides, to), *layouts), *arrays, landing)
    if aside:
        transfer(target, to, landing, to)
    return out


def run_plan(plan: Plan, arrays: Sequence[np.ndarray]) -> Any:
    """Reduce into new results."""
    if not (plan.shape or plan.reduction.labels[0]):  # the commonest case, kept short
        result = np.empty((), plan.dtypes[0])
        _run(plan, *arrays, result)
        return result[()]
    results = [np.empty(plan.shape, result) for result in plan.dtypes]
    _run(plan, *arrays, *results)
    shown = [a.transpose(plan.axes) if plan.axes else a[()] for a in results]
    return tuple(shown) if plan.reduction.labels[0] else shown[0]


def as_axis(axis: Any) -> int | Shape | None:
    if axis is None:
        return None
    for number in axis if isinstance(axis, tuple) else (axis,):
        if isinstance(number, bool | np.bool_):
            raise TypeError("an axis must be an integer, not a bool")
    return tuple(map(operator.index, axis)) if isinstance(axis, tuple) else operator.index(axis)


def as_ddof(ddof: Any) -> float:
    if np.ndim(ddof) or not isinstance(np.asarray(ddof).item(), numbers.Real):
        raise TypeError(f"ddof must be a number, not {ddof!r}")
    return float(ddof)


def _run(plan: Plan, *arrays: np.ndarray) -> None:
    if plan.program is not None and plan.program.run(*arrays):
        alert(plan.reduction)


def alert(reduction: registry.Reduction) -> None:
    if reduction.error:
        raise ValueError(reduction.error)
    if reduction.warning:
        warn(reduction.warning, RuntimeWarning)
