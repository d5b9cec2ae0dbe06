"""What a user's reductions call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from genlib.api.declared_parameters import checked
from genlib.api.dispatch import reduce_any, reduce_array
from genlib.runtime import registry
from genlib.runtime.guard import imported
from genlib.runtime.registry import Package
from genlib.storage.foreign import kind_of


def reduce(
    package: Package,
    name: str,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    ddof: float = 0,
    where: Any = True,
    params: Sequence[Any] = (),
) -> Any:
    reduction = package.reductions[name]
    if params:
        words = registry.as_words(checked(name, reduction.params, params))
        reduction = registry.with_parameters(package, name, words)
    if reduction.stored and "cuda" not in map(kind_of, arguments):  # whose kernels round it
        casting = imported("genlib.api.declared_casts")
        return casting.reduce_and_cast(reduction, arguments, axis, keepdims, out, ddof, where)
    if len(arguments) == 1:
        return reduce_array(reduction, arguments[0], axis, keepdims, out, None, ddof, where)
    return reduce_any(reduction, arguments, axis, keepdims, out, None, ddof, where)
