"""Covariances, correlations, fitted lines and dot products."""

from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import full_only, library, sweep

rng = np.random.default_rng(0)


def moments(x, y, axis=-1):
    """In long doubles: the count, and the sums of the deviations' squares and products."""
    x, y = (each.astype(np.longdouble) for each in np.broadcast_arrays(x, y))
    keep = ~(np.isnan(x) | np.isnan(y))
    for _ in range(2):
        x, y = (each - each.mean(axis, keepdims=True, where=keep) for each in (x, y))
    return keep.sum(axis), *(each.sum(axis, where=keep) for each in (x * x, y * y, x * y))


def check(x, y, axis, cov=gl.cov, corr=gl.corr):
    count, xx, yy, xy = moments(x, y, axis)
    got, size = cov(x, y, axis), np.sqrt(xx) * np.sqrt(yy)
    eps = 16 * np.finfo(got.dtype).eps
    assert_allclose(corr(x, y, axis), (xy / size).astype(float), 0, eps)
    if size.min() > 1e-300 and (size / count).max() < 1e308:
        assert (abs(got * (count - 1).astype(np.longdouble) - xy) <= eps * size).all()


@pytest.mark.parametrize("dtype", sweep(["f4", ">f8", "i2", "i8", "u8"], ">f8"))
def test_far_from_zero_and_with_outliers(dtype):
    far = {"f4": 10**5, "i2": 9000}.get(dtype, 10**15)
    for shape in ((1_000_003,), (301, 67)):
        x = rng.normal(0, 30, shape) * rng.choice([1, 50], shape, p=[0.99, 0.01])
        x, y = ((each + far).astype(dtype) for each in (x, x / 2 + rng.normal(0, 30, shape)))
        for axis in range(len(shape)):
            check(x, y, axis)


@pytest.mark.parametrize("powers", [(300, 300), (300, -300), (-300, -300), (153, 153), (0, -200)])
def test_the_ends_of_the_range(powers):
    x = rng.normal(size=(3, 2001))
    y = x + rng.normal(size=x.shape)
    check(x * 10.0 ** powers[0], y * 10.0 ** powers[1], 1)


@full_only
def test_integers_past_float64():
    x = 2**62 + np.array([1, 2, 3])
    assert gl.cov(x, np.array([2, 4, 9]) - 2**62) == 3.5


@full_only
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_nan_forms_skip_pairs(dtype):
    x, y = rng.normal(100, 1, (2, 301, 67)).astype(dtype)
    x[rng.random(x.shape) < 0.2] = np.nan
    gaps = rng.random(x.shape) < 0.3
    x[gaps], y[gaps] = rng.choice([1e30, np.inf], gaps.sum()), np.nan
    for axis in (0, 1):
        check(x, y, axis, gl.nancov, gl.nancorr)
    assert np.isnan(gl.cov(x, y))
    counts = np.cumsum(~np.isnan(x + y), 1)
    assert_array_equal(np.isnan(gl.cumulative(gl.nancov, x, y, min_count=9)), counts < 9)


def test_limits_of_a_correlation():
    x = rng.normal(size=(500, 37))
    assert (gl.corr(x, x, 1) == 1).all() and (abs(gl.corr(x, 3 - 7 * x, 1)) <= 1).all()
    assert np.isnan(gl.corr(x, 0.1)) and gl.cov(x, 0.1) == 0
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert np.isnan(gl.cov([1.0], [2.0]))


@full_only
def test_a_window_forgets_a_huge_value():
    x, y = rng.normal(size=(2, 400))
    x[50], y[50] = 1e200, -1e13
    _, xx, yy, xy = moments(*(np.lib.stride_tricks.sliding_window_view(v, 20) for v in (x, y)))
    want = (xy / np.sqrt(xx * yy)).astype(float)
    assert_allclose(gl.rolling(gl.corr, x, y, window=20)[19:], want, 0, 1e-14)


def test_a_line_at_each_pixel():
    years, maps = np.arange(1990.0, 2030), rng.normal(size=(40, 3, 5))
    maps[rng.random(maps.shape) < 0.2] = np.nan
    for given in (maps, gl.stack(list(maps)), da.from_array(maps, 9)):
        fit = np.array(gl.linregress(years[:, None, None], given, axis=0))
        for i, j in np.ndindex(3, 5):
            keep = ~np.isnan(maps[:, i, j])
            want = library("scipy.stats").linregress(years[keep], maps[keep, i, j])
            assert_allclose(fit[:, i, j], [*want[:3], want.stderr, keep.sum()], 1e-9)


