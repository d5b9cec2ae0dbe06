"""Indexes, transposes and reshapes an expression, by doing that to each array that it reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.arrays.adapters.dask import reshaped as reshaped_chunks
from genlib.arrays.metadata import Metadata
from genlib.arrays.places import place_of, refusal
from genlib.fusion.builders import combine, leaf_of, stack_of, with_mask, with_span
from genlib.fusion.expression import Expression
from genlib.fusion.forms import quantises
from genlib.fusion.formulas import view_of
from genlib.fusion.integers import span_of_format
from genlib.fusion.structure import STACK
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View

Entry = int | slice | None
Change = Callable[[Expression], Expression]


def indexed(root: Expression, index: tuple[Any, ...]) -> Expression:
    entries = _entries(index, root.ndim)
    shape = np.broadcast_to(0, root.shape)[*entries, ...].shape  # and NumPy checks the bounds
    if 0 in shape:
        return empty(root, shape)

    def change(node: Expression) -> Expression:
        own = _entries_for(node._shape, entries, root._shape)
        if node._form is not STACK:
            return _viewed(node, lambda x: x[*own, ...], lambda x: x.indexed(own))
        added = next(n for n, x in enumerate(own) if x is not None)
        picked, inner = node._args[own[added]], tuple(own[added + 1 :])  # type: ignore[index]
        is_one = isinstance(own[added], int)
        result = indexed(picked, inner) if is_one else stack_of([indexed(x, inner) for x in picked])
        for _ in range(added):
            result = stack_of([result])
        return result

    return rebuilt(root, change, keeps_rows=entries[-1:] == [slice(None)])


def transposed(root: Expression, axes: Any) -> Expression:
    rank = len(root.shape)
    order = tuple(range(rank))[::-1] if axes is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError(f"transpose: {axes} are not the {rank} axes of the expression")

    def change(node: Expression) -> Expression:
        added = rank - node.ndim
        if node._form is not STACK:
            index, axes = (None,) * added + (...,), np.argsort(order).tolist()
            return _viewed(
                node, lambda x: x[index].transpose(order), lambda x: x.placed(axes, rank)
            )
        if order[: added + 1] != tuple(range(added + 1)):
            raise _needs_copy("transpose would move the axis of a stack")
        return stack_of(
            [transposed(x, [n - added - 1 for n in order[added + 1 :]]) for x in node._args]
        )

    return rebuilt(root, change, keeps_rows=order[-1:] == (rank - 1,))


def reshaped(root: Expression, wanted: Any) -> Expression:
    shape = np.broadcast_to(False, root.shape).reshape(wanted).shape
    if 0 in shape:
        return empty(root, shape)

    def change(node: Expression) -> Expression:
        if node._form is STACK:
            if node._shape != root._shape or shape[:1] != node._shape[:1]:
                raise _needs_copy("reshape would merge or split the axis of a stack")
            return stack_of([reshaped(item, shape[1:]) for item in node._args])
        if place_of(node) == "dask":
            return _viewed(node, lambda x: reshaped_chunks(x, root._shape, shape))
        if node._key is None:
            return _viewed(node, lambda x: np.broadcast_to(x, root._shape).reshape(*shape))
        try:
            return _viewed(
                node, lambda x: np.broadcast_to(x, root._shape).reshape(shape, copy=False)
            )
        except ValueError:
            raise _needs_copy(f"reshape to {shape} would copy an operand") from None

    return root if shape == root._shape else rebuilt(root, change, shape[-1:] == root._shape[-1:])


def broadcast(root: Expression, shape: Shape) -> Expression:
    def change(node: Expression) -> Expression:
        if node._form is not STACK:
            return _viewed(node, lambda x: np.broadcast_to(x, shape), lambda x: x)
        return stack_of([broadcast(x, shape[1:]) for x in items_along(node, shape)])

    return root if root._shape == shape else rebuilt(root, change, root._shape[-1:] == shape[-1:])


def items_along(stack: Expression, shape: Shape) -> list[Expression]:
    """What lies along the first axis of a shape that a stack broadcasts to."""
    items = [*stack._args] if stack.ndim == len(shape) else [stack]
    return items * (shape[0] // len(items))


def rebuilt(root: Expression, change: Change, keeps_rows: bool) -> Expression:
    """The same operations, on what `change` makes of each array and stack."""
    done: dict[Any, Expression] = {}

    def visit(node: Any) -> Any:
        if not isinstance(node, Expression):
            return node
        if node._form is None and node._key is None and place_of(node._args[2]) == "cuda":
            raise refusal("a view of an expression", "cuda")
        if not keeps_rows and quantises(node._form):
            raise _needs_copy(f"this view would change the blocks of a cast to {node._format}")
        identity = id(node) if node._form else (node._args[1], id(node._metadata))
        if identity not in done:
            is_operand = node._form is None or node._form is STACK
            if is_operand:
                done[identity] = change(node)
            else:
                done[identity] = combine(node._form, [*map(visit, node._args)], node._span)
        return done[identity]

    result: Expression = visit(root)
    return result


def _viewed(
    node: Expression,
    change: Callable[[Any], Any],
    rename: Callable[[Metadata], Metadata] = Metadata.without_axes,
) -> Expression:
    if node._key is None:  # in chunks
        view = change(node._args[2])
    else:
        view = view_of(*node._args[0]).replaced(lambda x: View(change(x.array), x.format))
    return with_span(leaf_of(view, node._metadata and rename(node._metadata)), node._span)


def empty(like: Expression, shape: Shape) -> Expression:
    view = View(np.empty(shape, like._format.value), like._format.decoded)
    leaf = leaf_of(view, like._metadata and like._metadata.without_axes()._replace(is_masked=False))
    leaf = with_span(leaf, like._span or span_of_format(like._format))
    return with_mask(leaf, np.False_) if like._is_masked() else leaf


def _entries(index: tuple[Any, ...], rank: int) -> list[Entry]:
    """One for each axis, and None for each new one."""
    for x in index:
        is_integer = isinstance(x, int | np.integer) and not isinstance(x, bool)
        if not (is_integer or x is None or x is ... or isinstance(x, slice)):
            raise bad_index(x)
    left = rank - sum(x is not None and x is not ... for x in index)
    if left < 0 or index.count(...) > 1:
        raise IndexError(f"too many indices for an expression with {rank} axes")
    entries: list[Entry] = []
    for x in index if ... in index else (*index, ...):
        entries += (
            [slice(None)] * left if x is ... else [int(x) if isinstance(x, np.integer) else x]
        )
    return entries


def _entries_for(shape: Shape, entries: list[Entry], whole: Shape) -> list[Entry]:
    """Those for an operand, which may lack the first axes, and is broadcast along any of 1."""
    own: list[Entry] = []
    axis, lacking = 0, len(whole) - len(shape)
    for x in entries:
        if axis >= lacking:
            is_broadcast = x is not None and shape[axis - lacking] != whole[axis]
            own.append((0 if isinstance(x, int) else slice(None)) if is_broadcast else x)
        axis += x is not None
    return own


def bad_index(entry: Any) -> IndexError:
    return IndexError(
        "an expression takes integers, slices, None, ... and one array of integers as indices, not "
        f"this {type(entry).__name__}; call .evaluate() first, or pass `where=` to a reduction"
    )


def _needs_copy(reason: str) -> ValueError:
    return ValueError(f"{reason}; call .evaluate() first")
