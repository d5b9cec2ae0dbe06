"""Reduces device arrays: gives the plan somewhere to write, and reports its alerts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.backends.cuda import allocation, device_driver, device_maps
from genlib.backends.cuda.device_values import Values, arguments_of
from genlib.backends.cuda.device_views import DeviceView, as_target
from genlib.backends.cuda.fold_plans import FoldPlan
from genlib.backends.cuda.launches import stand_in
from genlib.runtime import plans
from genlib.runtime.native.protocol import ALERT
from genlib.runtime.requests import Request, alert


def reduce(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    reduction = request.reduction
    name, is_tuple = reduction.name, bool(reduction.labels[0])
    inputs = arguments_of(arguments, name)
    views = [view for each in inputs for view in each.views]
    outs = [] if out is None else [as_target(x, name, "out") for x in (out if is_tuple else [out])]
    plan, words = _plan_for(request, inputs, views, outs)
    like, shape = (outs or views)[0], plan.call.shape
    new = [allocation.allocate(like, shape, to, name) for to in plan.formats if shape and not outs]
    results = [each.owner for each in new]
    if plan.launches:
        with device_driver.Queue([*outs, *new, *views], name) as queue:
            scratch = allocation.scratch(like, plan.scratch_bytes)
            words += [scratch.address, *(each.address for each in new)]
            results += _run(queue, plan, words, scratch, wants_scalars=not (shape or outs))
            for target, aside in zip(outs, plan.aside, strict=False):
                waiting = scratch.packed(shape, aside.format, aside.address)
                device_maps.run(queue, target, Values.of(waiting), "ignore")
    return out if outs else tuple(results) if is_tuple else results[0]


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
    plan: FoldPlan | None = plans.recall((FoldPlan, key))
    if plan is None:
        plan = FoldPlan(*key)
        plans.keep((FoldPlan, key), plan, plan.nbytes)
    return plan, words


def _run(
    queue: device_driver.Queue,
    plan: FoldPlan,
    words: list[int],
    scratch: DeviceView,
    wants_scalars: bool,
) -> list[Any]:
    """Returns any scalars. It waits for the GPU only for those, or for an alert not yet known."""
    alerted = plan.alerted
    if alerted is None:
        queue.clear(scratch)
    for launch in plan.launches:
        queue.launch(launch, words)
    head = np.zeros(plan.head_bytes if wants_scalars else 1, np.uint8)
    if wants_scalars or alerted is None:
        queue.download(head, scratch)
    if alerted is None:
        alerted = bool(head[0])
        plan.alerted = None if plan.alert_varies else alerted
    if alerted:
        alert(plan.call, ALERT)
    return [
        np.frombuffer(head, x.format.value, 1, x.address)[0] for x in plan.aside if wants_scalars
    ]
