"""The jobs of a user's operations. Its generated functions call these, and are made `public`."""

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from genlib.api import public as calling
from genlib.api.job import Job
from genlib.operations.options import as_edges, as_parameters
from genlib.operations.reductions import Reduce
from genlib.runtime import registry
from genlib.runtime.guard import imported
from genlib.traversals.over import Axes, Elements
from genlib.traversals.patches import Patches

P = ParamSpec("P")
R = TypeVar("R")


def public(package: registry.Package) -> Callable[[Callable[P, Job[R]]], Callable[P, R]]:
    def offered(describe: Callable[P, Job[R]]) -> Callable[P, R]:
        name = describe.__name__
        function = calling.public(describe, may_join=name in package.elementwise)
        declared = package.reductions.get(name) or package.elementwise[name]
        imported("genlib.compiler.extension").offer(function, declared)
        return function

    return offered


def with_parameters(
    package: registry.Package, name: str, params: Sequence[Any]
) -> registry.Reduction:
    reduction = package.reductions[name]
    if not params:
        return reduction
    _refuse_traced(params)
    words = registry.as_words(as_parameters(name, reduction.params, params))
    return registry.with_parameters(package, name, words)


def _refuse_traced(params: Sequence[Any]) -> None:
    """A reduction's parameters lie in its plan, so `fuse` must run its function at each call."""
    if any(hasattr(x, "as_operand") for x in params):
        raise imported("genlib.fusion.placeholders").StaleTrace


def reduce(
    package: registry.Package,
    name: str,
    arguments: dict[str, Any],
    axis: Any,
    keepdims: bool,
    out: Any = None,
    ddof: float = 0,
    where: Any = True,
    params: Sequence[Any] = (),
) -> Job[Any]:
    reduction = with_parameters(package, name, params)
    kind = (
        imported("genlib.operations.declared_casts").ReduceAndCast if reduction.stored else Reduce
    )
    return Job(kind(reduction, ddof=ddof), arguments, Axes(axis, keepdims), where, out)


def apply(
    package: registry.Package,
    name: str,
    arguments: dict[str, Any],
    out: Any,
    params: Sequence[Any] = (),
) -> Job[Any]:
    maps, declared = imported("genlib.operations.declared_maps"), package.elementwise[name]
    joins = out is None and calling.is_fusing.get() and maps.can_join(*arguments.values(), *params)
    operation = (maps.Join if joins else maps.Apply)(declared, params)
    return Job(operation, arguments, Elements(), out=out)


def apply_stencil(
    package: registry.Package,
    name: str,
    arguments: dict[str, Any],
    axis: Any,
    mode: Any,
    cval: Any,
    out: Any,
    params: Sequence[Any] = (),
) -> Job[Any]:
    declared = package.elementwise[name]
    if mode is None:
        raise ValueError(f"{name}: a stencil needs every neighbour, so mode cannot be None")
    operation = imported("genlib.operations.declared_stencils").ApplyStencil(declared, params)
    over = Patches(axis, declared.window, True, None, as_edges(name, mode, cval))
    subject = f"the stencil has {len(declared.window)} offsets"
    return Job(operation, arguments, over.changed(takes_masks=False, subject=subject), out=out)


def apply_to_rows(
    package: registry.Package,
    name: str,
    arguments: dict[str, Any],
    axis: Any,
    out: Any,
    params: Sequence[Any] = (),
) -> Job[Any]:
    declared = package.elementwise[name]
    operation = imported("genlib.operations.declared_maps").ApplyToRows(declared, params)
    over = imported("genlib.traversals.rows").Rows(axis, declared.gives == "row")
    return Job(operation, arguments, over, out=out)
