"""Lines labels and weights up with the axes that they belong to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted
from genlib.storage.arrays import Chunked, as_source
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.labels import Labels, combined, labels_of
from genlib.storage.masks import split_mask


def axes_of(whole: Shape, axis: Any) -> Sequence[int]:
    return range(len(whole)) if axis is None else normalize_axis_tuple(axis, len(whole))


def check_dims(operation: str, array: Any, other: Any, axes: Sequence[int], rank: int) -> None:
    """`other` lies along these axes of `array`, so their names must agree. Units need not."""
    own, others = (labels_of(x, operation) or Labels() for x in (array, other))
    names = (*[None] * rank, *own.dims)[len(own.dims) :]
    combined(operation, [Labels(dims=tuple(names[n] for n in axes)), Labels(dims=others.dims)])


def along_axes(source: Source, whole: Shape, axes: Sequence[int]) -> Source:
    """What has the shape of some axes, in any order, made to broadcast with the whole."""
    if list(axes) == list(range(len(whole) - len(axes), len(whole))):
        return source
    if isinstance(source, Chunked):
        return Chunked(_spread(source.given, whole, axes), "a reduction")
    if source.stacked:  # whose axes cannot move
        source = View(converted(source, source.format), source.format)

    def moved(view: View) -> View:
        if not view.shape:
            return view
        return View(_spread(np.broadcast_to(view.array, source.shape), whole, axes), view.format)

    spread = source.replaced(moved)
    spread.shape = tuple(extent if n in axes else 1 for n, extent in enumerate(whole))
    return spread


def as_weights(a: Any, weights: Any, axis: Any) -> tuple[Any, np.dtype[Any]]:
    """Weights that broadcast as NumPy's `average` means them, and the type of its result."""
    numbers, mask = split_mask(weights)
    values, given = map(_weighed, (split_mask(a)[0], numbers))
    types = [values.format.value, given.format.value]
    dtype = np.result_type(*types, np.float64 if types[0].kind in "biu" else np.float32)
    whole = values.shape
    if given.shape != whole and axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = axes_of(whole, None if given.shape == whole else axis)
    if given.shape != whole and given.shape != tuple(whole[n] for n in axes):
        raise ValueError(f"weights of shape {given.shape} do not fit the axes {axis} of {whole}")
    check_dims("average", a, weights, axes, len(whole))
    if kind_of(given) == "cuda":
        return given.spread(whole, axes), dtype
    if isinstance(given, Chunked):
        return _spread(weights, whole, axes), dtype
    if mask is None:
        return along_axes(given, whole, axes), dtype
    return _spread(np.ma.array(given.arrays[0], mask=mask), whole, axes), dtype


def _weighed(given: Any) -> Any:
    if (kind := kind_of(given)) == "cuda":
        return backend_for(given).values_of(given, "average")
    return Chunked(given, "average") if kind == "dask" else as_source(given, "average")


def _spread(array: Any, whole: Shape, axes: Sequence[int]) -> Any:
    index = tuple(slice(None) if n in axes else None for n in range(len(whole)))
    return array.transpose(np.argsort(axes).tolist())[index] if whole else array
