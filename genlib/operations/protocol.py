"""What every operation offers an executor, and the task in which the two meet."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.sources import as_sources, as_target
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import Source, shape_of
from genlib.traversals.over import Axes, Over


class Task(NamedTuple):
    """A call whose arguments have been unwrapped, lined up and checked."""

    name: str  # of the function that the user called
    operation: "Operation"
    over: Over
    sources: Sequence[Source]
    keep: Source | None = None  # which elements count
    labels: Source | None = None
    outs: Sequence[Any] = ()  # views; or, off the host, `Elsewhere`
    allows_empty: bool = False  # the caller deals with the results that have no elements

    @property
    def whole(self) -> Shape:
        return shape_of(self.sources)

    @property
    def shape(self) -> Shape:
        """Of a result, after any leading axes of its own."""
        return self.over.shape(self.whole)

    @property
    def operands(self) -> list[Source]:
        return [*self.sources, *filter(None, (self.keep, self.labels))]


class ResultType(NamedTuple):
    format: Format
    leading: tuple[Any, ...] = ()  # axes of its own, such as those of `q`; NaN if not yet known
    is_count: bool = False  # and so never missing
    dtype: np.dtype[Any] | None = None  # of an array that stands in for a Buffer, if one may
    is_masked: bool = False
    known: np.ndarray | None = None  # the result itself, if no element bears on it


class Pass(NamedTuple):
    """One reading of data that comes in pieces. `known` is what the pass before concluded.

    The last pass concludes with a tuple of the results, in which no axis is lost.
    """

    take: Callable[[Task, Shape, Any], Any]  # a piece, where it starts, and `known` -> a partial
    merge: Callable[[list[Any]], Any]
    conclude: Callable[[Any, Any], Any]  # the partial of all the pieces, and `known`
    reads: Callable[[Any], bool] = lambda known: True  # if not, its partial may be None


class Operation:
    """It checks its options as it is made, and is never changed."""

    name: str
    loops: tuple[type[Over], ...] = (Axes,)  # what `on_host` goes over; the rest comes in batches
    fills_missing = False  # whether it deals with a batch's missing results, and writes them all
    order = ""  # as in `Reduction`, if the results depend on that of the elements
    count = 0  # of its results, if they are a tuple
    units: Mapping[str, Any] = {}  # those of the options that must have the values' own
    weights = ""  # a last argument that has no unit, and whose axes `weights_axes` places
    mixes_units = False  # whether the arguments may have different ones
    hides = True  # whether masked arrays give results that are masked where nothing is left
    keeps_kind = False  # whether a Series or a DataArray gives one, as with a ufunc
    joins = False  # whether it only builds expressions, in a fused function
    formats: Collection[str] = ()  # that a project has declared it for
    assigns = False  # whether it is there only to fill `out`, whatever that takes
    out_name = "out"

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        """Each argument is bare, and under the name that errors give it."""
        return as_sources(arguments)

    def target(self, name: str, out: Any) -> Any:
        return as_target(out, name, self.out_name)

    def argument_axes(self, name: str, shapes: Sequence[Shape], over: Over) -> list[Shape]:
        """Where each argument's axes lie among the whole's, unless they simply broadcast."""
        return []

    def weights_axes(self, name: str, shape: Shape, whole: Shape, axis: Any) -> Sequence[int]:
        raise NotImplementedError

    def joined(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def results(self, task: Task) -> list[ResultType]:
        """It also makes the refusals that need no elements."""
        raise NotImplementedError

    def on_host(self, task: Task) -> Outcome:
        """It may write to `task.outs` itself, or leave that to the executor."""
        raise NotImplementedError

    def through(self, task: Task, run: Callable[[Task], Any]) -> Any:
        """The results, by way of what an executor has to `run` a task in batches."""
        return run(task)

    def passes(self, task: Task) -> list[Pass] | None:
        """How the results follow from pieces that cut the slices; or None, if they do not."""
        return None

    def counted(self, values: Source) -> Source | None:
        """Which elements count toward `min_count`; or None, if all do."""
        return None

    def presented(self, task: Task, results: Any) -> Any:
        """What the user gets, of one bare result or a tuple."""
        return results

    def leading_coordinates(self) -> Mapping[str, np.ndarray]:
        """By the names of the dimensions."""
        return {}


def each_of(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
