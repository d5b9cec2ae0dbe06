"""The one way down: unwrap every argument, hand the task to an executor, and wrap the results."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.api.intake import Intake
from genlib.api.job import Job
from genlib.arrays.sources import Deferred
from genlib.executors.protocol import executor_for
from genlib.operations.protocol import Operation, Task, each_of
from genlib.operations.reductions import Reduce
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome
from genlib.traversals.over import Axes, Elements


def run(name: str, job: Job[Any]) -> Outcome:
    """What the user gets of the function `name`, and any way to repeat the call."""
    if any(isinstance(x, Deferred) and x._is_traced() for x in job.operands):
        return Outcome(_pending(name, job))
    intake = Intake(name, job)
    task, operation = intake.task, job.operation
    results, repeat = executor_for(task).execute(task)
    if task.allows_empty:
        results = _hidden(intake, results)
    if job.out is not None:
        return Outcome(
            None if operation.assigns else job.out, repeat if intake.may_repeat else None
        )
    results = operation.presented(task, results)
    if intake.dims or (operation.keeps_kind and intake.is_wrapped):
        return Outcome(imported("genlib.api.rewrapping").rewrapped(job, intake, results))
    if repeat and type(operation).presented is not Operation.presented:
        bare = task._replace(sources=(), keep=None, labels=None)
        repeat = repeat._replace(run=functools.partial(_presented, bare, repeat.run))
    return Outcome(results, repeat if intake.may_repeat else None)


def masked(name: str, values: Any, mask: Any) -> Any:
    """An `np.ma` array, or a dask array of them."""
    masking = imported("genlib.operations.masking").Masking()
    return run(name, Job(masking, {"values": values, "mask": mask}, Elements())).results


def _hidden(intake: Intake, results: Any) -> Any:
    """As `np.ma` gives them: masked where nothing is left."""
    task, keep = intake.task, intake.keep
    if keep is None or task.keep is None or task.keep.shape != task.whole:
        everywhere = np.broadcast_to(True, task.whole)
        keep = everywhere if keep is None else imported("genlib").lazy(everywhere) & keep
    over = Axes(task.over.reduced, task.over.keepdims)
    is_empty = ~run(task.name, Job(Reduce("any"), {"where": keep}, over)).results
    for out in intake.outs:
        out.mask = np.broadcast_to(is_empty, out.shape)
    if intake.outs:
        return None
    pairs = zip(each_of(results), task.operation.results(task), strict=True)
    hidden = tuple(x if kind.is_count else masked(task.name, x, is_empty) for x, kind in pairs)
    return hidden if task.operation.count else hidden[0]


def _presented(task: Task, again: Callable[..., Any], *arrays: np.ndarray) -> Any:
    results = again(*arrays)
    return None if results is None else task.operation.presented(task, results)


def _pending(name: str, job: Job[Any]) -> Any:
    """What a call gives while `fuse` traces it."""
    if job.out is not None:
        raise TypeError(f"inside gl.fuse, {name} takes no `out`; pass it to the fused function")
    if not job.over.takes_masks:
        imported("genlib.fusion.structure").refuse_placeholder()

    def bound(*given: Any) -> Outcome:
        *values, where, by, out = given
        arguments = dict(zip(job.arguments, values, strict=True))
        return run(name, job._replace(arguments=arguments, where=where, by=by, out=out))

    return imported("genlib.fusion.placeholders").Pending(job.operands, bound)
