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
from genlib.traversals.over import axis_numbers
from genlib.traversals.windows import FlatPrefixes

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
    def presented(self, task: Task, results: Any) -> Stats:
        """Integers have no NaN, so where something may be missing, the extremes are floats."""
        count, nans, infs, low, high, *moments = results
        if not (task.allows_empty or task.over.missing) and _may_lack_integers(task, count, low):
            low, high = (_nan_where_empty(x, count) for x in (low, high))
        return Stats(count, nans, infs, low, high, *moments)


def _may_lack_integers(task: Task, count: Any, low: Any) -> bool:
    if isinstance(count, np.integer | np.ndarray):
        return low.dtype.kind != "f" and not count.all()
    if task.sources[0].format.value.kind == "f":
        return False
    if math.isnan(size := math.prod(task.whole)):
        raise needs_sizes("stats of integers")
    return task.keep is not None or not (size or 0 in task.shape)


def _nan_where_empty(extremes: Any, count: Any) -> Any:
    if isinstance(count, np.integer | np.ndarray):
        return np.where(count > 0, extremes, np.nan)[()]
    # Off the host the type must be known before the values, and so be able to hold them.
    builders = imported("genlib.fusion.builders")
    has_any = builders.lazy(count) > 0
    values = builders.lazy(extremes)
    if values.dtype.itemsize == 8:
        least = -_EXACT * (values.dtype.kind == "i")
        values = builders.checked(np.where(has_any, values, 0), least, _EXACT, "extreme")
    return np.where(has_any, values.astype(np.float64), np.nan).evaluate()  # type: ignore[attr-defined]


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
        if not isinstance(task.over, FlatPrefixes):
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
