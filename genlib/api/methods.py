"""What the generated `monotonic_*`, `*_methods` and typed functions call."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.api.conversions import assign
from genlib.api.declared import with_parameters
from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import vector_over
from genlib.arrays.sources import as_bytes, as_target, as_view
from genlib.operations.options import as_parameters
from genlib.runtime.errors import unsupported
from genlib.runtime.format import Format, named
from genlib.runtime.guard import uninterrupted
from genlib.runtime.registry import Package
from genlib.runtime.sources import Computed, Formula, View
from genlib.traversals.folds.reducing import reduce
from genlib.traversals.folds.requests import Request
from genlib.traversals.maps.writing import write


def reduce_bytes(package: Package, name: str, dtype: Any, data: Any, *params: Any) -> Any:
    given, subject = resolve(dtype, name), f"monotonic_{name}"
    operand = vector_over(as_bytes(data, subject), given, -1, 0, subject)
    return reduce(Request(with_parameters(package, name, params)), [operand])


def methods(package: Package, name: str, dtype: Any) -> Any:
    given, offered = resolve(dtype, name), package.reductions[name].formats
    if given.name not in offered:
        raise unsupported(f"{name}_methods", given.name, offered)
    with uninterrupted():
        module = importlib.import_module(f"{package.name}.reduce.{given.name}")
    return tuple(getattr(module, f"{name}_{step}") for step in ("first", "last", "default"))


def reduce_row(package: Package, name: str, dtype: str, row: Any, *params: Any) -> Any:
    operand = _row(f"{name}_last", "row", as_view(row, name), dtype)
    return reduce(Request(with_parameters(package, name, params)), [operand])


def fold_row(package: Package, name: str, dtype: str, acc: Any, row: Any, *params: Any) -> None:
    function, result = f"{name}_first", _result(package, name, dtype)
    target = _row(function, "acc", as_target(acc, function, "acc"), result.name)
    source = _row(function, "row", as_view(row, function), dtype)
    if len(target.array) != len(source.array):
        raise ValueError(
            f"{function}: acc has {len(target.array)} elements, but row has {len(source.array)}"
        )
    _fold(package, name, dtype, "into", target, source, params)


def combine(package: Package, name: str, dtype: str, a: Any, b: Any, *params: Any) -> Any:
    result = _result(package, name, dtype)
    module = package.reductions[name].module(dtype)
    has_pair = ("pair", name) in module.kernels
    pair = np.empty((2, 1), result.value)
    for slot, scalar in zip(pair, (a, b), strict=True):
        if np.ndim(scalar):
            raise ValueError(f"{name}_default takes scalars, not shape {np.shape(scalar)}")
        exact = isinstance(scalar, np.integer) and result.value.kind in "iu"
        assign(slot, int(scalar) if exact else scalar)
    acc, other = (View(row, result) for row in pair)
    home, role = (dtype, "pair") if has_pair else (result.name, "into")
    _fold(package, name, home, role, acc, other, params)
    return pair[0, 0]


def _result(package: Package, name: str, dtype: str) -> Format:
    return named(package.reductions[name].results(dtype)[0].type)


def _row(function: str, role: str, row: View, dtype: str) -> View:
    if row.format.name != dtype:
        raise unsupported(function, f"{row.format.name} as {role}", [dtype])
    if len(row.shape) != 1:
        raise ValueError(f"{function}: {role} must be 1-D, not of shape {row.shape}")
    return row


def _fold(
    package: Package, name: str, dtype: str, role: str, acc: View, row: View, params: Sequence[Any]
) -> None:
    reduction, given, result = package.reductions[name], row.format, _result(package, name, dtype)
    numbers = map(np.array, as_parameters(name, reduction.params, params))
    constants = [View(x, named(x.dtype.name)) for x in numbers]
    inputs = result, given, *[None] * len(constants)
    formula = Formula(reduction.module(dtype), role, name, given.order, inputs, result)
    write(acc, Computed(acc.shape, formula, [acc, row, *constants]))
