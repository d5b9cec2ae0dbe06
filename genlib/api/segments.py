"""Any reduction by groups, over a moving window, or as running results."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from genlib.api import reductions, summaries
from genlib.api.dispatch import Along, Axis
from genlib.fusion.expression import lazy
from genlib.runtime import registry
from genlib.runtime.orders import named
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted, write
from genlib.storage.arrays import as_source, as_target
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.formats import resolve
from genlib.storage.masks import split_mask

Operation = Callable[..., Any]


def grouped(
    op: Operation,
    *args: Any,
    by: Any,
    axis: Axis = None,
    size: int | None = None,
    fill_value: Any = None,
    min_count: int = 0,
    **options: Any,
) -> Any:
    """`op` of the elements with each label. The groups take the place of the first reduced axis.

    `by` holds integers, in the shape of the reduced axes; a negative one is skipped. `size`
    defaults to the largest plus one. A group with no result, or with fewer than `min_count`
    elements, gives `fill_value`, or else NaN. `options` are the keywords of `op`.

    >>> gl.grouped(gl.mean, [4, 6, 1, 9], by=[0, 0, 2, -1])
    array([ 5., nan,  1.])
    """
    along = Along(axis, "grouped", size, None, False, min_count, fill_value, by=by)
    return _apply(op, args, along, options)


def rolling(
    op: Operation,
    *args: Any,
    window: int,
    axis: int | str = -1,
    center: bool = False,
    min_count: int = 0,
    fill_value: Any = None,
    **options: Any,
) -> Any:
    """`op` of the `window` elements that end at each one, or are centred on it.

    A window is cut short at the edges. The time does not depend on its length, and a value that
    has left it leaves no trace. `min_count`, `fill_value` and `options` are as for `grouped`.

    >>> gl.rolling(gl.sum, [1e20, 1, 2, 3], window=2)[2:]
    array([3., 5.])
    """
    along = Along(axis, "rolling", None, window, bool(center), min_count, fill_value)
    return _apply(op, args, along, options)


def cumulative(
    op: Operation,
    *args: Any,
    axis: int | str = -1,
    min_count: int = 0,
    fill_value: Any = None,
    **options: Any,
) -> Any:
    """`op` of each element and all before it. The other arguments are as for `grouped`.

    >>> gl.cumulative(gl.argmax, [3, 1, 4, 1])
    array([0, 0, 2, 2])
    """
    return _apply(
        op, args, Along(axis, "cumulative", min_count=min_count, fill_value=fill_value), options
    )


def cumsum(a: Any, axis: int | str | None = None, *, dtype: Any = None, out: Any = None) -> Any:
    """Running sums, each as accurate as `sum`. With no axis, they run over `a` in C order.

    >>> gl.cumsum(np.array([[200, 200], [200, 200]], "u1"))
    array([200, 400, 600, 800], dtype=uint64)
    """
    return _running_sum(reductions.sum, a, axis, dtype, out)


def nancumsum(a: Any, axis: int | str | None = None, *, dtype: Any = None, out: Any = None) -> Any:
    """As `cumsum`, skipping NaN.

    >>> gl.nancumsum([1, np.nan, 2])
    array([1., 1., 3.])
    """
    return _running_sum(reductions.nansum, a, axis, dtype, out)


def _running_sum(op: Operation, a: Any, axis: int | str | None, dtype: Any, out: Any) -> Any:
    if axis is not None:
        return cumulative(op, a, axis=axis, dtype=dtype, out=out)
    if kind_of(a) == "dask":
        return cumulative(op, backend_for(a).flattened(a, "cumsum"), dtype=dtype, out=out)
    numbers, mask = split_mask(a)
    source = as_source(numbers, "cumsum")
    where = True if mask is None else ~lazy(np.broadcast_to(mask, source.shape).reshape(-1))
    if len(source.shape) != 1:
        source, out = _flattened(source, out, dtype)
    return cumulative(op, source, dtype=dtype, out=out, where=where)


def _flattened(source: Source, out: Any, dtype: Any) -> tuple[Source, Any]:
    """A vector of the values, and where their sums go.

    If no view gives one, the values are copied to where the sums will be, and summed in place.
    """
    with contextlib.suppress(ValueError):
        if type(source) is View:
            return View(source.array.reshape(-1, copy=False), source.format), out
    natural = named(
        registry.built_in().reductions["sum"].results(source.format.decoded.name)[0].type
    )
    if out is None:
        out = np.empty(
            math.prod(source.shape),
            (natural if dtype is None else resolve(dtype, "cumsum").decoded).value,
        )
    target = as_target(out, "cumsum", "out")
    is_roomy = target.format.numpy is not None and np.can_cast(natural.value, target.format.value)
    if not (is_roomy and target.shape == (math.prod(source.shape),)):
        return View(converted(source, source.format).reshape(-1), source.format), out
    write(View(target.array.reshape(source.shape), target.format), source)
    return target, out


def _apply(op: Operation, args: tuple[Any, ...], along: Along, options: dict[str, Any]) -> Any:
    function = op.func if isinstance(op, functools.partial) else op
    if not (isinstance(function, FunctionType) and _is_reduction(function)):
        raise TypeError(
            f"{along.form} takes one of genlib's reductions, such as gl.mean, or one that you "
            f"have declared, not {op!r}"
        )
    return op(*args, axis=along, **options)


@functools.lru_cache(maxsize=256)
def _is_reduction(function: FunctionType) -> bool:
    is_built_in = function.__module__ in (reductions.__name__, summaries.__name__)
    package = registry.built_in() if is_built_in else function.__globals__.get("_PACKAGE")
    return isinstance(package, registry.Package) and function.__name__ in package.reductions
