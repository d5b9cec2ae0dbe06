"""The ranks and sums of one slice, and its quantiles, by passes over it on all threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from genlib.runtime.format import Format
from genlib.runtime.planning.program import Operand
from genlib.traversals.order.passes import MAX_PARTS, Pass, call
from genlib.traversals.order.quantile_methods import quantiles_in
from genlib.traversals.order.ranking import Numbers, Ranking
from genlib.traversals.order.readings import Reading

_MOMENTS = Pass("moment", (Operand(0, 0, 0, 0, unit_stride=128), Operand(1, 0, 0, 0)))


class Ranks(Protocol):
    """What is asked of a slice, wherever it lies. See `InMemory`."""

    to: Format
    ranked: int
    wanted: int

    def aim(self, fractions: Numbers) -> None: ...

    def knows(self, rank: int) -> bool: ...

    def keys_at(self, ranks: Numbers) -> np.ndarray: ...

    def sums(self, table: np.ndarray) -> list[float]: ...

    def distances(self, table: np.ndarray) -> Ranks: ...


class InMemory(Ranking):
    def sums(self, table: np.ndarray) -> list[float]:
        return sums_of(self._reading, table)

    def distances(self, table: np.ndarray) -> InMemory:
        self.make_room()
        return InMemory(self._reading.distances(table))


def quantiles(ranking: Ranks, settings: np.ndarray, results: np.ndarray) -> int:
    ranking.aim(quantiles_in(settings))
    ranks, fractions = np.empty(2 * len(results), np.int64), np.empty(len(results))
    counts = np.array([ranking.ranked, ranking.wanted], np.int64)
    status = call(ranking.to, "position", settings, counts, ranks, fractions)
    keys = ranks if math.isnan(fractions[0]) else ranking.keys_at(ranks)
    call(ranking.to, "blend", settings, keys, fractions, results)
    return status


def sums_of(reading: Reading, table: np.ndarray) -> list[float]:
    """The count below some bounds; and between them the count, deviations and their squares."""
    parts = np.zeros((MAX_PARTS, 16))
    _MOMENTS.run(reading, parts, table)
    return added_up(*parts.T[:6].tolist())


def added_up(*columns: Sequence[float]) -> list[float]:
    """Those four sums, of parts. Two more columns may have what rounding the last two lost."""
    below, count, total, squares, *errors = columns
    if not all(x < 2.0**1000 for x in squares):  # they will be scaled; `fsum` would raise
        return [sum(below), sum(count), 0, math.inf]
    lost_total, lost_squares = errors or ((), ())
    return [*map(math.fsum, (below, count, [*total, *lost_total], [*squares, *lost_squares]))]