@full_only
def test_lines_of_few_points_and_of_any_size():
    assert_array_equal(gl.linregress([1.0, 2], [5.0, 3]), [-2, 7, -1, 0, 2])
    assert_array_equal(gl.linregress([1.0, 2, 3], 4.0), [0, 4, np.nan, 0, 3])
    assert_array_equal(gl.linregress([1.0, 2], [5, np.nan]), [*[np.nan] * 4, 1])
    fit = gl.linregress(np.array([1, 2, 3]) * 1e200, np.array([2, 6, 4]) * 1e300)
    assert_allclose(fit, [1e100, 2e300, 0.5, 3**0.5 * 1e100, 3], 1e-14)


@full_only
def test_by_names_and_in_different_units():
    xarray, units = library("xarray"), library("pint").UnitRegistry()
    time = xarray.DataArray([0.0, 1, 2], dims="t")
    fit = gl.linregress(time, xarray.DataArray([1.0, 2], dims="x") * time, axis="t")
    assert fit.slope.dims == ("x",) and fit.slope.data.tolist() == [1, 2]
    assert gl.cov([1.0, 2, 3] * units.km, [2.0, 4, 9] * units.s) == 3.5


@pytest.mark.parametrize("dtype", sweep(["f4", "f8", "c8", "c16"], "f4"))
def test_vecdot_is_as_accurate_as_sum(dtype):
    x, y = rng.uniform(1, 2, (2, 3, 700_001)) * (1 + 0.5j if "c" in dtype else 1)
    x, y = x.astype(dtype), y.astype(dtype)
    want = (x.astype(np.clongdouble).conj() * y).sum(1)
    assert (abs(gl.vecdot(x, y) - want) <= 8 * np.finfo(dtype).eps * abs(want)).all()


def test_vecdot_overflows_only_if_its_result_does():
    x = np.tile(np.array([1e30, -1e30], "f4"), 512)
    assert gl.vecdot(x, abs(x)) == 0


@full_only
@pytest.mark.parametrize(("one", "other"), [("i1", "i1"), ("i1", "u1"), ("i4", "i2"), ("u4", "u2")])
def test_vecdot_widens_integers(one, other):
    x, y = (np.full(200_001, np.iinfo(t).min or np.iinfo(t).max, t) for t in (one, other))
    count = 200_001 if one == "i1" else 9
    assert gl.vecdot(x[:count], y[:count]) == Fraction(count) * int(x[0]) * int(y[0])


@pytest.mark.parametrize(
    ("shapes", "axis"),
    [
        (((4, 4), (4,)), 0),
        (((3, 4), (3, 2, 4)), 0),
        (((5, 4, 2), (4, 1)), -2),
        (((4,), (2, 4)), -1),
    ],
)
def test_vecdots_axis_is_numpys(shapes, axis):
    x, y = (rng.integers(0, 9, shape).astype("f4") for shape in shapes)
    want = np.vecdot(x, y, axis=axis)
    assert_array_equal(gl.vecdot(x, y, axis), want, strict=True)
    assert_array_equal(np.vecdot(gl.lazy(x), y, axis=axis), want, strict=True)
    assert_array_equal(gl.vecdot(da.from_array(x, 2), da.from_array(y, 2), axis), want)
    with pytest.raises(ValueError, match="differ along axis"):
        gl.vecdot(x, np.ones((1,) * y.ndim), axis)


@pytest.mark.parametrize("dtype", sweep(["q4_0", "q8_0", "bfloat16", ">f2"], "q4_0"))
def test_stored_weights_times_a_vector(dtype):
    stored = gl.Buffer.copy_of(rng.normal(size=(70, 256)).astype("f4"), dtype)
    weights, x = gl.astype(stored, "f8"), rng.normal(size=256).astype("f4")
    assert_allclose(stored @ x, weights @ x, atol=1e-4)
    assert_allclose(gl.lazy(x[:70]) @ stored, x[:70] @ weights, atol=1e-4)
    assert_allclose(stored @ np.c_[x, x], weights @ np.c_[x, x], atol=1e-4)


@full_only
def test_the_operator_does_not_conjugate():
    a, v = np.array([[1j, 2], [3, 4j]]), np.array([1j, 5])
    assert_array_equal([gl.lazy(a) @ v, v @ gl.lazy(a)], [a @ v, v @ a])
    assert_array_equal(gl.fuse(lambda v, a: v @ a)(v, a), v @ a)
    assert_array_equal(v @ gl.lazy(np.stack([a, a.T])), v @ np.stack([a, a.T]))
    with pytest.raises(TypeError, match="matmul of two matrices"):
        gl.lazy(a) @ a
