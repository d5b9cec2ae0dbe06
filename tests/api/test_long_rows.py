"""Long rows are read in blocks and in several tiles. Each must find its place."""

import math

import numpy as np
import pytest

import genlib as gl
from support.depth import full_only, sweep
from support.formats import in_both_orders, stored

FLOATS = in_both_orders(sweep(["float16", "float32", "float64", "bfloat16"], "float32"))
INTEGERS = in_both_orders(sweep(["int8", "int16", "uint32", "int64", "int24"], "int16"))
LENGTHS = sweep([20_011, 70_003], 20_011)


def rows_marked(length, value, count=1, fill=None):
    """Rows of small, unequal integers, with `value` at `count` places in each; and those places."""
    rng = np.random.default_rng(length)
    edges = [n + step for n in (length // 4, length // 2, 1 << 14) for step in (-33, -1, 0, 16)]
    firsts = [0, 1, 17, 64, length - 1, length - 40, *edges, *rng.integers(0, length, 30)]
    places = np.column_stack([firsts, rng.integers(0, length, (len(firsts), count - 1))])
    rows = rng.integers(1, 60, (len(firsts), length)).astype("f8")
    rows[...] = rows if fill is None else fill
    np.put_along_axis(rows, places, value, 1)
    return rows, places


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_nan(dtype, length):
    rows, places = rows_marked(length, math.nan, 3)
    for a, axis in ((stored(rows, dtype), 1), (stored(rows.T, dtype), 0)):
        assert np.isnan([f(a, axis) for f in (gl.sum, gl.min, gl.max, gl.var)]).all()
        assert gl.argmin(a, axis).tolist() == gl.argmax(a, axis).tolist() == places.min(1).tolist()
        assert gl.nansum(a, axis).tolist() == np.nansum(rows, 1).tolist()
        assert gl.nanargmax(a, axis).tolist() == np.nanargmax(rows, 1).tolist()
        np.testing.assert_allclose(gl.nanvar(a, axis), np.nanvar(rows, 1), 1e-6)


@full_only
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_redone_block_reads_its_own_elements(dtype, length):
    rows, places = rows_marked(length, math.inf)
    assert (gl.sum(stored(rows, dtype), 1) == math.inf).all()
    assert np.isnan(gl.var(stored(rows, dtype), 1)).all()
    # With a whole lane of NaN, the block that holds the one number is redone too.
    rows, places = rows_marked(length, 7, fill=math.nan)
    for a, axis in ((stored(rows, dtype), 1), (stored(rows.T, dtype), 0)):
        assert set(gl.nanmin(a, axis)) == set(gl.nanmax(a, axis)) == {7}
        assert gl.nanargmin(a, axis).tolist() == places[:, 0].tolist()


@pytest.mark.parametrize("length", LENGTHS)
def test_a_block_that_overflows_is_summed_again_in_full(length):
    rows = np.random.default_rng(0).integers(2**7, 2**8, (3, length)) * 2.0**119
    for a, axis in ((rows.astype("f4"), 1), (rows.T.astype(">f4", order="C"), 0)):
        assert gl.mean(a, axis).tolist() == rows.mean(1).astype("f4").tolist()


@full_only
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", sweep([*FLOATS, *INTEGERS], ">float32", "<int16"))
def test_tied_extremes(dtype, length):
    for value, extreme, position in ((100, gl.max, gl.argmax), (0, gl.min, gl.argmin)):
        rows, places = rows_marked(length, value, 3)
        for a, axis in ((stored(rows, dtype), 1), (stored(rows.T, dtype), 0)):
            assert set(extreme(a, axis)) == {value}
            assert position(a, axis).tolist() == places.min(1).tolist()
            assert gl.sum(a, axis).tolist() == rows.sum(1).tolist()
            assert gl.count_nonzero(a, axis).tolist() == np.count_nonzero(rows, 1).tolist()
