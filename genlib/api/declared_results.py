"""A user's operation's parameters, on the way in; and its results' formats, on the way out."""

from __future__ import annotations

import functools
import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from genlib.api.conversions import assign, astype
from genlib.runtime.orders import Format, restore
from genlib.runtime.registry import Package, built_in
from genlib.runtime.requests import wrong_out
from genlib.storage.arrays import as_target
from genlib.storage.foreign import backend_for, is_instance, kind_of


def checked(name: str, defaults: Mapping[str, float], given: Sequence[Any]) -> list[float]:
    """Each as the Python type of its default."""
    values = []
    for (keyword, default), x in zip(defaults.items(), given, strict=True):
        kind, number = type(default), x.item() if isinstance(x, np.generic) else x
        if not isinstance(number, numbers.Real if kind is float else kind):
            wanted = {float: "a real number", int: "an integer", bool: "True or False"}[kind]
            raise TypeError(f"{name}: {keyword} must be {wanted}, not {x!r}")
        if kind is int and not -(2**63) <= number < 2**63:  # type: ignore[operator]
            raise OverflowError(f"{name}: {keyword} is {x}, which does not fit in int64")
        values.append(kind(number))
    return values


def format_in(package: Package, name: str) -> Format:
    """The format that had this name when the package was generated."""
    return restore(package if name in package.codecs else built_in(), name, sys.byteorder)


def in_format(result: Any, to: Format) -> Any:
    """A Buffer. What cannot be one, such as a scalar or a dask array, has the values rounded."""
    if kind_of(result) == "dask":
        if to.block and to.block.count > 1 and not to.block.is_stream:
            raise TypeError(f"a dask array cannot hold {to}, whose blocks its chunks would cut")
        return backend_for(result).map_blocks(
            to.name, functools.partial(rounded, to), [result], None
        )
    if is_instance(result, "xarray", "DataArray"):
        values = result.data
        return result.copy(data=in_format(values, to) if kind_of(values) else rounded(to, values))
    if is_instance(result, "numpy.ma", "MaskedArray"):
        return np.ma.array(rounded(to, result.data), mask=result.mask)[()]
    return astype(result, to) if np.ndim(result) else rounded(to, result)[()]


def rounded(to: Format, values: Any) -> np.ndarray:
    return np.asarray(astype(np.atleast_1d(values), to)).reshape(np.shape(values))


def deliver(name: str, results: Sequence[Any], outs: Sequence[Any], casting: Any) -> None:
    for result, out in zip(results, outs, strict=True):
        if (shape := as_target(out, name, "out").shape) != result.shape:
            raise wrong_out(name, shape, result.shape)
    for result, out in zip(results, outs, strict=True):
        assign(out, result, casting=casting)
