"""NumPy's methods of estimating a quantile, as the numbers that the kernels read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class QuantileMethod(NamedTuple):
    """The position among `count` sorted elements is `(count - shortens) * q + offset - lowers`."""

    shortens: bool = False
    lowers: bool = False
    rounds: bool = False  # to the nearest even, before it is lowered
    # The fraction of the way to the next element, for a whole position and for any other.
    steps: tuple[float, float] | None = None
    alpha_beta: tuple[float, float] | None = None  # Hyndman and Fan's, which give the offset
    parts: int = 1  # their common denominator

    @property
    def picks(self) -> bool:
        return self.rounds or self.steps in ((0, 0), (0, 1))

    def settings(
        self, q: np.ndarray, skips_nan: bool, in_percent: bool = False, picks: bool = False
    ) -> np.ndarray:
        alpha, beta = self.alpha_beta or (0, 1)
        head = len(q), picks, skips_nan, *self[:3], bool(self.steps), *(self.steps or (0, 0))
        extra = round(self.parts * (1 - alpha - beta - self.shortens))
        whole_numbers = in_percent, self.parts, extra, round(self.parts * alpha)
        fractions = q / 100 if in_percent else q
        rows = np.stack([fractions, alpha + fractions * (1 - alpha - beta), q], axis=1)
        return np.concatenate([head, whole_numbers, rows.ravel()])


METHODS = {
    "inverted_cdf": QuantileMethod(lowers=True, steps=(0, 1)),
    "averaged_inverted_cdf": QuantileMethod(lowers=True, steps=(0.5, 1)),
    "closest_observation": QuantileMethod(lowers=True, rounds=True),
    "interpolated_inverted_cdf": QuantileMethod(lowers=True, alpha_beta=(0, 1)),
    "hazen": QuantileMethod(lowers=True, alpha_beta=(0.5, 0.5), parts=2),
    "weibull": QuantileMethod(lowers=True, alpha_beta=(0, 0)),
    "linear": QuantileMethod(shortens=True),
    "median_unbiased": QuantileMethod(lowers=True, alpha_beta=(1 / 3, 1 / 3), parts=3),
    "normal_unbiased": QuantileMethod(lowers=True, alpha_beta=(3 / 8, 3 / 8), parts=8),
    "lower": QuantileMethod(shortens=True, steps=(0, 0)),
    "higher": QuantileMethod(shortens=True, steps=(0, 1)),
    "midpoint": QuantileMethod(shortens=True, steps=(0, 0.5)),
    "nearest": QuantileMethod(shortens=True, rounds=True),
}


def quantiles_in(settings: np.ndarray) -> np.ndarray:
    return settings[len(settings) - 3 * int(settings[0]) :: 3]
