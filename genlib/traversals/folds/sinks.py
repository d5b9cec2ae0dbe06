"""Where a fold's states go: finished, into arrays; or, in `partials.py`, kept as they are.

A sink's `views` have the input's rank. Its `endings` tell the planner how to reach them.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from genlib.runtime.format import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import onward
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import View
from genlib.traversals.folds.planner import Ending
from genlib.traversals.folds.recipes import Recipes
from genlib.traversals.folds.requests import Call, may_overflow


class Sink(Protocol):
    def __init__(self, views: Sequence[View]) -> None: ...
    @property
    def views(self) -> Sequence[View]: ...
    def endings(self, call: Call, shape: Shape) -> list[Ending]: ...


class Results(NamedTuple):
    """A view for each result, in any format."""

    views: Sequence[View]

    def endings(self, call: Call, shape: Shape) -> list[Ending]:
        recipes, endings = Recipes(call), []
        for result, (size, stream) in zip(call.results, self.outputs(call, shape), strict=True):
            # A group's stride is that of the first reduced axis. To the loops, results have none.
            strides = tuple(0 if n in call.reduced else x for n, x in enumerate(stream.strides))
            between = stream.strides[min(call.reduced)] if call.reduced else 0
            kernel, output = recipes.finishing(result), stream._replace(strides=strides)
            endings.append(Ending(kernel, result.state, [(size, output)], between))
        return endings

    def outputs(self, call: Call, shape: Shape) -> list[tuple[int, Stream]]:
        """The size of the items that each kernel writes, and the way from there to its view."""
        outputs = []
        for result, final, view in zip(call.results, call.finals, self.views, strict=True):
            written = named(result.type)
            overflow = "raise" if may_overflow(final, view.format) else "ignore"
            stages = onward(written, final) + onward(final, view.format, overflow)
            outputs.append(
                (written.itemsize, Stream(view.strides(shape), view.format.itemsize, stages))
            )
        return outputs
