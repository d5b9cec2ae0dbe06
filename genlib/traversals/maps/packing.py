"""Plans a write to blocks. Tiles are cut between blocks, so no two threads share a byte."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from genlib.runtime.block_views import BlockView, module_of
from genlib.runtime.native.protocol import NOWHERE
from genlib.runtime.planning.axes import Axis, Shape, arrange
from genlib.runtime.planning.program import Nest, Operand, Program, assemble
from genlib.runtime.planning.staging import TileSteps
from genlib.runtime.sources import Source

_TILE_ELEMENTS = 1 << 11
_DEPTH = 32  # rows in a tile, if a source runs down them


class Tried(NamedTuple):
    """A write that is made only once a dry run has found no misfit."""

    trial: Program
    program: Program

    @property
    def nbytes(self) -> int:
        return self.trial.nbytes + self.program.nbytes

    @property
    def run(self) -> Callable[..., int]:
        trial, run = self.trial.run, self.program.run
        return lambda *arrays: trial(*arrays) or run(*arrays)

    def guarded(self, guard: int) -> Tried:
        return self._replace(trial=self.trial.guarded(guard))


def plan_packing(
    shape: Shape, target: BlockView, source: Source, overflow: str, fresh: bool
) -> Program | Tried:
    if overflow != "raise" or fresh:
        return _plan(shape, target, source, overflow, is_dry=False)
    trial = _plan(shape, target, source, overflow, is_dry=True)
    return Tried(trial, _plan(shape, target, source, "ignore", is_dry=False))


def _plan(shape: Shape, target: BlockView, source: Source, overflow: str, is_dry: bool) -> Program:
    to = target.format
    is_ready = source.format is to.decoded and not target.block.is_stream and overflow == "ignore"
    values = source.stream(shape, to.decoded if is_ready else to, overflow)
    inputs, layouts = values.arrays(), target.layouts(shape)
    guide = [*layouts[0].strides[:-1], 0.5]
    axes, offsets = arrange(shape, [x.strides for x in (*inputs, *layouts)], guide)
    single = Axis(1, tuple(x.itemsize for x in (*inputs, *layouts)))
    axes += [single] * (shape[-1] == 1)
    axes = [single] * (2 - len(axes)) + axes
    rows, columns = axes[-2:]
    pairs = zip(rows.strides[: len(inputs)], columns.strides, strict=False)
    depth = _DEPTH if any(0 < abs(down) < abs(across) for down, across in pairs) else 1
    unit = math.lcm(target.block.count, 64)
    width = min(columns.extent, max(1, _TILE_ELEMENTS // depth // unit) * unit)
    height = min(rows.extent, max(1, _TILE_ELEMENTS // width))
    nest = Nest(axes, len(axes) - 2, len(axes) - 1, height, width)
    *places, numbers, starts = (
        nest.place(n, min(n, len(inputs)), offset) for n, offset in enumerate(offsets)
    )
    body = TileSteps(nest)
    tile = body.fetch(values, iter(places))
    if not is_dry:
        kept = Operand(NOWHERE, 0 if target.is_padded else 0xFF, 0, 0)
        body.add(module_of(to).kernel("blocks", "pack", to.order), tile, numbers, starts, kept)
    traffic = math.prod(shape) * (1 + sum(x.traffic for x in inputs))
    return assemble(nest, body.steps, traffic=traffic)
