"""A declaration neither cuts fractions off nor loses its parts' alerts."""

import dask.array as da
import numpy as np
import pytest

from support import projects

DECLARATIONS = """
[reduction.halves]
dtypes = ["int16"]
identity = "0"
step = "acc + x / 2"
merge = "a + b"

[reduction.odd_roots]  # whose `&` needs integers
dtypes = ["int16"]
identity = { roots = "0", bits = "0" }
step = { roots = "acc.roots + sqrt(x)", bits = "acc.bits + (x & 1)" }
merge = { roots = "a.roots + b.roots", bits = "a.bits + b.bits" }
finish = "acc.roots * acc.bits"

[reduction.whole_halves]
like = "halves"
dtypes = ["int16"]
accumulator = "int64"
step = "acc + floor(x / 2)"

[reduction.peak]
dtypes = ["float32"]
identity = "-inf"
step = "maximum(acc, x)"
merge = "maximum(a, b)"
needs_values = true
alert = "acc > 100"
warning = "too high"

[reduction.balance]
dtypes = ["float32"]
identity = "0"
step = "acc + x"
merge = "a + b"
alert = "acc < 0"
error = "overdrawn"

[reduction.both]
dtypes = ["float32"]
of = ["peak", "balance"]
"""


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("safe"), DECLARATIONS)


def test_a_floating_step_on_integers(mine):
    assert mine.halves(np.ones(1_000_001, "i2")) == 500_000.5
    assert mine.odd_roots(np.array([2, 3, 5], "i2")) == pytest.approx(2 * sum(np.sqrt([2, 3, 5])))
    whole = mine.whole_halves(np.array([3, 5], "i2"))
    assert whole == 3 and whole.dtype == "i8"


@pytest.mark.parametrize(
    "named", ['accumulator = "int64"\nidentity = "0"', 'identity = "int32(0)"']
)
def test_an_integer_that_is_named_for_a_floating_step_is_refused(tmp_path, named):
    rest = 'dtypes = ["int16"]\nstep = "acc + x / 2"\nmerge = "a + b"'
    projects.write(tmp_path, f"[reduction.halves]\n{named}\n{rest}")
    status, output = projects.run(tmp_path, "generate")
    assert status and "genlib.toml:" in output and "would cut the fraction off" in output


CALLS = {
    "plain": lambda op, a: op(a),
    "masked": lambda op, a: op(a, where=np.ones(len(a), bool)),
    "dask": lambda op, a: da.compute(*op(da.from_array(a, 1)), scheduler="sync"),
}


@pytest.mark.parametrize("how", CALLS)
def test_of_keeps_each_parts_alert(mine, how):
    def both(*values):
        return CALLS[how](mine.both, np.array(values, "f4"))

    assert both(1, 2) == (2, 3)
    with pytest.warns(RuntimeWarning, match="too high"):
        assert both(1, 200) == (200, 201)
    with pytest.raises(ValueError, match="overdrawn"):
        both(1, -2)
    with pytest.raises(ValueError, match="no identity"):
        both()
