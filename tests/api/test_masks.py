"""`where`, `initial`, masked arrays and weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import sweep

A = np.array([[1, 9, 4], [2, 8, 7]], "i2")
HOLES = np.array([[0, 1, 0], [0, 1, 1]], bool)


@pytest.mark.parametrize("dtype", sweep(["f4", ">f8", "i2", "f2"], "f4"))
def test_long_masked_rows_and_columns(dtype):
    rng = np.random.default_rng(0)
    a = rng.integers(1000, 1100, (40, 20_011)).astype(dtype)
    keep = rng.random(a.shape) < np.linspace(0.002, 1, 40)[:, None]
    a[~keep] = np.nan if a.dtype.kind == "f" else 30_000
    want = np.ma.array(a.astype("f8"), mask=~keep)
    for axis in (None, 0, 1):
        for op in sweep(["mean", "max", "var", "argmin"], "max", "var"):
            assert_allclose(getattr(gl, op)(a, axis, where=keep), getattr(want, op)(axis), 1e-6)


def test_initial():
    assert gl.sum(A, initial=2**40) == 2**40 + 31
    assert gl.max(A, 0, where=~HOLES, initial=3).tolist() == [3, 3, 4]
    assert gl.max(A[:0], initial=-7) == -7
    assert gl.nanmin(np.full(3, np.nan, "f4"), initial=5) == 5
    with pytest.raises(OverflowError):
        gl.max(A, initial=1 << 20)


def test_slices_with_nothing_left():
    out = np.full(3, 7, "i2")
    with pytest.raises(ValueError, match="pass `initial`"):
        gl.max(A, 0, where=~HOLES, out=out)
    assert out.tolist() == [7] * 3
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert_array_equal(gl.mean(A, 0, where=~HOLES), [1.5, np.nan, 4])
    s = gl.stats(A, 0, where=~HOLES, correction=0)
    assert_array_equal([s.count, s.max], [[2, 0, 1], [2, np.nan, 4]])


@pytest.mark.filterwarnings("error")
def test_numpys_masked_arrays():
    a = np.ma.array(A, mask=HOLES)
    assert gl.mean(a, 0).tolist() == [1.5, None, 4]
    assert gl.max(a, 0, where=[[True], [False]]).tolist() == [1, None, 4]
    assert gl.sum(a) == 7 and gl.sum(a[:, 1]) is np.ma.masked and gl.sum(np.ma.array(A)) == 31
    s = gl.stats(a, 0)
    assert (s.count.tolist(), s.max.tolist()) == ([2, 0, 1], [2, None, 4])
    assert gl.max(a, 0, out=np.ma.zeros(3, "i2")).tolist() == [2, None, 4]
    assert gl.cumsum(a.T).tolist() == [1, 3, 3, 3, 7, 7]


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (TypeError, "must be boolean", {"where": A}),
        (TypeError, "dtype object", {"where": None}),
        (ValueError, "broadcast", {"where": [True] * 2}),
        (ValueError, "does not broadcast", {"where": np.ones((2, 2, 3), bool)}),
        (ValueError, "one number", {"initial": [1, 2]}),
    ],
)
def test_bad_options(error, message, options):
    with pytest.raises(error, match=message):
        gl.sum(A, **options)


def test_correction_is_ddof():
    assert gl.var(A, correction=1) == gl.var(A, ddof=1) == pytest.approx(A.var(ddof=1))
    with pytest.raises(ValueError, match="simultaneously"):
        gl.std(A, ddof=1, correction=1)


@pytest.mark.parametrize("dtype", sweep(["i2", "f4", ">f8", "c8"], "f4"))
def test_average_is_numpys(dtype):
    rng = np.random.default_rng(0)
    a = rng.integers(1, 99, (4, 5, 70)).astype(dtype)
    for axis, shape in (
        (None, a.shape),
        (0, 4),
        (1, 5),
        (-1, 70),
        ((0, 1), (4, 5)),
        ((2, 0), (70, 4)),
    ):
        weights = rng.integers(1, 9, shape).astype("u1")
        got, want = (
            gl.average(a, axis, weights, keepdims=True),
            np.average(a, axis, weights, keepdims=True),
        )
        assert got.dtype == want.dtype
        assert_allclose(got, want, 1e-6)


def test_average_refuses_as_numpy_does_and_works_in_a_window():
    for error, axis, weights in (
        (TypeError, None, [1, 2]),
        (ValueError, 1, [1, 2]),
        (ZeroDivisionError, 0, [1, -1]),
    ):
        with pytest.raises(error):
            gl.average(A, axis, weights)
    assert gl.average(A) == A.mean()
    assert gl.average([1e16, 1, -1e16], weights=[1, 2, 1]) == 0.5
    assert gl.rolling(gl.average, [1, 5, 9], weights=[3, 1, 1], window=2).tolist() == [1, 2, 7]


def test_weights_and_labels_may_be_masked_or_named():
    weights = np.ma.array([3, 5], mask=[0, 1])
    assert gl.average(A, 0, weights).tolist() == [1, 9, 4]
    a = pytest.importorskip("xarray").DataArray(A[:, :2], dims=("y", "x"))
    assert gl.grouped(gl.sum, a, by=a[:, 0] - 1, axis=0).data.tolist() == [[1, 9], [2, 8]]
    with pytest.raises(ValueError, match="goes by position"):
        gl.average(a, 0, a[0])
