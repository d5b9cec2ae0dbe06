"""Quantiles and sigma clipping of one slice, by passes over it on all threads."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

import numpy as np

from genlib.order.passes import MAX_PARTS, Pass, call
from genlib.order.quantile_methods import METHODS, quantiles_in
from genlib.order.ranking import Ranking
from genlib.order.readings import Reading
from genlib.runtime.native.protocol import EMPTY
from genlib.runtime.planning.program import Operand

_LARGEST = sys.float_info.max
_SCALE = 2.0**600
_MOMENTS = Pass("moment", (Operand(0, 0, 0, 0, unit_stride=128), Operand(1, 0, 0, 0)))
_MEDIAN = METHODS["linear"].settings(np.array([0.5]), skips_nan=True)


def quantiles(reading: Reading, settings: np.ndarray, results: np.ndarray) -> int:
    ranking = Ranking(reading, len(results))
    ranking.aim(quantiles_in(settings).tolist())
    ranks, fractions = np.empty(2 * len(results), np.int64), np.empty(len(results))
    counts = np.array([ranking.ranked, ranking.wanted], np.int64)
    status = call(reading.to, "position", settings, counts, ranks, fractions)
    keys = ranks if math.isnan(fractions[0]) else np.array(ranking.keys_at(ranks.tolist()))
    call(reading.to, "blend", settings, keys, fractions, results)
    return status


class _Kept(NamedTuple):
    mean: float
    median: float
    std: float
    size: float


def clipped(reading: Reading, settings: np.ndarray, moments: np.ndarray, count: np.ndarray) -> int:
    """The steps are those of the kernel that clips short slices."""
    sigma_lower, sigma_upper, rounds, readmits = settings.tolist()
    ranking = Ranking(reading)
    ranking.aim([0.5])
    low, high = latest = -_LARGEST, _LARGEST
    centre = _median(reading, ranking, 0, ranking.ranked)
    kept, before = _describe(reading, ranking, low, high, centre), 0.0
    while rounds > 0 and kept.size not in (0, before):
        ends = kept.median - sigma_lower * kept.std, kept.median + sigma_upper * kept.std
        latest = max(-_LARGEST, ends[0]), min(_LARGEST, ends[1])  # in this order, NaN loses
        low, high = max(low, latest[0]), min(high, latest[1])
        kept, before = _describe(reading, ranking, low, high, kept.median), kept.size
        rounds -= 1
    if readmits and latest != (low, high):
        kept = _describe(reading, ranking, *latest, kept.median)
    moments[:], count[:] = kept[:3], kept.size
    return 0 if kept.size else EMPTY


def _describe(reading: Reading, ranking: Ranking, low: float, high: float, centre: float) -> _Kept:
    centre, scale, median = centre if math.isfinite(centre) else 0, 1.0, None
    for attempt in range(3):
        below, count, total, squares = _sums(reading, low, high, centre, scale)
        if not count:
            return _Kept(math.nan, math.nan, math.nan, 0)
        if median is None:
            median = _median(reading, ranking, int(below), int(count))
        shift, is_tiny = total / count, squares < 2.0**-800 and abs(centre) < 2.0**-300
        if attempt == 2 or (
            squares < 2.0**1000 and not is_tiny and shift * total <= 0.75 * squares
        ):
            break
        centre, scale = median, (_SCALE if is_tiny else 1 / _SCALE) if attempt else 1
    assert median is not None
    std = math.sqrt(max((squares - total * shift) / count, 0))
    return _Kept((centre * scale + shift) / scale, median, std / scale, count)


def _sums(reading: Reading, *settings: float) -> list[float]:
    parts = np.zeros((MAX_PARTS, 16))
    _MOMENTS.run(reading, parts, np.array(settings, np.float64))
    below, count, total, squares, *errors = parts.T[:6].tolist()
    if not all(x < 2.0**1000 for x in squares):  # they will be scaled; `fsum` would raise
        return [sum(below), sum(count), 0, math.inf]
    return [*map(math.fsum, (below, count, total + errors[0], squares + errors[1]))]


def _median(reading: Reading, ranking: Ranking, below: int, count: int) -> float:
    if not count:
        return math.nan
    ranks, median = [below + (count - 1) // 2, below + count // 2], np.empty(1)
    if count < ranking.ranked and not all(map(ranking.knows, ranks)):
        ranking.aim([min(ranks[0] / ranking.ranked, 1)])
    call(reading.to, "blend", _MEDIAN, np.array(ranking.keys_at(ranks)), np.array([0.5]), median)
    return float(median[0])
