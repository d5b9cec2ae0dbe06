"""Plans for quantiles in a moving window. `loops/order/moving.py` describes the operands."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format, named
from genlib.runtime.native.protocol import COLUMNS, LINE, NOWHERE, ROWS, SCRATCH
from genlib.runtime.planning.axes import Axis, arrange
from genlib.runtime.planning.program import (
    CONSTANTS,
    Nest,
    Operand,
    Program,
    Step,
    assemble,
    round_up,
)
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.maps.writing import converted, write
from genlib.traversals.order.readings import NO_MASK, module_for
from genlib.traversals.patches import Stretch
from genlib.traversals.windows import Windows

MAX_WINDOW = 1 << 29  # two windows' elements are numbered in int32
_SHORT_ROWS = 36  # for each lane: up to so long a window, sweeping it beats the tree
_STAGED_ROWS = 1 << 7  # of results, in a block of steps
_STRANDED_COLUMNS = 1 << 16
_SORTED_ELEMENTS = 1 << 12  # at least; they fill three levels of the tree
_WORK_BYTES = 48  # that a plain read would move in the time of one result


class Writing(NamedTuple):
    """How the kernels of moving quantiles give their results."""

    to: Format  # what the values are read as
    written: Format  # that, float32 or float64
    final: Format  # what the results are rounded to
    least: int  # elements that a result needs
    fill: bytes

    def words(self, apart: int) -> bytes:
        return struct.pack("3q8s", self.least, self.written.itemsize, apart, self.fill)


class Moving(Writing):
    def run(
        self, over: Windows, settings: np.ndarray, sources: Sequence[Source], target: View
    ) -> tuple[int, Program | None]:
        """`sources` are values and any mask. The target has a row for each quantile.

        Returns what the kernels report; and the program, if running it was all there was to do.
        """
        formats, whole = [self.to, named("bool")][: len(sources)], sources[0].shape
        if min(over.size(whole), whole[over.reduced[0]]) > MAX_WINDOW:
            raise ValueError(f"a moving or running quantile may span {MAX_WINDOW} elements")
        is_plain = all(map(_is_plain, (*sources, target), (*formats, self.written)))
        if is_plain and self.final is self.written:
            program = self._program(over, sources, target)
            return program.run(*gather(sources)[0], target.array, settings), program
        status = 0
        for read, index, own in over.pieces(whole):
            parts = zip((x.part(read) for x in sources), formats, strict=True)
            views = [x if _is_plain(x, to) else View(converted(x, to), to) for x, to in parts]
            place = landing = View(target.array[:, *index], target.format)
            if not place.format is self.final is self.written:
                landing = View(np.empty(place.shape, self.written.value), self.written)
            status |= self._program(own, views, landing).run(
                *gather(views)[0], landing.array, settings
            )
            if self.final not in (self.written, place.format):
                landing = View(converted(landing, self.final), self.final)
            if landing is not place:
                write(place, landing)
        return status, None

    def _program(self, over: Windows, sources: Sequence[Source], target: View) -> Program:
        ((axis, reach),), whole = over.reaches.items(), sources[0].shape
        known = axis, (over.stretch or Stretch(0)).before, *(min(x, whole[axis] - 1) for x in reach)
        key = self, known, whole, target.shape, gather([*sources, target])[2]
        return plans.cached(key, self._plan, sources, target, *known)

    def _plan(
        self, sources: list[View], target: View, axis: int, before: int, behind: int, ahead: int
    ) -> Program:
        whole, (quantiles, *shape) = sources[0].shape, target.shape
        apart, *results = target.strides(target.shape)
        numbers = [int(n == axis) for n in range(len(whole))]
        strides = [tuple(x) for x in (*(x.strides(whole) for x in sources), results, numbers)]
        along = Axis(shape[axis], tuple(x[axis] for x in strides))
        shape[axis] = 1
        axes, _ = arrange(tuple(shape), strides, strides[0], flip=False)
        axes = axes or [Axis(1, (0,) * len(strides))]
        lines = axes.pop(max(reversed(range(len(axes))), key=lambda n: min(axes[n].extent, 16)))

        window, size = min(behind + ahead + 1, 2 * whole[axis]), self.to.itemsize
        width, elements = LINE // size, along.extent * lines.extent
        # Each strand of a line first has to fill its window.
        is_short = window * (1 + window * width / elements) <= _SHORT_ROWS * width
        if is_short:
            is_stranded = 2 * lines.extent < width
            columns = _STRANDED_COLUMNS if is_stranded else max(16 * window, 1 << 10)
            rows, block = 1 if is_stranded else 4 * width, max(1, _STAGED_ROWS // (2 * quantiles))
            work = (3 * window + 1 + 2 * block * (1 + quantiles)) * LINE
        else:
            columns = max(_SORTED_ELEMENTS - window, window * (3 if window < 1 << 18 else 1))
            rows = max(1, _SORTED_ELEMENTS // along.extent)
            block = round_up(min(columns + window, whole[axis]), LINE)
            work = block * (size + 14) + 8 * LINE
        columns, rows = min(columns, along.extent), min(rows, lines.extent)
        count = len(axes)
        nest = Nest([*axes, along, lines], count + 1, count, rows, columns)
        read = [nest.place(n, n, before * along.strides[n]) for n in range(len(sources))]
        operands = [
            *[*read, NO_MASK][:2],
            Operand(SCRATCH, nest.reserve(work), 0, 0),
            Operand(len(sources) + 1, 0, 0, 0),
            nest.place(len(sources), len(sources), 0),
            nest.place(len(sources) + 1, NOWHERE, before),
            CONSTANTS,
        ]
        kernel = module_for(self.to).kernel("order", "short_moving" if is_short else "long_moving")
        return assemble(
            nest,
            [Step(kernel, operands, ROWS, COLUMNS)],
            traffic=_WORK_BYTES * math.prod(target.shape),
            constants=self.words(apart) + struct.pack("4q", behind, ahead, whole[axis], block),
        )


def _is_plain(source: Source, to: Format) -> bool:
    return type(source) is View and source.format is to
