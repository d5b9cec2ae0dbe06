"""Windows so long that a line keeps its elements, in place of their states."""

import math

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.runtime import plans
from genlib.traversals.folds import scanning
from support.depth import full_only, sweep
from support.memory import guarded, peak_memory


@pytest.fixture
def are_long(monkeypatch):
    """Any window of 1024 elements counts as long, however small its states."""
    monkeypatch.setattr(scanning, "_LONG_BYTES", 0)
    plans._plans.clear()
    yield
    plans._plans.clear()


def moving_sum(a, window, center):
    """Along the first axis."""
    ends = np.arange(len(a)) + 1 + center * ((window - 1) // 2)
    totals = np.concatenate([np.zeros_like(a[:1], "i8"), np.cumsum(a, 0, "i8")])
    return totals[np.minimum(ends, len(a))] - totals[np.maximum(ends - window, 0)]


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", [1024, 1057, 2999, 3000, 9000])
@pytest.mark.parametrize("shape", [(3000,), (3000, 3), (3000, 40)])
def test_sums_between_guard_pages(are_long, shape, window, center):
    size = math.prod(shape)
    for start in (slice(size), slice(-size, None)):
        a = guarded(size * 2).view("i2")[start].reshape(shape)
        a[:] = np.random.default_rng(0).integers(-999, 999, shape)
        want = moving_sum(a, window, center)
        assert_array_equal(gl.rolling(gl.sum, a, window=window, axis=0, center=center), want)
    rows = gl.rolling(gl.sum, a.T.copy(), window=window, center=center)
    assert_array_equal(rows, want.T)


@full_only
def test_parts_stacks_and_chunks(are_long, threads):
    threads(3)
    a = np.random.default_rng(0).integers(-999, 999, 1_500_000).astype("i2")
    assert_array_equal(gl.rolling(gl.sum, a, window=5001), moving_sum(a, 5001, False))
    chunked = gl.rolling(gl.sum, da.from_array(a[:9000], 2000), window=3001, center=True)
    assert_array_equal(chunked.compute(), moving_sum(a[:9000], 3001, True))
    rows = a[:60_000].reshape(1500, 40)
    stacked = gl.rolling(gl.sum, gl.stack(rows), window=1101, axis=0, center=True)
    assert_array_equal(stacked, moving_sum(rows, 1101, True))


@full_only
@pytest.mark.parametrize("lines", [1, 40])
def test_indices_masks_and_counts(are_long, lines):
    rng = np.random.default_rng(0)
    a, keep = rng.integers(0, 500, (3000, lines)).astype("f4"), rng.random((3000, lines)) < 0.5
    a[rng.random(a.shape) < 0.1] = np.nan
    options = {"window": 1200, "axis": 0, "where": keep, "min_count": 530, "fill_value": -1}
    index, spread = (gl.rolling(op, a, **options) for op in (gl.nanargmax, gl.nanvar))
    left = np.where(keep, a, np.nan).astype("f8")
    for end in range(0, 3000, 7):
        start = max(end - 1199, 0)
        seen = left[start : end + 1, -1]
        is_enough = np.count_nonzero(~np.isnan(seen)) >= 530
        assert index[end, -1] == (start + np.nanargmax(seen) if is_enough else -1)
        assert_allclose(spread[end, -1], np.nanvar(seen) if is_enough else -1, 1e-6)


@pytest.mark.parametrize("share", sweep([1, 2, 10], 1))
def test_memory_stays_below_the_inputs(share):
    a = np.random.default_rng(0).standard_normal(2_000_000)
    out, window = np.empty_like(a), len(a) // share
    assert peak_memory(lambda: gl.rolling(gl.nanvar, a, window=window, out=out)) < a.nbytes
    assert_allclose(out[-1], a[-window:].var(), 1e-13)
