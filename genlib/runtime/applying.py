"""Runs an elementwise kernel over broadcast operands."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.formats import Format
from genlib.runtime.native.loader import Module
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.mapping import plan_map
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program, fits_template
from genlib.runtime.planning.staging import Stream
from genlib.runtime.transfer import coincide, copy_of, overlaps
from genlib.storage.arrays import Operand

Layout = tuple[Shape, Shape, Any]  # an array's shape, strides, and dtype or Format


class MapKernel(NamedTuple):
    """Where a kernel is, and the formats that it reads and writes."""

    module: Module
    role: str
    name: str
    order: str
    inputs: tuple[Format | None, ...]  # None for a constant, which is one native element
    result: Format

    def stage(self) -> routes.Stage:
        return routes.Stage(
            self.module.address(self.role, self.name, self.order), self.result.itemsize
        )

    def streams(self, layouts: Sequence[Layout], shape: Shape) -> list[Stream]:
        """How operands reach this kernel, once broadcast to `shape`."""
        return [
            Stream(
                broadcast_strides(own, steps, shape), given.itemsize, routes.route(given, wanted)
            )
            if wanted
            else Stream((0,) * len(shape), 0)
            for (own, steps, given), wanted in zip(layouts, self.inputs, strict=True)
        ]


def run_map(
    kernel: MapKernel,
    operands: Sequence[Operand],
    target: Operand,
    fresh: bool,
    overflow: str = "ignore",
) -> int:
    """Write the kernel's results to `target`, whose shape the operands broadcast to.

    Returns non-zero if, under "raise", a result did not fit.
    """
    if not fresh:
        operands = [(_clear_of(target[0], source, given), given) for source, given in operands]
    program = plan_for(kernel, operands, target, fresh, overflow)
    return program.run(*[source for source, _ in operands], target[0]) if program else 0


def plan_for(
    kernel: MapKernel, operands: Sequence[Operand], target: Operand, fresh: bool, overflow: str
) -> Program | None:
    """What `run_map` runs if nothing overlaps, on the operands and then the target."""
    array, to = target
    layouts = [(source.shape, source.strides, given) for source, given in operands]
    return _plan(kernel, array.shape, array.strides, to, overflow, fresh, *layouts)


def _clear_of(target: np.ndarray, source: np.ndarray, given: Format) -> np.ndarray:
    clashes = np.may_share_memory(target, source) and not coincide(target, source)
    return copy_of(source, given) if clashes and overlaps(target, source) else source


@functools.lru_cache(maxsize=1024)
def _plan(
    kernel: MapKernel,
    shape: Shape,
    strides: Shape,
    to: Format,
    overflow: str,
    fresh: bool,
    *layouts: Layout,
) -> Program | None:
    if fits_template(shape, strides) and all(x[0] in ((), shape) for x in layouts):
        long = (TEMPLATE_LENGTH,)
        stretched = [(own and long, steps, given) for own, steps, given in layouts]
        template = _plan(kernel, long, strides, to, overflow, False, *stretched)
        return template and template.shortened(shape[0])
    output = Stream(strides, to.itemsize, routes.route(kernel.result, to, overflow))
    if 0 in shape:
        return None
    inputs = kernel.streams(layouts, shape)
    return plan_map(shape, inputs, kernel.stage(), output, fresh_output=fresh)
