"""Counts of values in bins, and sums of their weights."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from genlib.api.dispatch import Along, reduce_array
from genlib.api.real_values import RealValues, as_exact
from genlib.api.selecting import MAX_GROUPS, at_least
from genlib.fusion.expression import lazy
from genlib.order.bin_tables import bin_table, unit_table
from genlib.order.counting import counter
from genlib.order.edges import Bins, Ends, bins_of_extent, bins_of_range
from genlib.order.readings import Reading, labels, read_as
from genlib.runtime.orders import named
from genlib.runtime.plans import keep, recall
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted
from genlib.storage.arrays import as_operand
from genlib.storage.foreign import backend_for
from genlib.storage.labels import Labels, combined, labels_of
from genlib.storage.masks import split_mask
from genlib.storage.shortcuts import key_for


def histogram(
    a: Any,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    *,
    density: bool = False,
    weights: Any = None,
    where: Any = True,
) -> tuple[np.ndarray, np.ndarray]:
    """The int64 counts in some bins, and their edges. NaN is left out.

    `bins` is their number, spread evenly over `range` or else over the finite values; or edges in
    order, which may be infinite. A bin holds its lower edge, and the last bin its upper one too.
    `weights` has the shape of `a`, and is summed in float64. `density` divides by the total and by
    each bin's width.

    >>> gl.histogram(np.array([0, 1, 1, np.nan, 4], ">f4"), 2)
    (array([3, 1]), array([0., 2., 4.]))
    """
    key = None
    if weights is None and where is True and type(range) is tuple and not density:
        key = key_for("histogram", [a], (bins, *range))
        if known := recall(key):
            count, table, edges = known
            return count(a, table), edges.copy()
    given, weighing, weights = weighed("histogram", a, weights, where)
    if isinstance(bins, str):
        raise TypeError(f"histogram: bins must be a number or the edges; {bins!r} is not offered")
    backend = given.backend or backend_for(weights)
    if type(bins) is int or not np.ndim(bins):
        size = _checked_count("histogram", at_least("histogram", "bins", bins, 1))
        if range is not None:
            bins = bins_of_range(size, *_range(range), given.values.format.value)
        else:  # a backend finds the extent when it computes
            bins = size if backend else bins_of_extent(size, extent(given))
    else:
        bins = Bins(_listed_edges(bins))
    if backend:
        return backend.histogram(given, weights, bins, density)  # type: ignore[no-any-return]
    counts = binned(given, weighing, bins, key)
    return bins.density(counts) if density else counts, bins.edges


def binned(
    given: RealValues, weights: Source | None, bins: Bins, key: Hashable = None
) -> np.ndarray:
    kernel, table = bin_table(bins, read_as(given.values.format))
    found = given._replace(values=labels(given.values, kernel, table))
    return _totals(found, weights, bins.size, key, table, bins.edges.copy())


def bincount(a: Any, weights: Any = None, minlength: int = 0) -> np.ndarray:
    """How often each integer from 0 up occurs, in an array of any rank; or its float64 `weights`.

    >>> gl.bincount(np.array([[0, 3], [3, 1]], ">u2"))
    array([1, 1, 0, 2])
    """
    return counted(a, weights, minlength, True)


def counted(a: Any, weights: Any, minlength: int, where: Any) -> np.ndarray:
    given, weighing, weights = weighed("bincount", a, weights, where)
    size = at_least("bincount", "minlength", minlength, 0)
    if given.values.format.value.kind not in "biu" and 0 not in given.values.shape:
        raise TypeError(f"bincount counts integers, not {given.values.format}")
    if backend := given.backend or backend_for(weights):
        return backend.bincount(given, weights, _checked_count("bincount", size))  # type: ignore[no-any-return]
    if _has_any(given):
        values = a if type(a) is np.ndarray else given.values
        low, high = map(int, reduce_array("minmax", values, None, False, where=given.keep))
        if low < 0:
            raise ValueError(f"bincount: the values must not be negative, but the least is {low}")
        size = max(size, high + 1)
    key = key_for("bincount", [a], (size,)) if weights is None and where is True else None
    if known := recall(key):
        counts: np.ndarray = known[0](a)
        return counts
    if size and weights is not None and given.keep is not True:  # a masked label may be too large
        given = given._replace(values=labels(given.values, "even_bin", unit_table(size)))
    return _totals(given, weighing, _checked_count("bincount", size), key)


def weighed(name: str, a: Any, weights: Any, where: Any) -> tuple[RealValues, Source | None, Any]:
    """The values; and the weights without any mask, as a source and as they were given."""
    if weights is None:
        return RealValues.of(name, a, where), None, None
    numbers, mask = split_mask(weights)
    source, shape = as_operand(numbers, name), RealValues.of(name, a, True).values.shape
    if source.format.value.kind == "c":
        raise TypeError(f"{name}: weights must be real; count each part of them alone")
    if source.shape != shape:
        raise ValueError(f"{name}: weights have shape {source.shape}, but the values have {shape}")
    combined(name, [Labels(dims=(labels_of(x, name) or Labels()).dims) for x in (a, weights)])
    return RealValues.of(name, a, where, mask), source, numbers


def _totals(
    given: RealValues, weights: Source | None, size: int, key: Hashable, *kept: np.ndarray
) -> np.ndarray:
    """The values are labels. What counts them is left under any `key`, with the `kept` arrays."""
    if not size or 0 in given.values.shape:
        return np.zeros(size, np.int64 if weights is None else np.float64)
    if weights is None:
        reading = Reading.of(given.values.shape, given.sources, named("int32"))
        count, arrays, nbytes = counter(reading, size)
        if key is not None:
            keep(key, (count, *kept), nbytes + sum(each.nbytes for each in kept))
        return count(*arrays)
    weights, by = (
        x if x.shape else View(converted(x, x.format).reshape(1), x.format)
        for x in (weights, given.values)
    )
    along = Along(None, "grouped", size, by=by)
    sums: np.ndarray = reduce_array("sum", weights, along, False, None, "f8", where=given.keep)
    return sums


def _has_any(given: RealValues) -> bool:
    return 0 not in given.values.shape and (given.keep is True or not given.is_empty())


def _checked_count(name: str, count: int) -> int:
    if count > MAX_GROUPS:
        raise ValueError(f"{name}: there may be {MAX_GROUPS} bins, not {count}")
    return count


def extent(given: RealValues) -> Ends | None:
    """Of the finite values, if there are any."""
    if not _has_any(given):
        return None
    low, high = (
        x.item() for x in reduce_array("minmax", given.values, None, False, where=given.keep)
    )
    if not (math.isfinite(low) and math.isfinite(high)):
        return extent(given._replace(keep=np.isfinite(lazy(given.numbers)) & given.keep))
    return low, high


def _range(given: Any) -> Ends:
    is_row = isinstance(given, tuple | list)  # whose integers stay so, even beside a float
    if (len(given) == 2) if is_row else (np.shape(given) == (2,)):
        ends = given if is_row else as_exact(given, "histogram", "range")
        low, high = map(_end_of_range, ends)
        if -sys.float_info.max <= low <= high <= sys.float_info.max:
            return low, high
    raise ValueError(f"histogram: range must be two finite numbers in order, not {given!r}")


def _end_of_range(given: Any) -> float:
    """It is NaN if it is not one number."""
    if type(given) in (int, float):
        return given  # type: ignore[no-any-return]
    number = as_exact(given, "histogram", "range")
    return math.nan if number.ndim else number.item()


def _listed_edges(bins: Any) -> np.ndarray:
    shape = np.shape(bins)
    if len(shape) != 1 or shape[0] < 2:
        raise ValueError(
            f"histogram: bins must be a row of two or more edges, not of shape {shape}"
        )
    _checked_count("histogram", shape[0] - 1)
    edges = as_exact(bins, "histogram", "bins")
    with np.errstate(invalid="ignore"):  # which NaN among objects would raise
        is_in_order = edges[:-1] <= edges[1:]
    for n in np.flatnonzero(~is_in_order)[:1]:
        raise ValueError(f"histogram: bins must increase, but {edges[n + 1]} follows {edges[n]}")
    return edges
