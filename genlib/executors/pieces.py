"""How a task's results follow from pieces of its arrays, for any executor that cuts those."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any

from genlib.arrays.casting import misfits_counted_from
from genlib.executors import host
from genlib.operations.protocol import Pass, Task, each_of
from genlib.runtime.planning.axes import Shape
from genlib.traversals.blocks import Blocks
from genlib.traversals.patches import Patches, Stretch
from genlib.traversals.windows import Prefixes


class Way(enum.Enum):
    """What must be done where a cut crosses an axis that the task goes along."""

    RIMS = "each piece gains what its windows reach"
    BLOCKS = "cuts move to between blocks"
    MERGED = "each piece gives a partial result"
    CHAINED = "each piece goes on from the partial result of those before it"
    WHOLE = "slices are brought together"


def way_for(task: Task) -> tuple[Way, list[Pass]]:
    is_chain = isinstance(task.over, Prefixes)
    if isinstance(task.over, Patches) and not is_chain:
        return Way.RIMS, []
    if isinstance(task.over, Blocks):
        return Way.BLOCKS, []
    if (passes := task.operation.passes(task)) is None:
        return Way.WHOLE, []
    return Way.CHAINED if is_chain else Way.MERGED, passes


def blank(task: Task) -> Task:
    """What every piece has in common. No axis is lost from a piece's results."""
    return task._replace(over=task.over.changed(keepdims=True), sources=(), keep=None, labels=None)


def stretch_of(over: Patches, axis: int, length: int, start: int, end: int) -> Stretch:
    """Of a piece that is longer than a window's reach, as its neighbours are."""
    (behind, ahead), wraps = over.reaches[axis], over.edges.mode == "wrap"
    before, after = behind * bool(wraps or start), ahead * (wraps or end < length)
    return Stretch(length, start - before, before, after)


def results_alone(
    piece: Task, start: Shape, whole: Shape, stretches: Mapping[int, Stretch], earlier: Any = None
) -> tuple[Any, ...]:
    if stretches:
        piece = piece._replace(over=piece.over.changed(stretches=stretches, earlier=earlier))
    if isinstance(piece.over, Blocks):
        piece = piece._replace(over=piece.over.changed(within=(start, whole)))
    with misfits_counted_from(start):
        return each_of(host.execute(piece).results)
