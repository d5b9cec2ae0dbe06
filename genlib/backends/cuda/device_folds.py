"""Reduces on the device, in two stages whose order of arithmetic depends on the layout alone."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.backends.cuda import allocation, device_driver, device_maps, kernels
from genlib.backends.cuda.device_views import DeviceView, as_target
from genlib.backends.cuda.layouts import Arrangement, power_of_two
from genlib.runtime.errors import warn
from genlib.runtime.orders import named
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.requests import Call, Request, settle
from genlib.storage import foreign

_BLOCKS = 1 << 10  # in the first stage: enough to fill a large GPU
_STEPS = 16  # a thread's least work, against the cost of merging its state
_WARP = 32
_MAX_RESULTS = 1 << 22  # at once, which bounds the memory for partial states


class Team(NamedTuple):
    """How a block's threads are shared out: `lanes` to each of `slots` results."""

    lanes: int
    slots: int
    along_results: bool  # whether neighbouring threads take neighbouring results

    @classmethod
    def of(cls, results: int, columns: int, along_results: bool) -> Team:
        threads = kernels.generated("kernels", "MAX_THREADS")
        reserved = min(power_of_two(results), _WARP) if along_results else 1
        lanes = min(power_of_two(-(-columns // 4)), threads // reserved)
        return cls(lanes, min(power_of_two(results), threads // lanes), along_results)

    def parts(self, results: int, layout: Arrangement) -> Shape:
        """Into how many blocks each result's columns, and its rows, are cut."""
        _, rows, columns = layout.shape
        wanted = max(1, _BLOCKS // -(-results // self.slots))
        across = min(wanted, -(-columns // (self.lanes * _STEPS)))
        return across, min(wanted // across, rows)

    def launch(
        self, queue: device_driver.Queue, kernel: Any, results: int, parts: Shape, *args: Any
    ) -> None:
        grid, spacing = (-(-results // self.slots), *parts), self.slots if self.along_results else 1
        queue.launch(kernel, grid, (self.lanes * self.slots,), *args, self.lanes, spacing)


def reduce(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    name = request.reduction.name
    if not request.reduction.on_gpu:
        raise foreign.refusal(name, "cuda")
    values = device_maps.values_of(arguments[0], name)
    given = None if out is None else as_target(out, name, "out")
    call = settle(
        request, values.shape, [values.format], [(given.shape, given.format)] if given else []
    )
    like, to = values.views[0], given.format if given else call.finals[0]
    if given is None and call.shape:
        target = allocation.allocate(like, call.shape, to, name)
    elif given is None or any(overlaps(view.ghost, given.ghost) for view in values.views):
        size = math.prod(call.shape) * to.itemsize
        target = allocation.scratch(given or like, size).packed(call.shape, to)
    else:
        target = given
    if 0 in call.shape:
        return target.owner if given is None else out
    if not call.length and request.reduction.warning:
        warn(request.reduction.warning, RuntimeWarning)
    with device_driver.Queue([target, *values.views], name) as queue:
        _run(queue, call, values, target)
        if given is None and not call.shape:
            scalar = np.empty((), to.value)
            queue.download(scalar, target)
            return scalar[()]
        if given is not None and target is not given:
            device_maps.run(queue, given, device_maps.Values.of(target), "ignore")
    return target.owner if given is None else out


def _run(
    queue: device_driver.Queue, call: Call, values: device_maps.Values, target: DeviceView
) -> None:
    (result,), dtype = call.results, named(call.kernels.name)
    words = sum(-(-field.itemsize // 8) for field in result.fields)

    def function(name: str) -> Any:
        return kernels.generated(dtype.name, name)

    parts = ("identity", "merge", "save", "restore")
    state = *(function(f"{result.state}_{part}") for part in parts), words
    source, landing, along_results = _arrange(call, values, target)
    finish = kernels.make("finished", function(f"{result.finish}_finish"))
    finish = kernels.converted(finish, named(result.type), call.finals[0])
    finish = kernels.converted(finish, call.finals[0], target.format)
    deliver = kernels.make("delivery", finish, landing.access(0).function("write"))
    second = kernels.make("second_stage", *state, deliver)

    width = source.widest() if call.length and not along_results else 1
    pieces = list(source.in_packets(width)) if call.length else []
    for first in range(0, source.shape[0], _MAX_RESULTS):
        results = min(_MAX_RESULTS, source.shape[0] - first)
        teams = [Team.of(results, piece.shape[2], along_results) for piece in pieces]
        grids = [team.parts(results, piece) for team, piece in zip(teams, pieces, strict=True)]
        *starts, total = itertools.accumulate(map(math.prod, grids), initial=0)
        pitch = max(1, total * results)
        partials = device_driver.words(allocation.scratch(target, 8 * words * pitch), 8)
        for piece, team, grid, start in zip(pieces, teams, grids, starts, strict=True):
            produce, argument = values.source(piece)
            produce = kernels.converted(produce, values.format, dtype)
            step = function(f"{result.state}_step")
            kernel = kernels.make("first_stage", *state, step, produce, piece.width)
            where = argument, partials, pitch, start, first, results, *piece.shape[1:]
            team.launch(queue, kernel, results, grid, *where)
        where = partials, pitch, total, landing.place(0), first, results, float(call.length)
        Team.of(results, total, along_results=True).launch(queue, second, results, (), *where)


def _arrange(
    call: Call, values: device_maps.Values, target: DeviceView
) -> tuple[Arrangement, Arrangement, bool]:
    """The layouts of the values and of the results, and whether memory runs across results."""
    views = [view.broadcast(values.shape) for view in values.views]
    shape = tuple(n or 1 for n in values.shape)
    along = dict(zip(call.visible, target.strides, strict=True))
    spread = tuple(0 if n in call.reduced else along[n] for n in range(len(shape)))
    strides = [*(view.strides for view in views), spread]
    guide = [next((v.strides[n] for v in views if v.strides[n]), 0) for n in range(len(shape))]
    axes, offsets = arrange(shape, strides, guide, call.reduced)
    single = Axis(1, (0,) * len(strides), reduced=True)
    kept, rows = [a for a in axes if not a.reduced], [a for a in axes if a.reduced] or [single]
    # The innermost axis that a warp can span, or else the longest.
    columns = max(reversed(rows), key=lambda axis: min(axis.extent, _WARP))
    rows.remove(columns)
    written = [Axis(axis.extent, axis.strides[-1:]) for axis in kept]
    return (
        Arrangement(views, offsets, kept, rows, columns),
        Arrangement([target], offsets[-1:], written, [], Axis(1, (0,))),
        bool(axes) and not axes[-1].reduced,
    )
