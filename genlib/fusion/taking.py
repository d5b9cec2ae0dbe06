"""Indexes an expression by an array of integers, by doing that to each array that it reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.arrays.metadata import Metadata
from genlib.arrays.sources import as_elements
from genlib.arrays.unwrapping import unmasked
from genlib.fusion import views
from genlib.fusion.builders import leaf_of, stack_of, with_span
from genlib.fusion.expression import Expression
from genlib.fusion.formulas import view_of
from genlib.fusion.structure import STACK
from genlib.runtime.format import named
from genlib.runtime.guard import imported
from genlib.runtime.taken import taken
from genlib.traversals.maps.writing import converted


class InRange:
    """Indices are read where they lie, so they are checked again whenever they are used."""

    def __init__(self, indices: np.ndarray, extent: int) -> None:
        self.indices, self.extent = indices, extent

    def __call__(self) -> None:
        for index in map(int, imported("genlib").minmax(self.indices) if self.indices.size else ()):
            if not -self.extent <= index < self.extent:
                raise IndexError(
                    f"take: `indices` has {index}, which is out of range for {self.extent} elements"
                )


def take(root: Expression, given: Any, axis: int | None) -> Expression:
    """With no axis, the elements count in C order."""
    values, _, own = unmasked(given, "take: `indices`")
    indices = _integers(values)
    (check := InRange(indices, root.size if axis is None else root.shape[axis]))()
    if axis is not None:
        return _taken(root, axis, [indices], own, check)
    try:
        flat = root.reshape(-1)
    except ValueError:
        places = np.unravel_index(indices.astype(np.int64) % max(root.size, 1), root.shape)
        return _taken(root, 0, [*map(np.asarray, places)], own, check)
    return _taken(flat, 0, [indices], own, check)


def indexed_by_array(root: Expression, index: tuple[Any, ...], at: int) -> Expression:
    """As NumPy does, where entry number `at` is the only array."""
    given = index[at]
    dtype = np.asarray(given or 0).dtype if type(given) is list else getattr(given, "dtype", None)
    if getattr(dtype, "kind", "i") not in "iu":
        raise views.bad_index(given)
    sliced = views.indexed(root, (*index[:at], slice(None), *index[at + 1 :]))
    stays = [x is None or isinstance(x, slice) for x in index]
    is_late = any(x is ... for x in index[:at])
    axis = sliced.ndim - 1 - sum(stays[at + 1 :]) if is_late else sum(stays[:at])
    result = take(sliced, given, axis)
    # Integers count as arrays too. If anything parts those, the array's axes come first.
    numbers = [n for n, x in enumerate(index) if not (stays[n] or x is ...)]
    if numbers[-1] - numbers[0] < len(numbers):
        return result
    added = range(axis, axis + result.ndim - sliced.ndim + 1)
    return result.transpose([*added, *(n for n in range(result.ndim) if n not in added)])


def _integers(given: Any) -> np.ndarray:
    """In place, unless they are of a type or byte order that the kernel does not read."""
    view = as_elements(given, "take: `indices`")
    if 0 in view.shape:
        return np.empty(view.shape, np.int64)
    if view.format.value.kind not in "iu":
        raise TypeError(f"take: `indices` must be integers, not {view.format.value}")
    native = named(view.format.value.name)
    return view.array.view() if view.format is native else converted(view, native)


def _taken(
    root: Expression, axis: int, indices: Sequence[np.ndarray], own: Metadata | None, check: InRange
) -> Expression:
    whole, end, added = root.shape, axis + len(indices), indices[0].shape
    shape = (*whole[:axis], *added, *whole[end:])
    if 0 in shape:
        return views.empty(root, shape)

    def of_stack(node: Expression) -> Expression:
        items = [views.broadcast(x, whole[1:]) for x in views.items_along(node, whole)]
        if axis:
            return stack_of([_taken(x, axis - 1, indices, own, check) for x in items])
        return _picked(items, indices, check)

    def change(node: Expression) -> Expression:
        if node._form is STACK:
            return of_stack(node)
        metadata = (node._metadata or Metadata()).spliced(len(whole), axis, end, own, len(added))
        if node._key is None:
            view = _of_chunks(node._args[2], whole, axis, indices[0])
        else:
            view = taken(view_of(*node._args[0]).viewed(whole, lambda x: x), axis, indices)
            metadata = metadata._replace(checks=(*metadata.checks, check))
        return with_span(leaf_of(view, metadata), node._span)

    return views.rebuilt(root, change, keeps_rows=end < len(whole))


def _picked(
    items: Sequence[Expression], indices: Sequence[np.ndarray], check: InRange
) -> Expression:
    """Along a stack's own axis, the indices are read now."""
    if indices[0].ndim:
        return stack_of([_picked(items, row, check) for row in zip(*indices, strict=True)])
    item, inner = items[int(indices[0])], [np.asarray(x) for x in indices[1:]]
    return _taken(item, 0, inner, None, check) if inner else item


def _of_chunks(array: Any, whole: tuple[int, ...], axis: int, indices: np.ndarray) -> Any:
    index: Any = *[slice(None)] * axis, indices.reshape(-1).astype(int)
    flat = np.broadcast_to(array, whole)[index]
    if indices.ndim == 1:
        return flat
    return flat.reshape(*whole[:axis], *indices.shape, *whole[axis + 1 :])
