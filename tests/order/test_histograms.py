"""Histograms and counts, against a search of the edges in exact arithmetic."""

import bisect
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import examples, sweep
from support.formats import REAL, in_both_orders, value_type
from support.layouts import lay_out, strided_views
from support.memory import peak_memory
from support.ordering import values_in


def counted(numbers, edges):
    edges = edges.tolist()
    inside = (x for x in numbers if math.isfinite(x) and edges[0] <= x <= edges[-1])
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
    assert_array_equal(edges, np.histogram_bin_edges(numbers[np.isfinite(numbers)], bins, span))
    assert (counts.dtype, edges.dtype) == (np.int64, np.float64)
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
        assert "cannot tell" in str(error) and abs(one - other) <= 2 * bins * math.ulp(one)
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


def test_the_range_leaves_out_what_is_not_finite():
    a = np.array([np.inf, 1, np.nan, 3, -np.inf], "f4")
    assert gl.histogram(a, 2)[1].tolist() == [1, 2, 3]
    assert gl.histogram(a, [-np.inf, 2, np.inf])[0].tolist() == [1, 1]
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
        (lambda: gl.histogram([1], [0, 2, 2]), ValueError, "2.0 follows 2.0"),
        (lambda: gl.histogram([1], [0, np.nan]), ValueError, "must increase"),
        (lambda: gl.histogram([1], [0]), ValueError, "two or more"),
        (lambda: gl.histogram([1], 2, (1, 0)), ValueError, "range"),
        (lambda: gl.histogram([1], 2, [0, np.inf]), ValueError, "range"),
        (lambda: gl.histogram([1], 2, 5), ValueError, "range"),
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
