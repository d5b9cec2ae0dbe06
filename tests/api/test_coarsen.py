"""coarsen, against a loop over the blocks."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.traversals import blocks
from support.chunks import scattered
from support.depth import examples, library, sweep
from support.memory import peak_memory

pytestmark = pytest.mark.filterwarnings("error")
FILL = -7


def expected(op, a, keep, sides, least):
    """`sides` has one for each axis that has blocks."""
    every = [sides.get(n, 1) for n in range(a.ndim)]
    extents = [x if n in sides else 1 for n, x in enumerate(a.shape)]
    numbers = np.broadcast_to(np.arange(np.prod(extents)).reshape(extents), a.shape)
    results = np.empty([-(-n // side) for n, side in zip(a.shape, every, strict=True)])
    for at in np.ndindex(results.shape):
        box = tuple(slice(n * side, (n + 1) * side) for n, side in zip(at, every, strict=True))
        used = keep[box] & ~np.isnan(a[box])
        if used.sum() < max(least, op != "nansum"):
            results[at] = FILL
        else:
            found = getattr(np, op)(a[box][used].astype("f8"))
            results[at] = numbers[box][used][found] if op == "nanargmax" else found
    return results


@pytest.mark.parametrize("op", sweep(["nansum", "nanargmax", "nanmedian"], "nansum"))
@settings(max_examples=examples(30, 200))
@given(data=st.data())
def test_any_rank_axes_source_and_mask(op, data):
    draw = data.draw
    shape = draw(st.sampled_from([(1,), (300,), (9, 70), (70, 9), (5, 6, 7), (2, 1, 40)]))
    axes = draw(st.permutations(range(len(shape))))[: draw(st.integers(1, len(shape)))]
    sides = {n: draw(st.sampled_from([1, 2, 3, 8, 35, 10**30])) for n in axes}
    rng = np.random.default_rng(0)
    a = np.where(rng.random(shape) < 0.1, np.nan, rng.permutation(np.prod(shape)).reshape(shape))
    a, least = a.astype(">f4"), draw(st.sampled_from([0, 2]))
    where = rng.random(shape) < 0.8 if draw(st.booleans()) else True
    source = draw(st.sampled_from([np.asarray, gl.stack, scattered, lambda x: -gl.lazy(-x)]))(a)
    options = {"window": (*sides.values(),), "axis": (*sides,), "where": where, "min_count": least}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BATCH_ELEMENTS", draw(st.sampled_from([10, 10**6])))
        (got,) = da.compute(gl.coarsen(getattr(gl, op), source, fill_value=FILL, **options))
    assert_allclose(got, expected(op, a, np.broadcast_to(where, shape), sides, least), 1e-6)


def test_long_enough_for_threads_and_batches():
    a = np.random.default_rng(0).integers(0, 4000, (2001, 3002)).astype(">u2")
    padded = np.pad(a.astype("u8"), [(0, 1), (0, 1)])
    assert_array_equal(
        gl.coarsen(gl.sum, a, window=(2, 3)), padded.reshape(1001, 2, 1001, 3).sum((1, 3))
    )
    a, out = np.ones(1 << 23, "f4"), np.empty(1 << 22, "f4")
    for op in (gl.mean, gl.median):
        assert peak_memory(lambda op=op: gl.coarsen(op, a, window=2, out=out)) < 8 << 20
        assert (out == 1).all()


def test_the_default_axes_are_the_last():
    a = np.arange(24).reshape(2, 3, 4)
    assert gl.coarsen(gl.max, a, window=4).shape == (2, 3, 1)
    assert gl.coarsen(gl.max, a, window=[3, 2]).tolist() == [[[9, 11]], [[21, 23]]]
    assert gl.coarsen(gl.max, a, window=2, axis=(0, 2)).shape == (1, 3, 2)
    assert gl.coarsen(gl.quantile, a, [0, 1], window=3).shape == (2, 2, 3, 2)
    assert gl.coarsen(gl.mean, a[:0], window=(2, 2, 2)).shape == (0, 2, 2)


def test_two_arguments_and_packed_formats():
    a = np.arange(128.0).reshape(2, 64)
    got = gl.coarsen(gl.average, a, weights=a[0] + 1 + 0 * a, window=(2, 32))
    assert_allclose(got[0], [np.average(x, weights=x[:1] + 1 + 0 * x) for x in np.split(a, 2, 1)])
    rows = gl.Buffer.copy_of(a, "q8_0")
    want = gl.astype(rows, "f4")[:, :63].reshape(2, 21, 3).max(2)
    assert_array_equal(gl.coarsen(gl.max, rows, window=3)[:, :21], want)


def test_by_names():
    a = library("xarray").DataArray(np.ones((4, 6)), {"y": range(4), "x": range(6)})
    got = gl.coarsen(gl.sum, a, window=4, axis="x")
    assert got.dims == ("y", "x") and [*got.coords] == ["y"] and got[0].values.tolist() == [4, 2]


def test_an_error_leaves_out_as_it_was():
    a, out = np.arange(7), np.full(4, 9)
    for op in (gl.max, gl.median):
        with pytest.raises(ValueError, match="fill_value"):
            gl.coarsen(op, a, window=2, min_count=2, out=gl.Buffer.wrap(out, "i8"))
    assert (out == 9).all()
    a = np.arange(8.0)
    assert gl.coarsen(gl.sum, a, window=2, out=a[4:]).tolist() == [1, 5, 9, 13]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"window": 0}, ValueError, "window must be at least 1"),
        ({"window": (2, 0.5)}, TypeError, "window must be an integer"),
        ({"window": ()}, ValueError, "window is"),
        ({"window": (2, 2, 2)}, ValueError, "has only 2 axes"),
        ({"window": (2, 2), "axis": 0}, ValueError, "axis must name as many"),
        ({"window": (2, 2), "axis": (0, 0)}, ValueError, "repeated axis"),
        ({"window": 2, "keepdims": True}, TypeError, "takes no keepdims"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        gl.coarsen(gl.mean, np.ones((4, 4)), **options)
