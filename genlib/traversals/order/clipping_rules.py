"""The options of sigma clipping, as the kernel and the numbers that it reads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

CENTRES = "median", "mean"
SPREADS = "std", "mad_std"
_STD_PER_MAD = 1.482602218505602  # in a normal distribution: one over its upper quartile


class ClippingRule(NamedTuple):
    lower: float
    upper: float
    rounds: float
    readmits: bool  # along an axis, astropy applies the last bounds to all of the elements
    cenfunc: str
    stdfunc: str

    @property
    def by_mad(self) -> bool:
        return self.stdfunc == "mad_std"

    @property
    def kernel(self) -> str:
        return "mad_clip" if self.by_mad else "clip"

    def settings(self) -> np.ndarray:
        """The last is for a long slice, whose steps serve both spreads."""
        factor = _STD_PER_MAD if self.by_mad else 1
        flags = self.readmits, self.cenfunc == "mean", self.by_mad
        return np.array([self.lower * factor, self.upper * factor, self.rounds, *flags], np.float64)
