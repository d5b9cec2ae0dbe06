"""Masks, groups, windows and running results. The host's are checked in tests/api."""

import numpy as np
import pytest

import genlib as gl
from support.chunks import UNEVEN, assert_computes, da, dask, samples, scattered, unreadable
from support.depth import examples, full_only
from support.projects import build

A, INTEGERS = samples(nans=True), samples(dtype="i2")
KEEP = np.random.default_rng(1).random(A.shape) < 0.7
KEEP[:, 9] = False
BY = np.array([2, 0, -1, 0, 4, 4, 2, 0, 0, 2, 4])


def chunked(array):
    return da.from_array(array, UNEVEN)


@pytest.mark.filterwarnings("ignore:Mean of empty")
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_masks_of_any_kind(axis):
    want = np.nanmean(A.astype("f8"), axis, where=KEEP).astype("f4")
    for a, where in (
        (chunked(A), KEEP),
        (chunked(A), scattered(KEEP)),
        (A, scattered(KEEP)),
        (chunked(A), gl.lazy(scattered(KEEP.astype("u1"))) > 0),
    ):
        assert_computes(gl.nanmean(a, axis, where=where), want, 1e-6)
    row = KEEP[0]
    assert_computes(gl.sum(chunked(A), axis, where=row), A.sum(axis, where=row))


def test_a_slice_with_nothing_left():
    a = chunked(INTEGERS)
    with pytest.raises(ValueError, match="pass `initial`"):
        gl.max(a, 0, where=KEEP).compute()
    assert_computes(gl.max(a, 0, where=KEEP, initial=2), INTEGERS.max(0, where=KEEP, initial=2))
    assert_computes(gl.sum(a, initial=5), INTEGERS.sum(initial=5))  # once, not once a chunk
    with pytest.warns(RuntimeWarning, match="Mean of empty"):
        gl.nanmean(chunked(A), 0, where=KEEP).compute()


@full_only
def test_stats_of_integers_under_a_mask():
    assert_computes(
        gl.stats(chunked(INTEGERS), 0, where=KEEP), gl.stats(INTEGERS, 0, where=KEEP), 1e-14
    )
    huge = da.from_array(np.array([2**53 + 1, 0]), 1)
    with pytest.raises(ValueError, match="cannot hold"):
        gl.stats(huge, where=huge > 0).max.compute()


def test_masked_arrays():
    masked = np.ma.array(INTEGERS, mask=~KEEP)
    assert_computes(gl.max(chunked(masked), 0), masked.max(0))
    assert_computes(gl.max(chunked(masked)[:, 9]), np.ma.masked)
    assert_computes(gl.cumsum(chunked(masked)), masked.filled(0).cumsum())


@pytest.mark.parametrize("by", [BY, da.from_array(BY, 4)])
def test_groups_of_rows(by):
    want = np.full((6, 37), np.nan, "f4")
    for label in (0, 2, 4):
        want[label] = np.nanmean(A[label == BY].astype("f8"), 0)
    assert_computes(gl.grouped(gl.nanmean, chunked(A), by=by, axis=0, size=6), want, 1e-6)


@pytest.mark.parametrize("seed", range(examples(4, 12)))
def test_groups_over_any_axes(seed):
    rng, a = np.random.default_rng(seed), samples((5, 40, 6), nans=True)
    axes = [(0,), (1,), (0, 2), (0, 1, 2)][seed % 4]
    by = rng.integers(-1, 4, [a.shape[n] for n in axes])
    options = {"by": by, "axis": axes, "keepdims": seed % 3 == 0, "fill_value": -7, "min_count": 2}
    want = gl.grouped(gl.argmax, a, **options)  # whose state has fields of two sizes
    assert_computes(gl.grouped(gl.argmax, scattered(a, seed), **options), want)


def test_bad_labels():
    by = da.from_array(BY, 4)
    with pytest.raises(ValueError, match="need a `size`"):
        gl.grouped(gl.sum, chunked(A), by=by, axis=0)
    for labels in (BY, by):
        with pytest.raises(ValueError, match="below 3"):
            gl.grouped(gl.sum, chunked(A), by=labels, axis=0, size=3).compute()
    with pytest.raises(ValueError, match="pass a fill_value"):
        gl.grouped(gl.argmax, chunked(A), by=BY, axis=0).compute()


