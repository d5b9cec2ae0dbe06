"""Sigma clipping, against a plain loop in exact arithmetic, and against astropy."""

import contextlib
import dataclasses
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import ordering
from support.depth import examples, library, sweep
from support.formats import stored, value_type
from support.memory import guarded, peak_memory
from support.ordering import CLIPPINGS, as_if_long

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sky(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(100, 5, shape) + (rng.random(shape) < 0.1) * rng.exponential(50, shape)


@pytest.mark.parametrize(
    "dtype", sweep([">float32", "<float64", ">int16", "<int24", ">int64"], ">float32")
)
@settings(max_examples=examples(30, 60))
@given(
    shape=st.sampled_from([(1,), (700,), (5, 19), (21, 20), (3, 300), (40, 2, 9)]),
    axis=st.sampled_from([None, 0, -1]),
    sigmas=st.tuples(*[st.sampled_from([0.31, 1.13, 2.47, 3.03, math.inf])] * 2),
    rounds=st.sampled_from([1, 2, 5, None]),
    functions=st.sampled_from(CLIPPINGS),
    is_masked=st.booleans(),
    is_long=st.booleans(),
    seed=st.integers(0, 99),
)
def test_against_a_loop(dtype, shape, axis, sigmas, rounds, functions, is_masked, is_long, seed):
    values, rng = sky(shape, seed), np.random.default_rng(seed)
    if "float" in dtype:
        values = np.where(
            rng.random(shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf], shape), values
        )
    a, keep = stored(values, dtype), not is_masked or rng.random(shape) < 0.8
    options = {"sigma_lower": sigmas[0], "sigma_upper": sigmas[1], "maxiters": rounds}
    kept, numbers = ordering.each_slice(np.asarray(gl.astype(a, value_type(dtype[1:]))), keep, axis)
    with as_if_long() if is_long and len(numbers) < 30 else contextlib.nullcontext():
        got = gl.sigma_clipped_stats(a, axis, where=keep, **options, **functions)
    want = [
        ordering.clipped(x, *sigmas, rounds or -1, axis is not None, **functions) for x in numbers
    ]
    assert got.mean.dtype == got.median.dtype == got.std.dtype == gl.mean(a).dtype
    assert got.count.shape == kept and got.count.dtype == np.int64
    found = np.reshape(dataclasses.astuple(got), (4, -1)).T
    assert_allclose(found, want, 4 * np.finfo(got.mean.dtype).eps)


@pytest.mark.parametrize("functions", CLIPPINGS, ids=str)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((9, 5000), 0),
        ((60, 500), 0),
        ((9, 5000), 1),
        ((9, 5000), None),
        ((2, 140_000), 1),
        ((2, 140_000), None),
    ],
)
def test_against_astropy(shape, axis, functions):
    a = sky(shape)
    want = library("astropy.stats").sigma_clipped_stats(a, axis=axis, sigma=1.7, **functions)
    mean, median, std = gl.sigma_clipped_stats(a, axis, sigma=1.7, **functions)
    assert_allclose([mean, median, std], want, 1e-12, 1e-12)


def on_every_route(a, **options):
    """The fields for a vector: as one row, as a column among others, and by passes."""
    columns = np.tile(a[:, None], 9)
    yield dataclasses.astuple(gl.sigma_clipped_stats(a, 0, **options))
    yield [x[8] for x in dataclasses.astuple(gl.sigma_clipped_stats(columns, 0, **options))]
    with as_if_long():
        by_passes = gl.sigma_clipped_stats(gl.lazy(a), 0, **options)
    yield dataclasses.astuple(by_passes)


@pytest.mark.parametrize("functions", CLIPPINGS, ids=str)
@pytest.mark.parametrize(
    ("dtype", "base"),
    sweep(
        [("i8", 2**62), ("i8", -(2**63)), ("u8", 2**64 - 2000), ("u8", 2**63 - 100), ("u8", 0)],
        ("i8", 2**62),
        ("i8", -(2**63)),
    ),
)
def test_64_bit_integers_keep_their_digits(dtype, base, functions):
    for length in (2, 11, 40, 400):
        numbers = [base + int(x) for x in sky(length)]
        if length > 11:  # as far apart as can be; but in a mean, both ends would cancel
            numbers[0] = np.iinfo(dtype).min
        if length > 11 and functions["cenfunc"] == "median":
            numbers[1] = np.iinfo(dtype).max
        want = ordering.clipped(numbers, 2.03, 2.03, 5, True, **functions)
        for got in on_every_route(np.array(numbers, dtype), sigma=2.03, **functions):
            assert_allclose(got, want, 1e-15)
            assert_array_equal(got[1], want[1])


@pytest.mark.parametrize("bits", [32, 44, 45, 46, 47, 48, 55])
def test_integers_of_any_spread(bits):
    numbers = [int(x * 2**bits) + n for n, x in enumerate(sky(60) - 101)]
    want = ordering.clipped(numbers, 3, 3, 5, True)
    for got in on_every_route(np.array(numbers)):
        assert_allclose(got, want, 1e-14)


def test_the_digits_of_integers_far_from_the_first_median():
    numbers = [*range(20), *range(2**62, 2**62 + 19), 2**62 + 999]
    want = ordering.clipped(numbers, 0.9, 3, 2, True)
    assert want[3] == 19
    for got in on_every_route(np.array(numbers), sigma_lower=0.9, maxiters=2):
        assert_allclose(got, want, 1e-15)


