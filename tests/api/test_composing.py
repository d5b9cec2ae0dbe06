"""Generated functions in njit code and in `gl.fuse`, and rows that a template indexes."""

import pickle

import dask.array as da
import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import projects
from support.depth import full_only
from support.processes import python

DECLARATIONS = (
    projects.WEIGHTED_MEAN
    + """
[elementwise.leaky]
dtypes = ["float32", "float64"]
args = ["x", "floor_at"]
params = { slope = 0.125 }
body = "where(x < floor_at, x * slope, x)"

[elementwise.split]
dtypes = ["float32"]
body = { whole = "int32(floor(x))", rest = "x - floor(x)" }

[elementwise.rounded]
dtypes = ["float32"]
body = "x + 1"
result = "bfloat16"

[reduction.energy]
dtypes = ["float64"]
params = { power = 2, gain = 1.0 }
identity = "0"
step = "acc + gain * x ** power"
merge = "a + b"
combine = "a + gain * b"

[reduction.mean_energy]
dtypes = ["float64"]
like = "energy"
params = { gain = 2.0 }
finish = "acc / (count - ddof)"
alert = "count == 1"
error = "one is too few"

[reduction.last_positive]
dtypes = ["float64"]
needs_values = true
identity = "int64(-1)"
step = "where(x > 0, index, acc)"
merge = "maximum(a, b)"
result = "int64"

[reduction.summary]
dtypes = ["float64"]
of = ["energy", "last_positive"]

[template.rises]
source = "rises.j2"
dtypes = ["float16", "int16"]
params = { reach = 0 }
gives = "row"
result = "float64"
"""
)
RISES = """{% import "genlib/macros.j2" as macros %}
{% call macros.module("Each element less the last, around the row.") %}
@abi.inline
def _rise(x, i):
    return x[i] - x[i - 1]

@abi.each_row
def _row(x, out, length):
    for i in range(len(x) + lanes.first({{ params.reach }})):
        out[i] = _rise(x, i)
    place = out
    while place < out + 8 * length:
        lanes.store(place, float64, lanes.load(place, float64, 1) * 2)
        place += 8
{% endcall %}
"""
pytestmark = pytest.mark.xdist_group("composing")
A = np.random.default_rng(0).integers(-9, 9, (40, 301)).astype("f8")


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS, rises=RISES)


def test_scalars_in_njit_code(own):
    call = numba.njit(lambda x: (own.leaky(x, 0), own.leaky(x, floor_at=-9, slope=2), own.split(x)))
    assert call(np.float32(-7.5)) == (-0.9375, -7.5, (-8, 0.5))


def test_arrays_in_njit_code(own):
    call = numba.njit(lambda a: own.summary(a, gain=0.5, power=3))
    for a in (A, A[::-1, ::2].astype("i2"), A[:16, :64], A[:1, :1]):
        positive = np.flatnonzero(a > 0)
        assert call(a) == ((a.astype(float) ** 3).sum() / 2, max(positive, default=-1))
    with pytest.raises(ValueError, match="at least one element"):
        call(A[:0])


