"""Order statistics by groups, in windows and running, against a loop over the parts."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.traversals import windows
from support.chunks import scattered
from support.depth import examples

pytestmark = pytest.mark.filterwarnings("error")
FILL = -7


def expected(op, a, keep, members, least):
    """Along the first axis."""

    def one(line, kept):
        x = line[kept].astype("f8")
        x = x[~np.isnan(x)] if op.startswith("nan") else x
        return np.quantile(x, 0.3) if len(x) >= max(least, 1) else FILL

    lines = zip(a.reshape(len(a), -1).T, keep.reshape(len(a), -1).T, strict=True)
    found = [[one(x[n], kept[n]) for n in members] for x, kept in lines]
    return np.transpose(found).reshape(len(members), *a.shape[1:])


@pytest.mark.parametrize("form", ["grouped", "rolling", "cumulative"])
@settings(max_examples=examples(40, 200))
@given(data=st.data())
def test_any_shape_axis_mask_and_batch(form, data):
    draw = data.draw
    shape = draw(st.lists(st.sampled_from([1, 2, 7, 40]), min_size=1, max_size=3))[:3]
    shape[2:] = [min(n, 2) for n in shape[2:]]
    rng, axis = np.random.default_rng(sum(shape)), draw(st.integers(0, len(shape) - 1))
    op, least = draw(st.sampled_from(["quantile", "nanquantile"])), draw(st.sampled_from([0, 3]))
    a = np.where(rng.random(shape) < 0.05, np.nan, rng.integers(0, 50, shape)).astype(">f4")
    where = rng.random(shape) < 0.8 if draw(st.booleans()) else True
    source = draw(st.sampled_from([np.asarray, gl.stack, scattered]))(a)
    numbers, options = np.arange(shape[axis]), {}
    if form == "grouped":
        options = {"by": rng.integers(-1, 4, len(numbers)), "size": 5}
        members = [numbers[options["by"] == n] for n in range(5)]
    elif form == "rolling":
        window, center = draw(st.integers(1, 90)), draw(st.booleans())
        options, ends = (
            {"window": window, "center": center},
            numbers + 1 + center * (window - 1) // 2,
        )
        members = [numbers[max(end - window, 0) : end] for end in ends]
    else:
        members = [numbers[: n + 1] for n in numbers]
    options |= {"axis": axis, "where": where, "min_count": least, "fill_value": FILL}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "BATCH_ELEMENTS", draw(st.sampled_from([16, 1000])))
        (got,) = da.compute(getattr(gl, form)(getattr(gl, op), source, 0.3, **options))
    moved = (np.moveaxis(np.broadcast_to(x, shape), axis, 0) for x in (a, where))
    assert_allclose(np.moveaxis(got, axis, 0), expected(op, *moved, members, least), 1e-6)


def test_groups_over_several_axes_with_several_quantiles():
    rng = np.random.default_rng(0)
    a, by = rng.random((5, 3, 6)), rng.integers(0, 3, (5, 6))
    want = np.stack([np.quantile(a.swapaxes(1, 2)[by == n], [0, 0.4], 0) for n in range(3)], 1)
    for source in (a, scattered(a)):
        assert_allclose(gl.grouped(gl.quantile, source, [0, 0.4], by=by, axis=(2, 0)), want)
        kept = gl.grouped(gl.quantile, source, [0, 0.4], by=by, axis=(0, 2), keepdims=True)
        assert kept.shape == (2, 3, 3, 1)


def test_a_missing_result():
    a, by = np.array([5, 1, 9], "i2"), [0, 0, 2]
    assert_array_equal(gl.grouped(gl.median, a, by=by), [3, np.nan, 9])
    picked = gl.grouped(gl.quantile, a, 1, by=by, method="lower", fill_value=-1)
    assert_array_equal(picked, np.array([5, -1, 9], "i2"), strict=True)
    clipped = gl.grouped(gl.sigma_clipped_stats, a, by=by, min_count=2)
    assert_array_equal([clipped.mean, clipped.count], [[3, np.nan, np.nan], [2, 0, 1]])
    out = np.full(3, 7)
    for options in ({"method": "lower"}, {"out": out}):
        with pytest.raises(ValueError, match="pass a fill_value"):
            gl.grouped(gl.quantile, a, 1, by=by, **options)
    with pytest.raises(ValueError, match="every label must be below 2"):
        gl.grouped(gl.median, a, by=by, size=2, out=out[:2])
    assert (out == 7).all()


def test_no_elements():
    for shape in ((0, 3), (3, 0)):
        assert gl.rolling(gl.median, np.ones(shape), window=2).shape == shape
        assert gl.cumulative(gl.median, np.ones(shape)).shape == shape
    assert np.isnan(gl.grouped(gl.median, np.ones((0, 3)), by=[], axis=0, size=2)).sum() == 6
