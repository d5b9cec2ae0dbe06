"""Medians and quantiles, against sorting."""

import contextlib
import math
import threading
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.traversals.order import passes, ranking
from support import ordering
from support.depth import examples, sweep
from support.formats import REAL, in_both_orders, stored, value_type
from support.layouts import lay_out, strided_views
from support.memory import guarded, peak_memory
from support.ordering import METHODS, ORDERS, PICKING, as_if_long, values_in

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ROUTES = {"short": contextlib.nullcontext, "long": as_if_long}


def check(a, values, q, axis, method="linear", skips_nan=False, keep=True):
    function = gl.nanquantile if skips_nan else gl.quantile
    shape, numbers = ordering.each_slice(values, keep, axis)
    if method in PICKING and values.dtype.kind != "f" and not all(numbers):
        with pytest.raises(ValueError, match="no element to pick"):
            function(a, q, axis, method=method, where=keep)
        return
    got = function(a, q, axis, method=method, where=keep)
    averaged = np.promote_types(values.dtype, "f4") if values.dtype.kind == "f" else np.float64
    assert got.shape == (len(q), *shape)
    assert got.dtype == (values.dtype if method in PICKING else averaged)
    for fraction, row in zip(q, got.reshape(len(q), -1).tolist(), strict=True):
        for found, each in zip(row, numbers, strict=True):
            want, size = ordering.quantile(each, fraction, method, skips_nan)
            if size:  # the position is itself rounded
                error = Fraction(float(np.finfo(got.dtype).eps) + 2.0**-50 * len(each))
                assert abs(Fraction(found) - want) <= error * Fraction(size) + Fraction(2.0**-149)
            else:
                assert_array_equal(found, got.dtype.type(want))


@pytest.mark.parametrize("dtype", sweep(in_both_orders(REAL), ">int16", "<float32"))
@settings(max_examples=examples(60, 25))
@given(st.data(), strided_views(), st.sampled_from(list(ORDERS)), st.sampled_from(METHODS))
def test_against_sorting(dtype, data, layout, order, method):
    a = lay_out(lambda shape: values_in(order, shape), dtype, layout)
    values = np.asarray(gl.astype(a, value_type(dtype[1:])))
    axes = st.lists(st.sampled_from(range(a.ndim)), unique=True).map(tuple) if a.ndim else st.none()
    axis = data.draw(st.none() | axes)
    q = data.draw(
        st.lists(st.sampled_from([0, 0.25, 0.5, 1]) | st.floats(0, 1), min_size=1, max_size=2)
    )
    keep = data.draw(st.booleans()) or np.random.default_rng(0).random(a.shape[-2:]) < 0.7
    is_long = math.prod(ordering.each_slice(values, True, axis)[0]) < 50 and data.draw(
        st.booleans()
    )
    with ROUTES["long" if is_long else "short"]():
        check(a, values, q, axis, method, data.draw(st.booleans()), keep)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_at_every_boundary(method):
    q = np.linspace(0, 1, 121)
    for length in (1, 2, 3, 4, 5, 12, 60):
        a = np.random.default_rng(length).permutation(length).astype("f4") ** 2
        want = np.quantile(a.astype("f8"), q, method=method)
        assert_allclose(gl.quantile(a, q, method=method), want, 1e-7, 1e-12)


@pytest.mark.parametrize("dtype", sweep(["f4", "f8", "i2"], "f4"))
def test_every_length_in_both_directions(dtype):
    rng = np.random.default_rng(0)
    for length in [*range(1, 140), 255, 256, 257, 300, 1025, 5000]:
        a = rng.integers(-500, 500, (length, 19)).astype(dtype)
        q = (np.arange(length) + 0.5) / length
        for given_, axis in ((a, 0), (a.T.copy(), 1)):
            assert_array_equal(gl.quantile(given_, q, axis, method="inverted_cdf"), np.sort(a, 0))


@pytest.mark.parametrize("dtype", sweep([">f4", "f8", "u1", "i8"], ">f4"))
@pytest.mark.parametrize("order", ORDERS)
def test_hostile_orders(order, dtype):
    a = np.asarray(gl.astype(values_in(order, (300_000,)), dtype, overflow="saturate"))
    for length in (40_000, len(a)):
        ranked = np.sort(a[:length])
        ranked = ranked[ranked == ranked] if order != "all NaN" else ranked
        for q in ([0.5], [0, 0.01, 0.3, 0.99, 1], np.linspace(0, 1, 41)):
            want = ranked[((len(ranked) - 1) * np.array(q)).astype(int)]
            assert_array_equal(gl.nanquantile(a[:length], q, method="lower"), want)
            with as_if_long():
                assert_array_equal(gl.nanquantile(a[:length], q, method="lower"), want)


