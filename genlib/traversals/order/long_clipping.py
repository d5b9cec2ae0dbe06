"""Sigma clipping of one slice by passes over it, in the steps of the short slices' kernel."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from genlib.runtime.native.protocol import EMPTY
from genlib.traversals.order.long_slices import Ranks
from genlib.traversals.order.points import NOWHERE, Bounds, Point, Points

_SCALE = 2.0**600


class _Kept(NamedTuple):
    mean: Point
    median: Point
    std: float
    size: float


def clipped(ranking: Ranks, settings: np.ndarray, moments: np.ndarray, count: np.ndarray) -> int:
    lower, upper, rounds, readmits, about_mean, by_mad = settings.tolist()
    points = Points(ranking.to)
    bounds = latest = points.widest
    kept, before = _describe(ranking, bounds, _median_of_all(ranking)), 0.0
    while rounds > 0 and kept.size not in (0, before):
        spread = _median_distance(ranking, bounds, kept.median) if by_mad else kept.std
        latest = points.around(kept.mean if about_mean else kept.median, lower, upper, spread)
        bounds = max(bounds[0], latest[0]), min(bounds[1], latest[1])
        kept, before = _describe(ranking, bounds, kept.median), kept.size
        rounds -= 1
    if readmits and latest != bounds:
        kept = _describe(ranking, latest, kept.median)
    moments[:] = points.rounded(kept.mean), points.rounded(kept.median), kept.std
    count[:] = kept.size
    return 0 if kept.size else EMPTY


def _describe(ranking: Ranks, bounds: Bounds, centre: Point) -> _Kept:
    if not math.isfinite(centre.offset):
        centre = centre._replace(offset=0.0)
    scale, median = 1.0, NOWHERE
    for attempt in range(3):
        below, count, total, squares = ranking.sums(Points(ranking.to).table(bounds, centre, scale))
        if not count:
            return _Kept(NOWHERE, NOWHERE, math.nan, 0)
        if not attempt:
            median = _median(ranking, int(below), int(count))
        shift, is_tiny = total / count, squares < 2.0**-800 and abs(centre.offset) < 2.0**-300
        is_sound = squares < 2.0**1000 and not is_tiny and shift * total <= 0.75 * squares
        if is_sound or attempt == 2:
            break
        centre, scale = median, (_SCALE if is_tiny else 1 / _SCALE) if attempt else 1
    mean = centre._replace(offset=(centre.offset * scale + shift) / scale)
    std = math.sqrt(max((squares - total * shift) / count, 0))
    return _Kept(mean, median, std / scale, count)


def _median_distance(ranking: Ranks, bounds: Bounds, median: Point) -> float:
    return _median_of_all(ranking.distances(Points(ranking.to).table(bounds, median))).offset


def _median_of_all(ranking: Ranks) -> Point:
    ranking.aim([0.5])
    return _median(ranking, 0, ranking.ranked)


def _median(ranking: Ranks, below: int, count: int) -> Point:
    if not count:
        return NOWHERE
    ranks = [below + (count - 1) // 2, below + count // 2]
    if count < ranking.ranked and not all(map(ranking.knows, ranks)):
        ranking.aim([min(ranks[0] / ranking.ranked, 1)])
    return Points(ranking.to).halfway(ranking.keys_at(ranks).tolist())
