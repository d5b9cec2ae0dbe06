"""Fused functions give what the plain function gives, call after call."""

import gc
import itertools
import math
import operator
import types
import weakref
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.api import fusing
from genlib.fusion.expression import Expression
from support.depth import library

rng = np.random.default_rng(0)
A, B = rng.integers(1, 99, (2, 5, 70)).astype("f4")


def calibrate(raw, dark, gain=2.0, *, floor=0):
    return np.maximum((raw - dark) * (1 / gain), floor)


def test_one_trace_serves_every_shape_and_number(monkeypatch):
    monkeypatch.setattr(fusing, "_trace", traced := mock.Mock(side_effect=fusing._trace))
    monkeypatch.setattr(fusing, "_call_directly", None)
    fused = gl.fuse(calibrate)
    cases = [(A, A), (A, B), (B, A), (A.T, B.T), (A[:1], B[:, :1]), (A[:0], B[:0]), (A[::-1], B)]
    for arrays in cases * 2:
        for options in ({}, {"gain": 0.25}, {"floor": -3, "gain": 8.0}):
            want = calibrate(*arrays, **options)
            assert_array_equal(fused(*arrays, **options), want, strict=True)
    assert traced.call_count == 1
    with mock.patch.object(Expression, "__init__", side_effect=AssertionError):
        assert_array_equal(fused(A[:3], B[:3]), calibrate(A[:3], B[:3]))
    assert fused(A[0], B, np.float64(3)).dtype == np.float64 and traced.call_count == 2


def test_any_source_is_an_argument():
    fused, want = gl.fuse(calibrate), calibrate(A, B)
    for raw in (gl.Buffer.copy_of(A, ">bfloat16"), gl.lazy(A) + 0, gl.stack(A), gl.lazy(A)):
        for _ in range(2):
            assert_array_equal(fused(raw, B), want)
    assert fused([3.0], np.float32(1)).tolist() == [1]


def test_out():
    fused, want = gl.fuse(calibrate), calibrate(A, B)
    for _ in range(2):
        out, raw, turned = np.empty((70, 5), ">f8").T, A.copy(), A.copy()
        assert fused(A, B, out=out) is out and fused(raw, B, out=raw) is raw
        fused(A, B, out=np.empty_like(A)[::-1])
        fused(turned, B, out=turned[::-1])
        assert_array_equal([out, raw, turned[::-1]], [want] * 3)
    raw.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        fused(A, B, out=raw)
    with pytest.raises(TypeError, match="same_kind"):
        fused(A, B, out=np.empty(A.shape, "i4"))


def test_several_results_share_one_pass():
    def split(a, b):
        ratio = a / b
        return ratio + 1, ratio > 1, b

    fused = gl.fuse(split)
    for arrays in [(A, B), (B, A), (A.T, B.T), (A, B[0]), (A[0, 0], B[0, :1].reshape(()))] * 2:
        for got, want in zip(fused(*arrays), split(*arrays), strict=True):
            assert_array_equal(got, want, strict=True)
    assert_array_equal(fused(gl.stack(A), B), split(A, B))
    a, b = A.copy(), B.copy()
    for out in ((b, np.empty((70, 5), "f8").T, a), (a[::-1], np.empty(A.shape, bool), b)):
        want = np.array(split(a, b))
        assert fused(a, b, out=out) is out
        assert_array_equal(out, want)
    with pytest.raises(ValueError, match="overlap"):
        fused(A, B, out=(a, a, b))


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, k: np.sum((a - b) * k, axis=-1),
        lambda a, b, k: gl.sum(a * k, where=a > b),
        lambda a, b, k: (a - b).max(0, keepdims=True),
        lambda a, b, k: gl.max(gl.stack([a, a * k]), 0),
        lambda a, b, k: np.median(a * k - b, 1),
        lambda a, b, k: gl.rolling(gl.sum, a * k, window=3),
    ],
)
def test_a_reduction(function):
    fused = gl.fuse(function)
    for args in [(A, B, 2), (B, A, 3), (A[:2], B[0], 3)]:
        want = function(*args)
        assert_array_equal(fused(*args), want, strict=True)
        assert_array_equal(fused(*args, out=np.empty_like(want)), want)


def test_numbers_stay_weak_and_exact():
    def function(a, n, x):
        return np.where(a < n, a, x**2 / (n + 1)) + np.sqrt(x) * (2 - a) + x**a

    a, fused = np.arange(5, dtype="i1"), gl.fuse(function)
    for n, x in ((3, 0.5), (1000, 2.0), (-1000, 2.0)):
        assert_allclose(fused(a, n, x), function(a, n, x), 1e-15, strict=True)
    with pytest.raises(ValueError, match="negative"):
        gl.fuse(lambda a, n: a**n)(a, -1)
    for function in (lambda a, n: a + n * 2, lambda a, n: (a << abs(n) % 40) - a ** (n & 7)):
        fused = gl.fuse(function)
        for n in (1, 100, 3, -1000, 2**40 + 1, 1) * 2:
            assert_array_equal(fused(a, n), function(gl.lazy(a), n).evaluate(), strict=True)
            assert fused(a, n).tolist() == [function(int(x), n) for x in a]