@pytest.mark.parametrize("dtype", sweep(["f4", "f8"], "f4"))
def test_data_made_to_defeat_the_sample(dtype):
    """A source of its own element numbers shows which ones the sample takes."""
    a = np.arange(1 << 22, dtype=dtype)
    reading = ranking.Reading.of(a.shape, [gl.lazy(a)._source()], gl.lazy(a)._format)
    sampler = ranking.Ranking(reading)
    keys = sampler._find(sampler._sample, np.arange(sampler._sampled))
    taken = np.array(keys, f"i{a.itemsize}").view(dtype).astype(int)
    a = np.random.default_rng(0).normal(1000, 1e-3, a.size).astype(dtype)
    a[taken] = -taken
    with mock.patch.object(passes.Pass, "plan", autospec=True, side_effect=passes.Pass.plan) as run:
        assert gl.median(a) == np.median(a.astype("f8")).astype(dtype)
    assert 3 <= run.call_count <= 3 + a.itemsize // 2
    assert peak_memory(lambda: gl.median(a)) < 4 << 20


def test_memory_has_a_ceiling(monkeypatch):
    """With a lower one, for which 128 MiB are a huge input."""
    monkeypatch.setattr(ranking, "_MAX_PACKED_BYTES", 2 << 20)
    a, q = np.random.default_rng(0).random(1 << 25, "f4"), np.linspace(0.4, 0.6, 21)
    assert peak_memory(lambda: gl.quantile(a, q)) < 10 << 20  # 8 MiB are tables of counts
    assert_array_equal(gl.quantile(a, q, method="lower"), np.quantile(a, q, method="lower"))


def test_memory_stays_under_an_eighth():
    a = np.random.default_rng(0).integers(-30000, 30000, 1 << 25, "i2")
    assert peak_memory(lambda: gl.quantile(a, [0.1, 0.5, 0.9])) < a.nbytes / 8
    rows = gl.lazy(a.reshape(-1, 4096)) * np.linspace(1, 2, 4096)
    assert peak_memory(lambda: gl.quantile(rows, [0.1, 0.5])) < a.nbytes / 8
    frames = gl.stack(a.reshape(512, -1))
    assert peak_memory(lambda: gl.median(frames, 0)) < a.nbytes / 8


@pytest.mark.parametrize("length", [50_000, 600_000])
def test_data_that_changes_meanwhile(length):
    a = guarded(4 * length)[-4 * length :].view("f4")
    versions = [values_in(order, a.shape).astype("f4") for order in ORDERS]
    stop = threading.Event()

    def scribble():
        while not stop.is_set():
            for version in versions:
                a[:] = version

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for _ in range(15):
            assert gl.nanquantile(a, [0.1, 0.5]).shape == (2,)
            assert 0 <= gl.sigma_clipped_stats(a).count <= length
    finally:
        stop.set()
        writer.join()


def test_data_that_changes_before_every_pass():
    a, rng, run = np.zeros(30_000, "f4"), np.random.default_rng(0), passes.Pass.plan
    calls = []

    def changed(*arguments):
        a[:] = values_in(rng.choice(list(ORDERS)), a.shape)
        calls.append(None)
        return run(*arguments)

    with as_if_long(), mock.patch.object(passes.Pass, "plan", changed):
        for _ in range(100):
            calls.clear()
            gl.nanquantile(a, [0.2, 0.5])
            assert len(calls) <= 14
            gl.sigma_clipped_stats(a, stdfunc=rng.choice(["std", "mad_std"]))


@pytest.mark.parametrize("route", ROUTES)
def test_no_load_passes_the_ends(route):
    memory = guarded(1 << 14)
    for length in range(1, 70):
        for values, masks in (
            (memory[: 12 * length], memory[-3 * length :]),
            (memory[-12 * length :], memory[: 3 * length]),
        ):
            a, keep = values.view("f4"), masks.view(bool)
            a[:], keep[:] = 2, True
            with ROUTES[route]():
                assert (gl.median(a.reshape(3, -1), 0 if length < 9 else 1) == 2).all()
                assert gl.median(a, where=keep) == gl.sigma_clipped_stats(a).mean == 2
            assert (gl.median(a.reshape(3, -1), 0, where=keep.reshape(3, -1)) == 2).all()
            assert gl.histogram(a, 1, (0, 4), where=keep)[0] == a.size


@pytest.mark.parametrize("route", ROUTES)
def test_the_ends_of_the_range(route):
    inf, top = math.inf, 2**63 - 1
    with ROUTES[route]():
        assert gl.median(np.full(2, 3e38, "f4")) == np.float32(3e38)
        assert gl.quantile([-(2.0**1023), 2.0**1023], [0.25, 0.5]).tolist() == [-(2.0**1022), 0]
        assert gl.median([1.7e308, 1.5e308]) == 1.6e308
        assert gl.median([5e-324, 1.5e-323]) == 1e-323
        assert_array_equal(
            gl.quantile([-inf, 1, inf], [0, 0.4, 0.5, 0.6, 1]), [-inf, -inf, 1, inf, inf]
        )
        assert np.isnan(gl.median([-inf, inf]))
        assert gl.median([-(2**62) - 1, 2**62 + 3]) == 1
        assert gl.quantile([top, 0, top - 1], 1, method="lower", where=[True, False, True]) == top
        zeros = gl.quantile(np.array([0.0, -0.0]), [0, 1], method="lower")
        assert np.signbit(zeros).tolist() == [True, False]


