"""Turns masks, initial values, labels and windows into a request's terms and sources."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from genlib.api.dispatch import Along, as_axis, reduce_array, reduce_sources
from genlib.fusion.expression import lazy
from genlib.runtime.planning.axes import Shape
from genlib.runtime.requests import Request, Terms, stray_label
from genlib.runtime.sources import Source, View, shape_of
from genlib.runtime.writing import converted
from genlib.storage.arrays import as_source
from genlib.storage.foreign import is_instance, kind_of
from genlib.storage.labels import check_labels
from genlib.storage.masks import split_mask
from genlib.storage.promotion import as_sources

MAX_GROUPS = 1 << 31


def reduce_selected(
    request: Request,
    arguments: Sequence[Any],
    out: Any,
    where: Any,
    initial: Any,
    along: Along,
    key: Hashable,
) -> Any:
    name = along.form or request.reduction.name
    if kind := next(filter(None, map(kind_of, (*arguments, out, where, along.by))), None):
        raise TypeError(
            f"{name}: masks, `initial`, groups and windows need arrays in host memory, not "
            f"{kind} arrays; copy them first, with gl.assign"
        )
    check_labels(name, arguments)
    numbers, masks = zip(*map(split_mask, arguments), strict=True)
    sources = as_sources(numbers, name)
    whole = shape_of(sources)
    keep = _keep(name, whole, where, masks, arguments)
    is_numpys = not along.form and any(is_instance(x, "numpy.ma", "MaskedArray") for x in arguments)
    hides = is_numpys and initial is None and (out is None or hasattr(out, "mask"))
    terms = Terms(keep is not None, _number(name, "initial", initial), hides)
    sources += [] if keep is None else [as_source(keep, name)]
    if along.form:
        if not whole:
            raise ValueError(f"{name} needs an array with an axis, not a scalar")
        fill = _number(name, "fill_value", along.fill_value)
        terms = terms._replace(
            min_count=_at_least(name, "min_count", along.min_count, 0), fill=fill
        )
    if along.form == "grouped":
        labels = _labels(along.by, whole, request.axis)
        sources.append(along_axes(labels, whole, request.axis))
        terms = terms._replace(groups=_size(labels, along.size, out is not None))
    elif along.form:
        if request.keepdims or not isinstance(request.axis, int):
            raise TypeError(f"{name} takes one axis, and no keepdims")
        terms = terms._replace(
            reach=_reach(along, whole[normalize_axis_index(request.axis, len(whole))])
        )
    is_masked_out = hides and out is not None
    result = reduce_sources(
        request._replace(terms=terms), sources, numbers, out.data if is_masked_out else out, key
    )
    if not hides:
        return result
    is_left = (
        np.broadcast_to(True, whole) if keep is None else lazy(np.broadcast_to(True, whole)) & keep
    )
    is_empty = ~reduce_array("any", is_left, request.axis, request.keepdims)
    if is_masked_out:
        out.mask = is_empty
        return out
    return _hidden(result, is_empty, request)


def _hidden(result: Any, is_empty: Any, request: Request) -> Any:
    """As `np.ma` gives it. A count is never missing."""

    def hide(values: Any) -> Any:
        return np.ma.array(values, mask=is_empty.copy())[()]

    if not request.reduction.labels[0]:
        return hide(result)
    pairs = zip(result, request.reduction.traits, strict=True)
    return tuple(x if "always" in traits else hide(x) for x, traits in pairs)


def _keep(
    name: str, whole: Shape, where: Any, masks: Sequence[Any], arguments: Sequence[Any]
) -> Any:
    """An array or expression that is true for the elements that count; or None, if all do."""
    parts = [~lazy(x).astype(bool) for x in masks if x is not None and x is not np.False_]
    if where is not True:
        check_labels(name, [arguments[0], where])
        mask = as_source(where, name)
        if mask.format.value.kind != "b":
            raise TypeError(f"{name}: `where` must be boolean, not {mask.format}")
        if np.broadcast_shapes(mask.shape, whole) != whole:
            raise ValueError(f"{name}: `where` has shape {mask.shape}, which is more than {whole}")
        parts.append(where)
    return functools.reduce(operator.and_, parts) if parts else None


def _number(name: str, keyword: str, given: Any) -> tuple[str, bytes] | None:
    if given is None:
        return None
    source = as_source(float(given) if type(given) is int and abs(given) >> 64 else given, name)
    if source.shape:
        raise ValueError(f"{name}: {keyword} must be one number, not of shape {source.shape}")
    return source.format.value.str, converted(source, source.format.decoded).tobytes()


def _at_least(name: str, keyword: str, given: Any, least: int) -> int:
    if isinstance(given, bool | np.bool_) or not hasattr(given, "__index__"):
        raise TypeError(f"{name}: {keyword} must be an integer, not {given!r}")
    if given < least:
        raise ValueError(f"{name}: {keyword} must be at least {least}, not {given}")
    return min(operator.index(given), 1 << 62)


def _axes(whole: Shape, axis: Any) -> list[int]:
    return sorted(range(len(whole)) if axis is None else normalize_axis_tuple(axis, len(whole)))


def _labels(by: Any, whole: Shape, axis: Any) -> Source:
    labels, wanted = as_source(by, "grouped"), tuple(whole[n] for n in _axes(whole, axis))
    if labels.format.value.kind not in "biu" and 0 not in labels.shape:
        raise TypeError(f"grouped: labels must be integers, not {labels.format}")
    if labels.shape != wanted or not wanted:
        raise ValueError(
            f"grouped: `by` has shape {labels.shape}, but the reduced axes have {wanted}"
        )
    return labels


def along_axes(source: Source, whole: Shape, axis: Any) -> Source:
    """What has the shape of some axes, with the others put in so that it broadcasts."""
    axes = _axes(whole, axis)
    if axes == list(range(len(whole) - len(axes), len(whole))):
        return source
    if source.stacked:  # whose axes cannot move
        source = View(converted(source, source.format), source.format)
    index, shape = (
        tuple(slice(None) if n in axes else None for n in range(len(whole))),
        source.shape,
    )
    spread = source.replaced(
        lambda x: View(np.broadcast_to(x.array, shape)[index], x.format) if x.shape else x
    )
    spread.shape = tuple(extent if n in axes else 1 for n, extent in enumerate(whole))
    return spread


def as_weights(a: Any, weights: Any, axis: Any) -> tuple[Any, np.dtype[Any]]:
    """Weights that broadcast as NumPy's `average` means them, and the type of its result."""
    axis = as_axis(axis.axis if type(axis) is Along else axis)
    numbers, mask = split_mask(weights)
    given = [
        x if kind_of(x) == "dask" else as_source(x, "average") for x in (split_mask(a)[0], numbers)
    ]
    types = [x.format.value if isinstance(x, Source) else x.dtype for x in given]
    dtype = np.result_type(*types, np.float64 if types[0].kind in "biu" else np.float32)
    whole, shape = (x.shape for x in given)
    if shape == whole:
        return weights, dtype
    if axis is None:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    axes = normalize_axis_tuple(axis, len(whole))
    if shape != tuple(whole[n] for n in axes):
        raise ValueError(
            "Shape of weights must be consistent with shape of a along specified axis."
        )
    if isinstance(given[1], Source) and mask is None and list(axes) == sorted(axes):
        return along_axes(given[1], whole, axis), dtype
    lying = (
        weights
        if kind_of(weights)
        else np.ma.array(lazy(numbers).evaluate(), mask=mask)
        if mask is not None
        else lazy(numbers).evaluate()
    )
    index = tuple(slice(None) if n in axes else None for n in range(len(whole)))
    return lying.transpose(np.argsort(axes).tolist())[index], dtype


def _size(labels: Source, size: Any, has_out: bool) -> int:
    """The kernels find a stray label too, but only after some results may have been written."""
    size = None if size is None else _at_least("grouped", "size", size, 0)
    if has_out or size in (None, 0, MAX_GROUPS):
        needed = (
            0 if 0 in labels.shape else max(0, int(reduce_array("max", labels, None, False)) + 1)
        )
        if size is not None and needed > size:
            raise stray_label(size)
        size = needed if size is None else size
    if size > MAX_GROUPS:
        raise ValueError(f"grouped: there may be {MAX_GROUPS} groups, not {size}")
    return int(size)


def _reach(along: Along, length: int) -> tuple[int | None, int]:
    if along.form == "cumulative":
        return None, 0
    window, most = _at_least("rolling", "window", along.window, 1), max(length - 1, 0)
    ahead = (window - 1) // 2 if along.center else 0
    return min(window - 1 - ahead, most), min(ahead, most)
