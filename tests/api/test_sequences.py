"""`first`, `last`, their `nan` forms, and `ewmean`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import full_only, library

rng = np.random.default_rng(0)


def holed(*shape, share=0.3):
    return np.where(rng.random(shape) < share, np.nan, rng.normal(5, 1, shape))


@full_only
@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "u8", "f2", "f4", "c16"])
def test_the_ends(dtype):
    a = rng.integers(0, 100, (70, 301)).astype(dtype)[::-1]
    for ops, end in (((gl.first, gl.nanfirst), 0), ((gl.last, gl.nanlast), -1)):
        for op in ops:
            assert op(a.T) == a[end, end] and op(a).dtype == a.dtype.newbyteorder("=")
            assert_array_equal(op(a, 0), a[end])
            assert_array_equal(op(a, 1, where=np.arange(301) % 9 == 2), a[:, 2::9][:, end])


def test_only_the_nan_forms_skip():
    a = np.full(3_000_000, np.nan, "f4")
    a[[1_234_567, 2_345_678]] = 1, 2
    assert (gl.nanfirst(a), gl.nanlast(a), gl.nanfirst(a[::-1])) == (1, 2, 2)
    assert gl.nanlast(gl.lazy(a) * 2) == 4 and np.isnan([gl.first(a), gl.last(a)]).all()
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert np.isnan(gl.nanlast(a[:9]))
    with pytest.raises(ValueError, match="zero-size"):
        gl.first(a[:0])


@pytest.mark.parametrize("shape", [(2_000_003, 1), (301, 67)])
def test_filling_forward(shape):
    a = holed(*shape, share=0.8).astype("f4")
    a[0], rows = np.nan, np.arange(len(a))[:, None]
    latest = np.maximum.accumulate(np.where(np.isnan(a), 0, rows))
    want = np.take_along_axis(a, latest, 0)
    assert_array_equal(gl.cumulative(gl.nanlast, a, axis=0), want)
    assert_array_equal(gl.cumulative(gl.nanlast, a, axis=0, fill_value=0), np.nan_to_num(want))
    near = np.where(rows - latest < 3, want, np.nan)
    assert_array_equal(gl.rolling(gl.nanlast, a, axis=0, window=3), near)


@full_only
@pytest.mark.parametrize("alpha", [1e-5, 0.3, 1])
def test_ewmean_is_pandas(alpha):
    a = holed(300_001, 3)
    a[5, 0] = np.inf
    want = library("pandas").DataFrame(a).ewm(alpha=alpha).mean().to_numpy()
    assert_allclose(gl.cumulative(gl.ewmean, a, axis=0, alpha=alpha), want, 1e-10)
    assert_allclose(gl.ewmean(gl.lazy(a[:, 1]) * 2, alpha=alpha), 2 * want[-1, 1], 1e-10)


def test_ewmean_over_a_long_gap_and_at_the_ends_of_the_range():
    a = np.full(1_000_000, np.nan)
    a[[0, 1, -1]] = 3, 6, 9
    assert_array_equal(gl.cumulative(gl.ewmean, a, alpha=0.5)[[0, 1, -2, -1]], [3, 5, 5, 9])
    for x in (1.7e308, 1e-300):
        assert gl.ewmean(np.full(5000, x), alpha=0.01) == pytest.approx(x, rel=1e-13, abs=0)
    assert gl.ewmean([3, 7, 6], alpha=0.5, where=[True, False, True]) == 5
    assert gl.fuse(lambda a, alpha: gl.ewmean(a, alpha=alpha))(np.array([3.0, 6]), 0.5) == 5


@pytest.mark.parametrize("alpha", [0, -1, 1.5, np.nan, "1"])
def test_alpha_is_checked(alpha):
    with pytest.raises((ValueError, TypeError), match="ewmean: alpha must be"):
        gl.ewmean([1.0], alpha=alpha)
