"""The one way down from any reduction's public function."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.runtime import registry
from genlib.runtime.native.protocol import DISJOINT
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.plans import recall
from genlib.runtime.reducing import plan_for, reduce, reduce_into
from genlib.runtime.requests import Request
from genlib.storage.arrays import Repeatable, as_source, as_target
from genlib.storage.foreign import backend_for
from genlib.storage.formats import resolve
from genlib.storage.labels import check_labels
from genlib.storage.promotion import as_sources
from genlib.storage.shortcuts import DONE, remember, replay

Axis = int | tuple[int, ...] | None


def reduce_array(
    operation: str | registry.Reduction,
    a: Any,
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
) -> Any:
    """Reduce one argument; a built-in reduction goes by its name."""
    if dtype is not None:
        dtype = resolve(dtype, str(operation))
    if axis is not None and type(axis) is not int:
        axis = as_axis(axis)
    if type(ddof) is not int or type(keepdims) is not bool:
        keepdims, ddof = bool(keepdims), as_ddof(ddof)
    key: Hashable = None
    if out is None and type(a) is ndarray:
        key = operation, axis, keepdims, dtype, ddof, a.shape, a.strides, a.dtype
        if known := recall(key):
            return known[0](a)
    elif out is None and isinstance(a, Repeatable) and (signature := a._signature()):
        key = operation, axis, keepdims, dtype, ddof, signature
        if known := recall(key):
            answer, pick = known
            return answer(*(pick(a._leaves) if pick else a._leaves))
    elif (key := replay((operation, axis, keepdims, dtype, ddof), out, a)) is DONE:
        return out
    if isinstance(operation, str):
        operation = registry.built_in().reductions[operation]
    request = Request(operation, axis, keepdims, dtype, ddof)
    if key is None:
        return reduce_arguments(request, [a], out)
    source = as_source(a, operation.name)
    if out is not None:
        plan = reduce_into(request, [source], [as_target(out, operation.name, "out")])
        # After an alert the call is made again in full, to report it.
        is_harmless = not operation.error and math.prod(source.shape) < TEMPLATE_LENGTH
        if type(plan.program) is Program and (is_harmless or not plan.call.may_alert):
            remember(key, a, source, plan.program.guarded(DISJOINT).run, plan.program.nbytes)
        return out
    plan, arrays = plan_for(request, [source])
    remember(key, a, source, plan.answer, plan.program.nbytes if plan.program else 0)
    return plan.answer(*arrays)


def reduce_arguments(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    if backend := backend_for(*arguments, out):
        return backend.reduce(request, arguments, out)
    name = request.reduction.name
    sources = as_sources(arguments, name)
    if out is None:
        return reduce(request, sources)
    outs = out if request.reduction.labels[0] else [out]
    if any(type(each) is not ndarray for each in outs):
        check_labels(name, [*arguments, *outs])
    reduce_into(request, sources, [as_target(each, name, "out") for each in outs])
    return out


def as_axis(axis: Any) -> Axis:
    if axis is None:
        return None
    for number in axis if isinstance(axis, tuple) else (axis,):
        if isinstance(number, bool | np.bool_):
            raise TypeError("an axis must be an integer, not a bool")
    return tuple(map(operator.index, axis)) if isinstance(axis, tuple) else operator.index(axis)


def as_ddof(ddof: Any) -> float:
    if type(ddof) is int:
        return ddof
    if np.ndim(ddof) or not isinstance(np.asarray(ddof).item(), numbers.Real):
        raise TypeError(f"ddof must be a number, not {ddof!r}")
    return float(ddof)
