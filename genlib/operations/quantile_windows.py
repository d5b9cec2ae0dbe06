"""Quantiles in windows: by loops that follow each line where those are better, or as a filter."""

import functools

import numpy as np

from genlib.arrays.casting import keeps_nan
from genlib.operations.protocol import Task
from genlib.runtime.format import Format, named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Program
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import Source, View
from genlib.traversals.filters.ranking import Ranking
from genlib.traversals.filters.running import Filtering
from genlib.traversals.folds.recipes import fill_for
from genlib.traversals.folds.requests import needs_fill
from genlib.traversals.order.moving import Moving, Writing
from genlib.traversals.order.readings import read_as, read_in_patches_as
from genlib.traversals.over import Missing
from genlib.traversals.patches import Patches, Stretch
from genlib.traversals.windows import Windows

_LONG_WINDOW = 64


class InWindows:
    def __init__(
        self,
        task: Task,
        over: Patches,
        settings: np.ndarray,
        picks: bool,
        skips_nan: bool,
        final: Format,
    ) -> None:
        self.task, self.over, self.settings, self.picks = task, over, settings, picks
        self.line = _as_line(task, over)
        to = (read_as if self.line else read_in_patches_as)(task.sources[0].format)
        lacks_nan = not all(keeps_nan(x.format) for x in task.outs)
        missing = (over.missing or Missing())._replace(lacks_nan=lacks_nan)
        fill, least = fill_for(missing, final), max(missing.min_count, 1)
        written = to if picks else final if final.itemsize >= 4 else named("float64")
        stored = np.array(0 if fill is None else fill, written.value).tobytes()
        self.writing = Writing(to, written, final, least, stored)
        is_unsure = task.keep or least > 1 or (skips_nan and to.value.kind == "f")
        self.may_fail = bool(fill is None and is_unsure)
        self.report = functools.partial(_refuse_missing, task.name, self.may_fail)

    def along_lines(self, results: View) -> tuple[int, Program | None]:
        assert self.line
        return Moving(*self.writing).run(self.line[0], self.settings, self.line[1], results)

    def filtered(self, leading: Shape) -> Outcome:
        task, over = self.task, self.over
        known = self.writing, self.settings.tobytes(), leading, over.size(task.whole)
        ranking = Ranking(*known, over.is_masked(task.keep), self.picks, self.may_fail)
        report = self.report if self.may_fail else None
        return Filtering(task.name, ranking, over, task.sources, task.keep, report).outcome(
            task.outs
        )


def _as_line(task: Task, over: Patches) -> tuple[Windows, list[Source]] | None:
    """A long window along one axis is the same as one that stays inside the padded line."""
    if isinstance(over, Windows):
        return over, task.operands
    whole, sides = task.whole, over.sides(task.whole)
    axis = sides.index(over.size(whole)) if over.size(whole) in sides else None
    if axis is None or sides[axis] <= _LONG_WINDOW or whole[axis] == 1 or 0 in whole:
        return None
    box = zip(over.corner(whole), over.extents(whole), sides, strict=True)
    read, reach = (
        [range(at, at + extent + side - 1) for at, extent, side in box],
        over.reaches[axis],
    )
    stretches = {axis: Stretch(len(read[axis]), 0, *reach)}
    line = Windows(axis, 1, False, over.missing)
    line = line.changed(reduced=(axis,), reaches={axis: reach}, stretches=stretches)
    return line, over.padded(task.name, whole, read, task.sources, task.keep)


def _refuse_missing(name: str, lacks_fill: bool, status: int) -> None:
    if status and lacks_fill:
        raise needs_fill(name)
