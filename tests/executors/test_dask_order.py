"""Quantiles, clipping and histograms of dask arrays."""

from fractions import Fraction

import numpy as np
import pytest

import genlib as gl
from support.chunks import UNEVEN, assert_computes, da, dask, samples, scattered, unreadable
from support.depth import full_only, sweep
from support.ordering import CLIPPINGS, METHODS, clipped, exact_position

RNG = np.random.default_rng(2)
A, KEEP = samples(nans=True), RNG.random((11, 37)) < 0.7


@pytest.mark.parametrize("dtype", ["bool", ">i2", "u4", "i8", "u8", ">f4", "f8"])
def test_every_bit_of_a_quantile_over_all_axes(dtype):
    a = RNG.integers(0, 256, (11, 37 * np.dtype(dtype).itemsize), "u1")
    a = a < 99 if dtype == "bool" else a.view(dtype)
    if a.dtype.kind in "iu":
        a[0, :2] = np.iinfo(a.dtype).min, np.iinfo(a.dtype).max
    ordered = np.sort(a[a == a]).astype(a.dtype.newbyteorder("="))
    for q in (np.array([0, 0.37, 1]), np.linspace(0, 1, 20).reshape(2, 10)):
        want = ordered[np.floor(q * (len(ordered) - 1)).astype(int)]
        lazy = gl.nanquantile(da.from_array(a, UNEVEN), q, method="lower")
        np.testing.assert_array_equal(lazy.compute(), want, strict=True)


@pytest.mark.parametrize("axis", [None, 0, 1, (1, 0), ()])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_quantiles_along_any_axes(axis):
    lazy, some = da.from_array(A, UNEVEN), np.where(KEEP, A, np.nan)
    assert_computes(gl.median(lazy, axis), np.median(A, axis) if axis != () else A)
    if axis != ():
        want = np.nanpercentile(some.astype("f8"), [10, 75], axis, keepdims=True).astype("f4")
        got = gl.nanpercentile(lazy, [10, 75], axis, keepdims=True, where=scattered(KEEP))
        assert_computes(got, want, 1e-6)


@pytest.mark.parametrize("method", sweep(METHODS, "inverted_cdf", "higher"))
@pytest.mark.parametrize("count", [100, 101])
def test_a_percentile_has_its_exact_rank(method, count):
    a, p = RNG.permutation(count).astype("i2"), [7, 14, 28, 29, 57, 58]
    want = np.array([float(exact_position(count, Fraction(x, 100), method)) for x in p])
    scattered_slice = gl.percentile(da.from_array(a, 40), p, method=method)
    columns = gl.nanpercentile(da.from_array(np.c_[a, a], (40, 1)), p, 0, method=method)
    np.testing.assert_allclose(scattered_slice.compute(), want, 1e-15)
    np.testing.assert_allclose(columns.compute(), np.c_[want, want], 1e-15)


def test_no_task_holds_much_more_than_a_chunk():
    a, largest = RNG.normal(size=(1 << 11, 1 << 10)).astype("f4"), [0]

    def note(key, result, *unused):
        largest[0] = max(largest[0], dask.sizeof.sizeof(result))

    lazy = da.from_array(a, (1 << 8, -1))
    with dask.callbacks.Callback(posttask=note), dask.config.set({"array.chunk-size": "1MiB"}):
        assert gl.median(lazy).compute() == np.median(a)
        assert_computes(gl.median(lazy, 0), np.median(a, 0))
    assert 0 < largest[0] < a.nbytes // 4


def test_slices_with_nothing_left():
    lazy = da.from_array(samples(dtype="i2"), UNEVEN)
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(gl.median(lazy, where=lazy > 99).compute())
    with pytest.raises(ValueError, match="no element to pick"):
        gl.quantile(lazy, 0.5, method="lower", where=lazy > 99).compute()
    masked = np.ma.array(samples(), mask=~KEEP | (np.arange(37) == 3))
    assert_computes(gl.median(da.from_array(masked, UNEVEN), 0), np.ma.median(masked, 0))
    assert gl.median(da.from_array(masked, UNEVEN)).compute() == np.median(masked.compressed())
    assert gl.median(da.from_array(masked, UNEVEN)[:, 3]).compute() is np.ma.masked


@full_only
@pytest.mark.parametrize(
    ("dtype", "scale", "axis"),
    [("i2", 1, None), ("f4", 1, (0, 1)), ("f4", 1, 1), ("f8", 1e200, None), ("f8", 1e-200, None)],
)
def test_sigma_clipping(dtype, scale, axis):
    a = (RNG.standard_t(2, (11, 37)) * 40 + 500).astype(dtype) * scale
    options = {"sigma": 2, "sigma_upper": 1.5, "maxiters": 3, "where": KEEP}
    want = gl.sigma_clipped_stats(a, axis, **options)
    assert want.count.sum() < KEEP.sum()
    assert_computes(gl.sigma_clipped_stats(da.from_array(a, UNEVEN), axis, **options), want, 1e-6)


