"""Integer expressions give what Python's integers do."""

import itertools
import operator
import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from numpy.testing import assert_array_equal

import genlib as gl
from support.depth import examples, sweep

LIMITS = {
    "i1": (-128, 127),
    "u1": (0, 255),
    ">i2": (-(2**15), 2**15 - 1),
    "u2": (0, 2**16 - 1),
    "int24": (-(2**23), 2**23 - 1),
    "uint12p": (0, 4095),
    "i4": (-(2**31), 2**31 - 1),
    "u4": (0, 2**32 - 1),
}
UNARY = [operator.neg, abs, lambda x: x**2, lambda x: x**3, lambda x: x << 5, lambda x: x >> 3]
BINARY = [getattr(operator, x) for x in ("add", "sub", "mul", "floordiv", "mod", "and_", "xor")]
A, B = np.array([1000, 990, 65535, 0], "u2"), np.array([995, 1000, 0, 65535], "u2")
DIFFERENCES = [5, -10, 65535, -65535]


@st.composite
def leaves(draw):
    """A Buffer of a format's extremes and their neighbours, and those as Python's integers."""
    name = draw(st.sampled_from(list(LIMITS)))
    low, high = LIMITS[name]
    pool = [low, high, low + 1, high - 1, 1, 7, max(low, -1)]
    numbers = np.random.default_rng(draw(st.integers(0, 9))).choice(pool, 74).tolist()
    return gl.lazy(gl.Buffer.copy_of(numbers, name)), np.array(numbers, object)


@st.composite
def operations(draw, operands):
    constants = st.sampled_from([3, -7, 200, 1000, -40000, 2**31]).map(lambda x: (x, x))
    function = draw(st.sampled_from([*UNARY, *BINARY, np.minimum, np.maximum]))
    pairs = [draw(operands)]
    if function not in UNARY:
        pairs.insert(draw(st.integers(0, 1)), draw(operands | constants))
    expressions, exact = zip(*pairs, strict=True)
    assume(function not in (operator.floordiv, operator.mod) or np.all(exact[1]))
    result = function(*exact)
    assume(abs(result).max() < 2**63)
    return function(*expressions), result


@settings(max_examples=examples(12, 150))
@given(operations(st.recursive(leaves(), operations, max_leaves=4)))
def test_random_trees(pair):
    e, exact = pair
    assert e.evaluate().tolist() == exact.tolist()


