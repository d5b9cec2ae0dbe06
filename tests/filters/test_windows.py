"""`rolling` over several axes and past the edges, against each window of a padded copy."""

import warnings

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.runtime import plans
from genlib.traversals import patches
from genlib.traversals.filters import ranking, running
from support import projects
from support.depth import examples, full_only, library, sweep
from support.memory import guarded, peak_memory
from support.ordering import ORDERS, clipped, values_in
from support.patches import MODES, SOURCES, windows_of

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)


def numpy(op, windows, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(np, op)(windows, *args, axis=-1, **options)


@pytest.mark.parametrize("op", ["nanmean", "nanmedian"])
@settings(max_examples=examples(60, 400))
@given(data=st.data())
def test_any_rank_axes_mode_source_and_box(op, data):
    draw = data.draw
    shape = draw(st.sampled_from([(1,), (2,), (150,), (9, 70), (70, 3), (5, 6, 7), (2, 1, 40)]))
    axes = draw(st.permutations(range(len(shape))))[: draw(st.integers(1, len(shape)))]
    sides = {n: draw(st.sampled_from([1, 2, 3, 8, 15, 130][: 7 - len(axes)])) for n in axes}
    sides |= {n: min(sides[n], 15) for n in axes[1:]}
    own = np.random.default_rng(1)
    a = np.where(own.random(shape) < 0.05, np.nan, own.integers(0, 99, shape)).astype("f4")
    keep = own.random(shape) < 0.8 if draw(st.booleans()) else True
    edges = {"mode": draw(st.sampled_from([*MODES])), "cval": 7, "center": draw(st.booleans())}
    source, least = SOURCES[draw(st.sampled_from([*SOURCES]))](a), draw(st.sampled_from([0, 3]))
    options = {"window": (*sides.values(),), "axis": (*sides,), "where": keep, "min_count": least}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "TABLES_BYTES", draw(st.sampled_from([1 << 10, 1 << 19])))
        patch.setattr(patches, "BATCH_ELEMENTS", draw(st.sampled_from([100, 1 << 19])))
        (got,) = da.compute(gl.rolling(getattr(gl, op), source, fill_value=-7, **options, **edges))
    windows = windows_of(a, sides, keep=keep, **edges)
    is_known = (windows == windows).sum(-1) >= max(least, 1)
    assert_allclose(got, np.where(is_known, numpy(op, windows), -7), 1e-6)


@full_only
@pytest.mark.parametrize("window", [(1, 7), (7, 1), (13, 101), (40, 64), (3, 333)])
def test_every_way_of_merging(window):
    a = rng.integers(0, 60_000, (150, 1100)).astype(">u2")
    sums = np.pad(a.astype("i8"), [(n - 1, 0) for n in window], "wrap")
    for axis, side in enumerate(window):
        running = np.insert(sums.cumsum(axis), 0, 0, axis)
        sums = np.delete(running, np.s_[:side], axis) - np.delete(running, np.s_[-side:], axis)
    assert_array_equal(gl.rolling(gl.sum, a, window=window, mode="wrap"), sums)


@pytest.mark.parametrize("op", sweep(["max", "var", "any", "prod", "nanmin"], "max"))
def test_other_reductions(op):
    a = rng.integers(0, 3, (40, 300)).astype("u2" if op == "max" else "f8")
    for mode in ("mirror", None):
        windows = windows_of(a, {0: 4, 1: 14}, mode)
        want = (
            numpy(op, windows > 0)
            if op == "any"
            else numpy("nan" + op.removeprefix("nan"), windows)
        )
        assert_allclose(
            gl.rolling(getattr(gl, op), a, window=(4, 14), center=True, mode=mode), want, 1e-12
        )


def test_a_huge_value_leaves_no_trace():
    a = np.ones((60, 60), "f4")
    a[20, 20], a[40, 40] = 1e30, np.nan
    got = gl.rolling(gl.mean, a, window=(15, 15), mode="nearest")
    assert (got != 1).sum() == 2 * 15 * 15


def test_an_index_counts_through_the_windows_axes():
    a = rng.permutation(7 * 2 * 90).reshape(7, 2, 90).astype("f4")
    numbers = np.broadcast_to(np.arange(7 * 90).reshape(7, 1, 90), a.shape)
    values, places = (windows_of(x, {0: 3, 2: 8}, None) for x in (a, numbers))
    want = np.take_along_axis(places, numpy("nanargmax", values)[..., None], -1)[..., 0]
    for source in (a, gl.stack(list(a)), da.from_array(a, (3, 1, 40))):
        assert_array_equal(
            gl.rolling(gl.argmax, source, window=(8, 3), axis=(2, 0), center=True), want
        )


