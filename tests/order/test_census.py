"""Long arrays of bytes and words, whose patterns are counted before anything is computed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.traversals.order import census
from support.depth import full_only, sweep

pytestmark = pytest.mark.xdist_group("census")
rng = np.random.default_rng(0)
BYTES = rng.integers(0, 256, 400_001).astype("u1")
WORDS = (rng.standard_t(3, (601, 1001)) * 300).clip(-32768, 32767).astype(">i2")
HALVES = np.concatenate([np.arange(1 << 16).astype("u2").view("f2")] * 5)
HALVES[np.isinf(HALVES)] = 1
# Each has what genlib is given, and its values.
CASES = {
    "an odd number of bytes": lambda: (BYTES, BYTES),
    "strided words": lambda: (WORDS[::-1, ::2].T, WORDS[::-1, ::2]),
    "floats": lambda: (HALVES, HALVES.astype("f8")),
    "a formula": lambda: (
        abs(gl.scaled(BYTES, -0.5, 30, missing=7)),
        np.where(BYTES == 7, np.nan, abs(30 - BYTES / 2)),
    ),
    "two arrays": lambda: (gl.lazy(BYTES[1:]) * 1.0 - BYTES[:-1], BYTES[1:] * 1.0 - BYTES[:-1]),
}


@pytest.fixture(autouse=True)
def short_parts(monkeypatch):
    monkeypatch.setattr(census, "_WORDS_IN_A_PART", 1 << 16)


@pytest.mark.parametrize("name", sweep(CASES, "strided words"))
@pytest.mark.filterwarnings("ignore:invalid value")
def test_statistics(name):
    given, values = CASES[name]()
    values, q = values[values == values].astype("f8"), np.linspace(0, 1, 101)
    assert_array_equal(
        gl.nanquantile(given, q, method="lower"), np.quantile(values, q, method="lower")
    )
    for found, wanted in zip(gl.histogram(given, 13), np.histogram(values, 13), strict=True):
        assert_array_equal(found, wanted, strict=True)
    for _ in range(5):
        values = values[abs(values - np.median(values)) <= 1.5 * values.std()]
    wanted = values.mean(), np.median(values), values.std()
    assert_allclose([*gl.sigma_clipped_stats(given, sigma=1.5)], wanted, 1e-6, 1e-9)


@full_only
def test_clipping_by_the_median_distance():
    kept, median = WORDS.astype("f8"), np.median(WORDS)
    kept = kept[abs(kept - median) <= 3 * 1.482602218505602 * np.median(abs(kept - median))]
    found = gl.sigma_clipped_stats(WORDS, stdfunc="mad_std", maxiters=1)
    assert found.count == kept.size and found.std == pytest.approx(kept.std(), 1e-12)


def test_counts():
    for a in (BYTES, BYTES[:-1].reshape(400, -1).T, BYTES[::-1], BYTES > 99, abs(WORDS // 2)):
        assert_array_equal(
            gl.bincount(a, minlength=9), np.bincount(a.ravel(), minlength=9), strict=True
        )
    with pytest.raises(ValueError, match=f"the least is {WORDS.min()}"):
        gl.bincount(WORDS)
