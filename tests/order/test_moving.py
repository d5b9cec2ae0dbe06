"""Moving and running quantiles, by both routes, against sorting each window."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.runtime import plans
from genlib.traversals import windows
from genlib.traversals.order import moving
from support.depth import sweep
from support.memory import guarded, peak_memory
from support.ordering import METHODS, ORDERS, values_in

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["short", "long"])
def route(request, monkeypatch):
    monkeypatch.setattr(moving, "_SHORT_ROWS", 10**9 if request.param == "short" else 0)
    plans.forget()
    yield
    plans.forget()


def by_sorting(a, window, q, center=False, keep=True):
    """The lower element at `q` of the way through each window along the last axis, skipping NaN."""
    ahead = (window - 1) // 2 * center
    widths = [(0, 0)] * (a.ndim - 1) + [(window - 1 - ahead, ahead)]
    padded = np.pad(np.where(keep, a, np.nan), widths, constant_values=np.nan)
    ordered = np.sort(sliding_window_view(padded, window, -1), -1)
    ranks = (((ordered == ordered).sum(-1, keepdims=True) - 1) * q).astype(int)
    return np.take_along_axis(ordered, np.maximum(ranks, 0), -1)[..., 0]


def lower(a, q, **options):
    return gl.rolling(gl.nanquantile, a, q, method="lower", **options)


@pytest.mark.parametrize("dtype", sweep(["f4", "f8"], "f4"))
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_of_values(order, dtype, route):
    with np.errstate(over="ignore"):
        a = values_in(order, (9001,)).astype(dtype)
    for window, center in ((1, False), (2, True), (17, True), (300, False)):
        got = lower(a, [0, 0.4, 1], window=window, center=center)
        assert_array_equal(got, [by_sorting(a, window, q, center) for q in (0, 0.4, 1)])


@pytest.mark.parametrize("shape", [(150_001,), (3, 70_001), (37, 2100), (2100, 37), (5, 70, 3)])
def test_lines_strands_and_tiles(shape, route):
    a = values_in("some NaN", shape).astype("f4")
    keep = np.random.default_rng(1).random(shape) < 0.8
    for axis in range(a.ndim):
        for where in (True, keep, keep[(0,) * (a.ndim - 1)]):
            moved = (np.moveaxis(np.broadcast_to(x, shape), axis, -1) for x in (a, where))
            want = by_sorting(next(moved), 12, 0.7, True, next(moved))
            got = lower(a, 0.7, window=12, center=True, axis=axis, where=where)
            assert_array_equal(np.moveaxis(got, axis, -1), want)
    assert_array_equal(lower(a[::-1], 0.5, window=5), by_sorting(a[::-1], 5, 0.5))


@pytest.mark.parametrize("method", sweep(METHODS, "linear", "hazen", "nearest"))
def test_every_method_gives_the_bits_of_a_plain_call(method, route):
    a = values_in("some NaN", (400,)).astype("f4")
    for op, q in ((gl.nanquantile, [0.1, 0.5]), (gl.nanpercentile, [10, 99.9])):
        want = op(sliding_window_view(a, 31), q, axis=1, method=method)
        assert_array_equal(
            gl.rolling(op, a, q, window=31, method=method)[:, 30:], want, strict=True
        )


@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "i4", "i8", "u8", "f2"], ">i2"))
def test_other_types_in_pieces(dtype, route, monkeypatch):
    monkeypatch.setattr(windows, "BATCH_ELEMENTS", 1000)
    a = np.random.default_rng(0).integers(0, 200, (7, 5000)).astype(dtype)
    got = lower(a, 0.3, window=40, center=True)
    assert_array_equal(
        got, by_sorting(a.astype("f8"), 40, 0.3, True).astype(got.dtype), strict=True
    )
    medians = gl.rolling(gl.median, gl.stack(list(a)), window=4, axis=0)
    assert_allclose(medians[3:], np.median(sliding_window_view(a.astype("f8"), 4, 0), -1), 1e-3)


def test_running_and_very_long_windows():
    a = np.random.default_rng(0).random(300_000, "f4")
    running, wide = gl.cumulative(gl.median, a), gl.rolling(gl.median, a, window=70_001)
    for n in (0, 1, 15, 4096, 69_999, 70_000, 210_003, 280_004, 299_999):
        assert running[n] == pytest.approx(np.median(a[: n + 1]), 1e-7)
        assert wide[n] == pytest.approx(np.median(a[max(n - 70_000, 0) : n + 1]), 1e-7)


def test_missing_results_and_nan(route):
    a, nan = np.array([4, 1, np.nan, 9, 3, 7], "f4"), np.nan
    assert_array_equal(gl.rolling(gl.median, a, window=3), [4, 2.5, nan, nan, nan, 7])
    got = gl.rolling(gl.median, a, window=3, min_count=2, fill_value=-1)
    assert_array_equal(got, [-1, 2.5, nan, nan, nan, 7])
    got = gl.rolling(gl.nanmedian, a, window=3, min_count=3, fill_value=-1)
    assert_array_equal(got, [-1] * 5 + [7])
    out = np.full(40, 5, "i4")
    with pytest.raises(ValueError, match="pass a fill_value"):
        lower(np.arange(40, dtype="i4"), 0.5, window=3, min_count=2, out=out)
    assert (out == 5).all()


def test_in_place(route):
    a = values_in("random", (5000,)).astype("f4")
    want = by_sorting(a, 9, 0.5)
    assert_array_equal(lower(a, 0.5, window=9, out=a), want)


@pytest.mark.parametrize("shape", [(1024,), (32, 32), (1, 1024), (512, 2)])
def test_nothing_outside_is_touched(shape, route):
    a, out = (guarded(4096).view("f4").reshape(shape) for _ in range(2))
    keep = guarded(4096)[-1024:].view(bool).reshape(shape)
    a[...], keep[...] = values_in("random", shape), True
    for axis in range(a.ndim):
        for window in (3, 40, 5000):
            lower(a, 1, window=window, center=True, axis=axis, where=keep, out=out)
            assert_array_equal(out, gl.rolling(gl.max, a, window=window, center=True, axis=axis))


def test_memory_does_not_grow_with_the_input():
    a, out = np.ones(1 << 24, ">i2"), np.empty(1 << 24, "f4")
    assert peak_memory(lambda: gl.rolling(gl.median, a, window=9, dtype="f4", out=out)) < 12 << 20


def test_a_result_type_can_be_chosen():
    a = np.array([-3, -2, 100, 7], "i1")
    assert_array_equal(
        gl.rolling(gl.median, a, window=2, dtype="i1"), np.int8([-3, -2, 49, 53]), strict=True
    )
    assert gl.median(np.array([2**63 - 1, 2**63 - 2, 2**63 - 3]), dtype="i8") == 2**63 - 2
    assert_array_equal(
        gl.quantile(a, [1], method="lower", dtype="f2"), np.float16([100]), strict=True
    )
    assert gl.median(np.float32([1, 1 + 2**-23]), dtype="f8") == 1 + 2**-24
    for values, dtype in ((a, "u1"), (a / 2, "i8"), (a, "c8"), (a, "bfloat16")):
        with pytest.raises(TypeError, match="dtype="):
            gl.median(values, dtype=dtype)
