"""Turns masks, initial values, labels and windows into a request's terms and sources."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from genlib.api.alignment import along_axes, axes_of, check_dims
from genlib.api.dispatch import Along, reduce_array, reduce_sources
from genlib.fusion.expression import lazy
from genlib.runtime.planning.axes import Shape
from genlib.runtime.requests import Request, Terms, stray_label
from genlib.runtime.sources import Source, shape_of
from genlib.runtime.writing import converted
from genlib.storage.arrays import Chunked, Viewable, as_operand, as_source
from genlib.storage.casting import keeps_nan
from genlib.storage.foreign import PLAIN_TYPES, backend_for, kind_of
from genlib.storage.labels import check_labels
from genlib.storage.masks import is_numpy_masked, split_mask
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
    kinds = {*map(kind_of, (*arguments, out, where, along.by))}
    if "cuda" in kinds:
        raise TypeError(
            f"{name}: masks, `initial`, groups and windows need arrays in host memory, not "
            "cuda arrays; copy them first, with gl.assign"
        )
    check_labels(name, arguments)
    numbers, masks = zip(*map(split_mask, arguments), strict=True)
    is_chunked = "dask" in kinds
    sources = as_sources(
        [as_operand(x, name) if kind_of(x) else x for x in numbers] if is_chunked else numbers, name
    )
    whole = shape_of(sources)
    keep = keep_mask(name, whole, where, masks, arguments)
    is_numpys = not along.form and any(map(is_numpy_masked, arguments))
    hides = is_numpys and initial is None and (out is None or hasattr(out, "mask"))
    terms = Terms(keep is not None, _number(name, "initial", initial), hides)
    sources += [] if keep is None else [as_operand(keep, name)]
    if along.form:
        checks_now = out is not None or is_chunked
        terms = _with_form(terms, request, along, arguments[0], sources, checks_now)
        terms = terms._replace(lacks_nan=along.lacks_nan or _lacks_nan(out))
    if is_chunked:
        pairs = zip(numbers, sources, strict=False)
        given = [source if type(x) in PLAIN_TYPES else x for x, source in pairs]
        given += [] if keep is None else [keep]
        given += sources[len(given) :]
        backend = backend_for(*arguments, out, where, along.by)
        return backend.reduce_selected(request._replace(terms=terms), given, out)
    is_masked_out = hides and out is not None
    result = reduce_sources(
        request._replace(terms=terms), sources, numbers, out.data if is_masked_out else out, key
    )
    if not hides:
        return result
    everywhere = lazy(np.broadcast_to(True, whole))
    is_left = everywhere & (True if keep is None else keep)
    is_empty = ~reduce_array("any", is_left, request.axis, request.keepdims)
    if is_masked_out:
        out.mask = is_empty
        return out
    return _hidden(result, is_empty, request)


def _with_form(
    terms: Terms,
    request: Request,
    along: Along,
    first: Any,
    sources: list[Source],
    checks_now: bool,
) -> Terms:
    """The terms of a group or window. Labels are added to `sources`."""
    name, axis, whole = along.form, request.axis, shape_of(sources)
    if not whole:
        raise ValueError(f"{name} needs an array with an axis, not a scalar")
    least = at_least(name, "min_count", along.min_count, 0)
    terms = terms._replace(min_count=least, fill=_number(name, "fill_value", along.fill_value))
    if name == "grouped":
        axes = sorted(axes_of(whole, axis))
        labels = _labels(along.by, tuple(whole[n] for n in axes))
        check_dims(name, first, along.by, axes, len(whole))
        sources.append(along_axes(labels, whole, axes))
        return terms._replace(groups=group_count(labels, along.size, checks_now))
    if request.keepdims or not isinstance(axis, int):
        raise TypeError(f"{name} takes one axis, and no keepdims")
    return terms._replace(reach=_reach(along, whole[normalize_axis_index(axis, len(whole))]))


def _lacks_nan(out: Any) -> bool:
    """The runtime sees for itself that NumPy's integers do."""
    if isinstance(out, tuple):
        return any(map(_lacks_nan, out))
    return isinstance(out, Viewable) and not keeps_nan(out._format)


def _hidden(result: Any, is_empty: Any, request: Request) -> Any:
    """As `np.ma` gives it. A count is never missing."""

    def hide(values: Any) -> Any:
        return np.ma.array(values, mask=is_empty.copy())[()]

    if not request.reduction.labels[0]:
        return hide(result)
    pairs = itertools.zip_longest(result, request.reduction.traits, fillvalue="")
    return tuple(x if "always" in traits else hide(x) for x, traits in pairs)


def keep_mask(
    name: str, whole: Shape, where: Any, masks: Sequence[Any], arguments: Sequence[Any]
) -> Any:
    """An array or expression that is true for the elements that count; or None, if all do."""
    parts = [~lazy(x).astype(bool) for x in masks if x is not None and x is not np.False_]
    if where is not True:
        check_labels(name, [arguments[0], where])
        mask = as_operand(where, name)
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


def at_least(name: str, keyword: str, given: Any, least: int) -> int:
    if isinstance(given, bool | np.bool_) or not hasattr(given, "__index__"):
        raise TypeError(f"{name}: {keyword} must be an integer, not {given!r}")
    if given < least:
        raise ValueError(f"{name}: {keyword} must be at least {least}, not {given}")
    return min(operator.index(given), 1 << 62)


def _labels(by: Any, wanted: Shape) -> Source:
    labels = as_operand(by, "grouped")
    if labels.format.value.kind not in "biu" and 0 not in labels.shape:
        raise TypeError(f"grouped: labels must be integers, not {labels.format}")
    if labels.shape != wanted or not wanted:
        raise ValueError(
            f"grouped: `by` has shape {labels.shape}, but the reduced axes have {wanted}"
        )
    return labels


def group_count(labels: Source, size: Any, checks_now: bool) -> int:
    """The kernels find a stray label too, but only after some results may have been written."""
    size = None if size is None else at_least("grouped", "size", size, 0)
    if isinstance(labels, Chunked):
        if not size:
            raise ValueError(
                "grouped: labels in a dask array need a `size` above 0, since finding it would "
                "compute them"
            )
    elif checks_now or size in (None, 0, MAX_GROUPS):
        largest = -1 if 0 in labels.shape else int(reduce_array("max", labels, None, False))
        needed = max(0, largest + 1)
        if size is not None and needed > size:
            raise stray_label(size)
        size = needed if size is None else size
    if size > MAX_GROUPS:
        raise ValueError(f"grouped: there may be {MAX_GROUPS} groups, not {size}")
    return int(size)


def _reach(along: Along, length: int) -> tuple[int | None, int]:
    if along.form == "cumulative":
        return None, 0
    window, most = at_least("rolling", "window", along.window, 1), max(length - 1, 0)
    ahead = (window - 1) // 2 if along.center else 0
    return min(window - 1 - ahead, most), min(ahead, most)