@pytest.mark.parametrize("count", [1, 5, 40, 300])
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2), (1, 2)])
def test_stacks_and_expressions(count, axis):
    raw = np.random.default_rng(count).integers(0, 60, (count, 3, 70)).astype(">i2")
    frames = gl.stack([gl.scaled(frame, 0.5, 100, missing=7) for frame in raw])
    values = np.where(raw == 7, np.nan, raw * 0.5 + 100)
    assert_array_equal(gl.nanmedian(frames, axis), np.nanmedian(values, axis))
    keep = gl.stack([frame > 20 for frame in raw])
    want = np.nanmedian(np.where(raw > 20, raw, np.nan), axis)
    assert_array_equal(gl.median(raw, axis, where=keep), want)
    if axis != 0:
        with as_if_long():
            assert_array_equal(gl.median(gl.stack(raw[:5]), axis), np.median(raw[:5], axis))


def test_threads_change_no_result(threads):
    a = values_in("random", (40, 50_000)).astype("f4")
    for count in (1, 3):
        threads(count)
        for axis in (None, 0, 1):
            assert_array_equal(gl.median(a, axis), np.median(a.astype("f8"), axis).astype("f4"))


def test_out():
    a = values_in("random", (9, 40)).astype("f4")
    want = np.quantile(a.astype("f8"), [0.2, 0.7], 0).astype("f4")
    for out in (np.empty((40, 2), ">f8").T, stored(want * 0, ">float32").copy()):
        assert gl.quantile(a, [0.2, 0.7], 0, out=out) is out
        assert_array_equal(out, want)
    out = np.empty((2, 2, 1, 40), "f4").swapaxes(0, 1)
    gl.percentile(a, [[20, 70], [20, 70]], 0, out=out, keepdims=True)
    assert_array_equal(out[:, :, 0], [want, want])
    gl.quantile(a, [0.2, 0.7], 0, out=a[:2, ::-1])
    assert_array_equal(a[:2, ::-1], want)


def test_a_repeated_call_keeps_its_own_arguments():
    a = np.arange(5, dtype="f4")
    for _ in range(2):
        assert gl.quantile(a, 1).shape == () and gl.quantile(a, [1]).shape == (1,)
        assert (gl.quantile(a, 1), gl.percentile(a, 50), gl.median(a + 1)) == (4, 2, 3)


def test_nothing_left():
    a = np.array([[np.nan, 1], [np.nan, 3]], "f4")
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="All-NaN"):
            assert_array_equal(gl.nanmedian(a, 0), [np.nan, 2])
    with pytest.warns(RuntimeWarning, match="empty"):
        assert_array_equal(gl.median(np.ones((0, 2), "i2"), 0), [np.nan, np.nan])
    assert gl.median(np.ones((0, 2), "f4"), 1).shape == (0,)
    assert gl.quantile(a, []).shape == (0,)


def test_masked_arrays():
    a = np.ma.array([[1, 900], [4, 900], [900, 900]], "i2", mask=[[0, 1], [0, 1], [1, 1]])
    assert gl.median(a, 0).tolist() == [2.5, None]
    assert gl.quantile(a, [1], 0, method="lower").tolist() == [[4, None]]
    assert gl.median(a[2]) is np.ma.masked
    assert gl.sigma_clipped_stats(a, 0).mean.tolist() == [2.5, None]
    assert gl.histogram(a, 2)[0].tolist() == [1, 1]
    assert gl.bincount(a).tolist() == [0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gl.quantile([1], 1.5), ValueError, "from 0 to 1, not 1.5"),
        (lambda: gl.percentile([1], [5, np.nan]), ValueError, "from 0 to 100, not nan"),
        (lambda: gl.quantile([1], "half"), TypeError, "q must be real"),
        (lambda: gl.quantile([1], 0.5, method="mean"), ValueError, "'mean' is not a method"),
        (lambda: gl.median([1j]), gl.UnsupportedDTypeError, "no order"),
        (lambda: gl.median([1], 1), np.exceptions.AxisError, "out of bounds"),
        (lambda: gl.median([1], out=np.empty(2)), ValueError, "out has shape"),
        (lambda: gl.median([1], where=[1]), TypeError, "boolean"),
        (lambda: gl.rolling(np.median, [1], window=1), TypeError, "genlib's reductions"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
