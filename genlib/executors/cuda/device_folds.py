"""Reduces device arrays: gives the plan somewhere to write, and reports its alerts."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.executors.cuda import allocation, device_driver, device_maps
from genlib.executors.cuda.device_values import Values
from genlib.executors.cuda.fold_plans import FoldPlan
from genlib.executors.cuda.launches import stand_in
from genlib.runtime import plans
from genlib.traversals.folds.requests import Request, alert, may_overflow, unfit_result


def reduce(request: Request, inputs: list[Values], outs: list[DeviceView]) -> Any:
    name, is_tuple = request.name, bool(request.reduction.labels[0])
    views = [view for each in inputs for view in each.views]
    plan, words = _plan_for(request, inputs, views, outs)
    like, shape = (outs or views)[0], plan.call.shape
    new = [allocation.allocate(like, shape, to, name) for to in plan.formats if shape and not outs]
    results = [each.owner for each in new]
    if plan.launches:
        with device_driver.Queue([*outs, *new, *views], name) as queue:
            scratch = allocation.scratch(like, plan.scratch_bytes)
            words += [scratch.address, *(each.address for each in new)]
            results += _run(queue, plan, words, scratch, wants_scalars=not (shape or outs))
            waiting = [Values.of(scratch.packed(shape, x.format, x.address)) for x in plan.aside]
            for target, values in zip(outs, waiting, strict=False):
                is_narrow = may_overflow(values.format, target.format)
                if is_narrow and device_maps.has_misfit(queue, values, target.format):
                    raise unfit_result(name)
            for target, values in zip(outs, waiting, strict=False):
                device_maps.run(queue, target, values, "ignore")
    return None if outs else tuple(results) if is_tuple else results[0]


def _plan_for(
    request: Request, inputs: list[Values], views: list[DeviceView], outs: list[DeviceView]
) -> tuple[FoldPlan, list[int]]:
    words: list[int] = []
    key = (
        request,
        tuple([each.stand_in(words) for each in inputs]),
        tuple([stand_in(each, words) for each in outs]),
        any(out.overlaps(x) for n, out in enumerate(outs) for x in (*views, *outs[:n])),
        len(words),
    )
    return plans.cached((FoldPlan, key), FoldPlan, *key), words


def _run(
    queue: device_driver.Queue,
    plan: FoldPlan,
    words: list[int],
    scratch: DeviceView,
    wants_scalars: bool,
) -> list[Any]:
    """Returns any scalars. It waits for the GPU only for those, or for an alert not yet known."""
    status = plan.status
    if status is None:
        queue.clear(scratch, plan.alert_bytes)
    for launch in plan.launches:
        queue.launch(launch, words)
    head = np.zeros(plan.head_bytes if wants_scalars else plan.alert_bytes, np.uint8)
    if wants_scalars or status is None:
        queue.download(head, scratch)
    if status is None:
        status = sum({*itertools.compress(plan.call.request.reduction.signals, head.data)})
        plan.status = None if plan.alert_varies else status
    if status:
        alert(plan.call, status)
    return [
        np.frombuffer(head, x.format.value, 1, x.address)[0] for x in plan.aside if wants_scalars
    ]
