"""top_k, against a stable sort."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_array_equal

import genlib as gl
from genlib.traversals.order import best
from support.chunks import scattered
from support.depth import examples, library, sweep
from support.memory import guarded, peak_memory
from support.ordering import ORDERS, values_in


def by_sorting(a, k, axis, mode, keep=True):
    keep = np.broadcast_to(keep, a.shape)
    if axis is None:
        a, keep, axis = a.reshape(-1), keep.reshape(-1), 0
    keys = a if mode == "smallest" else -a if a.dtype.kind == "f" else ~a
    order = np.lexsort((keys, ~keep), axis).take(range(k), axis)
    return np.take_along_axis(a, order, axis).astype(a.dtype.newbyteorder("=")), order


def check(got, want):
    for each, right in zip(da.compute(*got), want, strict=True):
        assert_array_equal(each, right, strict=True)
        assert_array_equal(np.signbit(each), np.signbit(right))


@pytest.mark.parametrize("dtype", sweep(["f4", "f8"], "f4"))
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_of_values(order, dtype):
    with np.errstate(over="ignore"):
        a = values_in(order, (300_007,)).astype(dtype)
    for mode in ("largest", "smallest"):
        values, indices = by_sorting(a, len(a), 0, mode)
        for k in (1, 8, 17, 200, 9000, len(a)):
            check(gl.top_k(a, k, mode=mode), (values[:k], indices[:k]))


@pytest.mark.parametrize("dtype", sweep(["?", "u1", ">i2", "i4", "u4", "i8", "u8"], ">i2"))
def test_the_ends_of_the_range(dtype):
    ends = [0, 1] if dtype == "?" else [np.iinfo(dtype).min, 1, np.iinfo(dtype).max]
    a = np.random.default_rng(0).choice(np.array(ends, dtype), (3, 5000)).astype(dtype)
    for mode in ("largest", "smallest"):
        for k in (2, 4999):
            check(gl.top_k(a, k, mode=mode), by_sorting(a, k, 1, mode))


@settings(max_examples=examples(60, 400))
@given(data=st.data())
def test_any_shape_axis_source_and_mask(data):
    draw = data.draw
    shape = draw(st.sampled_from([(1,), (70,), (9, 700), (700, 9), (1, 33), (4, 30, 5), (70, 70)]))
    rng, axis = np.random.default_rng(1), draw(st.sampled_from([None, *range(len(shape))]))
    a = rng.integers(0, 30, shape).astype(">f4")
    keep = rng.random(shape) < 0.8 if draw(st.booleans()) else np.True_
    k = draw(st.integers(0, int(np.broadcast_to(keep, shape).sum(axis).min())))
    sources = [np.asarray, np.asfortranarray, gl.stack, scattered, lambda x: gl.lazy(x + 1) - 1]
    mode = draw(st.sampled_from(["largest", "smallest"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(best, "_BOX_ELEMENTS", 500)
        where = keep if keep.shape else True
        got = gl.top_k(draw(st.sampled_from(sources))(a), k, axis, mode=mode, where=where)
        check(got, by_sorting(a, k, axis, mode, keep))


def test_a_repeated_call_reads_its_own_array():
    a = values_in("random", (2, 4, 99)).astype("f4")
    for each in (*a, *a):
        check(gl.top_k(each, 3), by_sorting(each, 3, 1, "largest"))


def test_nothing_outside_is_touched():
    a = guarded(4096).view("f4")
    a[:] = np.arange(1024)
    for length in (1, 15, 17, 1024):
        assert gl.top_k(a[-length:], 1).values == 1023
        assert gl.top_k(a[:length], length, mode="smallest").values[-1] == length - 1


def test_the_input_is_not_copied():
    a = np.ones(1 << 23, ">f4")
    assert peak_memory(lambda: gl.top_k(a, 100)) < 1 << 20


def test_by_the_name_of_a_dimension():
    a = library("xarray").DataArray([[1, 5, 3], [9, 2, 4]], {"y": [10, 20], "x": [1, 2, 3]})
    values, indices = gl.top_k(a, 2, "x")
    assert values.dims == ("y", "x") and [*values.coords] == ["y"]
    assert indices.values.tolist() == [[1, 2], [0, 2]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gl.top_k(a, 4), ValueError, "k is 4, but the axis has 3"),
        (lambda a: gl.top_k(a, -1), ValueError, "k must be at least 0"),
        (lambda a: gl.top_k(a, 1.0), TypeError, "k must be an integer"),
        (lambda a: gl.top_k(a, 1, mode="max"), ValueError, "mode must be"),
        (lambda a: gl.top_k(a, 1, (0,)), TypeError, "one axis"),
        (lambda a: gl.top_k(a[0], 1), ValueError, "not a scalar"),
        (lambda a: gl.top_k(a * 1j, 1), TypeError, "no order"),
        (lambda a: gl.top_k(np.ma.masked_less(a, 2), 2), ValueError, "fewer than k"),
        (lambda a: gl.rolling(gl.top_k, a, 1, window=2), TypeError, "top_k is not offered"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(np.arange(3.0))
