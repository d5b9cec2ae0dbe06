"""Variances at the ends of float64's range, and after an outlier, against exact fractions."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pytest

import genlib as gl
from support.depth import sweep

EPS = 2.0**-52


def exact(row):
    """The variance and the standard deviation, each rounded once or twice."""
    parts = [[Fraction(part) for part in (x.real, x.imag)] for x in row.tolist()]
    total = sum(
        sum(x * x for x in half) / len(row) - (sum(half) / len(row)) ** 2
        for half in zip(*parts, strict=True)
    )
    power = (total.numerator.bit_length() - total.denominator.bit_length()) // 2
    root = math.ldexp(math.sqrt(total / Fraction(4) ** power), power)
    return math.inf if root >= 2.0**512 else float(total), root


def check(row, ulps):
    variance, deviation = (pytest.approx(x, rel=ulps * EPS, abs=5e-324) for x in exact(row))
    wide = np.tile(row[:, None], 9)
    for a, axis in ((row, None), (wide, 0), (wide[:, :2].T.copy(), 1), (gl.stack([row]), None)):
        for got in np.ravel([gl.var(a, axis), gl.nanvar(a, axis)]):
            assert got == variance
        for got in np.ravel([gl.std(a, axis), gl.nanstd(a, axis)]):
            assert got == deviation
    if row.dtype.kind == "f":
        assert gl.stats(np.insert(row, [0, len(row) // 2], np.nan)).std == deviation


@pytest.mark.parametrize("dtype", sweep(["f8", ">f8", "c16"], "f8"))
@pytest.mark.parametrize("scale", [1.7e308, 1e200, 8e153, 1e135, 1e-120, 1e-160, 1e-200, 1e-310])
def test_the_ends_of_the_range(scale, dtype):
    rng = np.random.default_rng(0)
    mixed = rng.uniform(-1, 1, 700) * 2.0 ** -rng.integers(0, 1000, 700)
    sparse = np.zeros(700)
    sparse[[101, 109]] = 1, -1
    for row in ([1, -1], [1] * 99, rng.uniform(-1, 1, 700), mixed, np.sort(mixed), sparse):
        check((np.array(row) * scale * (0.5 + 0.5j if dtype == "c16" else 1)).astype(dtype), 8)


@pytest.mark.parametrize("dtype", sweep(["f8", "c16", "i2", "i4", "i8"], "f8", "i2"))
@pytest.mark.parametrize("outlier", sweep([30, 1e3, 3e4, 1e6, 1e8, 2e9], 3e4, 1e8))
def test_outliers(outlier, dtype):
    for length, places in ((70, [0]), (4000, [0]), (4000, [0, 8, 16, 256]), (9001, range(8))):
        row = np.random.default_rng(length).normal(0, 3, length)
        row[list(places)] = min(outlier, 3e4) if dtype == "i2" else outlier
        check(row.astype(dtype), 16)


@pytest.mark.parametrize("dtype", sweep(["?", "i1", "u1", "i2", ">u2"], "i2"))
def test_small_integers_at_their_limits(dtype):
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    rare = np.random.default_rng(0).random(9000) < 0.001
    for usual, other in ((low, high), (high, low), (high, high - 1), (low, low)):
        check(np.where(rare, other, usual).astype(dtype), 8)


def test_warnings_have_numpys_words():
    for name in ("var", "std", "nanvar", "nanstd", "mean", "nanmean"):
        messages = []
        for module in (np, gl):
            with warnings.catch_warnings(record=True, action="always") as caught:
                getattr(module, name)(np.empty(0))
            messages.append(str(caught[0].message))
        assert messages[1].startswith(messages[0])
