"""The built-in reductions that need more than their declarations say."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.arrays.places import needs_sizes
from genlib.arrays.sources import as_source
from genlib.operations.protocol import Task
from genlib.operations.reductions import Reduce
from genlib.runtime.format import named
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import Source, View
from genlib.traversals.folds.requests import Request
from genlib.traversals.maps.writing import converted, write
from genlib.traversals.over import Missing, axis_numbers, is_nan

_EXACT = 2**53  # float64 has every integer up to this


@dataclass(frozen=True)
class Stats:
    """What `stats` returns. Each field is a scalar, or an array if some axes are kept."""

    count: Any
    nan_count: Any
    inf_count: Any
    min: Any
    max: Any
    sum: Any
    mean: Any
    std: Any


class Summarise(Reduce):
    """Integers have no NaN, so where one of them may be missing, they are given as floats."""

    def request(self, task: Task) -> Request:
        request = super().request(task)
        terms = request.terms and request.terms._replace(allows_empty=True)
        return request._replace(terms=terms) if task.over.missing else request

    def presented(self, task: Task, results: Any) -> Stats:
        count, nans, infs, low, high, total, *moments = results
        min_count, fill, *_ = task.over.missing or Missing()
        is_filled = task.allows_empty or not is_nan(fill) or low.dtype.kind == "f"
        if not is_filled and _may_lack(task, count, least := max(min_count, 1)):
            low, high = (_nan_where_short(x, count, least) for x in (low, high))
            total = _nan_where_short(total, count, least) if min_count else total
        return Stats(count, nans, infs, low, high, total, *moments)


def _may_lack(task: Task, count: Any, least: int) -> bool:
    if isinstance(count, np.integer | np.ndarray):
        return bool((count < least).any())
    if math.isnan(size := math.prod(task.whole)):
        raise needs_sizes("stats of integers")
    return bool(task.keep or task.labels) or least > 1 or not (size or 0 in task.shape)


def _nan_where_short(integers: Any, count: Any, least: int) -> Any:
    if isinstance(count, np.integer | np.ndarray):
        return np.where(count >= least, integers, np.nan)[()]
    # Off the host the type must be known before the values, and so be able to hold them.
    builders = imported("genlib.fusion.builders")
    is_known, values = builders.lazy(count) >= least, builders.lazy(integers)
    if values.dtype.itemsize == 8:
        lowest = -_EXACT * (values.dtype.kind == "i")
        values = builders.checked(np.where(is_known, values, 0), lowest, _EXACT, "extreme")
    return np.where(is_known, values.astype(np.float64), np.nan).evaluate()  # type: ignore[attr-defined]


class Average(Reduce):
    weights = "weights"

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        return [as_source(x, name) for name, x in arguments.items()]

    def weights_axes(self, name: str, shape: Shape, whole: Shape, axis: Any) -> Sequence[int]:
        if shape != whole and axis is None:
            raise TypeError(f"{name}: Axis must be specified when shapes of a and weights differ.")
        axes = axis_numbers(name, None if shape == whole else axis, len(whole))
        if shape != tuple(whole[n] for n in axes):
            raise ValueError(
                f"{name}: weights of shape {shape} do not fit the axes {axis} of {whole}"
            )
        return axes

    def request(self, task: Task) -> Request:
        values, weights = (x.format.value for x in task.sources)
        dtype = np.result_type(values, weights, np.float64 if values.kind in "biu" else np.float32)
        return super().request(task)._replace(dtype=named(dtype.name), failure=ZeroDivisionError)


class RunningSum(Reduce):
    def on_host(self, task: Task) -> Outcome:
        """If no view makes a vector, the values are copied to where the sums will be."""
        if not task.over.is_flat:
            return super().on_host(task)
        (source,), size, whole = task.sources, math.prod(task.whole), task.whole
        task = task._replace(over=task.over.of_vector())
        if task.keep:
            mask = np.broadcast_to(converted(task.keep, named("bool")), whole)
            task = task._replace(keep=View(mask.reshape(-1), named("bool")))
        if len(whole) == 1:
            return super().on_host(task)
        with contextlib.suppress(ValueError):
            if type(source) is View:
                source = View(source.array.reshape(-1, copy=False), source.format)
        if len(source.shape) == 1:
            return super().on_host(task._replace(sources=[source]))
        natural = named(self.reduction.results(source.format.decoded.name)[0].type)
        final = (self.dtype or natural).decoded
        (target,) = task.outs or [View(np.empty(size, final.value), final)]
        is_roomy = target.format.numpy is not None and np.can_cast(
            natural.value, target.format.value
        )
        if is_roomy and target.shape == (size,):
            write(View(target.array.reshape(whole), target.format), source)
            vector = target
        else:
            vector = View(
                converted(source, source.format.decoded).reshape(-1), source.format.decoded
            )
        super().on_host(task._replace(sources=[vector], outs=[target]))
        return Outcome(None if task.outs else target.array)
