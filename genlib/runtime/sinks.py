"""Where a fold's states go: finished, into arrays; or as they are, to be merged later.

A sink's `views` have the input's rank. Its `endings` tell the planner how to reach them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from genlib.runtime.orders import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.folding import Ending
from genlib.runtime.planning.routes import onward
from genlib.runtime.planning.staging import Stream
from genlib.runtime.requests import Call
from genlib.runtime.sources import View


class Results(NamedTuple):
    """A view for each result, in any format."""

    views: Sequence[View]

    def endings(self, call: Call, shape: Shape) -> list[Ending]:
        module, endings = call.request.reduction.module(call.kernels.name), []
        for result, final, view in zip(call.results, call.finals, self.views, strict=True):
            written = named(result.type)
            stages = onward(written, final) + onward(final, view.format)
            output = written.itemsize, Stream(view.strides(shape), view.format.itemsize, stages)
            endings.append(Ending(module.address("finish", result.finish), result.state, [output]))
        return endings


class States(NamedTuple):
    """A view for each field of each state, in the field's own type."""

    views: Sequence[View]

    def endings(self, call: Call, shape: Shape) -> list[Ending]:
        module = call.request.reduction.module(call.kernels.name)
        streams = (Stream(view.strides(shape), view.format.itemsize) for view in self.views)
        outputs = ((stream.itemsize, stream) for stream in streams)
        return [
            Ending(module.address("fields", name), name, [next(outputs) for _ in state.fields])
            for name, state in call.states.items()
        ]


Sink = Results | States
