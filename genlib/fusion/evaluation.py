"""Runs expressions: into an array, or through a reduction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from genlib.fusion import shortcuts
from genlib.fusion.structure import STACK, Node, Structure, flatten
from genlib.runtime import transfer
from genlib.runtime.applying import Layout, MapKernel, plan_for, run_map
from genlib.runtime.buffer import present
from genlib.runtime.formats import Format, resolve
from genlib.runtime.native.loader import Module
from genlib.runtime.operands import Operand, as_target
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.reducing import reduce_layouts, reduce_operands, run_plan
from genlib.runtime.reduction_plans import Recipe, Request, plan_reduction, reduced_axes


@functools.cache
def _kernel(structure: Structure) -> MapKernel:
    from genlib.fusion.rendering import render_kernel  # imports Jinja

    return render_kernel(structure)


@functools.cache
def _folds(structure: Structure) -> Callable[[str, str], Module]:
    from genlib.fusion.rendering import render_fold

    return functools.cache(functools.partial(render_fold, structure))


def source(node: Node) -> str:
    from genlib.fusion.rendering import render_source

    return render_source(flatten(next(_items(node))[1])[0])


def _items(node: Node, place: Shape = ()) -> Iterator[tuple[Shape, Node]]:
    """What is not a stack, in C order, with its position on the stacked axes."""
    if node._form is STACK:
        for number, item in enumerate(node._args):
            yield from _items(item, (*place, number))
    else:
        yield place, node


def write(node: Node, target: Operand, overflow: str, fresh: bool) -> None:
    array, to = target
    use = array.shape, array.strides, to, overflow, fresh
    program, arrays = shortcuts.recall(node, use)
    if program and (fresh or _are_clear_of(array, arrays)) and not program.run(*arrays, array):
        return
    if node._shape != array.shape:
        transfer.check_broadcast(node._shape, array.shape)
    if node._form is None:
        stored, given = node._args[0]
        transfer.transfer(array, to, stored, given, overflow, fresh)
        return
    warned = transfer.warn_of_lost_imaginary_part(node._format, to, overflow)
    if node._form is STACK:
        _write_stack(node, target, overflow, fresh)
        return
    structure, operands = flatten(node)
    kernel = _kernel(structure)
    if overflow == "raise" and not fresh and _reads(operands, array):
        _check_fits(kernel, operands, node._shape, to)  # while the operands are still whole
    if not warned:
        shortcuts.remember(node, use, plan_for(kernel, operands, target, fresh, overflow), operands)
    if run_map(kernel, operands, target, fresh, overflow):
        _check_fits(kernel, operands, node._shape, to)


def _are_clear_of(target: np.ndarray, arrays: Sequence[np.ndarray]) -> bool:
    for array in arrays:
        if array.base is not None and np.may_share_memory(target, array):  # not a constant
            return False
    return True


def _reads(operands: list[Operand], array: np.ndarray) -> bool:
    return any(transfer.overlaps(array, source) for source, _ in operands)


def _write_stack(node: Node, target: Operand, overflow: str, fresh: bool) -> None:
    array, to = target
    items = [(place, *flatten(item)) for place, item in _items(node)]
    if not fresh and any(_reads(operands, array) for _, _, operands in items):
        values = np.empty(node._shape, to._storage)
        _write_stack(node, (values, to), overflow, fresh=True)
        transfer.transfer(array, to, values, to)
        return
    array = array[(None,) * (len(node._shape) - array.ndim)]
    before = (slice(None),) * (array.ndim - len(node._shape))
    for place, structure, operands in items:
        # A stacked axis of one item is broadcast along the target's.
        picks = [
            slice(None) if n == 1 else slice(at, at + 1)
            for at, n in zip(place, node._shape, strict=False)
        ]
        kernel = _kernel(structure)
        if run_map(kernel, operands, (array[(*before, *picks)], to), fresh, overflow):
            _check_fits(kernel, operands, node._shape[len(place) :], to, place)


def _check_fits(
    kernel: MapKernel, operands: list[Operand], shape: Shape, to: Format, place: Shape = ()
) -> None:
    def run(index: tuple[Any, ...], dtype: Format, overflow: str) -> tuple[int, np.ndarray]:
        """Evaluates part of the expression, with every result landing on one element."""
        picked = [(np.broadcast_to(a, shape)[index] if a.ndim else a, f) for a, f in operands]
        extents, cell = np.broadcast_to(0, shape)[index].shape, np.empty((), dtype._storage)
        sink = np.ndarray(extents, cell.dtype, cell, strides=(0,) * len(extents))
        return run_map(kernel, picked, (sink, dtype), True, overflow), cell

    if run((...,), to, "raise")[0]:
        index = transfer.first_index(shape, lambda part: bool(run(part, to, "raise")[0]))
        value = run((*index, ...), kernel.result, "ignore")[1]
        raise transfer.overflow_error(value[()], (*place, *index), to)


def reduce(node: Node, request: Request, out: Any) -> Any:
    if node._form is None:
        return reduce_operands(request, [node._args[0]], out)
    if node._form is not STACK:
        return _reduce_one(node, request, out)
    items = list(_items(node))
    depth = len(items[0][0])
    shape = node._shape[depth:]
    reduced = reduced_axes(request.axis, node._shape)
    groups: dict[Shape, list[Node]] = {}
    for place, item in items:
        groups.setdefault(
            tuple(0 if n in reduced else at for n, at in enumerate(place)), []
        ).append(item)
    inner = request._replace(
        axis=(0, *(n - depth + 1 for n in reduced if n >= depth)), keepdims=True
    )
    kept = tuple(1 if n in reduced else extent for n, extent in enumerate(node._shape))
    shown = kept if request.keepdims else tuple(e for n, e in enumerate(kept) if n not in reduced)
    return _gather(groups, shape, inner, kept, shown, out)


def _gather(
    groups: dict[Any, list[Node]],
    shape: Shape,
    request: Request,
    kept: Shape,
    shown: Shape,
    out: Any,
) -> Any:
    """Reduces each group of items to its slice of results, of shape `kept` and shown as `shown`."""
    name, results = request.reduction.name, []
    if out is not None:
        target, to = as_target(out, name, "out")
        if target.shape != shown:
            raise ValueError(
                f"{name}: out has shape {target.shape}, but the result has shape {shown}"
            )
        results = [(np.empty(kept, to._storage), to)]  # aside, since `out` may be an operand
    for place, items in groups.items():
        layout, operands = _layout(items, (len(items), *shape), stacked=True)
        arrays = [array for array, _ in operands]
        if out is not None:
            reduce_layouts(
                request, [layout], arrays, present(results[0][0][(*place, None, ...)], to)
            )
            continue
        found = reduce_layouts(request, [layout], arrays)
        found = found if isinstance(found, tuple) else (found,)
        results = results or [(np.empty(kept, x.dtype), resolve(x.dtype)) for x in found]
        for (array, dtype), x in zip(results, found, strict=True):
            transfer.transfer(array[(*place, ...)], dtype, x, dtype, fresh=True)
    if out is not None:
        transfer.transfer(target, to, results[0][0].reshape(shown), to)
        return out
    answers = tuple(array.reshape(shown)[()] for array, _ in results)
    return answers if request.reduction.labels != [""] else answers[0]


def _reduce_one(node: Node, request: Request, out: Any) -> Any:
    plan, arrays = shortcuts.recall(node, request)
    if plan is None or out is not None:
        layout, operands = _layout([node], node._shape, stacked=False)
        arrays = [array for array, _ in operands]
        if out is not None:
            return reduce_layouts(request, [layout], arrays, out)
        plan = plan_reduction(*request, None, layout)
        shortcuts.remember(node, request, plan, operands)
    return run_plan(plan, arrays)


def _layout(items: list[Node], shape: Shape, stacked: bool) -> tuple[Layout, list[Operand]]:
    recipes, everything = [], []
    for item in items:
        structure, operands = flatten(item)
        recipes.append((_kernel(structure), tuple((a.shape, a.strides, f) for a, f in operands)))
        everything += operands
    first = everything[0][0]  # the results are laid out like it
    strides = broadcast_strides(first.shape, first.strides, shape)
    return (
        shape,
        strides,
        Recipe(tuple(recipes), None if stacked else _folds(structure)),
    ), everything
