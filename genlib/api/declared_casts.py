"""Gives a user's results the formats that they are declared in."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.api.conversions import assign, astype
from genlib.api.dispatch import Along, is_traced, pending, reduce_any
from genlib.runtime.orders import Format
from genlib.runtime.registry import Reduction
from genlib.runtime.requests import may_overflow
from genlib.runtime.sources import View
from genlib.runtime.writing import check_fits, converted
from genlib.storage.arrays import as_outs, as_source, as_target, as_values
from genlib.storage.casting import keeps_nan
from genlib.storage.foreign import backend_for, is_instance, kind_of
from genlib.storage.formats import format_in
from genlib.storage.labels import check_labels
from genlib.storage.masks import is_numpy_masked, split_mask


def check_chunkable(to: Format) -> None:
    if to.block and to.block.is_scaled:
        raise TypeError(f"a dask array cannot hold {to}, whose blocks its chunks would cut")


def in_format(result: Any, to: Format) -> Any:
    """A Buffer. What cannot be one, such as a scalar or a dask array, has the values rounded."""
    if is_instance(result, "xarray", "DataArray"):
        values = result.data
        return result.copy(data=in_format(values, to) if kind_of(values) else rounded(to, values))
    if kind_of(result) == "dask":
        check_chunkable(to)
        return backend_for(result).map_results(to.name, functools.partial(rounded, to), result)
    is_plain = np.ndim(result) and not is_numpy_masked(result)
    return astype(result, to) if is_plain else rounded(to, result)[()]


def rounded(to: Format, values: Any) -> np.ndarray:
    if is_numpy_masked(values):
        return np.ma.array(rounded(to, values.data), mask=values.mask)
    return np.asarray(astype(np.atleast_1d(values), to)).reshape(np.shape(values))


def reduce_and_cast(
    reduction: Reduction,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any,
    ddof: float,
    where: Any,
) -> Any:
    name, by = reduction.name, getattr(axis, "by", None)
    if any(map(is_traced, (*arguments, where, by))):

        def run(*given: Any) -> Any:
            *values, mask, labels, target = given
            form = axis if by is None else axis._replace(by=labels)
            return reduce_and_cast(reduction, values, form, keepdims, target, ddof, mask)

        return pending([*arguments, where, by], out, run)
    formats = [format_in(reduction.package, to) if to else None for to in reduction.stored]
    is_tuple = bool(reduction.labels[0])
    outs = () if out is None else as_outs(out, len(formats), name) if is_tuple else (out,)
    targets = [as_target(split_mask(x)[0], name, "out") for x in outs]
    check_labels(name, [*arguments, *outs] if outs else [])
    if type(axis) is Along:
        axis = _with_formats(name, axis, [*filter(None, formats), *(x.format for x in targets)])
    asides = [_aside(*each) for each in zip(outs, targets, formats, strict=False)]
    landing = None if out is None else tuple(asides) if is_tuple else asides[0]
    results = reduce_any(reduction, arguments, axis, keepdims, landing, None, ddof, where)
    pairs = zip(results if is_tuple else [results], formats, strict=True)
    stored = [in_format(x, to) if to else x for x, to in pairs]
    if out is None:
        return tuple(stored) if is_tuple else stored[0]
    for target, values, to in zip(targets, stored, formats, strict=True):
        if to and may_overflow(to, target.format):
            check_fits(as_source(split_mask(values)[0], name), target.format)
    for given, values, to in zip(outs, stored, formats, strict=True):
        if to:
            assign(split_mask(given)[0], split_mask(values)[0], casting="unsafe")
        if to and is_numpy_masked(given):
            given.mask = np.ma.getmask(values)
    return out


def _with_formats(name: str, along: Along, formats: list[Format]) -> Along:
    """A missing result must survive the casts to them."""
    for to in formats if along.fill_value is not None else ():
        fill = as_values(along.fill_value, to, name)
        if not (fill.shape or np.isnan(converted(fill, fill.format.decoded))):
            check_fits(fill, to)
    return along._replace(lacks_nan=not all(map(keeps_nan, formats)))


def _aside(out: Any, target: View, to: Format | None) -> Any:
    """Where a result waits, unrounded, on its way to `out`."""
    if to is None:
        return out
    aside = np.zeros(target.shape, {"f": "f8", "c": "c16"}.get(to.value.kind, to.value))
    return np.ma.array(aside, mask=out.mask, copy=True) if is_numpy_masked(out) else aside
