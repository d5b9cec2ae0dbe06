"""Runs a task on arrays that lie in stores: a piece at a time on each thread, in bounded memory."""

from __future__ import annotations

import math

from genlib.executors import host
from genlib.executors.chunks import storing
from genlib.executors.chunks.operands import Operands
from genlib.executors.chunks.running import results_of
from genlib.operations.protocol import Task
from genlib.runtime.repeats import Outcome
from genlib.traversals.byte_streams import Packing, Unpacking
from genlib.traversals.over import Elements
from genlib.traversals.patches import Patches


def execute(task: Task) -> Outcome:
    if any(x.place for x in task.outs):
        storing.store(task, execute)
        return Outcome(None)
    operands = Operands.of(task)
    if not operands.stored or _needs_all_at_once(task, operands):
        return Outcome(host.execute(operands.spooled().task_of(task)).results)
    results = results_of(task._replace(outs=()), operands)
    if not task.outs:
        return Outcome(results)
    host.deliver(task, results)
    return Outcome(None)


def _needs_all_at_once(task: Task, operands: Operands) -> bool:
    """Such a task runs on the host, once its arrays are in memory or in a temporary file."""
    if operands.is_small or not math.prod(task.whole) or operands.quantises:
        return True
    # Whatever fails to be read must not leave `out` half written, and it may overlap a source.
    if task.outs and (isinstance(task.over, Elements | Patches) or task.shape == task.whole):
        return True
    if isinstance(task.over, Packing | Unpacking) or (task.over.is_flat and not operands.flat):
        return True
    return any(x.format.block for x in task.operation.results(task))
