"""Quantiles and sigma clipping of one slice, by passes over it on all threads."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from genlib.order.passes import MAX_PARTS, Pass, call
from genlib.order.quantile_methods import METHODS, quantiles_in
from genlib.order.ranking import Ranking
from genlib.order.readings import Reading
from genlib.runtime.native.protocol import EMPTY
from genlib.runtime.orders import Format
from genlib.runtime.planning.program import Operand

_LARGEST = sys.float_info.max
_SCALE = 2.0**600
_MOMENTS = Pass("moment", (Operand(0, 0, 0, 0, unit_stride=128), Operand(1, 0, 0, 0)))
_MEDIAN = METHODS["linear"].settings(np.array([0.5]), skips_nan=True)


class Ranks(Protocol):
    """What is asked of a slice, wherever it lies. See `Ranking`, and `sums_of`."""

    to: Format
    ranked: int
    wanted: int

    def aim(self, fractions: Sequence[float]) -> None: ...

    def knows(self, rank: int) -> bool: ...

    def keys_at(self, ranks: Sequence[int]) -> list[int]: ...

    def sums(self, *settings: float) -> list[float]: ...


class InMemory(Ranking):
    def sums(self, *settings: float) -> list[float]:
        return sums_of(self._reading, settings)


def quantiles(ranking: Ranks, settings: np.ndarray, results: np.ndarray) -> int:
    ranking.aim(quantiles_in(settings).tolist())
    ranks, fractions = np.empty(2 * len(results), np.int64), np.empty(len(results))
    counts = np.array([ranking.ranked, ranking.wanted], np.int64)
    status = call(ranking.to, "position", settings, counts, ranks, fractions)
    keys = ranks if math.isnan(fractions[0]) else np.array(ranking.keys_at(ranks.tolist()))
    call(ranking.to, "blend", settings, keys, fractions, results)
    return status


class _Kept(NamedTuple):
    mean: float
    median: float
    std: float
    size: float


def clipped(ranking: Ranks, settings: np.ndarray, moments: np.ndarray, count: np.ndarray) -> int:
    """The steps are those of the kernel that clips short slices."""
    sigma_lower, sigma_upper, rounds, readmits = settings.tolist()
    ranking.aim([0.5])
    low, high = latest = -_LARGEST, _LARGEST
    centre = _median(ranking, 0, ranking.ranked)
    kept, before = _describe(ranking, low, high, centre), 0.0
    while rounds > 0 and kept.size not in (0, before):
        ends = kept.median - sigma_lower * kept.std, kept.median + sigma_upper * kept.std
        latest = max(-_LARGEST, ends[0]), min(_LARGEST, ends[1])  # in this order, NaN loses
        low, high = max(low, latest[0]), min(high, latest[1])
        kept, before = _describe(ranking, low, high, kept.median), kept.size
        rounds -= 1
    if readmits and latest != (low, high):
        kept = _describe(ranking, *latest, kept.median)
    moments[:], count[:] = kept[:3], kept.size
    return 0 if kept.size else EMPTY


def _describe(ranking: Ranks, low: float, high: float, centre: float) -> _Kept:
    centre, scale, median = centre if math.isfinite(centre) else 0, 1.0, None
    for attempt in range(3):
        below, count, total, squares = ranking.sums(low, high, centre, scale)
        if not count:
            return _Kept(math.nan, math.nan, math.nan, 0)
        if median is None:
            median = _median(ranking, int(below), int(count))
        shift, is_tiny = total / count, squares < 2.0**-800 and abs(centre) < 2.0**-300
        if attempt == 2 or (
            squares < 2.0**1000 and not is_tiny and shift * total <= 0.75 * squares
        ):
            break
        centre, scale = median, (_SCALE if is_tiny else 1 / _SCALE) if attempt else 1
    assert median is not None
    std = math.sqrt(max((squares - total * shift) / count, 0))
    return _Kept((centre * scale + shift) / scale, median, std / scale, count)


def sums_of(reading: Reading, settings: Sequence[float]) -> list[float]:
    """The count below some bounds; and between them the count, deviations and their squares."""
    parts = np.zeros((MAX_PARTS, 16))
    _MOMENTS.run(reading, parts, np.array(settings, np.float64))
    return added_up(*parts.T[:6].tolist())


def added_up(*columns: Sequence[float]) -> list[float]:
    """Those four sums, of parts. Two more columns may have what rounding the last two lost."""
    below, count, total, squares, *errors = columns
    if not all(x < 2.0**1000 for x in squares):  # they will be scaled; `fsum` would raise
        return [sum(below), sum(count), 0, math.inf]
    lost_total, lost_squares = errors or ((), ())
    return [*map(math.fsum, (below, count, [*total, *lost_total], [*squares, *lost_squares]))]


def _median(ranking: Ranks, below: int, count: int) -> float:
    if not count:
        return math.nan
    ranks, median = [below + (count - 1) // 2, below + count // 2], np.empty(1)
    if count < ranking.ranked and not all(map(ranking.knows, ranks)):
        ranking.aim([min(ranks[0] / ranking.ranked, 1)])
    call(ranking.to, "blend", _MEDIAN, np.array(ranking.keys_at(ranks)), np.array([0.5]), median)
    return float(median[0])
