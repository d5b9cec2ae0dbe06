"""Sigma clipping, against a plain loop in exact arithmetic, and against astropy."""

import contextlib
import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import ordering
from support.depth import examples, library, sweep
from support.formats import stored, value_type
from support.ordering import as_if_long

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sky(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(100, 5, shape) + (rng.random(shape) < 0.1) * rng.exponential(50, shape)


@pytest.mark.parametrize("dtype", sweep([">float32", "<float64", ">int16", "<int24"], ">float32"))
@settings(max_examples=examples(30, 60))
@given(
    shape=st.sampled_from([(1,), (700,), (5, 19), (21, 20), (3, 300), (40, 2, 9)]),
    axis=st.sampled_from([None, 0, -1]),
    sigmas=st.tuples(*[st.sampled_from([0.31, 1.13, 2.47, 3.03, math.inf])] * 2),
    rounds=st.sampled_from([1, 2, 5, None]),
    is_masked=st.booleans(),
    is_long=st.booleans(),
    seed=st.integers(0, 99),
)
def test_against_a_loop(dtype, shape, axis, sigmas, rounds, is_masked, is_long, seed):
    values, rng = sky(shape, seed), np.random.default_rng(seed)
    if "float" in dtype:
        values = np.where(
            rng.random(shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf], shape), values
        )
    a, keep = stored(values, dtype), not is_masked or rng.random(shape) < 0.8
    options = {"sigma_lower": sigmas[0], "sigma_upper": sigmas[1], "maxiters": rounds}
    kept, numbers = ordering.each_slice(np.asarray(gl.astype(a, value_type(dtype[1:]))), keep, axis)
    with as_if_long() if is_long and len(numbers) < 30 else contextlib.nullcontext():
        got = gl.sigma_clipped_stats(a, axis, where=keep, **options)
    want = [ordering.clipped(x, *sigmas, rounds or -1, axis is not None) for x in numbers]
    assert got.mean.dtype == got.median.dtype == got.std.dtype == gl.mean(a).dtype
    assert got.count.shape == kept and got.count.dtype == np.int64
    found = np.reshape(dataclasses.astuple(got), (4, -1)).T
    assert_allclose(found, want, 4 * np.finfo(got.mean.dtype).eps)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_against_astropy(axis):
    a = sky((9, 5000))
    want = library("astropy.stats").sigma_clipped_stats(a, axis=axis, sigma=1.7)
    got = gl.sigma_clipped_stats(a, axis, sigma=1.7)
    assert_allclose([got.mean, got.median, got.std], want, 1e-12)


@pytest.mark.parametrize("length", [21, 1000, 140_000])
def test_any_magnitude_and_offset(length):
    a = np.round(sky(length) * 8)
    a[0] = 4000
    plain = gl.sigma_clipped_stats(a)
    for scale in (2.0**1010, 2.0**-1000):
        got = gl.sigma_clipped_stats(a * scale)
        assert got.count == plain.count < length
        assert_allclose([got.mean, got.std], [plain.mean * scale, plain.std * scale], 1e-15)
    assert_allclose(gl.sigma_clipped_stats(a + 2.0**50).std, plain.std, 1e-15)
    mostly_infinite = np.concatenate([a + 2.0**50, a * np.inf, a * np.inf])
    assert_allclose(gl.sigma_clipped_stats(mostly_infinite).std, plain.std, 1e-15)


def test_bits_depend_on_neither_threads_nor_byte_order(threads):
    a, results = sky((12, 70_000)), []
    for count, dtype in ((1, "<f8"), (3, ">f8")):
        threads(count)
        results.append([gl.sigma_clipped_stats(a.astype(dtype), axis) for axis in (None, 0, 1)])
    for one, other in zip(*results, strict=True):
        assert_array_equal(dataclasses.astuple(one), dataclasses.astuple(other))


def test_a_stack_of_frames():
    a = sky((30, 20, 33)).astype(">f4")
    for axis in (None, 0, (1, 2)):
        got, want = (gl.sigma_clipped_stats(x, axis) for x in (gl.stack(a), a))
        assert_allclose(dataclasses.astuple(got), dataclasses.astuple(want), 1e-7)


def test_nothing_left():
    for a in (np.full(3, np.nan, "f4"), np.empty(0, "f4")):
        with pytest.warns(RuntimeWarning, match="no element left"):
            assert_array_equal(dataclasses.astuple(gl.sigma_clipped_stats(a)), [np.nan] * 3 + [0])


@pytest.mark.parametrize(
    "options", [{"sigma": 0}, {"sigma_lower": np.nan}, {"sigma_upper": [1, 2]}, {"maxiters": 0}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gl.sigma_clipped_stats([1.0], **options)


def test_integers_are_counted_by_the_keys_of_the_floats_that_they_are_read_as(monkeypatch):
    monkeypatch.setattr("genlib.order.ranking._MAX_BRACKETS", 0)  # as if each had missed
    a = np.random.default_rng(0).integers(4000, 6000, 1 << 20, "i2")
    assert gl.sigma_clipped_stats(a).median == np.median(a)
