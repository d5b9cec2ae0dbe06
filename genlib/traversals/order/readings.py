"""Values and their mask, as the kernels of one type read them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.runtime.native.loader import Kernel, Module
from genlib.runtime.native.protocol import NOWHERE
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Operand
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Computed, Formula, Source, View, gather, piece_shape, pieces

NO_MASK = Operand(NOWHERE, 0, 0, 0)
PAD = 128  # bytes, as in the kernels
TILE_ELEMENTS = 1 << 12


@functools.cache
def read_as(dtype: Format, clips: bool = False) -> Format:
    """The type whose kernels serve a format. It holds every value. Clipping prefers a float."""
    if dtype.value.kind == "f" or (clips and dtype.value.itemsize < 8):
        return named("float32" if np.can_cast(dtype.value, np.float32) else "float64")
    return named(next(x for x in ("int32", "int64", "uint64") if np.can_cast(dtype.value, x)))


@functools.cache
def read_in_patches_as(dtype: Format) -> Format:
    """Pixels are mostly narrow, and twice as many fit in a vector."""
    narrow = (named(x) for x in ("int16", "uint16") if np.can_cast(dtype.value, x))
    return next(narrow, read_as(dtype))


def module_for(to: Format) -> Module:
    return registry.built_in().modules[f"order/{to.name}.py"]


def ranking_bytes(length: int, to: Format) -> int:
    """What selecting among so many keys needs. They start `PAD` bytes in."""
    return length * (2 * to.itemsize + 1) + 4 * PAD


class Reading(NamedTuple):
    """`rounds` has the values, and any mask, for each position on the reduced stacked axes."""

    shape: Shape  # of a round
    rounds: Sequence[Sequence[Source]]
    to: Format

    @classmethod
    def of(cls, shape: Shape, sources: Sequence[Source], to: Format) -> Reading:
        stacked = gather(sources)[1]
        return cls(piece_shape(shape, stacked), pieces(sources, stacked), to)

    @property
    def size(self) -> int:
        return math.prod(self.shape) * len(self.rounds)

    @property
    def nbytes(self) -> int:
        """As stored. An expression's values are often wider than that."""
        stored = sum(max(array.nbytes for array in row[0].arrays) for row in self.rounds)
        return min(stored, self.size * self.to.itemsize)

    @property
    def formats(self) -> list[Format]:
        return [self.to, named("bool")][: len(self.rounds[0])]

    def kernel(self, name: str) -> Kernel:
        return module_for(self.to).kernel("order", "masked_" * (len(self.rounds[0]) > 1) + name)

    def streams(self) -> list[list[Stream]]:
        formats = self.formats
        return [
            [source.stream(self.shape, to) for source, to in zip(row, formats, strict=True)]
            for row in self.rounds
        ]

    def labelled(self, kernel: str, table: np.ndarray, result: str = "int32") -> Reading:
        first = labels(self.rounds[0][0], kernel, table, self.to, result)
        rounds = [
            (Computed(x.shape, first.formula, [x, first.operands[1]]), *mask)
            for x, *mask in self.rounds
        ]
        return Reading(self.shape, rounds, first.format)

    def distances(self, table: np.ndarray) -> Reading:
        """Of the values between two bounds, from a point. The others become NaN."""
        return self.labelled("distance", table, "float64")


def labels(
    values: Source, kernel: str, table: np.ndarray, to: Format | None = None, result: str = "int32"
) -> Computed:
    """Each value's bin, or whatever else one of the kernels that read a table gives."""
    to = to or read_as(values.format)
    formula = Formula(module_for(to), "order", kernel, None, (to, None), named(result))
    return Computed(values.shape, formula, [values, View(table[0, ...], named("int64"))])