def test_closures_strings_and_other_fused_functions():
    offsets, inner = B[0].copy(), gl.fuse(calibrate)
    outer = gl.fuse(lambda a, gain, dtype: inner(a, offsets, gain).astype(dtype))
    for dtype in ("f8", "i2", "f8"):
        offsets += 1
        assert_array_equal(outer(A, 4, dtype), calibrate(A, offsets, 4).astype(dtype), strict=True)


def test_units_are_checked():
    units = library("astropy.units")
    assert_array_equal(gl.fuse(calibrate)(A * units.m, B * units.m), calibrate(A, B))
    with pytest.raises(ValueError, match="units"):
        gl.fuse(calibrate)(A * units.m, B * units.km)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a, k: a if k else -a, "branch"),
        (lambda a, k: a if k > 0 else -a, "branch"),
        (lambda a, k: a * math.sqrt(k), "branch"),
        (lambda a, k: a / len(a), "shape"),
        (lambda a, k: a[1:], "index"),
        (lambda a, k: a.evaluate(), "no values"),
        (lambda a, k: a - a.mean(), "last step"),
        (lambda a, k: a.sum() / k, "last step"),
        (lambda a, k: gl.minmax(a)[0], "last step"),
        (lambda a, k: a if a.sum() != 0 else -a, "last step"),
        (lambda a, k: a if k in {1, 2} else -a, "branch"),
        (lambda a, k: gl.scaled(a, missing=k), "missing"),
        (lambda a, k: operator.iadd(a, k), "in place"),
        (lambda a, k: k + 1, "must return"),
        (lambda a, out: a, "adds the keyword"),
    ],
)
def test_what_cannot_be_traced(function, words):
    with pytest.raises(TypeError, match=words):
        gl.fuse(function)(A, 1)


GAIN = 2.0
SETTINGS = types.ModuleType("settings")


def amplified(a):
    return a * GAIN


def test_what_a_function_names_is_looked_at_on_each_call(monkeypatch):
    class Options:
        gain = 2.0

    gain, gains, table, options = 2.0, np.full(1, 1.0), {"gain": 2.0}, Options()
    SETTINGS.gain, inner = 2.0, gl.fuse(amplified)
    functions = [
        amplified,
        lambda a: amplified(a) + 0,
        lambda a: inner(a) + 0,
        lambda a: sum([a * GAIN for _ in range(1)]),
        lambda a: a * gain,
        lambda a: a * SETTINGS.gain,
        lambda a: a * (gains + 1),
        lambda a: a * table["gain"],
        lambda a: a * options.gain,
        lambda a: a * Options.gain,
        lambda a: a * globals()["GAIN"],
        lambda a: (a * (gains + 1), a),
        lambda a: np.max(a * (gains + 1), axis=0),
    ]
    fused = [*map(gl.fuse, functions), lambda a: gl.fuse(lambda a, own: a * own.gain)(a, Options)]
    for gain in (2.0, 3.0, 5.0):
        monkeypatch.setitem(globals(), "GAIN", gain)
        gains[0], table["gain"], Options.gain, SETTINGS.gain = gain - 1, gain, gain, gain
        for function, dtype in itertools.product(fused, ("f8", "f4", "f8")):
            assert np.ravel(function(np.ones((1, 2), dtype)))[0] == gain


def test_a_function_with_a_state_of_its_own():
    calls, numbers = 0, itertools.count(1)

    def counting(a):
        nonlocal calls
        calls += 1
        return a * calls

    for fused in map(gl.fuse, (counting, lambda a: a * next(numbers))):
        assert [fused(np.ones(1))[0] for _ in range(3)] == [1, 2, 3]


def test_a_number_has_its_type_and_a_bool_its_value():
    for function in (
        lambda a, k: a if isinstance(k, float) else -a,
        lambda a, k: a if type(k) is float else -a,
        lambda a, k: a * k if np.isscalar(k) else -a,
    ):
        fused = gl.fuse(function)
        for k in (2.0, 2, np.float32(2), True, 2.0):
            assert_array_equal(fused(A, k), function(A, k))
    flipped = gl.fuse(lambda a, flip: -a if flip else a)
    assert [flipped(A, flip)[0, 0] for flip in (True, False, np.True_) * 2] == [
        -A[0, 0],
        A[0, 0],
        -A[0, 0],
    ] * 2


def test_a_discarded_function_lets_go_of_all_that_it_names():
    def step():
        dark, gain = np.ones(9), 2.0
        functions = lambda a: a - dark, lambda a: a * gain
        for fused in map(gl.fuse, functions):
            assert fused(np.ones(9)).shape == fused(np.ones(9)).shape == (9,)
        return [weakref.ref(x) for x in (dark, *functions)]

    references = step()
    gc.collect()
    assert [x() for x in references] == [None] * 3


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: gl.average(a * 2, weights=b),
        lambda a, b: gl.cumsum(a + b),
        lambda a, b: gl.histogram(a + b, 3, (0, 9)),
        lambda a, b: gl.rolling(gl.median, a + b, window=2),
        lambda a, b: gl.grouped(gl.sum, a, by=b > 2, size=2),
    ],
)
def test_any_statistic_can_be_the_last_step(function):
    fused, a = gl.fuse(function), np.arange(1.0, 7).reshape(2, 3)
    for pair in ((a, a + 1), (a[::-1].copy(), a), (a, a)):
        np.testing.assert_equal(fused(*pair), function(*map(gl.lazy, pair)))
