"""Runs a kernel over all of some values, or a sample of them, in tiles and on threads.

Each part of a pass keeps its own totals, which the caller adds up. Only shapes and strides decide
the parts, so float totals have the same bits on any number of threads.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import SCRATCH
from genlib.runtime.planning.axes import Axis, arrange
from genlib.runtime.planning.program import Nest, Operand, Program, Step, assemble
from genlib.runtime.planning.staging import TileSteps, guide_of
from genlib.runtime.sources import gather
from genlib.traversals.folds import planner
from genlib.traversals.order.readings import NO_MASK, TILE_ELEMENTS, Reading, module_for

MAX_PARTS = 64
_SHORT_RUN = 32  # elements: a shorter innermost axis is transposed
_FEW_CHANNELS = 16  # a sample takes all of so short an axis, since its positions are seldom alike


class Pass(NamedTuple):
    """A kernel, and its operands after the values and mask. Their sources number `run`'s arrays."""

    kernel: str
    operands: tuple[Operand, ...]
    scratch: int = 0  # bytes, which operands may lie in
    parts: int = MAX_PARTS  # at most
    ends: bool = False  # whether the kernel is called once more for each part, with no rows
    sample: int = 0  # about how many elements to take, if not all

    def run(self, reading: Reading, *arrays: np.ndarray) -> None:
        program, inputs = self.plan(reading)
        program.run(*inputs, *arrays)

    def plan(self, reading: Reading) -> tuple[Program, list[np.ndarray]]:
        """The program, and the arrays of `reading`, which may not be empty."""
        inputs, _, layout = gather(itertools.chain(*reading.rounds))
        key = self, reading.shape, reading.to, len(reading.rounds), layout
        return plans.cached(key, _plan, self, reading), inputs


def call(to: Format, kernel: str, *arrays: np.ndarray) -> int:
    """Run a kernel once, on these arrays' addresses."""
    return _single_step(module_for(to).kernel("order", kernel), len(arrays)).run(*arrays)


@functools.cache
def _single_step(kernel: Kernel, operands: int) -> Program:
    # A whole tile's extent, so that the GIL is released.
    nest = Nest([Axis(1, ()), Axis(TILE_ELEMENTS, ())], 0, 1, 1, TILE_ELEMENTS)
    return assemble(nest, [Step(kernel, [Operand(n, 0, 0, 0) for n in range(operands)], 1, 1)])


def _plan(work: Pass, reading: Reading) -> Program:
    rounds = reading.streams()
    arrays = [each for inputs in rounds for stream in inputs for each in stream.arrays()]
    strides, everything = [x.strides for x in arrays], range(len(reading.shape))
    axes, offsets = arrange(reading.shape, strides, guide_of(arrays), everything)
    axes = [Axis(1, (0,) * len(arrays), True)] * (2 - len(axes)) + axes
    if work.sample:
        turns = [n for n, inputs in enumerate(rounds) for x in inputs for _ in x.arrays()]
        axes, offsets = _thinned(axes, offsets, turns, max(1, work.sample // len(rounds)))
    nest = _nest(axes)
    start = nest.reserve(work.scratch)
    operands = [
        x._replace(offset=start + x.offset)
        if x.source == SCRATCH
        else x._replace(source=len(arrays) + x.source)
        for x in work.operands
    ]
    places = (nest.place(n, n, offset) for n, offset in enumerate(offsets))
    body, mark, kernel = TileSteps(nest), nest.scratch, reading.kernel(work.kernel)
    for inputs in rounds:
        nest.scratch = mark
        fetched = [body.fetch(stream, places) for stream in inputs]
        body.add(kernel, *[*fetched, NO_MASK][:2], *operands)
    ending = [Step(kernel, [NO_MASK, NO_MASK, *operands], 0, 0)] * work.ends
    elements = math.prod(axis.extent for axis in axes) * len(rounds)
    parts, tiles = planner.split(nest, elements, work.parts)
    traffic = elements * reading.to.itemsize
    return assemble(nest, body.steps, ending, traffic=traffic, parts=parts, tiles_per_part=tiles)


def _nest(axes: list[Axis]) -> Nest:
    inward = range(len(axes) - 1, -1, -1)
    column_axis = max(inward, key=lambda n: min(axes[n].extent, _SHORT_RUN))
    row_axis = next(n for n in inward if n != column_axis)
    rows, columns = axes[row_axis].extent, axes[column_axis].extent
    width = min(columns, TILE_ELEMENTS // (rows if row_axis > column_axis else 1) // 64 * 64)
    return Nest(axes, row_axis, column_axis, min(rows, TILE_ELEMENTS // width), width)


def _thinned(
    axes: list[Axis], offsets: list[int], turns: list[int], wanted: int
) -> tuple[list[Axis], list[int]]:
    """An even grid of at most about `wanted` elements, which starts elsewhere in each round."""
    thinned = list(axes)
    for done, number in enumerate(sorted(range(len(axes)), key=lambda n: axes[n].extent)):
        extent, strides, _ = axes[number]
        share = wanted ** (1 / (len(axes) - done))
        step = math.ceil(extent / max(share, min(_FEW_CHANNELS, wanted)))
        while math.gcd(step, extent) > 1:  # or it would keep to some columns of a merged image
            step += 1
        step = min(step, extent)
        thinned[number] = Axis(extent // step, tuple(step * x for x in strides), True)
        wanted = max(1, wanted // (extent // step))
        shifts = [hash((turn, number)) % step for turn in turns]
        offsets = [at + k * x for at, k, x in zip(offsets, shifts, strides, strict=True)]
    return thinned, offsets
