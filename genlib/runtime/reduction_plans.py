"""Checks a reduction's arguments and plans it, once for each distinct call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.runtime import registry
from genlib.runtime.applying import Layout, MapKernel
from genlib.runtime.errors import unsupported
from genlib.runtime.formats import Format, named, resolve
from genlib.runtime.native.loader import Module
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides, memory_order, packed_strides
from genlib.runtime.planning.folding import Fold, Term, TwoPasses, plan_fold
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program, fits_template
from genlib.runtime.planning.staging import Stream
from genlib.storage.promotion import choose_kernel


class Request(NamedTuple):
    reduction: registry.Reduction
    axis: int | Shape | None = None
    keepdims: bool = False
    dtype: Format | None = None
    ddof: float = 0


class Recipe(NamedTuple):
    """Stands for the dtype in the layout of values that are computed, not stored.

    Each item is a kernel and its operands. One expression has `folds`, which gives the loops of
    a built-in reduction and state with the expression inlined. A stack has none: the layout's
    first axis then counts the items, and must be reduced.
    """

    items: tuple[tuple[MapKernel, tuple[Layout, ...]], ...]
    folds: Callable[[str, str], Module] | None


class Call(NamedTuple):
    """A request that has been checked against its arguments, wherever they lie."""

    reduced: Shape
    length: int  # elements in each result
    kernels: Format
    results: list[registry.Result]
    finals: list[Format]  # what each result is returned as
    visible: list[int]  # the input's axes that the results have
    shape: Shape  # of each result

    def spread(self, strides: Shape, rank: int) -> Shape:
        """A result's strides along the input's axes."""
        along = dict(zip(self.visible, strides, strict=True))
        return tuple(0 if n in self.reduced else along[n] for n in range(rank))


class Plan(NamedTuple):
    program: Program | TwoPasses | None  # None if there are no results
    reduction: registry.Reduction
    dtypes: tuple[np.dtype[Any], ...]
    shape: Shape  # to allocate, in memory order
    axes: Shape | None  # the transposition from there to the result, if any
    cells: list[np.ndarray]  # idle 0-d results, since making one is a fifth of a small call


@functools.lru_cache(maxsize=1024)
def plan_reduction(
    operation: str | registry.Reduction,
    axis: int | Shape | None,
    keepdims: bool,
    dtype: Format | None,
    ddof: float,
    out: Layout | None,
    *layouts: Layout,
) -> Plan:
    shape, steps, stored = layouts[0]
    is_plain = len(layouts) == 1 and not isinstance(stored, Recipe)
    if is_plain and fits_template(shape, steps) and axis != () and out is None:
        long = (TEMPLATE_LENGTH,), steps, stored
        template = plan_reduction(operation, axis, keepdims, dtype, ddof, None, long)
        assert isinstance(template.program, Program)
        return template._replace(program=template.program.shortened(shape[0]))
    if isinstance(operation, str):
        operation = registry.built_in().reductions[operation]
    return _plan(Request(operation, axis, keepdims, dtype, ddof), out, layouts)


def reduced_axes(axis: int | Shape | None, shape: Shape) -> Shape:
    if axis is None or (not shape and axis in (0, -1)):
        return tuple(range(len(shape)))
    return normalize_axis_tuple(axis, len(shape))


def settle(
    request: Request, shape: Shape, given: list[Format], out: tuple[Shape, Format] | None = None
) -> Call:
    reduction, name = request.reduction, request.reduction.name
    if request.dtype is not None and request.dtype._numpy is None:
        raise unsupported(name, f"dtype={request.dtype}", ["NumPy's own types as result types"])
    reduced = reduced_axes(request.axis, shape)
    kernels = _kernel_format(reduction, given, request.dtype or (out[1] if out else None))
    count = math.prod(shape[n] for n in reduced)
    if reduction.needs_values and not count:
        raise no_values(name)
    results = reduction.results(kernels.name)
    finals = [named(request.dtype.name if request.dtype else each.type) for each in results]
    visible = [n for n in range(len(shape)) if request.keepdims or n not in reduced]
    result_shape = tuple(1 if n in reduced else shape[n] for n in visible)
    if out is not None:
        if out[0] != result_shape:
            raise ValueError(
                f"{name}: out has shape {out[0]}, but the result has shape {result_shape}"
            )
        is_index = results[0].indexed and np.dtype(results[0].type).kind in "iu"
        if is_index and out[1]._value.kind not in "iu":
            raise TypeError(f"{name}: out must hold integers, not {out[1]}")
    return Call(reduced, count, kernels, results, finals, visible, result_shape)


def no_values(name: str) -> ValueError:
    return ValueError(f"zero-size array to reduction operation {name}, which has no identity")


def fold_of(reduction: registry.Reduction, kernels: Format, ddof: float = 0) -> Fold:
    module = reduction.package.modules[f"reduce/{kernels.name}.py"]

    def kernel(name: str, is_loop: bool) -> int:
        owner, _, role = name.rpartition("_")
        return module.address(
            {"last": "rows", "first": "columns"}.get(role, role),
            owner,
            kernels._order if is_loop else None,
        )

    return Fold(reduction.results(kernels.name), kernels.itemsize, kernel, ddof)


def input_streams(layouts: Sequence[Layout], shape: Shape, kernels: Format) -> list[Stream]:
    return [
        Stream(broadcast_strides(own, steps, shape), given.itemsize, routes.route(given, kernels))
        for own, steps, given in ((own, steps, resolve(dtype)) for own, steps, dtype in layouts)
    ]


def _plan(request: Request, out: Layout | None, layouts: Sequence[Layout]) -> Plan:
    reduction, (own, steps, stored) = request.reduction, layouts[0]
    given = [_format_of(layout[2], reduction.name) for layout in layouts]
    shape = own if len(layouts) == 1 else np.broadcast_shapes(*(x[0] for x in layouts))
    call = settle(request, shape, given, out and (out[0], out[2]))
    strides = broadcast_strides(own, steps, shape)
    order = _result_order(call.shape, [strides[n] for n in call.visible])

    outputs = []
    for result, final in zip(call.results, call.finals, strict=True):
        _, steps, last = out or ((), packed_strides(call.shape, final.itemsize, order), final)
        stages = routes.route(named(result.type), final) + routes.route(final, last)
        outputs.append(Stream(call.spread(steps, len(shape)), last.itemsize, stages))

    fold, program = fold_of(reduction, call.kernels, request.ddof), None
    if 0 not in call.shape and isinstance(stored, Recipe):
        program = _plan_recipe(stored, shape, call.reduced, outputs, fold, call.kernels, reduction)
    elif 0 not in call.shape:
        inputs = input_streams(layouts, shape, call.kernels)
        program = plan_fold(shape, call.reduced, inputs, outputs, fold)
    axes = None if order == sorted(order) else tuple(map(order.index, range(len(order))))
    dtypes = tuple(final._value for final in call.finals)
    return Plan(program, reduction, dtypes, tuple(call.shape[n] for n in order), axes, [])


def _plan_recipe(
    recipe: Recipe,
    shape: Shape,
    reduced: Shape,
    outputs: list[Stream],
    fold: Fold,
    to: Format,
    reduction: registry.Reduction,
) -> Program | TwoPasses:
    kernel, layouts = recipe.items[0]
    state, *others = {result.state for result in fold.results}
    if (
        recipe.folds
        and kernel.result is to
        and reduction.package is registry.built_in()
        and not others
    ):
        module = recipe.folds(reduction.name, state)

        def find(name: str, is_loop: bool) -> int:
            return (
                module.address("rows" if name.endswith("last") else "columns", "fused", "native")
                if is_loop
                else fold.kernel(name, False)
            )

        return plan_fold(
            shape,
            reduced,
            kernel.streams(layouts, shape),
            outputs,
            fold._replace(kernel=find, is_fused=True),
        )
    if recipe.folds is None:
        shape, reduced = shape[1:], tuple(n - 1 for n in reduced if n)
        outputs = [stream._replace(strides=stream.strides[1:]) for stream in outputs]
    inputs, terms = [], []
    for kernel, layouts in recipe.items:
        inputs += kernel.streams(layouts, shape)
        stages = [] if kernel.result is to else routes.route(kernel.result, to)
        terms.append(Term(len(layouts), [kernel.stage(), *stages]))
    return plan_fold(shape, reduced, inputs, outputs, fold, terms)


def _format_of(dtype: Any, operation: str) -> Format:
    return dtype.items[0][0].result if isinstance(dtype, Recipe) else resolve(dtype, operation)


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
    takes_dtype = "dtype" in reduction.keywords
    if wanted is None or not takes_dtype:
        return kernels
    natural, result = np.dtype(reduction.results(kernels.name)[0].type), wanted._value
    if natural.kind in "iu":
        widen = result.kind in "fc"  # the sum must not wrap on its way to a float
    else:
        digits = np.finfo(result).bits if result.kind in "fc" else 64
        widen = digits > np.finfo(natural).bits
    return named("complex128" if kernels._value.kind == "c" else "float64") if widen else kernels
