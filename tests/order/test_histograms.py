"""Histograms and counts, against a search of the edges in exact arithmetic."""

import bisect
import json
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.cli.stats import stats
from support.depth import examples, sweep
from support.formats import REAL, in_both_orders, value_type
from support.layouts import lay_out, strided_views
from support.memory import peak_memory
from support.ordering import values_in


def counted(numbers, edges):
    edges = edges.tolist()
    inside = (x for x in numbers if edges[0] <= x <= edges[-1])
    found = Counter(min(bisect.bisect(edges, x), len(edges) - 1) - 1 for x in inside)
    return [found[n] for n in range(len(edges) - 1)]


@pytest.mark.parametrize("dtype", sweep(in_both_orders(REAL), ">int16", "<float32"))
@settings(max_examples=examples(30, 10))
@given(
    layout=strided_views(),
    order=st.sampled_from(["random", "sorted", "some NaN", "two values"]),
    bins=st.sampled_from([1, 7, 256, 3000, [0, 1, 7, 50.5, 60], [-np.inf, 5, np.inf]]),
    span=st.sampled_from([None, (0, 70), (-0.3, 51.1)]),
    is_masked=st.booleans(),
)
def test_against_a_search(dtype, layout, order, bins, span, is_masked):
    a = lay_out(lambda shape: values_in(order, shape), dtype, layout)
    values = np.asarray(gl.astype(a, value_type(dtype[1:])))
    keep = not is_masked or np.random.default_rng(0).random(a.shape[-2:]) < 0.7
    counts, edges = gl.histogram(a, bins, span, where=keep)
    numbers = values[np.broadcast_to(keep, a.shape)].astype("f8").reshape(-1)
    want = np.histogram_bin_edges(numbers[np.isfinite(numbers)], bins, span)
    if span and isinstance(bins, int) and values.dtype.kind == "f":
        low, high = np.array(span, values.dtype).tolist()
        want[0], want[-1] = min(low, span[0]), max(high, span[1])
    assert_array_equal(edges, want, strict=True)
    assert counts.dtype == np.int64
    assert counts.tolist() == counted(numbers.tolist(), edges)


@settings(max_examples=examples(60, 300))
@given(
    st.floats(-1.7e308, 1.7e308), st.floats(-1.7e308, 1.7e308), st.integers(1, 300), st.booleans()
)
def test_values_beside_every_edge(one, other, bins, is_narrow):
    other = one + 3 * bins * math.ulp(one) if is_narrow else other
    try:
        edges = gl.histogram([0.0], bins, (min(one, other), max(one, other)))[1]
    except ValueError as error:
        assert "cannot be told apart" in str(error) and abs(one - other) <= 2 * bins * math.ulp(one)
        return
    a = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    want = counted(a.tolist(), edges)
    assert gl.histogram(a, bins, (edges[0], edges[-1]))[0].tolist() == want
    assert gl.histogram(a, edges)[0].tolist() == want


@pytest.mark.parametrize("dtype", sweep(["i8", "u8"], "i8"))
def test_integers_that_float64_lacks(dtype):
    a = np.array([2**62 + k * 2**20 + n for k in range(5) for n in (-1, 0, 1)], dtype)
    for bins, span in ((4, (2**62, 2**62 + 2**22)), ([2**62, 2**62 + 2**20], None), (3, None)):
        counts, edges = gl.histogram(a, bins, span)
        assert counts.tolist() == counted(a.tolist(), edges)
    assert counts.sum() == a.size


@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8"])
@pytest.mark.parametrize("bins", [1, 3, 100, 20_000])
def test_the_range_is_in_the_values_float_type(dtype, bins):
    for span in ((0, 0.3), (0.1, 0.7), (-0.7, -0.1), (-0.3, 1e300), (0.7, 0.7001), (1e-50, 1)):
        with np.errstate(over="ignore"):
            ends = np.array(span, dtype)
            a = np.concatenate([ends, np.linspace(*span, 999).astype(dtype)])
        a = np.concatenate(
            [a, np.nextafter(ends, np.inf), np.nextafter(ends, -np.inf)], dtype=dtype
        )
        for given_span in (span, np.array(span)):
            counts, edges = gl.histogram(a, bins, given_span)
            assert counts.sum() == np.sum((a >= ends[0]) & (a <= ends[1]) & np.isfinite(a))
            assert counts.tolist() == counted(a.tolist(), edges)


def test_the_contents_of_a_range_are_numpys():
    a = np.array([0.1, 0.2, 0.3], "f4")
    for _ in range(2):  # the second is a repeated call
        assert_array_equal(gl.histogram(a, 3, (0, 0.3))[0], np.histogram(a, 3, (0, 0.3))[0])


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
def test_an_infinite_edge_takes_in_infinities(dtype):
    a = np.tile(np.array([-np.inf, 1, np.inf, np.nan, np.inf], dtype), 60_000)
    for edges in ([-np.inf, 0, np.inf], [0, np.inf], [-np.inf, 2], [0, np.inf, np.inf], [0, 1e308]):
        want = np.histogram(a, np.array(edges))[0]
        assert_array_equal(gl.histogram(a, edges)[0], want)
        assert_array_equal(gl.histogram(a, edges, weights=np.ones(a.size))[0], want)


