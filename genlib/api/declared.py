"""The jobs of a user's operations. Its generated functions call these, and are made `public`."""

from collections.abc import Sequence
from typing import Any

from genlib.api.job import Job
from genlib.operations.options import as_edges, as_parameters
from genlib.operations.reductions import Reduce
from genlib.runtime import registry
from genlib.runtime.guard import imported
from genlib.traversals.over import Axes, Elements
from genlib.traversals.patches import Patches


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
    reduction = package.reductions[name]
    if params:
        words = registry.as_words(as_parameters(name, reduction.params, params))
        reduction = registry.with_parameters(package, name, words)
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
    operation = imported("genlib.operations.declared_maps").Apply(package.elementwise[name], params)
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
