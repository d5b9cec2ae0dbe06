"""How a fitted line is presented, and how the factors of a dot product line up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from genlib.operations.protocol import Task
from genlib.operations.reductions import Reduce
from genlib.runtime.planning.axes import Shape
from genlib.traversals.over import Axes, Over, axis_numbers


class Line(NamedTuple):
    """What `linregress` returns. Each field is a scalar, or an array if some axes are kept."""

    slope: Any
    intercept: Any
    rvalue: Any
    stderr: Any
    count: Any


class Regress(Reduce):
    def presented(self, task: Task, results: Any) -> Line:
        return Line(*results)


class Dot(Reduce):
    def argument_axes(self, name: str, shapes: Sequence[Shape], over: Over) -> list[Shape]:
        """As in NumPy, one `axis` is each factor's own, and only the others broadcast."""
        if type(over) is not Axes or over.axis is None or isinstance(over.axis, tuple):
            return []
        if () in shapes:
            raise ValueError(f"{name} needs arrays with an axis, not a scalar")
        own = [axis_numbers(name, over.axis, len(shape))[0] for shape in shapes]
        if len({shape[n] for shape, n in zip(shapes, own, strict=True)}) > 1:
            raise ValueError(
                f"{name}: the shapes {shapes[0]} and {shapes[1]} differ along axis {over.axis}"
            )
        rank = max(map(len, shapes))
        (core,) = axis_numbers(name, over.axis, rank)
        others = [n for n in range(rank) if n != core]
        lasts = (others[rank - len(shape) :] for shape in shapes)
        return [(*last[:n], core, *last[n:]) for last, n in zip(lasts, own, strict=True)]
