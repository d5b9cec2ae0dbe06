"""What the public functions of a user's generated package call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime.applying import MapKernel, run_map
from genlib.runtime.formats import named
from genlib.runtime.reducing import as_axis, as_ddof, reduce_array, reduce_operands
from genlib.runtime.reduction_plans import Request
from genlib.runtime.registry import Package
from genlib.storage.arrays import as_target
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.promotion import as_operands, choose_kernel


def reduce(
    package: Package,
    name: str,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    ddof: float = 0,
) -> Any:
    if len(arguments) == 1:
        return reduce_array(package.reductions[name], arguments[0], axis, keepdims, out, None, ddof)
    request = Request(package.reductions[name], as_axis(axis), bool(keepdims), None, as_ddof(ddof))
    if backend := backend_for(*arguments, out):
        return backend.reduce(request, arguments, out)
    return reduce_operands(request, as_operands(arguments, name), out)


def apply(package: Package, name: str, arguments: Sequence[Any], out: Any) -> Any:
    if "dask" in map(kind_of, arguments):
        return backend_for(*arguments).apply(package, name, arguments, out)
    operands, results = as_operands(arguments, name), package.elementwise[name].results
    dtype = choose_kernel(name, [given for _, given in operands], results)
    result = named(results[dtype.name])
    module = package.modules[f"elementwise/{dtype.name}.py"]
    kernel = MapKernel(module, "map", name, dtype._order, (dtype,) * len(operands), result)
    shapes = {array.shape for array, _ in operands} - {()} or {()}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes.pop()
    if out is None:
        array = np.empty(shape, result._value)
        run_map(kernel, operands, (array, result), fresh=True)
        return array if shape else array[()]
    target, to = as_target(out, name, "out")
    if shape != target.shape and np.broadcast_shapes(shape, target.shape) != target.shape:
        raise ValueError(f"{name}: out has shape {target.shape}, but the result has shape {shape}")
    if not np.can_cast(result._value, to._value, "same_kind"):
        raise TypeError(f"{name}: cannot cast the result from {result} to {to} under 'same_kind'")
    run_map(kernel, operands, (target, to), fresh=False)
    return out
