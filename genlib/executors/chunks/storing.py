"""Writes results to another library's array that is not in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.arrays.chunked import Chunked
from genlib.arrays.spools import Spool
from genlib.executors import host
from genlib.executors.chunks.layout import Layout
from genlib.executors.chunks.operands import Operands
from genlib.fusion.expression import lazy
from genlib.operations.protocol import Task
from genlib.runtime.guard import imported
from genlib.runtime.sources import Source, View
from genlib.traversals.boxes import Box, extents_of
from genlib.traversals.maps.writing import check_broadcast, check_fits


def store(task: Task, execute: Callable[[Task], Any]) -> None:
    """Nothing is written until all has been read, since a source may be the destination."""
    if task.operation.assigns:
        _assign(task)
        return
    spools = {n: Spool(x.shape, x.format.storage) for n, x in enumerate(task.outs) if x.place}
    outs = [View(spools[n].array, x.format) if n in spools else x for n, x in enumerate(task.outs)]
    execute(task._replace(outs=outs))
    for n, spool in spools.items():
        _check_packs(task, task.outs[n], spool.array)
    for n, spool in spools.items():
        _write(task.outs[n], spool.array.__getitem__)


def _assign(task: Task) -> None:
    (target,) = task.outs
    check_broadcast(task.whole, target.shape)
    whole = Operands.of(task).spooled()
    if getattr(task.operation, "overflow", "") == "raise":
        check_fits(whole.task_of(task).sources[0], target.format)
    if getattr(task.operation, "overflow", "") != "saturate":
        _check_packs(task, target, whole.values)
    fitting = whole.values[(0,) * (len(task.whole) - len(target.shape))]
    operands = Operands([fitting, None, None], target.shape, whole.spools)

    def values(box: Box) -> np.ndarray:
        room = View(np.empty(extents_of(box), target.format.storage), target.format)
        host.execute(operands.piece(box).task_of(task)._replace(outs=[room]))
        return room.array

    _write(target, values)


def _check_packs(task: Task, target: Any, values: Any) -> None:
    """netCDF4 would wrap what its integers cannot stand for."""
    if limits := target.given.limits:
        floats = lazy(values).astype(target.format)
        if imported("genlib").any((floats < limits[0]) | (floats > limits[1])):
            raise OverflowError(
                f"{task.name}: the destination packs only {limits[0]} to {limits[1]}"
            )


def _write(target: Source, values: Callable[[Box], np.ndarray]) -> None:
    view: Any = Chunked.of(target.given)  # type: ignore[attr-defined]
    if view.size:
        for box in Layout(view.shape, view.tilings, target.format.itemsize).cut().boxes():
            view.store.write(box, values(box))