@full_only
@pytest.mark.parametrize("functions", sweep(CLIPPINGS, CLIPPINGS[0], CLIPPINGS[3]), ids=str)
@pytest.mark.parametrize(
    ("dtype", "base"), sweep([("f4", 0), ("i8", -(2**62)), ("u8", 2**63)], ("i8", -(2**62)))
)
@pytest.mark.filterwarnings("ignore:.*no element left")
def test_each_way_of_clipping(dtype, base, functions):
    a = (np.random.default_rng(0).standard_t(2, (11, 37)) * 40 + 5000).astype(dtype) + base
    lazy = da.from_array(a, (6, -1))
    for axis, slices in ((None, [a[KEEP]]), (0, [x[k] for x, k in zip(a.T, KEEP.T, strict=True)])):
        result = gl.sigma_clipped_stats(lazy, axis, sigma=2.1, maxiters=2, where=KEEP, **functions)
        (computed,) = dask.compute(result)
        want = [clipped(x.tolist(), 2.1, 2.1, 2, axis == 0, **functions) for x in slices]
        got = np.reshape([*computed, computed.count], (4, -1)).T
        np.testing.assert_allclose(got, want, 4 * np.finfo(computed.mean.dtype).eps)


def test_clipping_without_end_needs_whole_slices():
    lazy = da.from_array(A, UNEVEN)
    with pytest.raises(ValueError, match="maxiters must be a number"):
        gl.sigma_clipped_stats(lazy, maxiters=None)
    want = gl.sigma_clipped_stats(A, 1, maxiters=None)
    assert_computes(gl.sigma_clipped_stats(lazy, 1, maxiters=None), want)


@full_only
@pytest.mark.parametrize("bins", [{}, {"bins": 4, "range": (-2, 6)}, {"bins": [-9.0, 0, 1, 50]}])
def test_histograms(bins):
    a, weights = A.astype("f8"), RNG.random(A.shape)
    a[:3] = np.inf  # so that some chunks have no finite value
    counted, lazy = np.isfinite(a) & KEEP, da.from_array(a, UNEVEN)
    assert_computes(gl.histogram(lazy, **bins, where=KEEP), np.histogram(a[counted], **bins), 1e-15)
    want = np.histogram(a[counted], **bins, weights=weights[counted], density=True)
    got = gl.histogram(lazy, **bins, weights=scattered(weights), where=KEEP, density=True)
    assert_computes(got, want, 1e-14)


@pytest.mark.parametrize(
    ("a", "options", "want"),
    [
        (np.array([0.1, 0.2, 0.3], "f4"), {"bins": 3, "range": (0, 0.3)}, [0, 1, 2]),
        (np.array([-np.inf, 1, np.inf]), {"bins": [-np.inf, 0, np.inf]}, [1, 2]),
        (2**60 + np.arange(4), {"bins": 2**60 + np.array([0, 1, 3])}, [1, 3]),
        (2**60 + np.arange(4), {"bins": [-np.inf, 2**60 + 1, np.inf]}, [1, 3]),
        (2**60 + np.arange(5), {"bins": 2, "range": (2**60 + 1, 2**60 + 3)}, [1, 2]),
        (np.full(5, 1e17), {"bins": 3}, [0, 5, 0]),
    ],
)
def test_a_histogram_loses_no_value(a, options, want):
    lazy = da.from_array(a, 2)
    counts, edges = gl.histogram(lazy, **options)
    assert counts.compute().tolist() == want and edges.dtype == edges.compute().dtype
    density, host_edges = gl.histogram(a, **options, density=True)
    np.testing.assert_array_equal(edges.compute(), host_edges, strict=True)
    assert_computes(gl.histogram(lazy, **options, density=True)[0], density)


def test_bincount():
    a, weights = abs(samples(dtype="i2")), RNG.random(A.shape)
    a[-1, -1] = 30
    lazy = da.from_array(a, UNEVEN)
    np.testing.assert_array_equal(gl.bincount(lazy).compute(), np.bincount(a.ravel()), strict=True)
    want = np.bincount(a.ravel(), weights.ravel(), 40)
    np.testing.assert_allclose(gl.bincount(a, scattered(weights), 40).compute(), want, 1e-14)
    with pytest.raises(ValueError, match="negative"):
        gl.bincount(lazy - 1).compute()


def test_nothing_is_computed():
    a = unreadable((4, 6), "i2")
    for call in (
        lambda: gl.median(a),
        lambda: gl.median(a, 0),
        lambda: gl.sigma_clipped_stats(a, maxiters=1).std,
        lambda: gl.histogram(a)[1],
        lambda: gl.bincount(a),
    ):
        assert dask.is_dask_collection(call()) and call().name == call().name
