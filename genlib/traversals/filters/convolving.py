"""Weighted sums of windows, in one pass or in one for each factor of a separable kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import NOWHERE
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Operand, Program
from genlib.traversals.filters.tables import NO_TABLE, Tables
from genlib.traversals.patches import Patches


class Factor(NamedTuple):
    """Weights, with a side along every axis, in the order of the elements that they meet."""

    sides: Shape
    weights: bytes  # float64


class Convolving(NamedTuple):
    to: Format  # float32 or float64, which the sums are in
    final: Format
    factors: tuple[Factor, ...]
    is_masked: bool
    skips_nan: bool
    total: float  # of all the weights, to make up for what is left out
    is_dense: bool = False

    @property
    def formats(self) -> list[Format]:
        return [self.to, *[named("bool")] * self.is_masked]

    @property
    def results(self) -> list[tuple[Shape, Format]]:
        return [((), self.final)]

    @property
    def element_bytes(self) -> int:
        return self.to.itemsize * (3 if self.is_masked or self.skips_nan else 2)

    def plan(self, tables: Tables, over: Patches) -> Program:
        size = self.to.itemsize
        if self.is_masked or self.skips_nan:
            held, inputs = [tables.table(size), tables.table(size)], [*tables.tiles(), NO_TABLE][:2]
            skips_nan = Operand(NOWHERE, self.skips_nan, 0, 0)
            tables.gathering.add(
                self._kernel("sift"), *inputs, *map(tables.in_tiles, held), skips_nan
            )
        else:
            held = [tables.gathered(0)]
        spare = tables.table(size)
        # Along the rows last: those loads straddle cache lines, and by then there are the fewest.
        factors = sorted(self.factors, key=lambda x: x.sides[tables.order[-1]])
        for left, factor in enumerate(factors, 1 - len(factors)):
            taps = self._taps(tables, factor)
            tables.shrink(factor.sides)
            if not left and len(held) == 1:
                spare = tables.landing(0, self.to, self.final) or spare
            for n, source in enumerate(held):
                tables.sweep(self._kernel("correlate"), source, spare, taps)
                held[n], spare = spare, source
        if len(held) > 1:
            total = tables.constant(np.array(self.total, self.to.value).tobytes())
            spare = tables.landing(0, self.to, self.final) or spare
            tables.sweep(self._kernel("rescale"), *held, spare, total)
            held = [spare]
        tables.emit(0, held[0], self.to, self.final)
        return tables.program()

    def _kernel(self, name: str) -> Kernel:
        return registry.built_in().modules[f"filter/{self.to.name}.py"].kernel("filter", name)

    def _taps(self, tables: Tables, factor: Factor) -> Operand:
        """A weight of 0 takes no part, so a NaN there has no effect."""
        weights = np.frombuffer(factor.weights).reshape(factor.sides)
        layout = {
            "names": ["distance", "weight"],
            "formats": [np.int64, self.to.value],
            "itemsize": 16,
        }
        taps: Any = np.zeros(np.count_nonzero(weights), np.dtype(layout))  # type: ignore[call-overload]
        taps["distance"] = tables.distances(factor.sides)[weights != 0] * self.to.itemsize
        taps["weight"] = weights[weights != 0]
        return tables.constant(taps.tobytes(), stride=len(taps))