@full_only
def test_several_arrays_ddof_and_errors_in_njit_code(own):
    weights = np.arange(1.0, 302)
    got = numba.njit(lambda a, w: own.weighted_mean(a, w))(A, weights)
    assert got == pytest.approx(np.average(A, 1, weights).mean())
    call = numba.njit(lambda a: own.mean_energy(a, ddof=1))
    assert call(np.array([1.0, 2, 3])) == 14
    with pytest.raises(ValueError, match="one is too few"):
        call(np.ones(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("own.energy(a, 0)", "has no `axis`"),
        ("own.energy(a, power=0.5)", "power cannot be"),
        ("own.energy(a[0])", "it takes arrays"),
        ("own.leaky(a, 0)", "it takes numbers"),
        ("own.leaky(1j, 0)", "it supports float32, float64"),
        ("own.rounded(a[0])", "no result can be bfloat16"),
        ("own.rises(a)", "only elementwise operations and reductions"),
    ],
)
def test_what_njit_code_cannot_call(own, call, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(eval(f"lambda a: {call}", {"own": own}))(A[0])


@full_only
def test_numba_may_be_imported_later(tmp_path):
    projects.write(tmp_path)
    projects.run(tmp_path, "generate")
    code = """import sys, kernels
print("numba" in sys.modules)
import numba
print(numba.njit(lambda a: kernels.sumsq(a))(np.arange(3, dtype="i2")))"""
    assert python(code, tmp_path).split() == ["False", "5"]


def leaky(x, floor_at, slope):
    return np.where(x < floor_at, x * slope, x)


def test_an_operation_joins_a_fused_pass(own):
    fused = gl.fuse(lambda a, b, slope: own.leaky(a - b, b, slope=slope) + 1)
    for b, slope in ((A[0], 0.5), (A[1], 2.0), (3.0, 0.25), (1.0, 0.5)):
        assert_array_equal(fused(A, b, slope), leaky(A - b, b, slope) + 1)
    assert_array_equal(own.leaky(gl.lazy(A) - 3.0, 3.0), leaky(A - 3, 3, 0.125), strict=True)


@full_only
def test_it_joins_masks_and_dask_too(own):
    seen = []

    @gl.fuse
    def fused(a):
        seen.append(own.leaky(a, 0))
        return seen[-1] * 2

    want = 2 * leaky(A, 0, 0.125)
    assert_array_equal(fused(da.from_array(A, 25)).compute(), want)
    assert fused(np.ma.masked_equal(A, 1)).tolist() == np.ma.array(want, mask=A == 1).tolist()
    assert_array_equal(fused(A), want)
    assert_array_equal(pickle.loads(pickle.dumps(seen[-1]))[::2].evaluate(), want[::2] / 2)


@full_only
def test_several_results_and_formats_in_a_fused_pass(own):
    def joined(a):
        whole, rest = own.split(a / 4)
        return whole + 10 * rest, own.rounded(a * 1001) + 0

    a = A.astype("f4")
    got, rounded = gl.fuse(joined)(a)
    assert_array_equal(got, a // 4 + 10 * (a / 4 % 1))
    assert_array_equal(rounded, gl.astype(gl.astype(a * 1001 + 1, "bfloat16"), "f4"))


def test_a_reduction_ends_it(own):
    fused = gl.fuse(lambda a, gain: own.energy(own.leaky(a, 0), 1, gain=gain))
    for gain in (1.0, 3.0):
        assert_allclose(fused(A, gain), gain * (leaky(A, 0, 0.125) ** 2).sum(1))


@pytest.mark.parametrize("dtype", ["f2", ">i2"])
def test_a_template_indexes_its_rows(own, dtype):
    want = 2 * (A - np.roll(A, 1, 0))
    assert_array_equal(own.rises(A.astype(dtype), 0), want)
    assert_array_equal(own.rises(da.from_array(A.astype(dtype), 25), 0), want)
    with pytest.raises(IndexError, match="rises: its template indexes outside a row"):
        own.rises(A.astype(dtype), reach=10**4)


def test_parameters_are_passed_on(own):
    assert own.mean_energy([1, 3]) == 10 and own.mean_energy([1, 3], power=1, gain=1.0) == 2
    assert own.summary([1, 3], gain=2.0) == (20, 1)


@full_only
def test_typed_functions_take_parameters(own):
    (first, last, default), acc = own.energy_methods("f8"), np.array([1.0, 2])
    first(acc, np.array([1.0, 3]), gain=2.0)
    assert acc.tolist() == [3, 8] and last(acc, power=1) == 11 and default(1, 2, gain=3.0) == 7
    assert own.monotonic_energy("f8", acc, gain=2.0) == 146


@pytest.mark.parametrize("given", [np.array(["a"]), np.ones(2, np.longdouble), np.ones(2, "c8")])
def test_a_refusal_lists_the_declared_formats(own, given):
    for call in (lambda: own.weighted_mean(given, given), lambda: own.leaky(given, 0)):
        with pytest.raises(gl.UnsupportedDTypeError, match=r"it supports float32, float64$"):
            call()
