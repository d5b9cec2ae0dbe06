"""`take`, and an array as an index, against NumPy."""

import pickle

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import examples, library, sweep
from support.memory import guarded, peak_memory

rng = np.random.default_rng(0)
A = rng.integers(0, 100, (4, 5, 64)).astype("f4")
A[..., ::32] = 127  # so that q8_0 holds every value
SOURCES = {
    "array": lambda: A,
    "strided": lambda: A[::-1].T.astype(">f4").copy().T[::-1],
    "broadcasting expression": lambda: gl.lazy(A + A[0] + A[:, :1]) - A[0] - A[:, :1],
    "stack": lambda: gl.stack(list(A)),
    "stack in an expression": lambda: (A + A[0]) - gl.stack(list(A[0])),
    "blocks": lambda: gl.Buffer.copy_of(A, "q8_0"),
    "taken": lambda: gl.take(A[:, ::-1], [4, 3, 2, 1, 0], axis=1),
    "dask": lambda: da.from_array(A, (3, 2, 40)),
}


def values_of(expression):
    return np.asarray(expression.evaluate())


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=examples(15, 80))
@given(data=st.data())
def test_any_axis_indices_and_view(source, data):
    got, want = SOURCES[source](), A
    for _ in range(data.draw(st.integers(1, 2))):
        axis = data.draw(st.sampled_from([None, *range(want.ndim)]))
        extent = want.size if axis is None else want.shape[axis]
        shape = data.draw(st.sampled_from([(), (1,), (7,), (2, 3), (0,)]))
        if not extent:
            break
        indices = np.random.default_rng(extent).integers(-extent, extent, shape)
        indices = indices.astype(data.draw(st.sampled_from(["i2", ">i4", "i8"])))
        got, want = gl.take(got, indices, axis), np.take(want, indices, axis)
    assert_array_equal(values_of(got), want, strict=True)
    assert_array_equal(values_of(pickle.loads(pickle.dumps(got))), want)
    if want.size and want.ndim:
        assert_array_equal(values_of(got[::-1][..., -1]), want[::-1][..., -1])
        assert_array_equal(gl.max(got, axis=0), want.max(0))


@pytest.mark.parametrize(
    "index",
    [
        [3, 0],
        (slice(1, None), np.array([[0], [4]])),
        (..., [5, 5, -1]),
        (..., [1, 0], slice(3)),
        (None, [1], None, 2),
        (1, [2, 3]),
        (1, slice(None), [2, 3]),
        ([1, 2], ..., 7),
        (np.array(2),),
        [],
    ],
)
def test_an_array_as_an_index(index):
    assert_array_equal(gl.lazy(A)[index].evaluate(), A[index], strict=True)


@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "int24", "f8", "c16", "uint4p"], "int24"))
@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "u4", "u8"])
def test_a_long_lookup(dtype, kind):
    table, indices = np.arange(100) % 16, rng.integers(0, 100, 700_001).astype(kind)
    assert_array_equal(gl.take(gl.Buffer.copy_of(table, dtype), indices).evaluate(), table[indices])


def test_every_traversal_reads_it():
    rows = rng.integers(0, 4, 900)
    taken, want = np.take(gl.lazy(A), rows, axis=0), A[rows]
    for form, options in (
        (gl.grouped, {"by": np.arange(900) % 3}),
        (gl.rolling, {"window": 4}),
        (gl.coarsen, {"window": 7}),
    ):
        for op in (gl.sum, gl.median):
            assert_allclose(form(op, taken, axis=0, **options), form(op, want, axis=0, **options))
    assert_array_equal(gl.top_k(taken, 2, None), gl.top_k(want, 2, None))
    assert_array_equal(gl.sum(da.from_array(want, 100) - taken, axis=(1, 2)), np.zeros(900))


def test_nothing_is_copied():
    table, indices = np.ones((12, 1 << 10), ">f4"), np.zeros(1 << 14, "u1")
    assert peak_memory(lambda: gl.sum(gl.take(table, indices, axis=0))) < 1 << 20
    indices = np.zeros(1 << 23, "u1")
    assert peak_memory(lambda: gl.sum(gl.take(table, indices))) < 1 << 20


def test_writing_over_the_table_or_the_indices():
    a, order = np.arange(100_000), rng.permutation(100_000)
    for _ in range(2):
        want = a[order]
        gl.assign(a, gl.take(a, order))
        assert_array_equal(a, want)
    want = a[order]
    gl.assign(order[::-1], gl.take(a, order))
    assert_array_equal(order[::-1], want)


def test_indices_that_change_are_checked_again():
    table, indices = guarded(4096).view("f4"), np.array([0, 1023])
    taken = gl.take(table, indices)
    assert gl.sum(taken) == gl.sum(taken) == 0
    source = taken._source()
    indices[:] = 1024, -(2**63)
    with pytest.raises(IndexError, match="out of range"):
        gl.sum(taken)
    assert gl.sum(source) == 0  # and a change that comes too late for that stays inside


def test_masks_units_and_names_are_kept():
    masked = np.ma.masked_less([1, 5, 9], 2)
    assert gl.take(masked, [2, 0]).evaluate().tolist() == [9, None]
    xr = library("xarray")
    month = xr.DataArray([0, 1, 0], {"time": [5, 6, 7]})
    rain = xr.DataArray([[1.0, 2, 3]], {"x": [0], "time": month.time})
    normal = gl.grouped(gl.mean, rain, by=month, axis="time")
    got = gl.max(gl.lazy(rain) - gl.take(normal, month, "group"), "x")
    assert got.values.tolist() == [-1, 0, 1] and got.time.values.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gl.take(A, [4], 0), IndexError, "`indices` has 4, which is out of range for 4"),
        (lambda: gl.take(A, [-5], 0), IndexError, "has -5"),
        (lambda: gl.take(A[:0], [0], 0), IndexError, "has 0"),
        (lambda: gl.take(A, np.uint64([2**64 - 1])), IndexError, "out of range"),
        (lambda: gl.take(A, [1.0]), TypeError, "`indices` must be integers"),
        (lambda: gl.take(A, [True]), TypeError, "`indices` must be integers"),
        (lambda: gl.take(A, np.ma.masked_equal([1], 1)), TypeError, "would ignore the mask"),
        (lambda: gl.take(A, da.arange(2)), TypeError, "dask"),
        (lambda: gl.take(A, [0], 3), np.exceptions.AxisError, "take"),
        (lambda: gl.take(A, [0], "time"), ValueError, "not one of the dimensions"),
        (lambda: gl.lazy(A)[[True] * 4], IndexError, "one array of integers"),
        (lambda: gl.lazy(A)[A > 0], IndexError, "one array of integers"),
        (lambda: gl.lazy(A)[gl.lazy(A) > 0], IndexError, "one array of integers"),
        (lambda: gl.lazy(A)[[0], [0]], IndexError, "one array of integers"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
