"""Evaluates an expression into an array."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from genlib.fusion import shortcuts
from genlib.fusion.formulas import kernel_for
from genlib.fusion.structure import STACK, Node, flatten, stacked_items
from genlib.runtime import transfer
from genlib.runtime.applying import MapKernel, plan_for, run_map
from genlib.runtime.formats import Format
from genlib.runtime.planning.axes import Shape
from genlib.storage.arrays import Operand


def replay(node: Node, use: Hashable, target: np.ndarray) -> bool:
    program, arrays = shortcuts.recall(node, use)
    return program is not None and not program.run(*arrays, target)


def write(node: Node, target: Operand, overflow: str, fresh: bool, use: Hashable) -> None:
    """A caller that gives a `use` has tried to replay it."""
    array, to = target
    if use is None and replay(
        node, use := (array.shape, array.strides, to, overflow, fresh), array
    ):
        return
    if node._shape != array.shape:
        transfer.check_broadcast(node._shape, array.shape)
    if node._form is None:
        stored, given = node._args[0]
        transfer.transfer(array, to, stored, given, overflow, fresh)
        return
    warned = transfer.warn_of_lost_imaginary_part(node._format, to, overflow)
    if node._form is STACK:
        _write_stack(node, target, overflow, fresh)
        return
    structure, operands = flatten(node)
    kernel = kernel_for(structure)
    if overflow == "raise" and not fresh and _reads(operands, array):
        _check_fits(kernel, operands, node._shape, to)  # while the operands are still whole
    is_new = not warned and shortcuts.recall(node, use)[0] is None
    if is_new and (planned := plan_for(kernel, operands, target, fresh, overflow)):
        shortcuts.remember(node, use, planned.guarded(), operands)
    if run_map(kernel, operands, target, fresh, overflow):
        _check_fits(kernel, operands, node._shape, to)


def _reads(operands: list[Operand], array: np.ndarray) -> bool:
    return any(transfer.overlaps(array, source) for source, _ in operands)


def _write_stack(node: Node, target: Operand, overflow: str, fresh: bool) -> None:
    array, to = target
    items = [(place, *flatten(item)) for place, item in stacked_items(node)]
    if not fresh and any(_reads(operands, array) for _, _, operands in items):
        values = np.empty(node._shape, to._storage)
        _write_stack(node, (values, to), overflow, fresh=True)
        transfer.transfer(array, to, values, to)
        return
    array = array[(None,) * (len(node._shape) - array.ndim)]
    before = (slice(None),) * (array.ndim - len(node._shape))
    for place, structure, operands in items:
        # A stacked axis of one item is broadcast along the target's.
        picks = [
            slice(None) if n == 1 else slice(at, at + 1)
            for at, n in zip(place, node._shape, strict=False)
        ]
        kernel = kernel_for(structure)
        if run_map(kernel, operands, (array[(*before, *picks)], to), fresh, overflow):
            _check_fits(kernel, operands, node._shape[len(place) :], to, place)


def _check_fits(
    kernel: MapKernel, operands: list[Operand], shape: Shape, to: Format, place: Shape = ()
) -> None:
    def run(index: tuple[Any, ...], dtype: Format, overflow: str) -> tuple[int, np.ndarray]:
        """Evaluates part of the expression, with every result landing on one element."""
        picked = [(np.broadcast_to(a, shape)[index] if a.ndim else a, f) for a, f in operands]
        extents, cell = np.broadcast_to(0, shape)[index].shape, np.empty((), dtype._storage)
        sink = np.ndarray(extents, cell.dtype, cell, strides=(0,) * len(extents))
        return run_map(kernel, picked, (sink, dtype), True, overflow), cell

    if run((...,), to, "raise")[0]:
        index = transfer.first_index(shape, lambda part: bool(run(part, to, "raise")[0]))
        value = run((*index, ...), kernel.result, "ignore")[1]
        raise transfer.overflow_error(value[()], (*place, *index), to)
