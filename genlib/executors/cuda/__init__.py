"""Runs a task on device arrays: copies between formats, and reductions along axes."""

from __future__ import annotations

import math
from typing import Any

from genlib.arrays.casting import check_decode_target, check_encode_target
from genlib.arrays.device_views import DeviceView, as_bytes, as_target, mixed
from genlib.arrays.memory import count_elements
from genlib.arrays.places import refusal
from genlib.executors.cuda import allocation, transfers
from genlib.executors.cuda.device_folds import reduce
from genlib.executors.cuda.device_maps import write
from genlib.executors.cuda.device_values import BlockValues, Values, arguments_of, values_of
from genlib.operations.casts import Cast
from genlib.operations.protocol import Task
from genlib.operations.reductions import Reduce
from genlib.runtime.format import named
from genlib.runtime.repeats import Outcome
from genlib.traversals.byte_streams import Packing, Unpacking
from genlib.traversals.over import Axes


def execute(task: Task) -> Outcome:
    operation, over, name = task.operation, task.over, task.name
    if isinstance(operation, Cast):
        copy = {Unpacking: _unpack, Packing: _pack}.get(type(over), _copy)
        return Outcome(copy(task, operation))
    if not (isinstance(operation, Reduce) and type(over) is Axes):
        raise refusal(f"{name}: {operation.name} over {over.description}", "cuda")
    if operation.order:
        raise refusal(f"{name}, which depends on the order of the elements,", "cuda")
    if (request := operation.request(task)).terms:
        raise refusal(f"{name} with a mask or `initial`", "cuda")
    return Outcome(reduce(request, arguments_of(task.sources, name), _targets(task)))


def _targets(task: Task) -> list[DeviceView]:
    if any(x.place != "cuda" for x in task.outs):
        raise mixed(task.name)
    return [as_target(x.given.owner, task.name, task.operation.out_name) for x in task.outs]


def _copy(task: Task, operation: Cast) -> Any:
    (source,), overflow = task.sources, operation.overflow
    if source.place is None:
        return transfers.upload(_targets(task)[0], source, overflow)
    values = values_of(source, task.name)
    if task.outs and task.outs[0].place is None:
        return transfers.download(task.outs[0], values, overflow)
    like = values.views[0]
    (target,) = _targets(task) or [allocation.allocate(like, values.shape, operation.to, task.name)]
    write(target, values, overflow)
    return target.owner


def _unpack(task: Task, operation: Cast) -> Any:
    over, name, values = task.over, task.name, values_of(task.sources[0], task.name)
    assert isinstance(over, Unpacking)
    if not isinstance(task.sources[0].given, DeviceView):  # type: ignore[attr-defined]
        raise TypeError(f"{name} needs an array here, not an expression")
    raw, given = as_bytes(values.views[0], name), over.format
    count = count_elements(raw.shape[0], given, over.count, over.offset, name)
    (target,) = _targets(task) or [
        allocation.allocate(raw, (count,), operation.results(task)[0].format, name)
    ]
    check_decode_target(target.shape, target.format, operation.to, count)
    if given.block:
        blocks = raw.packed((given.block.nbytes(count),), raw.format, int(over.offset))
        write(target, BlockValues((count,), given, (blocks,)), "ignore")
    else:
        write(target, Values.of(raw.packed((count,), given, int(over.offset))), "ignore")
    return target.owner


def _pack(task: Task, operation: Cast) -> Any:
    to, name, values = operation.to, task.name, values_of(task.sources[0], task.name)
    if to.block:
        raise refusal(f"encoding {to}", "cuda")
    shape = (math.prod(values.shape) * to.itemsize,)
    (out,) = _targets(task) or [allocation.allocate(values.views[0], shape, named("uint8"), name)]
    raw = as_bytes(out, name)
    check_encode_target(raw.shape[0], values.shape, to)
    write(raw.packed(values.shape, to), values, operation.overflow)
    return raw.owner
