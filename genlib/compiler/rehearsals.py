"""Asks the planners which kernels a declared operation runs, by planning it on a few layouts."""

from __future__ import annotations

import numpy as np

from genlib.operations.declared_maps import Apply, ApplyToRows
from genlib.operations.declared_stencils import ApplyStencil
from genlib.operations.protocol import Operation, Task
from genlib.operations.reductions import Reduce
from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import rehearsal
from genlib.runtime.registry import Package
from genlib.runtime.sources import View
from genlib.traversals.groups import Groups
from genlib.traversals.over import Axes, Elements, Missing, Over
from genlib.traversals.patches import Edges, Patches
from genlib.traversals.rows import Rows
from genlib.traversals.windows import Prefixes, Windows

FORMS = {
    "masked": Axes(0),
    "grouped": Groups(0, False, 2, Missing()),
    "rolling": Windows(0, 2, False, Missing()),
    "cumulative": Prefixes(0, Missing()),
}
# Along a row, down many columns, and down few. All are long enough to be cut into parts.
_SHAPES: tuple[Shape, ...] = (1 << 21,), (1 << 15, 64), (1 << 20, 2)


def planned(package: Package, op: str, dtype: Format, form: str = "") -> list[Kernel]:
    """A reduction may be in one of `FORMS`, with no other option."""
    operation, over = _job(package, op, form)
    with rehearsal() as kernels:
        for shape in _SHAPES:
            shape, count = _fitted(shape, operation)
            sources = [_stand_in(shape, dtype)] * count
            keep = _stand_in(shape, named("bool")) if form == "masked" else None
            by = (shape[0], 1)[: len(shape)]
            labels = _stand_in(by, named("int64")) if form == "grouped" else None
            operation.on_host(Task(op, operation, over.settled(op, shape), sources, keep, labels))
    return list(dict.fromkeys(kernels))


def _job(package: Package, op: str, form: str) -> tuple[Operation, Over]:
    if op in package.reductions:
        return Reduce(package.reductions[op]), FORMS.get(form, Axes(0))
    declared = package.elementwise[op]._replace(stored=())
    defaults = [*declared.params.values()]
    if declared.gives:
        return ApplyToRows(declared, defaults), Rows(0, declared.gives == "row")
    if declared.taps:
        return ApplyStencil(declared, defaults), Patches(
            None, declared.window, True, None, Edges("reflect")
        )
    return Apply(declared, defaults), Elements()


def _fitted(shape: Shape, operation: Operation) -> tuple[Shape, int]:
    """With how many arguments to give. Unless it is a stencil, more would take the same kernels."""
    taps = operation.declared.taps if isinstance(operation, ApplyStencil) else [(0, ())]
    return (1,) * len(taps[0][1]) + shape, 1 + max(n for n, _ in taps)


def _stand_in(shape: Shape, dtype: Format) -> View:
    """Memory that is never touched, and so takes no room."""
    return View(np.empty(shape, dtype.storage), dtype)
