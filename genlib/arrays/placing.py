"""Moves an operand's axes to their places among more, so that it broadcasts with the whole."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime.sources import Elsewhere, Source, View
from genlib.traversals.maps.writing import converted


def spread(array: Any, axes: Sequence[int] | None, rank: int) -> Any:
    """For anything that is indexed and transposed as an ndarray is. It may lack the first axes."""
    own = list(axes or ())[len(axes or ()) - array.ndim :]
    if axes is None or _are_last(own, rank):
        return array
    index = tuple(slice(None) if n in own else None for n in range(rank))
    return array.transpose(np.argsort(own).tolist())[index]


def placed(source: Source, axes: Sequence[int], rank: int) -> Source:
    if _are_last(axes, rank):
        return source
    if isinstance(source, Elsewhere):
        moved: Source = copy.copy(source)
        moved.axes = axes  # type: ignore[attr-defined]
    else:
        if source.stacked:  # whose axes cannot move
            source = View(converted(source, source.format), source.format)
        moved = source.replaced(lambda view: _placed_view(view, source.shape, axes, rank))
    extents = dict(zip(axes, source.shape, strict=True))
    moved.shape = tuple(extents.get(n, 1) for n in range(rank))
    return moved


def _are_last(axes: Sequence[int], rank: int) -> bool:
    return list(axes) == list(range(rank - len(axes), rank))


def _placed_view(view: View, shape: tuple[int, ...], axes: Sequence[int], rank: int) -> View:
    if not view.shape:
        return view
    return View(spread(np.broadcast_to(view.array, shape), axes, rank), view.format)
