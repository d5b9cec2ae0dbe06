"""What the public functions of a user's generated package call."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.api.dispatch import reduce_any, reduce_array
from genlib.runtime.orders import Format, named
from genlib.runtime.registry import Package
from genlib.runtime.requests import choose_kernel, wrong_out
from genlib.runtime.sources import Computed, Formula, shape_of
from genlib.runtime.writing import converted, write
from genlib.storage.arrays import as_target
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.labels import check_labels
from genlib.storage.promotion import as_sources


def reduce(
    package: Package,
    name: str,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    ddof: float = 0,
    where: Any = True,
) -> Any:
    reduction = package.reductions[name]
    if len(arguments) == 1:
        return reduce_array(reduction, arguments[0], axis, keepdims, out, None, ddof, where)
    return reduce_any(reduction, arguments, axis, keepdims, out, None, ddof, where)


def apply(package: Package, name: str, arguments: Sequence[Any], out: Any) -> Any:
    if "dask" in map(kind_of, arguments):
        function = functools.partial(_apply_to_chunks, package, name)
        return backend_for(*arguments).map_blocks(name, function, arguments, out)
    operands = as_sources(arguments, name)
    formula = _formula(package, name, *[each.format for each in operands])
    result, shape = formula.result, shape_of(operands)
    source = Computed(shape, formula, operands)
    if out is None:
        array = converted(source, result)
        return array if shape else array[()]
    if type(out) is not np.ndarray:
        check_labels(name, [*arguments, out])
    target = as_target(out, name, "out")
    if shape != target.shape and np.broadcast_shapes(shape, target.shape) != target.shape:
        raise wrong_out(name, target.shape, shape)
    if not np.can_cast(result.value, target.format.value, "same_kind"):
        raise TypeError(
            f"{name}: cannot cast the result from {result} to {target.format} under 'same_kind'"
        )
    write(target, source)
    return out


def _apply_to_chunks(package: Package, name: str, *chunks: Any) -> Any:
    return apply(package, name, chunks, None)


@functools.lru_cache(maxsize=1024)
def _formula(package: Package, name: str, *given: Format) -> Formula:
    operation = package.elementwise[name]
    dtype = choose_kernel(name, given, operation.results)
    module, result = operation.module(dtype.name), named(operation.results[dtype.name])
    return Formula(module, "map", name, dtype.order, (dtype,) * len(given), result)
