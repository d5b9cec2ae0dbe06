"""Copies between listed positions, once every index has been checked."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sized
from typing import Any

import numpy as np

from genlib.arrays.sources import as_elements, has_memory
from genlib.runtime import registry
from genlib.runtime.format import named
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Axis, arrange
from genlib.runtime.planning.program import Nest, Operand, assemble
from genlib.runtime.planning.staging import TileSteps
from genlib.runtime.sources import View
from genlib.traversals.folds.reducing import reduce
from genlib.traversals.folds.requests import Request
from genlib.traversals.maps.writing import copy_of

_TILE = 1024


def copy_indexed(target: np.ndarray, to: Any, source: np.ndarray, origins: Any) -> int:
    lists = _paired((to, origins), (target.size, source.size))
    count = len(lists[0].array)
    if not count:
        return 0
    extremes = Request(registry.built_in().reductions["minmax"])
    for indices, array in zip(lists, (target, source), strict=True):
        for extreme in reduce(extremes, [indices]):
            _checked(extreme, array.size)
    lists = [copy_of(view) if overlaps(view.array, target) else view for view in lists]

    steps = tuple(view.array.strides[0] for view in lists)
    nest = Nest([Axis(1, (0, 0)), Axis(count, steps)], 0, 1, 1, min(count, _TILE))
    body, stored = TileSteps(nest), (nest.place(n, n, 0) for n in (0, 1))
    places = [body.fetch(view.stream((count,), named("int64")), stored) for view in lists]
    kernel = registry.movers(target.itemsize).kernel("move", "indexed")
    body.add(kernel, *places, *(Operand(n, 0, 0, 0) for n in range(2, 6)))
    arrays = (lists[0].array, lists[1].array, target, source, _layout(target), _layout(source))
    if assemble(nest, body.steps).run(*arrays):
        raise IndexError("the indices changed while they were being used")
    return count


def _layout(array: np.ndarray) -> np.ndarray:
    """The size, then each axis's extent and stride from the innermost out, as the kernel reads."""
    axes, _ = arrange(array.shape, [array.strides], range(array.ndim, 0, -1))
    words = [word for axis in reversed(axes) for word in (axis.extent, axis.strides[0])]
    return np.array([array.size, *words, 1, 0], np.int64)


def _paired(given: tuple[Any, Any], sizes: tuple[int, int]) -> list[View]:
    """The two lists as integer vectors of one length. Either iterable may be endless."""
    known = [_as_vector(indices) if has_memory(indices) else None for indices in given]
    lengths = [len(indices) for indices in given if isinstance(indices, Sized)]
    if not lengths:
        flat = itertools.chain.from_iterable(zip(*given, strict=False))
        pairs = np.fromiter(map(_checked, flat, itertools.cycle(sizes)), np.int64)
        return [View(pairs[n::2], named("int64")) for n in (0, 1)]
    vectors = [
        vector or View(_gather(itertools.islice(indices, min(lengths))), named("int64"))
        for vector, indices in zip(known, given, strict=True)
    ]
    count = min(len(view.array) for view in vectors)
    return [View(view.array[:count], view.format) for view in vectors]


def _as_vector(indices: Any) -> View:
    view = as_elements(indices, "copy_indexed")
    array, dtype = view.array, view.format
    if array.ndim != 1:
        raise ValueError(f"copy_indexed: indices must be 1-D, not of shape {array.shape}")
    if dtype.value.kind not in "iu" and array.size:
        raise TypeError(f"copy_indexed: indices must be integers, not {dtype.name}")
    return view


def _gather(indices: Any) -> np.ndarray:
    try:
        return np.fromiter(map(operator.index, indices), np.int64)
    except OverflowError:
        raise IndexError("an index is out of range: it does not fit in 64 bits") from None


def _checked(index: Any, size: int) -> int:
    if not -size <= operator.index(index) < size:
        raise IndexError(f"index {index} is out of range for {size} elements")
    return operator.index(index)
