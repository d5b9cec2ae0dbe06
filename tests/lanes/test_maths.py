"""The elementary functions, within their documented errors. test_portability drops FMA too."""

import re

import numpy as np
import pytest

import genlib as gl
from support import accuracy
from support.depth import examples, full_only, sweep
from support.processes import ROOT

_ROWS = re.findall(
    r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \|$", (ROOT / "docs/numerics.md").read_text("utf-8"), re.M
)
DOCUMENTED = {name.replace("power", "pow"): errors for name, *errors in _ROWS}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", sweep(accuracy.FUNCTIONS, "exp", "log1p", "sin", "pow"))
def test_accuracy(name, dtype):
    error, arguments = accuracy.measure(name, dtype, examples(5000, 20_000))
    assert error <= float(DOCUMENTED[name][dtype == "float64"]) <= 3.5, arguments


@full_only
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_the_float64_nearest_to_every_quarter_turn(name):
    angles = (np.arange(3_900_000) * (accuracy.PI / 2)).astype("f8")
    is_hard = abs(np.sin(2 * angles)) < np.spacing(angles) / 100
    assert accuracy.worst_error(name, angles[is_hard])[0] <= 3.5


@pytest.mark.parametrize("dtype", sweep(["f4", "f8"], "f8"))
def test_results_that_should_be_whole_are(dtype):
    n = np.arange(11 if dtype == "f4" else 23, dtype=dtype)
    tens = np.array([10**k for k in range(len(n))], dtype)
    assert np.log10(gl.lazy(tens)).evaluate().tolist() == n.tolist()
    assert (10 ** gl.lazy(n)).evaluate().tolist() == tens.tolist()
    assert np.log2(np.exp2(gl.lazy(n))).evaluate().tolist() == n.tolist()
    assert np.cbrt(gl.lazy(n) ** 3).evaluate().tolist() == n.tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("exponent", sweep([-7, -2, 1, 3, 4, 5, 32], -2, 5))
def test_whole_powers(dtype, exponent):
    (a,) = accuracy.arguments("exp", dtype, 5000)
    with np.errstate(all="ignore"):
        exact = a.astype("g") ** exponent
        got, want = (gl.lazy(a) ** exponent).evaluate(), exact.astype(dtype)
        is_finite = np.isfinite(want)
        assert np.nanmax((abs(got - exact) / np.spacing(abs(want)))[is_finite]) <= 3.5
    np.testing.assert_array_equal(got[~is_finite], want[~is_finite])
    assert ("**" in (gl.lazy(a) ** exponent).source()) == (
        dtype == "f8" and exponent in (-7, 5, 32)
    )


def test_a_result_depends_on_its_own_arguments_alone():
    a = np.random.default_rng(0).uniform(0, 9, 999).astype("f4")
    beside = np.where(np.arange(999) % 5, a, np.resize([1e30, np.nan, 0, -np.inf], 999)).astype(
        "f4"
    )
    for function in (np.sin, np.exp, np.log1p):
        one, other = (function(gl.lazy(x)).evaluate()[a == beside] for x in (a, beside))
        np.testing.assert_array_equal(one, other)