@pytest.mark.parametrize("window", [1, 2, 7, 33, 64, 500])
@pytest.mark.parametrize("center", [False, True])
def test_windows_of_any_length(window, center):
    a, ahead = samples((3, 300)), (window - 1) // 2 * center
    spans = [slice(max(0, n + ahead + 1 - window), n + ahead + 1) for n in range(300)]
    means = np.stack([a[:, x].mean(1, "f8") for x in spans], 1).astype("f4")
    indices = np.stack([a[:, x].argmax(1) + x.start for x in spans], 1)
    lazy = da.from_array(a, ((2, 0, 1), (1, 0, 70, 3, 129, 90, 7)))
    options = {"window": window, "center": center}
    assert_computes(gl.rolling(gl.mean, lazy, **options), means, 1e-6, 1e-6)
    assert_computes(gl.rolling(gl.argmax, lazy, **options), indices)


def test_windows_down_columns_with_a_mask():
    options = {"window": 4, "axis": 0, "center": True, "min_count": 2}
    for where in (KEEP, KEEP[0]):
        want = gl.rolling(gl.nanmean, A, where=where, **options)
        assert_computes(gl.rolling(gl.nanmean, chunked(A), where=where, **options), want, 1e-6)


@pytest.mark.parametrize("length", [8, 200])
def test_a_window_cut_short_by_a_chunk_is_not_missing(length):
    a = np.arange(length, dtype="i2")
    options = {"window": 3, "where": a % 2 == 0}
    lazy = da.from_array(a, length // 2 | 1)
    assert_computes(gl.rolling(gl.max, lazy, **options), a - a % 2)
    with pytest.raises(ValueError, match="fill_value"):
        gl.rolling(gl.max, lazy, window=3, where=a < 2).compute()


@full_only
@pytest.mark.parametrize("axis", [0, 1])
def test_running_results(axis):
    assert_computes(gl.nancumsum(chunked(A), axis), np.nancumsum(A, axis))
    for op, options in ((gl.argmax, {}), (gl.nanmean, {"where": KEEP, "min_count": 3})):
        want = gl.cumulative(op, A, axis=axis, **options)
        assert_computes(gl.cumulative(op, chunked(A), axis=axis, **options), want, 1e-6)


def test_running_states_are_carried_not_results():
    a = np.zeros(200)
    a[[0, 70, 150]] = 1e16, 1, -1e16
    assert gl.cumsum(da.from_array(a, 65)).compute()[-1] == 1
    assert_computes(gl.cumsum(chunked(INTEGERS)), INTEGERS.cumsum())


@full_only
def test_a_projects_parameters_reach_every_part(tmp_path):
    declared = """
[reduction.capped]
dtypes = ["float32"]
params = { cap = 1.0 }
identity = "-inf"
step = "minimum(maximum(acc, x), cap)"
merge = "minimum(maximum(a, b), cap)"
"""
    capped, a = build(tmp_path, declared).capped, samples()
    lazy, values = chunked(a), np.minimum(a, 2.5)
    for got, want in (
        (gl.cumulative(capped, lazy, cap=2.5), np.maximum.accumulate(values, 1)),
        (gl.grouped(capped, lazy, by=[0] * 11, axis=0, cap=2.5), values.max(0, keepdims=True)),
    ):
        np.testing.assert_array_equal(got.compute(), want)


@pytest.mark.parametrize("center", [False, True])
def test_windows_over_chunks_that_the_host_would_cut_up(center):
    a = np.random.default_rng(0).integers(0, 999, 700_001).astype("f4")
    totals, ends = np.append(0, a.cumsum(dtype="f8")), np.arange(a.size) + 1 + 8 * center
    starts, ends = np.clip([ends - 17, ends], 0, a.size)
    want = (totals[ends] - totals[starts]) / (ends - starts)
    got = gl.rolling(gl.nanmean, da.from_array(a, 300_007), window=17, center=center)
    assert_computes(got, want.astype("f4"))


def test_empty_arrays():
    for shape in ((0, 3), (3, 0)):
        a, lazy = np.empty(shape, "f4"), scattered(np.empty(shape, "f4"), 4)
        assert_computes(gl.cumsum(lazy, 1), a)
        assert_computes(gl.rolling(gl.mean, lazy, window=2), a)
        by = np.zeros(shape[0], int)
        assert_computes(
            gl.grouped(gl.sum, lazy, by=by, axis=0, size=2), np.zeros((2, shape[1]), "f4")
        )


def test_nothing_is_computed():
    a, by = unreadable((4, 6)), unreadable((4,), "i4")
    for call in (
        lambda: gl.sum(a, where=a > 0),
        lambda: gl.grouped(gl.mean, a, by=by, axis=0, size=3),
        lambda: gl.rolling(gl.mean, a, window=3),
        lambda: gl.cumsum(a),
    ):
        assert dask.is_dask_collection(call()) and call().name == call().name
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gl.rolling(gl.sum, a[a > 0], window=2)
