"""A user's program. The checkers must find an error on just the lines that say so."""
# pyright: reportUnnecessaryTypeIgnoreComment=error

from typing import assert_type

import numpy as np
import tremor

import genlib as gl


def loudest(path: str) -> float:
    with gl.open(path) as samples:
        assert_type(samples.nbytes, int)
        smooth = gl.rolling(gl.median, samples, window=5)
        assert_type(smooth.ndim, int)
        return float(gl.max(tremor.energy(smooth, mode="wrap")))


def summary(stored: gl.Buffer) -> tuple[int, float]:
    low, high = gl.minmax(stored, axis=0)
    skewness = tremor.skewness(gl.lazy(stored) - low, "time")
    assert_type(skewness.size, int)
    return gl.stats(high).count, gl.linregress(low, high).slope


def mistakes(a: np.ndarray) -> None:
    tremor.gate(a, threshold="high")  # type: ignore[arg-type]
    tremor.envelope(a, decai=0.5)  # type: ignore[call-arg]
    tremor.energy(a, mode="warp")  # type: ignore[arg-type]
    gl.sum(a, axis=0.5)  # type: ignore[arg-type]
    gl.ewmean(a)  # type: ignore[call-arg]
    gl.summ(a)  # type: ignore[attr-defined]
