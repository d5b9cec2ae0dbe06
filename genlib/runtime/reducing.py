"""Runs any reduction: checks its arguments, and plans each distinct call once."""

from __future__ import annotations

import functools
import math
import numbers
import operator
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.runtime import registry
from genlib.runtime.errors import unsupported
from genlib.runtime.formats import Format, named, resolve
from genlib.runtime.operands import Operand, as_operand, as_target
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides, memory_order, packed_strides
from genlib.runtime.planning.folding import Fold, TwoPasses, plan_fold
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program, fits_template
from genlib.runtime.planning.staging import Stream
from genlib.runtime.promotion import choose_kernel
from genlib.runtime.transfer import overlaps, transfer

Layout = tuple[Shape, Shape, Any]  # shape, strides, and a dtype or Format

# The built-in reductions whose precision follows the `dtype` or `out` that is asked for.
_TAKE_DTYPE = {"sum", "prod", "mean", "var", "std", "nansum", "nanmean", "nanvar", "nanstd"}


class _Plan(NamedTuple):
    program: Program | TwoPasses | None  # None if there are no results
    reduction: registry.Reduction
    dtypes: tuple[np.dtype[Any], ...]
    shape: Shape  # to allocate, in memory order
    axes: Shape | None  # the transposition from there to the result, if any


def reduce_array(
    name: str,
    a: Any,
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
) -> Any:
    """A built-in reduction. Small arrays feel every line of this, so it repeats a little."""
    if type(a) is not np.ndarray or out is not None:
        return reduce_operands(name, [as_operand(a, name)], axis, keepdims, out, dtype, ddof)
    if dtype is not None:
        dtype = resolve(dtype, name)
    if axis is not None and type(axis) is not int:
        axis = _as_axis(axis)
    program, reduction, dtypes, shape, axes = _plan(
        name, axis, keepdims, dtype, ddof, None, (a.shape, a.strides, a.dtype)
    )
    if program is None or axes:
        return reduce_operands(name, [as_operand(a, name)], axis, keepdims, out, dtype, ddof)
    if len(dtypes) > 1:
        results = [np.empty(shape, each) for each in dtypes]
        program.run(a, *results)
        return [each[()] for each in results]
    result = np.empty(shape, dtypes[0])
    if program.run(a, result):
        _alert(reduction, stacklevel=4)
    return result if shape else result[()]


def reduce_operands(
    reduction: str | registry.Reduction,
    operands: Sequence[Operand],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    dtype: Any = None,
    ddof: float = 0,
) -> Any:
    """Returns one result, or a tuple if the reduction has several."""
    name = reduction if isinstance(reduction, str) else reduction.name
    axis, arrays = _as_axis(axis), tuple(array for array, _ in operands)
    dtype = None if dtype is None else resolve(dtype, name)
    layouts = [(array.shape, array.strides, given) for array, given in operands]
    if out is None:
        plan = _plan(reduction, axis, keepdims, dtype, ddof, None, *layouts)
        results = tuple(np.empty(plan.shape, result) for result in plan.dtypes)
        _run(plan, arrays + results)
        results = tuple(a.transpose(plan.axes)[()] if plan.axes else a[()] for a in results)
        return results if plan.reduction.labels != [""] else results[0]
    target, to = as_target(out, name, "out")
    # Results may be written before all of the input is read, or withdrawn by an error.
    aside = any(np.may_share_memory(target, a) and overlaps(target, a) for a in arrays)
    aside = aside or bool(_find(reduction).error)
    landing = np.empty(target.shape, target.dtype) if aside else target
    plan = _plan(
        reduction, axis, keepdims, dtype, ddof, (landing.shape, landing.strides, to), *layouts
    )
    _run(plan, (*arrays, landing))
    if aside:
        transfer(target, to, landing, to)
    return out


def _run(plan: _Plan, arrays: tuple[np.ndarray, ...]) -> None:
    if plan.program is not None and plan.program.run(*arrays):
        _alert(plan.reduction, stacklevel=6)


def _alert(reduction: registry.Reduction, stacklevel: int) -> None:
    if reduction.error:
        raise ValueError(reduction.error)
    if reduction.warning:
        warnings.warn(reduction.warning, RuntimeWarning, stacklevel=stacklevel)


def _find(reduction: str | registry.Reduction) -> registry.Reduction:
    return registry.built_in().reductions[reduction] if isinstance(reduction, str) else reduction


def _as_axis(axis: Any) -> int | Shape | None:
    if axis is None:
        return None
    for number in axis if isinstance(axis, tuple) else (axis,):
        if isinstance(number, bool | np.bool_):
            raise TypeError("an axis must be an integer, not a bool")
    return tuple(map(operator.index, axis)) if isinstance(axis, tuple) else operator.index(axis)


