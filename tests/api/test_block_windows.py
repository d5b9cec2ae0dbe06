"""Windows that are one block each, against sums of Python's integers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import full_only, sweep
from support.memory import guarded
from support.projects import build

EPS = 2.0**-52


def moving(a, window, center=False):
    """Exact sums along the first axis."""
    ends = np.arange(len(a)) + 1 + center * ((window - 1) // 2)
    totals = np.cumsum(np.insert(a, 0, 0, axis=0), 0)
    return totals[np.minimum(ends, len(a))] - totals[np.maximum(ends - window, 0)]


def covariance(x, y, window, center=False, keep=None):
    """Of whole numbers, rounded once; and how many each window has."""
    keep = np.ones(x.shape, bool) if keep is None else keep
    x, y, ones = (np.vectorize(int, "O")(np.where(keep, each, 0)) for each in (x, y, keep))
    count, sum_x, sum_y, products = (moving(each, window, center) for each in (ones, x, y, x * y))
    exact = (count * products - sum_x * sum_y) / np.maximum(count, 1) ** 2
    return np.where(count > 0, exact.astype("f8"), np.nan), count.astype(int)


def awkward(rng, shape):
    """Whole numbers: noise far from zero, with steps, a ramp, a flat stretch and spikes."""
    size = math.prod(shape)
    a = rng.normal(0, 9, size) + np.cumsum(rng.normal(0, 1e6, size) * (rng.random(size) < 0.003))
    a[: size // 5] += np.arange(size // 5) * 50
    a[size // 2 : size // 2 + size // 9] = 7
    a[rng.random(size) < 0.002] = 1e12
    return np.rint(a + 2.0**40).reshape(shape[::-1]).T.copy()


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", sweep([2, 3, 17, 50, 333, 1024], 2, 17, 1024))
@pytest.mark.parametrize("shape", [(40_003,), (1500, 19), (5, 40)])
def test_variances_between_guard_pages(shape, window, center):
    values = awkward(np.random.default_rng(window), shape)
    want = covariance(values, values, window, center)[0]
    for side in (slice(values.size), slice(-values.size, None)):
        a, out = (guarded(values.nbytes).view("f8")[side].reshape(shape) for _ in range(2))
        a[:] = values
        gl.rolling(gl.var, a, window=window, axis=0, center=center, out=out)
        assert_allclose(out, want, 32 * EPS)
    rows = gl.rolling(gl.var, values.T.copy(), window=window, center=center)
    assert_allclose(rows, want.T, 32 * EPS)


@pytest.mark.parametrize("dtype", sweep(["?", "i1", "u1", "i2", ">u2", "i4", "u4"], "u1"))
def test_the_longest_windows_of_integers_at_their_limits(dtype):
    low, high = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    rare = np.random.default_rng(0).random((2200, 18)) < 0.002
    a = np.where(rare ^ (np.arange(18) % 2 == 0), low, high).astype(dtype)
    for window in (256, 257, 1024, 1025):
        want, count = covariance(a, a, window)
        assert_allclose(gl.rolling(gl.var, a, window=window, axis=0), want, 32 * EPS)
        means = moving(a.astype("i8"), window) / count
        assert_array_equal(gl.rolling(gl.mean, a, window=window, axis=0), means)


@pytest.mark.parametrize("dtype", sweep(["f8", ">f4"], "f8"))
def test_gaps_masks_and_counts(dtype):
    rng = np.random.default_rng(0)
    a = rng.integers(10**6, 10**6 + 99, (900, 21)).astype(dtype)
    a[rng.random(a.shape) < 0.1] = a[300:420] = a[:, 3] = np.nan
    keep, rtol = rng.random(a.shape) < 0.8, 32 * EPS if dtype == "f8" else 1e-7
    want, count = covariance(a, a, 40, keep=keep & ~np.isnan(a))
    masked = np.where(keep, a, 1e30).astype(dtype)
    got = gl.rolling(gl.nanvar, masked, window=40, axis=0, where=keep, min_count=25)
    assert_allclose(got, np.where(count < 25, np.nan, want), rtol)
    want, count = covariance(a, a, 5, keep=~np.isnan(a))
    assert_allclose(gl.rolling(gl.nanvar, a, window=5, axis=0), want, rtol)
    is_whole = count == np.minimum(np.c_[1:901], 5)
    assert_allclose(gl.rolling(gl.var, a, window=5, axis=0), np.where(is_whole, want, np.nan), rtol)


@pytest.mark.parametrize("power", [600, -600])
def test_a_group_that_leaves_the_range_is_redone(power):
    a = np.random.default_rng(0).integers(-999, 999, (300, 17)).astype("f8")
    want = np.sqrt(covariance(a, a, 21)[0]) * 2.0**power
    a[100, 5], want[100:121, 5] = np.inf, np.nan
    assert_allclose(gl.rolling(gl.std, a * 2.0**power, window=21, axis=0), want, 8 * EPS)


@full_only
def test_covariances_of_a_row_in_parts(threads):
    rng = np.random.default_rng(0)
    x, y = awkward(rng, (400_001,)), awkward(rng, (400_001,))
    x[rng.random(x.size) < 0.01] = np.nan
    pairs = (x, y), (x, x), (y, y)
    want, xx, yy = (covariance(*each, 30, True, ~np.isnan(x))[0] for each in pairs)
    threads(1)
    alone = gl.rolling(gl.nancov, x, y, window=30, center=True, ddof=0)
    assert np.all(np.abs(alone - want) <= 32 * EPS * np.sqrt(xx * yy))
    threads(3)
    assert_array_equal(gl.rolling(gl.nancov, x, y, window=30, center=True, ddof=0), alone)


DECLARED = """
[reduction.from_one]
dtypes = ["float64"]
identity = "0"
step = "acc + x"
merge = "a + b"
block = { size = 16, window = 64, identity = "1", step = "part + x", finish = "part - 1" }

[reduction.shifted]
dtypes = ["float64"]
like = "from_one"
block.size = 16
block.window = 64
block.identity = { first = "nan", total = "0" }
block.step = '''
first = where(isnan(part.first), x, part.first)
total = part.total + (x - first)
'''
block.finish = "part.total + part.first * size"
"""


@full_only
def test_a_declared_block_may_start_from_any_number_or_wait_for_one(tmp_path):
    kernels = build(tmp_path, DECLARED)
    a = np.random.default_rng(0).integers(-99, 99, (200, 19)).astype("f8")
    for op in (kernels.from_one, kernels.shifted):
        assert_array_equal(gl.rolling(op, a, window=50, axis=0), moving(a, 50))
