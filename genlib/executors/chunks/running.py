"""Gets a task's results from its pieces: from each alone, or by merging their partial ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from genlib.executors import host, pieces
from genlib.executors.chunks.collecting import Results, collected, merged
from genlib.executors.chunks.layout import LARGE_PIECE_BYTES, MAX_READINGS, Cutting
from genlib.executors.chunks.operands import Operands
from genlib.executors.chunks.progress import watched
from genlib.executors.pieces import Way
from genlib.operations.protocol import Pass, Task
from genlib.runtime.sources import Source, View
from genlib.traversals.blocks import Blocks
from genlib.traversals.boxes import Box, grown, origin_of
from genlib.traversals.groups import Groups
from genlib.traversals.maps.writing import converted
from genlib.traversals.patches import Patches

_MEMBERS = 16  # of each group in a piece, so that its states are small beside it


def results_of(task: Task, operands: Operands) -> Any:
    if task.over.is_flat and operands.flat:
        operands = operands.flat
        flat = [x and _shaped(x, operands) for x in (*task.sources, task.keep)]
        task = task._replace(over=task.over.of_vector(), sources=flat[:-1], keep=flat[-1])  # type: ignore[arg-type]
    way, passes = pieces.way_for(task)
    if len(passes) > 1 and operands.nbytes <= LARGE_PIECE_BYTES:
        whole = operands.piece(tuple(slice(0, x) for x in task.whole))
        return host.execute(whole.task_of(task)).results
    cutting = _cutting(task, operands, way)
    if cutting.readings > MAX_READINGS or cutting.nbytes > 2 * _room(task):
        operands = operands.spooled()
        cutting = _cutting(task, operands, way)
    blank = pieces.blank(task)
    if way is Way.MERGED and any(len(cutting.edges[n]) > 2 for n in task.over.reduced):
        return collected(task, _merged(blank, operands, cutting, passes))
    run = functools.partial(_alone, blank, operands, way)
    return collected(task, watched(cutting, run, cutting.boxes()))


def _shaped(source: Source, operands: Operands) -> Source:
    return View.nowhere(operands.shape, source.format.decoded)


def _results_bytes(task: Task) -> int:
    kinds = task.operation.results(task)
    sizes = (math.prod((*x.leading, *task.shape)) * x.format.itemsize for x in kinds)
    return int(sum(x for x in sizes if not math.isnan(x)))


def _room(task: Task) -> int:
    """Memory may go by the results, which are all held."""
    return max(LARGE_PIECE_BYTES, _results_bytes(task) // 2)


def _cutting(task: Task, operands: Operands, way: Way) -> Cutting:
    over, whole, layout = task.over, task.whole, operands.layout(_results_bytes(task))
    if isinstance(over, Blocks):
        return layout.cut(units={n: over.sides[n] for n in over.reduced})
    if isinstance(over, Patches) and way is Way.RIMS:
        return layout.cut(over.reduced, rims={n: sum(x) for n, x in over.reaches.items()})
    if way is not Way.MERGED:
        return layout.cut(units={n: whole[n] for n in over.reduced}, room=_room(task))
    # Where order matters, each piece must follow the last.
    later = sorted(over.reduced)[1:] if task.operation.order else ()
    units = {n: whole[n] for n in later}
    if isinstance(over, Groups) and not later:
        most = _MEMBERS * (over.size or 1)
        sides = grown([1] * len(whole), whole, over.reduced[::-1], most)
        units = {n: sides[n] for n in over.reduced}
    return layout.cut(over.reduced, units)


def _alone(blank: Task, operands: Operands, way: Way, box: Box) -> Results:
    over, whole, read, stretches = blank.over, operands.shape, [*box], {}
    if isinstance(over, Patches) and way is Way.RIMS:
        for n in (n for n in over.reaches if box[n] != slice(0, whole[n])):
            stretches[n] = own = pieces.stretch_of(over, n, whole[n], box[n].start, box[n].stop)
            read[n] = slice(own.start, box[n].stop + own.after)
    piece = operands.piece(tuple(read)).task_of(blank)
    piece = _without_stacks(piece) if stretches else piece
    return pieces.results_alone(piece, origin_of(box), whole, stretches)


def _merged(
    blank: Task, operands: Operands, cutting: Cutting, passes: list[Pass]
) -> Iterable[tuple[Box, Results]]:
    """Several passes are only ever over one slice."""
    reduced, known = blank.over.reduced, None
    count = math.prod(len(cutting.edges[n]) - 1 for n in reduced)

    def concluded(each: Pass, known: Any) -> Iterator[tuple[Box, Any]]:
        def take(box: Box) -> Any:
            piece = _without_stacks(operands.piece(box).task_of(blank))
            return each.take(piece, origin_of(box), known)

        boxes = cutting.boxes(reduced)
        if not each.reads(known):
            return iter([(next(boxes), each.conclude(None, known))])
        partials = watched(cutting, take, boxes, 1 / len(passes))
        return ((box, each.conclude(x, known)) for box, x in merged(each, partials, reduced, count))

    for each in passes[:-1]:
        ((_, known),) = concluded(each, known)
    return concluded(passes[-1], known)


def _without_stacks(piece: Task) -> Task:
    """The loops that give partial results follow strides alone."""
    *sources, keep = (
        View(converted(x, x.format.decoded), x.format.decoded) if x and x.stacked else x
        for x in (*piece.sources, piece.keep)
    )
    return piece._replace(sources=sources, keep=keep)  # type: ignore[arg-type]
