"""Order statistics by sorting, and data in orders that defeat shortcuts."""

import contextlib
import math
import statistics
from fractions import Fraction
from unittest import mock

import numpy as np

from genlib.traversals.order import ranking, slices

PICKING = ["inverted_cdf", "closest_observation", "lower", "higher", "nearest"]
METHODS = [
    *PICKING,
    *("averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull", "linear"),
    *("median_unbiased", "normal_unbiased", "midpoint"),
]
ORDERS = {
    "random": lambda i, rng: rng.normal(50, 20, i.size),
    "wide": lambda i, rng: rng.normal(0, 1, i.size) * 10.0 ** rng.integers(-30, 30, i.size),
    "sorted": lambda i, rng: i - 9.0,
    "reversed": lambda i, rng: i[::-1] / 3,
    "constant": lambda i, rng: i * 0.0 + 5,
    "two values": lambda i, rng: i % 2 * 7.0,
    "periodic": lambda i, rng: np.where(i % 64 == 0, -i, i % 97) * 1.0,
    "organ pipe": lambda i, rng: np.minimum(i, i[::-1]) * 1.0,
    "ends": lambda i, rng: rng.choice([-np.inf, -1e308, -0.0, 0.0, 1e308, np.inf], i.size),
    "some NaN": lambda i, rng: np.where(rng.random(i.size) < 0.3, np.nan, rng.normal(9, 9, i.size)),
    "all NaN": lambda i, rng: i * np.nan,
}


def values_in(order, shape, seed=0):
    return ORDERS[order](np.arange(math.prod(shape)), np.random.default_rng(seed)).reshape(shape)


@contextlib.contextmanager
def as_if_long(packed_bytes=1 << 12):
    """Small slices take the passes, and have as little room as large ones."""
    room = mock.patch.object(ranking, "_PACKED_BYTES", packed_bytes)
    with mock.patch.object(slices, "MAX_KEY_BYTES", 0), room:
        yield


def each_slice(values, keep, axis):
    """The shape of the results, and the wanted numbers of each."""
    axes = range(values.ndim) if axis is None else np.atleast_1d(axis).astype(int).tolist()
    pair = (np.moveaxis(x, axes, range(-len(axes), 0)) for x in np.broadcast_arrays(values, keep))
    values, keep = pair
    shape = values.shape[: values.ndim - len(axes)]
    return shape, [values[at][keep[at]].reshape(-1).tolist() for at in np.ndindex(shape)]


def quantile(numbers, q, method, skips_nan):
    """The exact result, and the size of what it is made of. NumPy only gives the position."""
    ranked = sorted(x for x in numbers if x == x)
    if not ranked or (len(ranked) < len(numbers) and not skips_nan):
        return math.nan, 0
    position = Fraction(float(np.quantile(np.arange(len(ranked)), q, method=method)))
    low, high = ranked[math.floor(position)], ranked[math.ceil(position)]
    if low == high or math.isinf(low) or math.isinf(high):
        return low if low == high else low + high, 0
    return Fraction(low) + (Fraction(high) - Fraction(low)) * (position % 1), max(-low, high)


_ALPHAS = {  # Hyndman and Fan's alpha and beta
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (Fraction(1, 2),) * 2,
    "weibull": (0, 0),
    "linear": (1, 1),
    "median_unbiased": (Fraction(1, 3),) * 2,
    "normal_unbiased": (Fraction(3, 8),) * 2,
}


def exact_position(count, q, method):
    """Where the Fraction `q` lies among `count` sorted elements, from 0, by the definitions."""
    spread, share = (count - 1) * q, count * q
    if method in _ALPHAS:
        alpha, beta = _ALPHAS[method]
        position = share + alpha + q * (1 - alpha - beta) - 1
    else:
        position = {
            "inverted_cdf": math.ceil(share) - 1,
            "averaged_inverted_cdf": Fraction(math.ceil(share) - 1 + math.floor(share), 2),
            "closest_observation": round(share) - 1,
            "lower": math.floor(spread),
            "higher": math.ceil(spread),
            "midpoint": Fraction(math.floor(spread) + math.ceil(spread), 2),
            "nearest": round(spread),
        }[method]
    return Fraction(min(max(position, 0), count - 1))


def clipped(numbers, lower, upper, rounds, readmits, cenfunc="median", stdfunc="std"):
    """Mean, median, standard deviation and count. Only the spread is ever rounded."""
    finite = kept = [Fraction(x) for x in numbers if math.isfinite(x)]
    low, high = -math.inf, math.inf
    while kept and rounds:
        centre, spread = getattr(statistics, cenfunc)(kept), _SPREADS[stdfunc](kept)
        low = -math.inf if lower == math.inf else centre - Fraction(lower) * spread
        high = math.inf if upper == math.inf else centre + Fraction(upper) * spread
        before, kept = len(kept), [x for x in kept if low <= x <= high]
        rounds = 0 if len(kept) == before else rounds - 1
    kept = [x for x in finite if low <= x <= high] if readmits else kept
    if not kept:
        return math.nan, math.nan, math.nan, 0
    mean, median = float(statistics.mean(kept)), float(statistics.median(kept))
    return mean, median, statistics.pstdev(kept), len(kept)


def _mad_std(numbers):
    median = statistics.median(numbers)
    quartile = Fraction(statistics.NormalDist().inv_cdf(0.75))
    return statistics.median(abs(x - median) for x in numbers) / quartile


_SPREADS = {"std": lambda numbers: Fraction(statistics.pstdev(numbers)), "mad_std": _mad_std}
CLIPPINGS = [{"cenfunc": c, "stdfunc": s} for c in ("median", "mean") for s in _SPREADS]