def test_several_results_and_clipping():
    a = rng.integers(0, 9, (12, 13)).astype("f4")
    a[5, 5] = 900
    windows, options = windows_of(a, {0: 5, 1: 5}, "reflect"), {"center": True, "mode": "reflect"}
    low, high = gl.rolling(gl.minmax, a, window=(5, 5), **options)
    assert_array_equal([low, high], [windows.min(-1), windows.max(-1)])
    got = gl.rolling(gl.sigma_clipped_stats, a, window=(5, 5), **options)
    want = [clipped(x.tolist(), 3, 3, 5, False)[0] for x in windows.reshape(-1, 25)]
    assert_allclose(got.mean.ravel(), want, 1e-6)


@pytest.mark.parametrize(
    "window", sweep([(3, 3), (5, 5), (7, 7), (2, 4), (1, 5), (9, 1)], (5, 5), (2, 4))
)
def test_networks(window):
    """By the 0-1 principle, which most windows of two values try."""
    sides = dict(enumerate(window))
    for a in (rng.random((150, 700), "f4"), rng.integers(0, 2, (150, 700)).astype("f4")):
        a[140, 600] = np.nan  # so one box takes the other way
        windows = windows_of(a, sides, "nearest")
        got = gl.rolling(gl.median, a, window=window, center=True, mode="nearest")
        assert_allclose(got, numpy("median", windows), 1e-7)
    a = rng.integers(-99, 99, (150, 200)).astype(">i2")
    got = gl.rolling(gl.quantile, a, 0.2, window=window, mode="wrap", method="lower")
    want = numpy("quantile", windows_of(a, sides, "wrap", center=False), 0.2, method="lower")
    assert_array_equal(got, want.astype("i2"), strict=True)


@pytest.fixture(params=["sorted", "histogram"])
def route(request, monkeypatch):
    monkeypatch.setattr(ranking, "SORTED_ROWS", 15 if request.param == "sorted" else 0)
    plans.forget()
    yield
    plans.forget()


@pytest.mark.parametrize("dtype", sweep(["f4", "f8"], "f4"))
@pytest.mark.parametrize("order", ORDERS)
def test_quantiles_of_any_order_of_values(order, dtype, route):
    with np.errstate(over="ignore"):
        a = values_in(order, (30, 90)).astype(dtype)
    ordered = np.sort(windows_of(a, {0: 9, 1: 11}, None))
    counts = (ordered == ordered).sum(-1, keepdims=True)
    want = [
        np.take_along_axis(ordered, ((counts - 1) * q).astype(int), -1)[..., 0] for q in (0, 0.5, 1)
    ]
    got = gl.rolling(gl.nanquantile, a, [0, 0.5, 1], window=(9, 11), center=True, method="lower")
    assert_array_equal(got, want)


def test_only_a_result_that_is_used_can_be_missing(route):
    a, keep = np.arange(35 * 301, dtype="i4").reshape(35, 301), np.ones((35, 301), bool)
    lowest = {gl.min: {}, gl.quantile: {"q": 0, "method": "lower"}}
    keep[9, 9:12] = False
    for op, options in lowest.items():
        assert gl.rolling(op, a, window=(2, 2), where=keep, **options)[10, 11] == a[10, 10]
    keep[10, 9:11], out = False, np.full_like(a, 5)
    for op, options in lowest.items():
        with pytest.raises(ValueError, match="pass a fill_value"):
            gl.rolling(op, a, window=(2, 2), where=keep, out=out, **options)
    assert (out == 5).all()


def test_a_very_large_median_in_little_memory():
    a = rng.integers(0, 60_000, (600, 700), "u2")
    options = {"window": (257, 257), "center": True, "mode": "reflect", "dtype": "u2"}
    found, padded = [], np.pad(a, 128, "symmetric")
    peak = peak_memory(lambda: found.append(gl.rolling(gl.median, a, **options)))
    assert peak < (1 + 6 * gl.get_num_threads()) << 20
    for i, j in ((0, 0), (599, 699), (200, 233), (199, 234), (300, 467)):
        assert found[0][i, j] == np.median(padded[i : i + 257, j : j + 257])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(32, 32), (1, 1024), (512, 2)])
