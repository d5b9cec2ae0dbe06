"""The one way down from any reduction's public function."""

import functools
import math
import numbers
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from genlib.runtime import registry
from genlib.runtime.guard import imported
from genlib.runtime.native.protocol import DISJOINT
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.plans import keep, recall
from genlib.runtime.reducing import plan_for, reduce_into
from genlib.runtime.requests import Request
from genlib.runtime.sources import Source
from genlib.storage.arrays import Deferred, Repeatable, as_source, as_target
from genlib.storage.foreign import PLAIN_TYPES, backend_for
from genlib.storage.formats import resolve
from genlib.storage.labels import check_labels
from genlib.storage.masks import split_mask
from genlib.storage.promotion import as_sources
from genlib.storage.shortcuts import DONE, key_for, remember, replay

Axis = int | tuple[int, ...] | str | tuple[str, ...] | None


class Along(NamedTuple):
    """`grouped`, `rolling` and `cumulative` pass this as the `axis` of a reduction's function."""

    axis: Any
    form: str = ""
    size: int | None = None
    window: int | None = None
    center: bool = False
    min_count: int = 0
    fill_value: Any = None
    lacks_nan: bool = False  # whether the results will be cast to a format that has none
    by: Any = None


def reduce_array(
    operation: str | registry.Reduction,
    a: Any,
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
    where: Any = True,
    initial: Any = None,
) -> Any:
    """Reduce one argument; a built-in reduction goes by its name."""
    if where is not True or initial is not None or type(axis) is Along:
        return reduce_any(operation, [a], axis, keepdims, out, dtype, ddof, where, initial)
    if dtype is not None:
        dtype = resolve(dtype, str(operation))
    if axis is not None and type(axis) is not int:
        try:
            axis = as_axis(axis)
        except TypeError:
            if not names_axes(axis):
                raise
            return reduce_any(operation, [a], axis, keepdims, out, dtype, ddof)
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
        if type(a) in PLAIN_TYPES or (isinstance(a, Repeatable) and not is_traced(a)):
            return reduce_arguments(request, [a], out)
        return reduce_any(operation, [a], axis, keepdims, out, dtype, ddof)
    source = as_source(a, operation.name)
    if out is not None:
        plan = reduce_into(request, [source], [as_target(out, operation.name, "out")])
        # After an alert the call is made again in full, to report it.
        is_harmless = not operation.errors and math.prod(source.shape) < TEMPLATE_LENGTH
        is_safe = (is_harmless or not plan.call.may_alert) and not plan.call.may_overflow
        if type(plan.program) is Program and is_safe:
            remember(key, a, source, plan.program.guarded(DISJOINT).run, plan.program.nbytes)
        return out
    plan, arrays = plan_for(request, [source])
    remember(key, a, source, plan.answer, plan.program.nbytes if plan.program else 0)
    return plan.answer(*arrays)


def reduce_any(
    operation: str | registry.Reduction,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
    where: Any = True,
    initial: Any = None,
) -> Any:
    """The long way, for several arguments, masks, groups and windows."""
    along = axis if type(axis) is Along else Along(axis)
    arrays = [*arguments] if where is True else [*arguments, where]
    if along.form == "grouped":
        arrays.append(along.by)
    options = *along[:-1], keepdims, dtype, ddof, initial
    key = None
    # Without a `size`, the plan depends on the labels' values.
    if out is None and (along.by is None or along.size is not None):
        key = key_for(operation, arrays, options)
        if answer := recall(key):
            return answer(*arrays)
    if isinstance(operation, str):
        operation = registry.built_in().reductions[operation]
    if names_axes(along.axis):
        function = functools.partial(_by_position, operation, keepdims, dtype, ddof, initial)
        return by_names(operation.name, function, arguments, axis, where, out)
    dtype = None if dtype is None else resolve(dtype, operation.name)
    request = Request(operation, as_axis(along.axis), bool(keepdims), dtype, as_ddof(ddof))
    is_plain = where is True and initial is None and along is not axis
    if any(map(is_traced, arrays)):

        def run(*given: Any) -> Any:
            *values, mask, by, target = given
            form = along._replace(by=by) if along is axis else axis
            return reduce_any(operation, values, form, keepdims, target, dtype, ddof, mask, initial)

        is_kept = is_plain and all(map(is_traced, arguments))
        return pending([*arguments, where, along.by], out, run, request if is_kept else None)
    if is_plain and all(type(x) in PLAIN_TYPES or split_mask(x)[1] is None for x in arguments):
        return reduce_arguments(request, arguments, out, key)
    selecting = imported("genlib.api.selecting")
    return selecting.reduce_selected(request, arguments, out, where, initial, along, key)


def _by_position(
    reduction: Any, keepdims: bool, dtype: Any, ddof: float, initial: Any, *values: Any, **how: Any
) -> Any:
    return reduce_any(
        reduction, values, keepdims=keepdims, dtype=dtype, ddof=ddof, initial=initial, **how
    )


def names_axes(axis: Any) -> bool:
    """Whether it is the name of a dimension, or has any."""
    if axis is None or type(axis) is int:
        return False
    if type(axis) is Along:
        return names_axes(axis.axis)
    return any(isinstance(x, str) for x in (axis if isinstance(axis, tuple | list) else [axis]))


def by_names(*arguments: Any) -> Any:
    return imported("genlib.api.dimensions").reduce_named(*arguments)


def is_traced(given: Any) -> bool:
    return isinstance(given, Deferred) and given._is_traced()


def pending(
    arguments: Sequence[Any], out: Any, run: Callable[..., Any], request: Request | None = None
) -> Any:
    """What a reduction gives while `fuse` traces it. `run` will get the arguments, and `out`."""
    if out is not None:
        raise TypeError("inside gl.fuse, a reduction takes no `out`; pass it to the fused function")
    return imported("genlib.fusion.placeholders").Pending(arguments, run, request)


def reduce_arguments(
    request: Request, arguments: Sequence[Any], out: Any, key: Hashable = None
) -> Any:
    if backend := backend_for(*arguments, out):
        return backend.reduce(request, arguments, out)
    name = request.reduction.name
    return reduce_sources(request, as_sources(arguments, name), arguments, out, key)


def reduce_sources(
    request: Request, sources: list[Source], arguments: Sequence[Any], out: Any, key: Hashable
) -> Any:
    """`key` is for repeating the call, on arrays that start where the sources' do."""
    if out is None:
        plan, arrays = plan_for(request, sources)
        if key is not None:
            keep(key, plan.answer, plan.program.nbytes if plan.program else 0)
        return plan.answer(*arrays)
    name, outs = request.reduction.name, out if request.reduction.labels[0] else [out]
    if any(type(each) is not ndarray for each in outs):
        check_labels(name, [*arguments, *outs])
    reduce_into(request, sources, [as_target(each, name, "out") for each in outs])
    return out


def as_axis(axis: Any) -> int | tuple[int, ...] | None:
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


def as_correction(ddof: Any, correction: Any) -> Any:
    if correction is None:
        return ddof
    if ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return correction