MARKS = [-(2**64), -(2**63), -(2**60), -(2**31), 0, 2**24, 2**53, 2**60, 2**63, 2**64]
BESIDE_MARKS = [mark + step for mark in MARKS for step in (-2, -1, 0, 1, 2)]


@pytest.mark.parametrize("dtype", sweep(["i8", "u8", "f8", ">f4", "i4", "u4"], "i8", "u8", "f8"))
@settings(max_examples=examples(150, 1000))
@given(
    st.lists(st.sampled_from(BESIDE_MARKS), min_size=2, max_size=5),
    st.lists(st.sampled_from([-math.inf, -0.5, 0.5, 2.0**63, 1e30, math.inf]), max_size=2),
)
def test_integer_edges_stay_exact(dtype, integers, floats):
    limits = np.iinfo(dtype) if "f" not in dtype else np.finfo("f8")
    a = np.array([x for x in BESIDE_MARKS if limits.min <= x <= limits.max], dtype)
    for listed in (sorted(integers), sorted(integers + floats), sorted(map(float, integers))):
        counts, edges = gl.histogram(a, listed)
        assert edges.tolist() == listed
        assert counts.tolist() == counted(a.tolist(), np.array(listed, object))


@pytest.mark.parametrize("dtype", ["i1", ">u2", "i8", "u8"])
def test_integer_edges_keep_their_type_and_their_widths(dtype):
    listed = [np.iinfo(dtype).min, np.iinfo(dtype).max - 1, np.iinfo(dtype).max]
    edges = np.array(listed, dtype)
    density, returned = gl.histogram(edges, edges, density=True)
    assert_array_equal(returned, edges.astype(edges.dtype.newbyteorder("=")), strict=True)
    assert_allclose(density, [1 / 3 / (listed[1] - listed[0]), 2 / 3], 1e-15)
    assert not np.shares_memory(returned, edges)


def test_edges_may_repeat():
    a = np.array([0, 1, 1, 2, 2, 2])
    for edges in ([0, 2, 2], [0, 1, 1, 2], [1, 1], [0.0, 0.0, 0.0, 3.0]):
        for values in (a, a.astype("f4")):
            assert_array_equal(gl.histogram(values, edges)[0], np.histogram(a, edges)[0])


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i8", 2**60 + 1, 2**60 + 1000),
        ("i8", 2**60, 2**60 + 256),
        ("i8", -(2**63) + 1, 2**63 - 2),
        ("u8", 2**64 - 30, 2**64 - 2),
    ],
)
def test_a_range_of_integers_that_float64_lacks(dtype, low, high):
    want = [math.ceil(low + Fraction(n * (high - low), 7)) for n in range(8)]
    a = np.array([edge + step for edge in want for step in (-1, 0, 1)], dtype)
    for span in ((low, high), np.array([low, high], dtype)):
        counts, edges = gl.histogram(a, 7, span)
        assert edges.tolist() == want and counts.tolist() == [3] * 6 + [4]
    counts, edges = gl.histogram(a, 7, (-1e19, high))
    assert edges.item(-1) >= high and counts.tolist() == counted(a.tolist(), edges)


@pytest.mark.parametrize("bins", [1, 2, 10, 5000])
@pytest.mark.parametrize(
    "a",
    [
        *(np.full(5, x) for x in (1e17, -1e300, 2.0**53, 1e14, 2**63 - 1, np.uint64(2**64 - 1))),
        *(np.full(5, sign * np.finfo(dtype).max) for dtype in ("f4", "f8") for sign in (1, -1)),
        *(np.array([x, np.nextafter(x, 9)]) for x in (0.0, 1.0, -1e17)),
        2**60 + np.arange(4),
    ],
    ids=lambda a: str(a[-1]),
)
def test_values_too_close_for_their_bins_still_have_one(a, bins):
    for span in (None, (a.item(0), a.item(0))) if a[0] == a[-1] else (None,):
        counts, edges = gl.histogram(a, bins, span)
        assert counts.sum() == a.size and counts.tolist() == counted(a.tolist(), edges)
        assert np.isfinite(edges).all() and (edges[:-1] < edges[1:]).all()


def test_the_command_loses_no_value(tmp_path):
    def printed(values, *options):
        np.save(tmp_path / "a.npy", values)
        result = CliRunner().invoke(stats, [str(tmp_path / "a.npy"), *options])
        assert result.exit_code == 0
        return result.output

    for values, option in (
        (np.array([0.1, 0.2, 0.3], "f4"), "--range=0,0.3"),
        (np.full(3, 1e17), "--histogram"),
    ):
        assert sum(json.loads(printed(values, option, "--json"))["histogram"]["counts"]) == 3
    low = 2**60 + 1
    lines = printed(low + np.arange(-1, 6), f"--range={low},{low + 4}", "--bins=2").splitlines()
    assert lines[-1].startswith(f"{low + 2} .. {low + 4}  3")