def test_nothing_outside_is_touched(shape, mode):
    a, out = (guarded(4096).view("f4").reshape(shape) for _ in range(2))
    a[...] = rng.random(shape)
    for window in ((3, 3), (70, 5)):
        windows = windows_of(a, dict(enumerate(window)), mode)
        for op in ("nanmean", "nanmedian"):
            gl.rolling(getattr(gl, op), a, window=window, center=True, mode=mode, out=out)
            assert_allclose(out, numpy(op, windows), 1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", sweep(["uint12p", "q8_0", ">int24"], "uint12p"))
def test_packed_pixels(dtype, mode):
    pixels = gl.Buffer.copy_of(rng.integers(0, 4000, (20, 96)), dtype)
    windows = windows_of(gl.astype(pixels, "f8"), {0: 3, 1: 6}, mode, 9)
    got = gl.rolling(gl.nanmedian, pixels, window=(3, 6), center=True, mode=mode, cval=9)
    assert_allclose(got, numpy("nanmedian", windows), 1e-7)


def test_repeated_calls_and_writing_over_the_input():
    frames = rng.random((3, 50, 60), "f4")
    want = [windows_of(a, {0: 3, 1: 3}, "wrap", center=False).mean(-1) for a in frames]
    for a, right in zip(frames, want, strict=True):
        assert_allclose(gl.rolling(gl.mean, a, window=(3, 3), mode="wrap"), right, 1e-6)
        assert_allclose(gl.rolling(gl.mean, a, window=(3, 3), mode="wrap", out=a), right, 1e-6)


def test_the_same_bits_on_any_number_of_threads():
    a, before, found = rng.random((700, 900), "f4"), gl.get_num_threads(), []
    for count in (1, 3):
        gl.set_num_threads(count)
        found.append(
            gl.rolling(gl.mean, a.astype("<>"[count > 1] + "f4"), window=(20, 9), mode="reflect")
        )
    gl.set_num_threads(before)
    assert_array_equal(*found)


def test_a_users_reduction_keeps_its_own_mode_and_cval(tmp_path):
    declared = """[reduction.shifted]
dtypes = ["float64"]
params = { mode = 0.0, cval = 5.0 }
identity = "0"
step = "acc + x + mode + cval"
merge = "a + b"
result = "bfloat16"
"""
    own, a = projects.build(tmp_path, declared), np.zeros((2, 2))
    assert np.asarray(gl.rolling(own.shifted, a, window=(2, 2), mode=1.0)).tolist() == [
        [6, 12],
        [12, 24],
    ]
    assert gl.rolling(own.shifted, a, window=(2, 2), cval=0)[1, 1] == 0
    blocks = gl.coarsen(own.shifted, a, window=2)
    assert blocks.dtype == "bfloat16" and blocks[1, 0] == 10


def test_by_names_and_with_units():
    a = library("xarray").DataArray(np.ones((3, 4)), {"y": range(3), "x": range(4)})
    got = gl.rolling(gl.nanmean, a, window=(2, 3), axis=("x", "y"), mode="constant")
    assert got.dims == ("y", "x") and got.sel(y=0, x=0) == 1 / 6
    units = library("astropy.units")
    with pytest.raises(ValueError, match="cval"):
        gl.rolling(gl.mean, a.values * units.m, window=2, mode="constant", cval=1 * units.km)


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        (gl.mean, {"window": (2, 2, 2)}, r"window is \(2, 2, 2\), but the array has only 2 axes"),
        (gl.mean, {"window": (2, 2), "axis": (0, 0)}, "repeated axis"),
        (gl.mean, {"window": (2, 0)}, "window must be at least 1"),
        (gl.mean, {"window": (10**5, 10**5), "mode": "wrap"}, "a window may have"),
        (gl.mean, {"window": 2, "mode": "same"}, 'write mode="constant"'),
        (gl.argmax, {"window": 2, "mode": "wrap"}, "argmax gives an index"),
        *[(op, {"window": 2, "mode": "constant", "cval": x}, "uint8 cannot hold")
          for op in (gl.max, gl.median) for x in (-1, 0.5, np.nan)],
    ],
)  # fmt: skip
def test_refusals(op, options, message):
    with pytest.raises(ValueError, match=message):
        gl.rolling(op, np.ones((4, 5), "u1"), **options)


def test_no_elements():
    for op in (gl.mean, gl.median, gl.sigma_clipped_stats):
        got = gl.rolling(op, np.ones((0, 3)), window=(2, 2), mode="wrap")
        assert (got.mean if op is gl.sigma_clipped_stats else got).shape == (0, 3)
