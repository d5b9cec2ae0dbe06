"""Exact medians and quantiles. The input is never copied or changed.

`axis`, `out`, `keepdims` and `where` are as for the reductions. `overwrite_input` has no effect.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from genlib.api.dispatch import Axis, as_axis, by_names, is_traced, names_axes, pending
from genlib.api.real_values import RealValues, as_doubles, mean_format, result_shapes
from genlib.order.quantile_methods import METHODS
from genlib.order.readings import read_as
from genlib.order.slices import Statistic, find
from genlib.runtime.errors import warn
from genlib.runtime.orders import Format, named
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.plans import keep, recall
from genlib.runtime.requests import may_overflow, wrong_out
from genlib.runtime.sources import View, gather
from genlib.runtime.writing import check_fits, write
from genlib.storage.arrays import as_target
from genlib.storage.labels import check_labels
from genlib.storage.masks import is_numpy_masked
from genlib.storage.shortcuts import key_for


class Quantiles(NamedTuple):
    """A call that has been checked, for a backend."""

    name: str
    q: np.ndarray  # fractions or percentages, as the name says
    method: str
    final: Format
    hides: bool  # whether a slice with nothing left is masked


def median(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """The middle element, or the mean of the middle two. Its type is `mean`'s. NaN propagates.

    >>> gl.median(np.array([[1, 9], [4, 2], [3, 5]], ">i2"), axis=0)
    array([3., 5.])
    """
    return _quantiles("median", a, 0.5, axis, "linear", out, keepdims, where)


def nanmedian(
    a: Any,
    axis: Axis = None,
    *,
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """As `median`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanmedian([1, np.nan, 4])
    np.float64(2.5)
    """
    return _quantiles("nanmedian", a, 0.5, axis, "linear", out, keepdims, where)


def quantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """The values at the fractions `q` of the way through the sorted elements. NaN propagates.

    The axes of `q` come first in the result. `method` is any of NumPy's. One that picks an element
    returns it in its own type.

    >>> gl.quantile(np.array([-128, 127], "i1"), [0, 0.75])
    array([-128.  ,   63.25])
    """
    return _quantiles("quantile", a, q, axis, method, out, keepdims, where)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """As `quantile`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanquantile([1, np.nan, 5], 0.25)
    np.float64(2.0)
    """
    return _quantiles("nanquantile", a, q, axis, method, out, keepdims, where)


def percentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """As `quantile`, with `q` from 0 to 100. Ranks come from the exact `q / 100`.

    >>> gl.percentile([10, 40, 20, 30], 99, method="lower")
    np.int64(30)
    """
    return _quantiles("percentile", a, q, axis, method, out, keepdims, where)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    out: Any = None,
    keepdims: bool = False,
    where: Any = True,
    overwrite_input: bool = False,
) -> Any:
    """As `percentile`, skipping NaN. With nothing left it warns and gives NaN.

    >>> gl.nanpercentile([1, np.nan, 5], 75)
    np.float64(4.0)
    """
    return _quantiles("nanpercentile", a, q, axis, method, out, keepdims, where)


def _quantiles(
    name: str, a: Any, q: Any, axis: Any, method: str, out: Any, keepdims: bool, where: Any
) -> Any:
    key = None
    if out is None and where is True:
        options = axis, method, keepdims, type(q) is list, *(q if type(q) is list else [q])
        key = key_for(name, [a], options)
        if answer := recall(key):
            return answer(a)
    if names_axes(axis):

        def by_position(values: Any, *, axis: Any, where: Any) -> Any:
            return _quantiles(name, values, q, axis, method, None, keepdims, where)

        leading = {name.removeprefix("nan"): as_doubles(q, name, "q")} if np.ndim(q) else {}
        return by_names(name, by_position, [a], axis, where, out, leading)
    if is_traced(a) or is_traced(where):

        def run(values: Any, mask: Any, target: Any) -> Any:
            return _quantiles(name, values, q, axis, method, target, keepdims, mask)

        return pending([a, where], out, run)
    if not (isinstance(method, str) and method in METHODS):
        raise ValueError(f"{name}: {method!r} is not a method; use one of {', '.join(METHODS)}")
    q, given, axis = _checked_q(name, q), RealValues.of(name, a, where), as_axis(axis)
    dtype, picks = given.values.format, METHODS[method].picks
    to, final = read_as(dtype), dtype.decoded if picks else mean_format(dtype)
    reduced, kept, shape = result_shapes(given.values.shape, axis, keepdims)
    if backend := given.backend:
        asked = Quantiles(name, q, method, final, is_numpy_masked(a))
        return backend.quantiles(asked, given, reduced, keepdims, out)
    shape, rows = q.shape + shape, (q.size, *kept)

    hides = is_numpy_masked(a) and (out is None or hasattr(out, "mask"))
    target = None if out is None else _target(name, a, out.data if hides else out, shape)
    is_empty = 0 in given.values.shape
    needs_elements = final.value.kind != "f" and not hides
    if needs_elements and (is_empty or given.keep is not True) and given.is_empty(axis).any():
        raise nothing_to_pick(name)
    results, sources = _landing(target, rows, final, given), given.sources
    settings = settings_for(name, method, q)
    status, program = 0, None
    if is_empty and 0 not in rows:
        status, nothing = 1, np.array(np.nan if final.value.kind == "f" else 0.0)
        write(results, View(nothing, named("float64")))
    elif 0 not in rows:
        statistic = Statistic("quantile", to, ((to if picks else named("float64"), final),))
        status, program = find(statistic, settings, sources, reduced, [results])
    if key is not None and program is not None:
        keep(key, _answerer(name, program.run, settings, shape, final), program.nbytes)
    if target is not None and not np.may_share_memory(target.array, results.array):
        found = View(results.array.reshape(shape), final)
        if may_overflow(final, target.format):
            check_fits(found, target.format)
        write(target, found)
    if not hides:
        if status:
            warn_of_empty(name)
        return results.array.reshape(shape)[()] if out is None else out
    mask = np.broadcast_to(given.is_empty(axis, keepdims), shape).copy()
    if out is None:
        return np.ma.array(results.array.reshape(shape), mask=mask)[()]
    out.mask = mask
    return out


def nothing_to_pick(name: str) -> ValueError:
    return ValueError(f"{name}: a slice has no element to pick, and integers have no NaN")


def settings_for(name: str, method: str, q: np.ndarray) -> np.ndarray:
    skips_nan, in_percent = name.startswith("nan"), name.endswith("percentile")
    return METHODS[method].settings(q.reshape(-1), skips_nan, in_percent)


def _checked_q(name: str, q: Any) -> np.ndarray:
    given, whole = as_doubles(q, name, "q"), 100 if name.endswith("percentile") else 1
    for stray in given[~((given >= 0) & (given <= whole))][:1]:
        raise ValueError(f"{name}: q must be from 0 to {whole}, not {stray}")
    return given.copy()  # a graph may keep it


def _target(name: str, a: Any, out: Any, shape: Shape) -> View:
    check_labels(name, [a, out])
    target = as_target(out, name, "out")
    if target.shape != shape:
        raise wrong_out(name, target.shape, shape)
    return target


def _landing(target: View | None, rows: Shape, final: Format, given: RealValues) -> View:
    """`target` with a row for each quantile, if results can go straight there; else new memory."""
    if type(target) is View and not (
        may_overflow(final, target.format)
        or any(overlaps(target.array, x) for x in gather(given.sources)[0])
    ):
        with contextlib.suppress(ValueError):
            return View(target.array.reshape(rows, copy=False), target.format)
    return View(np.empty(rows, final.value), final)


def _answerer(
    name: str, run: Callable[..., int], settings: np.ndarray, shape: Shape, final: Format
) -> Callable[[np.ndarray], Any]:
    def answer(a: np.ndarray) -> Any:
        results = np.empty(shape, final.value)
        if run(a, results, settings):
            warn_of_empty(name)
        return results[()]

    return answer


def warn_of_empty(name: str) -> None:
    skips_nan = name.startswith("nan")
    warn("All-NaN slice encountered" if skips_nan else "Mean of empty slice.", RuntimeWarning)
