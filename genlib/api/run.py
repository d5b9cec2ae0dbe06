"""The one way down: unwrap every argument, hand the task to an executor, and wrap the results."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.api.intake import Intake
from genlib.api.job import Job
from genlib.arrays.places import PLAIN_TYPES, place_of
from genlib.arrays.sources import Deferred, Repeatable
from genlib.arrays.unwrapping import in_memory
from genlib.executors.protocol import executor_for
from genlib.operations.protocol import Operation, Task
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome
from genlib.traversals.over import Elements


def run(name: str, job: Job[Any]) -> Outcome:
    """What the user gets of the function `name`, and any way to repeat the call."""
    if job.operation.joins:
        return Outcome(job.operation.joined(*job.arguments.values()))
    for x in job.operands:
        if isinstance(x, Deferred) and x._is_traced():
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
    if intake.dims or (operation.keeps_kind and not all(map(_is_bare, job.operands))):
        return Outcome(imported("genlib.api.rewrapping").rewrapped(job, intake, results))
    if repeat and type(operation).presented is not Operation.presented:
        bare = task._replace(sources=(), keep=None, labels=None)
        repeat = repeat._replace(run=functools.partial(_presented, bare, repeat.run))
    return Outcome(results, repeat if intake.may_repeat else None)


def _is_bare(given: Any) -> bool:
    return type(given) in PLAIN_TYPES or isinstance(given, Repeatable)


def masked(name: str, values: Any, mask: Any) -> Any:
    """An `np.ma` array, or a dask array of them."""
    masking, mask = imported("genlib.operations.masking"), in_memory(mask)
    if not (place_of(values) or isinstance(mask, Deferred) or place_of(mask)):
        return masking.with_mask(values, mask)
    return run(name, Job(masking.Masking(), {"values": values, "mask": mask}, Elements())).results


def _hidden(intake: Intake, results: Any) -> Any:
    """As `np.ma` gives them: masked where nothing is left."""
    task, keep = intake.task, intake.keep
    if keep is None or task.keep is None or task.keep.shape != task.whole:
        everywhere = np.broadcast_to(True, task.whole)
        keep = everywhere if keep is None else imported("genlib").lazy(everywhere) & keep
    is_empty = ~imported("genlib").any(keep, task.over.reduced, keepdims=task.over.keepdims)
    for out in intake.outs:
        out.mask = np.broadcast_to(is_empty, out.shape)
    if intake.outs:
        return None
    if not task.operation.count:
        return masked(task.name, results, is_empty)
    pairs = zip(results, task.operation.results(task), strict=True)
    return tuple(x if kind.is_count else masked(task.name, x, is_empty) for x, kind in pairs)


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