@pytest.mark.parametrize("functions", CLIPPINGS, ids=str)
def test_a_long_slice_of_64_bit_integers(functions):
    small = sky(200_000).astype("i8")
    want = library("astropy.stats").sigma_clipped_stats(small, **functions)
    got = gl.sigma_clipped_stats(small + 2**55, **functions)
    assert_allclose(got.std, want[2], 1e-13)
    assert (got.mean, got.median) == (want[0] + 2.0**55, want[1] + 2.0**55)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_small_integers_give_the_bits_of_floats(axis):
    a = np.round(sky((10, 15_000)) / 9).astype("i8")
    got, want = (gl.sigma_clipped_stats(x, axis, sigma=2.5) for x in (a, a.astype("f8")))
    assert_array_equal(dataclasses.astuple(got), dataclasses.astuple(want))


@pytest.mark.parametrize("functions", CLIPPINGS, ids=str)
@pytest.mark.parametrize(
    "numbers",
    [
        [5.0],
        [1.0, 4.0],
        [7.0] * 5 + [8.0, 99.0],
        [0.0, 0.0, 1.0, 1.0],
        [1.7e308] * 19 + [-1.7e308] * 2,
    ],
    ids=["one", "two", "mostly equal", "two values", "a reach that overflows"],
)
def test_few_distinct_values(numbers, functions):
    want = ordering.clipped(numbers, 3, 3, 5, True, **functions)
    for got in on_every_route(np.array(numbers), **functions):
        assert_allclose(got, want, 1e-15)


def test_mad_std_keeps_to_its_memory():
    memory = guarded(1 << 12)
    for length in range(1, 70):
        for a in (memory[: 24 * length].view("i8"), memory[-24 * length :].view("i8")):
            a[:] = 2
            for axis in (0, 1):
                assert (
                    gl.sigma_clipped_stats(a.reshape(3, -1), axis, stdfunc="mad_std")[0] == 2
                ).all()
            with as_if_long():
                assert gl.sigma_clipped_stats(gl.lazy(a), stdfunc="mad_std").mean == 2
    a = np.random.default_rng(0).integers(-30000, 30000, 1 << 25, "i2")
    assert peak_memory(lambda: gl.sigma_clipped_stats(a, stdfunc="mad_std")) < a.nbytes / 8


def test_the_result_is_astropys_three_and_a_count():
    result = gl.sigma_clipped_stats([1, 2, 6])
    assert tuple(result) == result[:] == (3, 2, result.std) and len(result) == 3
    assert result[-1] == result.std and result.count == 3
    stored = (  # as releases before it could be unpacked wrote it
        b"cgenlib.api.clipping\nClippedStats\n)\x81"
        b"}(Vmean\nF3.0\nVmedian\nF2.0\nVstd\nF1.0\nVcount\nI3\nub."
    )
    assert dataclasses.astuple(pickle.loads(stored)) == (3, 2, 1, 3)
    assert pickle.loads(pickle.dumps(result)) == result


def test_dimensions_by_name():
    a = sky((7, 30))
    frames = library("xarray").DataArray(a, dims=("time", "x"))
    options = {"cenfunc": "mean", "stdfunc": "mad_std"}
    mean, median, std = gl.sigma_clipped_stats(frames, "time", **options)
    want = [ordering.clipped(column, 3, 3, 5, True, **options)[:3] for column in a.T.tolist()]
    assert mean.dims == ("x",)
    assert_allclose(np.transpose([mean, median, std]), want, 1e-14)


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
    "options",
    [
        {"sigma": 0},
        {"sigma_lower": np.nan},
        {"sigma_upper": [1, 2]},
        {"maxiters": 0},
        {"cenfunc": "std"},
        {"stdfunc": "mad"},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        gl.sigma_clipped_stats([1.0], **options)


def test_a_function_is_no_option():
    with pytest.raises(TypeError, match="cenfunc must be 'median' or 'mean'"):
        gl.sigma_clipped_stats([1.0], cenfunc=np.median)


def test_integers_are_counted_by_the_keys_of_the_floats_that_they_are_read_as(monkeypatch):
    monkeypatch.setattr("genlib.traversals.order.ranking._MAX_BRACKETS", 0)  # as if each had missed
    a = np.random.default_rng(0).integers(4000, 6000, 1 << 20, "i2")
    assert gl.sigma_clipped_stats(a).median == np.median(a)


@pytest.mark.parametrize("unit", [2.0**-149, 2.0**-23, 2.0**120])
@pytest.mark.parametrize("shape", [(300,), (40, 19)])
def test_a_bound_between_neighbouring_float32(shape, unit):
    """The values are a last bit apart, around zero, around one, or near the largest."""
    steps = np.rint(np.random.default_rng(0).normal(0, 9, shape))
    a = (steps * unit + 1.5 * (unit == 2.0**-23)).astype("f4")
    for sigma in np.linspace(0.4, 2.5, 22):
        bound = sigma * steps.std(0)
        want = np.count_nonzero(abs(steps - np.median(steps, 0)) <= bound, 0)
        got = gl.sigma_clipped_stats(a, 0, sigma=sigma, maxiters=1).count
        assert np.array_equal(got, want)
