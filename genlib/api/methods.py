"""What the generated `monotonic_*`, `*_methods` and typed functions call."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from genlib.api.conversions import assign
from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import vector_over
from genlib.arrays.sources import as_bytes, as_target, as_view
from genlib.runtime.errors import unsupported
from genlib.runtime.format import Format, named
from genlib.runtime.guard import uninterrupted
from genlib.runtime.registry import Package
from genlib.runtime.sources import Computed, Formula, View
from genlib.traversals.folds.reducing import reduce
from genlib.traversals.folds.requests import Request
from genlib.traversals.maps.writing import write


def reduce_bytes(package: Package, name: str, dtype: Any, data: Any) -> Any:
    given, subject = resolve(dtype, name), f"monotonic_{name}"
    operand = vector_over(as_bytes(data, subject), given, -1, 0, subject)
    return reduce(Request(package.reductions[name]), [operand])


def methods(package: Package, name: str, dtype: Any) -> Any:
    given, offered = resolve(dtype, name), package.reductions[name].formats
    if given.name not in offered:
        raise unsupported(f"{name}_methods", given.name, offered)
    with uninterrupted():
        module = importlib.import_module(f"{package.name}.reduce.{given.name}")
    return tuple(getattr(module, f"{name}_{step}") for step in ("first", "last", "default"))


def reduce_row(package: Package, name: str, dtype: str, row: Any) -> Any:
    operand = _row(f"{name}_last", "row", as_view(row, name), dtype)
    return reduce(Request(package.reductions[name]), [operand])


def fold_row(package: Package, name: str, dtype: str, acc: Any, row: Any) -> None:
    function, result = f"{name}_first", _result(package, name, dtype)
    target = _row(function, "acc", as_target(acc, function, "acc"), result.name)
    source = _row(function, "row", as_view(row, function), dtype)
    if len(target.array) != len(source.array):
        raise ValueError(
            f"{function}: acc has {len(target.array)} elements, but row has {len(source.array)}"
        )
    _fold(package, name, target, source)


def combine(package: Package, name: str, dtype: str, a: Any, b: Any) -> Any:
    result = _result(package, name, dtype)
    module = package.reductions[name].module(dtype)
    has_pair = ("pair", name) in module.kernels
    if not (has_pair or result.name in package.reductions[name].formats):
        raise unsupported(f"{name}_default", f"{result.name} until it is regenerated", [dtype])
    pair = np.empty((2, 1), result.value)
    for slot, scalar in zip(pair, (a, b), strict=True):
        if np.ndim(scalar):
            raise ValueError(f"{name}_default takes scalars, not shape {np.shape(scalar)}")
        exact = isinstance(scalar, np.integer) and result.value.kind in "iu"
        assign(slot, int(scalar) if exact else scalar)
    acc, other = (View(row, result) for row in pair)
    if has_pair:
        formula = Formula(module, "pair", name, result.order, (result, result), result)
        write(acc, Computed(acc.shape, formula, [acc, other]))
    else:
        _fold(package, name, acc, other)
    return pair[0, 0]


def _result(package: Package, name: str, dtype: str) -> Format:
    return named(package.reductions[name].results(dtype)[0].type)


def _row(function: str, role: str, row: View, dtype: str) -> View:
    if row.format.name != dtype:
        raise unsupported(function, f"{row.format.name} as {role}", [dtype])
    if len(row.shape) != 1:
        raise ValueError(f"{function}: {role} must be 1-D, not of shape {row.shape}")
    return row


def _fold(package: Package, name: str, acc: View, row: View) -> None:
    given, result = row.format, _result(package, name, row.format.name)
    module = package.reductions[name].module(given.name)
    formula = Formula(module, "into", name, given.order, (result, given), result)
    write(acc, Computed(acc.shape, formula, [acc, row]))