def test_the_range_leaves_out_what_is_not_finite():
    a = np.array([np.inf, 1, np.nan, 3, -np.inf], "f4")
    assert gl.histogram(a, 2)[1].tolist() == [1, 2, 3]
    assert gl.histogram(a, [-np.inf, 2, np.inf])[0].tolist() == [2, 2]
    for nothing in (a[::2], a[:0]):
        assert [x.tolist() for x in gl.histogram(nothing, 2)] == [[0, 0], [0, 0.5, 1]]


def test_each_bin_adds_its_own_weights():
    a, weights = np.array([0, 1, 1, 2, np.nan], "f4"), np.array([1e30, 1, 2, np.inf, np.nan])
    assert gl.histogram(a, 3, weights=weights)[0].tolist() == [1e30, 3, np.inf]
    hidden = np.ma.array(weights, mask=[1, 0, 0, 1, 0])
    assert gl.histogram(a, [0, 1, 3], weights=hidden, density=True)[0].tolist() == [0, 0.5]
    assert gl.histogram(np.float32(1), 1, weights=2.0)[0].tolist() == [2]


def test_stacks_expressions_and_threads(threads):
    raw = np.random.default_rng(0).integers(0, 3000, (5, 400, 500)).astype(">i2")
    want, edges = np.histogram(raw * 0.5 + 100, 50)
    for count in (1, 3):
        threads(count)
        frames = gl.stack([gl.scaled(frame, 0.5, 100) for frame in raw])
        assert_array_equal(gl.histogram(frames, 50)[0], want)
        assert_array_equal(gl.bincount(gl.stack(raw)), np.bincount(raw.ravel()))
    weighed = np.histogram(raw * 0.5 + 100, edges, weights=raw * 1.0)[0]
    assert_allclose(gl.histogram(frames, edges, weights=raw)[0], weighed, 1e-15)


@pytest.mark.parametrize("dtype", sweep(["?", "u1", ">i2", "i4", "u8"], ">i2"))
@pytest.mark.parametrize("size", [0, 2, 1025, 400_000])
def test_bincount(dtype, size):
    a = np.random.default_rng(0).integers(0, 120, (70, 33)).astype(dtype)[::2].T
    flat = a.ravel().astype(int)
    assert_array_equal(gl.bincount(a, minlength=size), np.bincount(flat, minlength=size))
    assert_array_equal(gl.bincount(a, a, size), np.bincount(flat, flat, size))
    assert gl.bincount([], minlength=size).tolist() == [0] * size


def test_a_masked_label_may_be_anything():
    a = np.ma.masked_outside(np.array([1, 0, 255, -4], "i2"), 0, 9)
    assert gl.bincount(a, [1.0, 2, 3, 4]).tolist() == [2, 1]


def test_memory_goes_by_the_bins():
    a = np.random.default_rng(0).integers(0, 30000, 1 << 24, "i2")
    assert peak_memory(lambda: (gl.bincount(a), gl.histogram(a, 30000, (0, 30000)))) < 4 << 20


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gl.histogram([1], 0), ValueError, "at least 1"),
        (lambda: gl.histogram([1], 2.5), TypeError, "integer"),
        (lambda: gl.histogram([1], "auto"), TypeError, "'auto' is not offered"),
        (lambda: gl.histogram([1], 2**31 + 1), ValueError, "bins, not"),
        (lambda: gl.histogram([1], [0, 2, 1]), ValueError, "1 follows 2"),
        (lambda: gl.histogram([1], [2**60 + 1, 2**60]), ValueError, "bins must increase"),
        (lambda: gl.histogram([1], [2**60 + 1, np.nan]), ValueError, "bins must increase"),
        (lambda: gl.histogram([1], [0, 10**400]), ValueError, "bins has an integer beyond"),
        (lambda: gl.histogram([1], [2**60, "x"]), TypeError, "bins must be real"),
        (lambda: gl.histogram([1], [0, np.nan]), ValueError, "must increase"),
        (lambda: gl.histogram([1], [0]), ValueError, "two or more"),
        (lambda: gl.histogram([1], 2, (1, 0)), ValueError, "range"),
        (lambda: gl.histogram([1], 2, [0, np.inf]), ValueError, "range"),
        (lambda: gl.histogram([1], 2, 5), ValueError, "range"),
        (lambda: gl.histogram([1], 2, (0, 10**400)), ValueError, "range"),
        (lambda: gl.histogram([1], 2, ([0, 1], 2)), ValueError, "range"),
        (lambda: gl.histogram([1], 2, (0, "1")), TypeError, "range"),
        (lambda: gl.histogram([1], 9, (2**60, 2**60 + 3)), ValueError, "told apart in a range"),
        (lambda: gl.histogram([1], weights=[1, 2]), ValueError, "weights have shape"),
        (lambda: gl.histogram([1j]), gl.UnsupportedDTypeError, "no order"),
        (lambda: gl.bincount([1, -3]), ValueError, "the least is -3"),
        (lambda: gl.bincount([2**62]), ValueError, "bins, not"),
        (lambda: gl.bincount([1.0]), TypeError, "integers"),
        (lambda: gl.bincount([1], minlength=-1), ValueError, "minlength"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
