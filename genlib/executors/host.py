"""Runs a task on arrays in host memory. The other executors on the CPU give it their pieces."""

from typing import Any

from genlib.arrays.sources import as_view
from genlib.operations.protocol import Task, each_of
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome
from genlib.traversals.folds.requests import may_overflow, wrong_out
from genlib.traversals.maps.writing import check_fits, write


def execute(task: Task) -> Outcome:
    if isinstance(task.over, task.operation.loops):
        outcome = task.operation.on_host(task)
    else:
        outcome = Outcome(
            task.operation.through(task, imported("genlib.executors.batches").in_batches)
        )
    if not task.outs or outcome.results is None:
        return outcome
    deliver(task, outcome.results)
    return Outcome(None)


def deliver(task: Task, results: Any) -> None:
    """Every result, or after an error none."""
    pairs = [(to, as_view(x, task.name)) for to, x in zip(task.outs, each_of(results), strict=True)]
    for target, values in pairs:
        if target.shape != values.shape:
            raise wrong_out(task.name, target.shape, values.shape)
        if may_overflow(values.format, target.format):
            check_fits(values, target.format)
    for target, values in pairs:
        write(target, values)