@functools.lru_cache(maxsize=1024)
def _plan(
    operation: str | registry.Reduction,
    axis: int | Shape | None,
    keepdims: bool,
    dtype: Format | None,
    ddof: float,
    out: Layout | None,
    *layouts: Layout,
) -> _Plan:
    shape, steps, stored = layouts[0]
    if fits_template(shape, steps) and axis != () and out is None and len(layouts) == 1:
        template = _plan(
            operation, axis, keepdims, dtype, ddof, None, ((TEMPLATE_LENGTH,), steps, stored)
        )
        assert isinstance(template.program, Program)
        return template._replace(program=template.program.shortened(shape[0]))
    reduction = _find(operation)
    name = reduction.name
    if not isinstance(ddof, numbers.Real):
        raise TypeError(f"{name}: ddof must be a number, not {ddof!r}")
    given = [resolve(layout[2], name) for layout in layouts]
    shape = layouts[0][0] if len(layouts) == 1 else np.broadcast_shapes(*(x[0] for x in layouts))
    reduced = _reduced_axes(axis, shape)
    if dtype is not None and dtype._numpy is None:
        raise unsupported(name, f"dtype={dtype}", ["NumPy's own types as result types"])
    wanted = dtype or (out[2] if out else None)
    kernels = _kernel_format(reduction, given, wanted)
    if reduction.needs_values and not math.prod(shape[n] for n in reduced):
        raise ValueError(f"zero-size array to reduction operation {name}, which has no identity")

    results = reduction.results(kernels.name)
    natural = [named(result.type) for result in results]
    finals = [named(dtype.name)] if dtype else natural
    strides = [broadcast_strides(own, steps, shape) for own, steps, _ in layouts]
    visible = [n for n in range(len(shape)) if keepdims or n not in reduced]
    result_shape = tuple(1 if n in reduced else shape[n] for n in visible)
    order = _result_order(result_shape, [strides[0][n] for n in visible])
    if out is None:
        targets = [(packed_strides(result_shape, f.itemsize, order), f) for f in finals]
    elif out[0] != result_shape:
        raise ValueError(f"{name}: out has shape {out[0]}, but the result has shape {result_shape}")
    else:
        targets = [(out[1], out[2])]
        if results[0].indexed and out[2]._value.kind not in "iu":
            raise TypeError(f"{name}: out must hold integers, not {out[2]}")

    program = None
    if 0 not in result_shape:
        inputs = [
            Stream(s, f.itemsize, routes.route(f, kernels))
            for s, f in zip(strides, given, strict=True)
        ]
        outputs = []
        for first, final, (steps, last) in zip(natural, finals, targets, strict=True):
            along = {n: step for n, step in zip(visible, steps, strict=True) if n not in reduced}
            stages = routes.route(first, final) + routes.route(final, last)
            outputs.append(
                Stream(tuple(along.get(n, 0) for n in range(len(shape))), last.itemsize, stages)
            )

        def kernel(kernel_name: str, takes_order: bool) -> int:
            variant = kernels._order if takes_order else None
            return reduction.package.kernel(f"reduce/{kernels.name}.py", kernel_name, variant)

        program = plan_fold(
            shape, reduced, inputs, outputs, Fold(results, kernels.itemsize, kernel, ddof)
        )
    axes = None if order == sorted(order) else tuple(map(order.index, range(len(order))))
    dtypes = tuple(final._value for final in finals)
    return _Plan(program, reduction, dtypes, tuple(result_shape[n] for n in order), axes)


def _reduced_axes(axis: int | Shape | None, shape: Shape) -> Shape:
    if axis is None or (not shape and axis in (0, -1)):
        return tuple(range(len(shape)))
    return normalize_axis_tuple(axis, len(shape))


def _result_order(shape: Shape, strides: Sequence[int]) -> list[int]:
    """As in NumPy, the result is laid out like the input, so that both are read in order."""
    order = list(range(len(shape)))
    movable = [n for n in order if shape[n] > 1 and strides[n]]
    for slot, rank in zip(movable, memory_order([strides[n] for n in movable]), strict=True):
        order[slot] = movable[rank]
    return order


def _kernel_format(
    reduction: registry.Reduction, given: list[Format], wanted: Format | None
) -> Format:
    """The input's own format, unless the result asked for is finer than its kernels give."""
    kernels = choose_kernel(reduction.name, given, reduction.formats)
    if (
        wanted is None
        or reduction.name not in _TAKE_DTYPE
        or reduction.package is not registry.built_in()
    ):
        return kernels
    natural, result = np.dtype(reduction.results(kernels.name)[0].type), wanted._value
    if natural.kind in "iu":
        widen = result.kind in "fc"  # the sum must not wrap on its way to a float
    else:
        digits = np.finfo(result).bits if result.kind in "fc" else 64
        widen = digits > np.finfo(natural).bits
    return named("complex128" if kernels._value.kind == "c" else "float64") if widen else kernels
