"""What a user's reductions call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from genlib.api.declared_results import checked, deliver, format_in, in_format
from genlib.api.dispatch import is_traced, pending, reduce_any, reduce_array
from genlib.runtime import registry
from genlib.runtime.registry import Package, Reduction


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
    if reduction.stored:
        return _reduce_and_cast(reduction, arguments, axis, keepdims, out, ddof, where)
    if len(arguments) == 1:
        return reduce_array(reduction, arguments[0], axis, keepdims, out, None, ddof, where)
    return reduce_any(reduction, arguments, axis, keepdims, out, None, ddof, where)


def _reduce_and_cast(
    reduction: Reduction,
    arguments: Sequence[Any],
    axis: Any,
    keepdims: bool,
    out: Any,
    ddof: float,
    where: Any,
) -> Any:
    def cast(results: Any, target: Any) -> Any:
        several = isinstance(results, tuple)
        pairs = zip(results if several else [results], reduction.stored, strict=True)
        stored = [in_format(x, format_in(reduction.package, to)) if to else x for x, to in pairs]
        if target is None:
            return tuple(stored) if several else stored[0]
        deliver(reduction.name, stored, [target], "unsafe")
        return target

    results = reduce_any(reduction, arguments, axis, keepdims, None, None, ddof, where)
    if any(map(is_traced, (*arguments, where, getattr(axis, "by", None)))):
        return pending(
            results.arguments, out, lambda *given: cast(results.run(*given[:-1], None), given[-1])
        )
    return cast(results, out)
