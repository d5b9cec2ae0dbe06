"""The ranks of percentiles, against the methods' definitions in Fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.runtime.format import named
from genlib.traversals.order.passes import call
from genlib.traversals.order.quantile_methods import METHODS as SETTINGS
from support.depth import sweep
from support.ordering import METHODS, as_if_long, exact_position

WHOLE = [Fraction(p) for p in range(101)]
DECIMAL = [Fraction(text) for text in ("0.1", "0.7", "2.5", "16.4", "33.3", "99.9", "99.99")]
THIRDS = [Fraction(100, 3), Fraction(200, 3)]
PERCENTAGES = [*WHOLE, *DECIMAL, *THIRDS]
P = np.array(PERCENTAGES, float)


def shuffled(count):
    """Each element is its own rank."""
    return np.random.default_rng(count).permutation(count).astype("f8")


def assert_positions(got, count, method, percentages=PERCENTAGES):
    want = [exact_position(count, p / 100, method) for p in percentages]
    assert_allclose(got, np.array(want, float), 1e-15, 1e-15)
    on_elements = [n for n, position in enumerate(want) if position.denominator == 1]
    assert got[on_elements].tolist() == [want[n] for n in on_elements]


@pytest.mark.parametrize("method", METHODS)
def test_the_reference_is_numpys_where_nothing_is_rounded(method):
    for count in (1, 2, 5, 8, 9):
        want = [float(exact_position(count, Fraction(n, 16), method)) for n in range(17)]
        assert_allclose(np.quantile(np.arange(count), np.arange(17) / 16, method=method), want)


@pytest.mark.parametrize("method", METHODS)
def test_every_route(method):
    for count in (1, 2, 3, 4, 25, 26, 49, 50, 51, 99, 100, 101, 333, 1000, 1001):
        a = shuffled(count)
        assert_positions(gl.percentile(a, P, method=method), count, method)
        columns = gl.percentile(np.tile(a[:, None], 9), P, 0, method=method)
        assert_positions(columns[:, 8], count, method)
    with as_if_long():
        assert_positions(gl.percentile(shuffled(100), P, method=method), 100, method)


@pytest.mark.parametrize("method", sweep(METHODS, "inverted_cdf", "lower"))
@pytest.mark.parametrize("count", [300_000, 300_001])
def test_a_long_slice(method, count):
    assert_positions(gl.percentile(shuffled(count), P, method=method), count, method)


@pytest.mark.parametrize("method", METHODS)
def test_neighbouring_slices_of_other_counts(method):
    counts = [25, 26, 1, 50, 51, 100, 101, 75, 76, 99]
    a = shuffled(101)[:, None]
    got = gl.nanpercentile(np.where(a < counts, a, np.nan), P, 0, method=method)
    for column, count in zip(got.T, counts, strict=True):
        assert_positions(column, count, method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [100, 101, 10**10, 10**12 + 1, 10**12 + 7])
def test_ranks_of_any_count_and_beside_every_mark(method, count):
    """The kernel that long slices ask, since no test can read so many elements."""
    beside = np.concatenate([np.nextafter(P[:100], 100), np.nextafter(P[1:101], 0)])
    percentages = [*WHOLE, *(map(Fraction, beside.tolist()) if count < 1000 else ())]
    settings = SETTINGS[method].settings(np.array(percentages, float), False, in_percent=True)
    ranks, fractions = np.empty((len(percentages), 2), "i8"), np.empty(len(percentages))
    call(named("float64"), "position", settings, np.array([count, count]), ranks, fractions)
    want = [exact_position(count, p / 100, method) for p in percentages]
    assert ranks.tolist() == [[math.floor(x), math.ceil(x)] for x in want]
    is_between = ranks[:, 0] < ranks[:, 1]
    assert_allclose(fractions * is_between, [float(x % 1) for x in want], 0, 1e-13)


def test_an_element_takes_nothing_from_its_neighbour():
    for p in range(100):
        assert gl.percentile(np.where(np.arange(101) <= p, 1, np.inf), p) == 1


def test_in_a_fused_function():
    ranked = gl.fuse(lambda a: gl.percentile(a + 1, [7, 28, 55], method="inverted_cdf"))
    assert_array_equal(ranked(shuffled(100)), [7, 28, 55])
