"""Reduces an expression or a stack."""

from __future__ import annotations

from typing import Any

import numpy as np

from genlib.fusion import shortcuts
from genlib.fusion.formulas import folds_for, kernel_for
from genlib.fusion.structure import STACK, Node, flatten, stacked_items
from genlib.runtime import transfer
from genlib.runtime.applying import Layout
from genlib.runtime.formats import resolve
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.reducing import reduce_layouts, reduce_operands, run_plan
from genlib.runtime.reduction_plans import Recipe, Request, plan_reduction, reduced_axes
from genlib.storage.arrays import Operand, as_target
from genlib.storage.buffer import present


def reduce(node: Node, request: Request, out: Any) -> Any:
    if node._form is None:
        return reduce_operands(request, [node._args[0]], out)
    if node._form is not STACK:
        return _reduce_one(node, request, out)
    return _reduce_stack(node, request, out)


def _reduce_stack(node: Node, request: Request, out: Any) -> Any:
    items = list(stacked_items(node))
    depth = len(items[0][0])
    shape = node._shape[depth:]
    reduced = reduced_axes(request.axis, node._shape)
    groups: dict[Shape, list[Node]] = {}
    for place, item in items:
        result_place = tuple(0 if n in reduced else at for n, at in enumerate(place))
        groups.setdefault(result_place, []).append(item)
    # Each group is a stack with one leading axis, which is reduced.
    inner_axes = (0, *(n - depth + 1 for n in reduced if n >= depth))
    inner = request._replace(axis=inner_axes, keepdims=True)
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
        recipes.append((kernel_for(structure), tuple((a.shape, a.strides, f) for a, f in operands)))
        everything += operands
    first = everything[0][0]  # the results are laid out like it
    strides = broadcast_strides(first.shape, first.strides, shape)
    return (
        shape,
        strides,
        Recipe(tuple(recipes), None if stacked else folds_for(structure)),
    ), everything