@pytest.mark.parametrize("names", sweep(itertools.product(["i1", "u1"], repeat=2), ("i1", "u1")))
def test_every_pair_of_bytes(names):
    a, b = np.arange(256).astype(names[0])[:, None], np.arange(256).astype(names[1])
    for function in (*BINARY, operator.lt, lambda a, b: (a - b) * abs(a) - -b // a):
        with np.errstate(divide="ignore"):
            want = function(a.astype("i8"), b.astype("i8"))
        assert_array_equal(function(gl.lazy(a), gl.lazy(b)).evaluate(), want)


@pytest.mark.parametrize(
    ("text", "dtype"),
    {
        "u1 + u1": "u2",
        "u1 * u1": "u2",
        "u1 - u1": "i2",
        "u1 + u1 + u1 + 1": "u2",
        "u2 - u2": "i4",
        "(u2 - u2) ** 2": "u4",
        "abs(i1)": "u1",
        "-u2": "i4",
        "i2 * i2": "i4",
        "i2 // 3": "i2",
        "i2 // i2": "i4",
        "u1 << 8 | u1": "u2",
        "u1 ** 3": "u4",
        "int24 + int24": "i4",
        "int24 ** 2": "i8",
        "uint12p - uint12p": "i2",
        "u1.astype('i4') * u1": "i4",
        "u2 & 15": "u2",
        "i8 * i8": "i8",
        "u8 - u8": "u8",
        "u8 + i1": "f8",
        "(u2 - u2) * f4": "f4",
        "(u2 - u2).astype('i4') * f4": "f8",
        "(u2 - u2)[::-1] * f4": "f4",
        "(u2 - u2)[:0] * f4[:0]": "f4",
        "gl.stack([u2 - u2, u1])[1] * f4": "f4",
        "gl.stack([u2 * u2, u2 - u2]) * f4": "f4",
        "np.where(u1, u2 - u2, f4)": "f4",
        "np.sqrt(i2**2 + i2**2)": "f4",
        "np.sqrt(u1**2 + u1**2)": "f4",
        "(u2 - u2) / 2": "f8",
    }.items(),
)
def test_types_are_as_narrow_as_the_formats_allow(text, dtype):
    formats = ("u1", "i1", "u2", "i2", "i8", "u8", "f4", "int24", "uint12p")
    e = eval(text, {"np": np, "gl": gl} | {x: gl.lazy(gl.Buffer.zeros(2, x)) for x in formats})
    assert e.dtype == pickle.loads(pickle.dumps(e)).dtype == dtype


def test_a_widened_integer_is_not_narrowed_on_the_way():
    e, full = gl.lazy(A) - B, gl.lazy(np.array([255], "u1"))
    assert np.sqrt(full**2 * 4).evaluate() == 510
    assert (full**3 * np.array([2**-10], "f2")).evaluate() == np.float16(255**3 / 1024)
    assert (gl.lazy(A[2:3]) * A[2:3] > np.array([65535**2 - 1], "f4")).evaluate()
    assert np.clip(e, -7, 70000).evaluate().tolist() == [5, -7, 65535, -7]
    assert np.where(e < -9, -1, e).evaluate().tolist() == [5, -1, 65535, -1]
    assert (~(gl.lazy(A[:2]) + 1)).evaluate().tolist() == (~(A[:2] + 1)).tolist()
    wide = gl.lazy(np.array([2**32 - 1, 0], "u4")) ** 2
    assert (wide > np.array([-1, 1])).evaluate().tolist() == [True, False]
    assert gl.stack([e, A]).evaluate().tolist() == [DIFFERENCES, A.tolist()]
    assert (pickle.loads(pickle.dumps(e)) * np.float32(1)).dtype == np.float32


def test_a_cast_wraps_on_purpose_and_casting_goes_by_numpys_type():
    e = gl.lazy(A) - B
    assert_array_equal(e.astype("u2").evaluate(), A - B, strict=True)
    subtract, chunked = gl.fuse(lambda a, b: a - b), gl.lazy(da.from_array(A, 3)) - B
    for write in (
        lambda out: gl.assign(out, e),
        lambda out: gl.assign(out, chunked),
        lambda out: np.subtract(gl.lazy(A), B, out=out),
        lambda out: subtract(A, B, out=out),
        lambda out: subtract(da.from_array(A, 3), B, out=out),
    ):
        write(out := np.zeros(4, "u2"))
        assert_array_equal(out, A - B)
    with pytest.raises(TypeError, match="same_kind"):
        gl.assign(out, e.astype("i4"))


def test_every_way_of_evaluating():
    e, gain = gl.lazy(A) - B, np.ones(4, "f4")
    assert (gl.lazy(da.from_array(A, 3)) - B).evaluate().compute().tolist() == DIFFERENCES
    assert gl.sum(e**2) == sum(x * x for x in DIFFERENCES) and gl.median(e) == -2.5
    assert gl.cumsum(e).tolist() == [5, -5, 65530, -5]
    for _ in range(2):
        got = gl.fuse(lambda e, gain: e * gain)(e, gain)
        assert_array_equal(got, np.array(DIFFERENCES, "f4"), strict=True)
        pixels = gl.Buffer.copy_of([4095, 0], "uint12p")
        assert_array_equal(gl.fuse(lambda a: -a)(pixels), np.array([-4095, 0], "i2"), strict=True)


def test_a_negative_exponent_raises_whenever_it_is_read():
    exponents, out = np.array([0, 2, 18]), np.zeros(3, "i8")
    e, fused = 10 ** gl.lazy(exponents), gl.fuse(lambda n: 10**n)
    calls = [
        e.evaluate,
        lambda: gl.assign(out, e[::-1] + 1) or out[::-1] - 1,
        lambda: gl.max(gl.stack([e, e]), 0),
        lambda: fused(exponents),
        lambda: fused(da.from_array(exponents, 2)).compute(),
        lambda: pickle.loads(pickle.dumps(e)).evaluate(),
    ]
    for call in calls * 2:
        assert call().tolist() == [1, 100, 10**18]
    exponents[0] = -2
    for call in calls:
        with pytest.raises(ValueError, match="negative integer powers"):
            call()
    assert e[1:].evaluate().tolist() == [100, 10**18] and out[0] == 10**18 + 1


@pytest.mark.parametrize(
    ("stored", "scale", "bias", "dtype", "fitting", "unfit"),
    [
        (">i2", 2, 0, "i2", [-16384, 16383], [-16385, 16384]),
        ("u1", -3, 100, "u1", [0, 33], [34]),
        ("i8", 1, 2**63 - 1, "u8", [1 - 2**63, 2**63 - 1], [-(2**63)]),
        ("i4", 256, 1, "int24", [-(2**15), 2**15 - 1], [2**15]),
        ("?", 300, 0, "u1", [0], [1]),
    ],
)
def test_scaled_integers_are_exact_or_refused(stored, scale, bias, dtype, fitting, unfit):
    def scaled(numbers):
        return gl.scaled(np.array(numbers, stored), scale, bias, dtype=dtype)

    assert scaled(fitting).evaluate().tolist() == [x * scale + bias for x in fitting]
    for number in unfit:
        with pytest.raises(OverflowError, match=f"scaled: the stored value {number} "):
            gl.mean(scaled([*fitting, number]))


@pytest.mark.parametrize("dtype", sweep(["u1", "i2", "i8", "u8"], "u1", "i8"))
def test_integers_round_exactly(dtype):
    limits = np.iinfo(dtype)
    numbers = [
        x for x in (-25, -15, 5, 15, 149, 250, 255, 2**62 + 51) if limits.min <= x <= limits.max
    ]
    for decimals in (2, -1, -2, -3, -18, -400):
        got = np.round(gl.lazy(np.array(numbers, dtype)), decimals).evaluate()
        assert got.tolist() == [round(x, decimals) for x in numbers]


@pytest.mark.parametrize("dtype", sweep(["f2", "f4", "f8"], "f2"))
def test_floats_round_without_overflow(dtype):
    info = np.finfo(dtype)
    a = np.array([info.max, -info.max / 3, 700.5, 1.2344, info.tiny * 3, 0], dtype)
    for decimals in (2, 5, 40, 309, 999, -5, -40, -999):
        exact = [round(Fraction(float(x)), decimals) for x in a]
        fits = [abs(x) <= float(info.max) for x in exact]
        got = np.round(gl.lazy(a[fits]), decimals).evaluate()
        want = np.array([float(x) for x in itertools.compress(exact, fits)], dtype)
        np.testing.assert_allclose(got, want, 2 * info.eps, strict=True)
