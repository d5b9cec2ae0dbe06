"""The argument of an order statistic or a histogram: real values, and which of them count."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.api.dispatch import Axis, reduce_array
from genlib.order.edges import WHOLE_DOUBLES, exact_array
from genlib.runtime import registry
from genlib.runtime.errors import unsupported
from genlib.runtime.guard import imported
from genlib.runtime.orders import Format, named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source
from genlib.runtime.writing import converted
from genlib.storage.arrays import as_operand, as_source
from genlib.storage.foreign import backend_for
from genlib.storage.masks import split_mask


class RealValues(NamedTuple):
    values: Source
    keep: Any  # an array or expression, or True
    numbers: Any  # the values, as they were given but for any mask

    @classmethod
    def of(cls, name: str, a: Any, where: Any, *other_masks: Any) -> RealValues:
        numbers, mask = (a, None) if type(a) is np.ndarray else split_mask(a)
        values, masks, keep = as_real(as_operand(numbers, name), name), (mask, *other_masks), None
        if where is not True or any(each is not None for each in masks):
            keep = imported("genlib.api.selecting").keep_mask(name, values.shape, where, masks, [a])
        return cls(values, True if keep is None else keep, numbers)

    @property
    def backend(self) -> Any:
        """Dask's, if the values or the mask are chunked."""
        return backend_for(self.numbers, self.keep)

    @property
    def sources(self) -> list[Source]:
        return [self.values, *([] if self.keep is True else [as_source(self.keep, "where")])]

    def is_empty(self, axis: Axis = None, keepdims: bool = False) -> Any:
        """Which slices have no element left."""
        everywhere = np.broadcast_to(True, self.values.shape)
        return ~reduce_array("any", everywhere, axis, keepdims, where=self.keep)


def as_real(given: Any, name: str) -> Source:
    source = as_source(given, name)
    if source.format.value.kind == "c":
        raise unsupported(name, f"{source.format.name}, which has no order", ["every real format"])
    return source


def as_doubles(given: Any, name: str, keyword: str) -> np.ndarray:
    return converted(_as_numbers(given, name, keyword), named("float64"))


def as_exact(given: Any, name: str, keyword: str) -> np.ndarray:
    """As `as_doubles`, but that integers stay so, even those of a list that has floats too."""
    if isinstance(given, list | tuple) and any(map(_is_large_integer, given)):
        numbers = [x if type(x) is int else as_exact(x, name, keyword).item() for x in given]
        if any(type(x) is int and abs(x) > sys.float_info.max for x in numbers):
            raise ValueError(f"{name}: {keyword} has an integer beyond the range of float64")
        return exact_array(numbers)
    source = _as_numbers(given, name, keyword)
    is_integer = source.format.value.kind in "iu"
    return converted(source, source.format.decoded if is_integer else named("float64"))


def _is_large_integer(number: Any) -> bool:
    return isinstance(number, int | np.integer) and abs(int(number)) > WHOLE_DOUBLES


def _as_numbers(given: Any, name: str, keyword: str) -> Source:
    try:
        return as_real(given, name)
    except TypeError:
        raise TypeError(f"{name}: {keyword} must be real numbers, not {given!r}") from None


def mean_format(dtype: Format) -> Format:
    return named(registry.built_in().reductions["mean"].results(dtype.decoded.name)[0].type)


def result_shapes(
    whole: Shape, axis: int | Shape | None, keepdims: bool
) -> tuple[Shape, Shape, Shape]:
    """The reduced axes, and a result's shape: with those axes kept, and as it is returned."""
    is_every_axis = axis is None or (not whole and axis in (0, -1))
    reduced = normalize_axis_tuple(range(len(whole)) if is_every_axis else axis, len(whole))  # type: ignore[arg-type]
    kept = tuple(1 if n in reduced else extent for n, extent in enumerate(whole))
    return reduced, kept, tuple(x for n, x in enumerate(kept) if keepdims or n not in reduced)
