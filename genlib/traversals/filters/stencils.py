"""A declared stencil, which is an elementwise kernel of shifted views of its arguments."""

from __future__ import annotations

from typing import NamedTuple

from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Program
from genlib.traversals.filters.tables import Tables
from genlib.traversals.patches import Patches


class Stencil(NamedTuple):
    kernel: Kernel
    formats: tuple[Format, ...]
    taps: tuple[tuple[int, Shape], ...]  # each argument's number, and its offsets
    parameters: tuple[bytes, ...]
    written: tuple[Format, ...]
    is_dense: bool = False

    @property
    def results(self) -> list[tuple[Shape, Format]]:
        return [((), x) for x in self.written]

    @property
    def element_bytes(self) -> int:
        return sum(x.itemsize for x in (*self.formats, *self.written))

    def plan(self, tables: Tables, over: Patches) -> Program:
        held, shifted = {n: tables.gathered(n) for n in dict(self.taps)}, []
        for n, offsets in self.taps:
            pairs = zip(over.reaches.items(), offsets, strict=True)
            distance = sum((behind + x) * tables.pitches[axis] for (axis, (behind, _)), x in pairs)
            shifted.append(held[n]._replace(offset=held[n].offset + distance * held[n].stride))
        tables.shrink(tables.sides)
        results = [
            tables.landing(n, x, x) or tables.table(x.itemsize) for n, x in enumerate(self.written)
        ]
        tables.sweep(self.kernel, *shifted, *map(tables.constant, self.parameters), *results)
        for n, (table, written) in enumerate(zip(results, self.written, strict=True)):
            tables.emit(n, table, written, written)
        return tables.program()
