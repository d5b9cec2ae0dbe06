"""Runs an elementwise kernel over broadcast operands."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.formats import Format, named
from genlib.runtime.operands import Operand
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.mapping import plan_map
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.staging import Stream
from genlib.runtime.registry import Package
from genlib.runtime.transfer import coincide, copy_of, overlaps


class MapKernel(NamedTuple):
    """Where a kernel is, and the formats that it reads and writes."""

    package: Package
    path: str
    name: str
    order: str
    inputs: tuple[Format, ...]
    result: str


def run_map(kernel: MapKernel, operands: Sequence[Operand], target: Operand, fresh: bool) -> None:
    """Write the kernel's results to `target`, whose shape the operands broadcast to."""
    array, to = target
    if not array.size:
        return
    if not fresh:
        operands = [(_clear_of(array, source, given), given) for source, given in operands]
    layouts = [(source.shape, source.strides, given) for source, given in operands]
    program = _plan(kernel, array.shape, array.strides, to, fresh, *layouts)
    program.run(*(source for source, _ in operands), array)


def _clear_of(target: np.ndarray, source: np.ndarray, given: Format) -> np.ndarray:
    clashes = np.may_share_memory(target, source) and not coincide(target, source)
    return copy_of(source, given) if clashes and overlaps(target, source) else source


@functools.lru_cache(maxsize=1024)
def _plan(
    kernel: MapKernel, shape: Shape, strides: Shape, to: Format, fresh: bool, *layouts: Any
) -> Program:
    inputs = [
        Stream(broadcast_strides(own, steps, shape), given.itemsize, routes.route(given, wanted))
        for (own, steps, given), wanted in zip(layouts, kernel.inputs, strict=True)
    ]
    result = named(kernel.result)
    stage = routes.Stage(
        kernel.package.kernel(kernel.path, kernel.name, kernel.order), result.itemsize
    )
    output = Stream(strides, to.itemsize, routes.route(result, to))
    return plan_map(shape, inputs, stage, output, fresh_output=fresh)
