import dataclasses
import math
import statistics
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from support import reference
from support.depth import examples, sweep
from support.devices import Foreign, fetch, needs_device, needs_hardware
from support.formats import NAMES, orders, stored
from support.layouts import lay_out, strided_views
from support.offered import offered

pytestmark = [
    needs_device,
    pytest.mark.filterwarnings("ignore:(overflow|invalid value|divide by zero):RuntimeWarning"),
]
OPS = (gl.sum, gl.mean, gl.min, gl.max)


def small(shape):
    """Every format holds these, and their sums are exact in any order."""
    return np.random.default_rng(0).integers(-8, 9, shape)


def check(op, host, axis=None, **options):
    got, want = op(Foreign(host), axis, **options), op(host, axis, **options)
    got = fetch(got) if np.ndim(want) else got
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", sweep(NAMES, "int24"))
def test_every_format(name):
    host = stored(small((3, 11)), orders(name)[-1] + name)
    for op in OPS[: 2 if "complex" in name else 4]:
        for axis in (None, 0):
            check(op, host, axis)


@settings(max_examples=examples(2, 20))
@given(strided_views(), st.sampled_from(["i1", ">i2", "f4"]), st.sampled_from(OPS), st.data())
def test_any_layout_and_axes(layout, dtype, op, data):
    host = lay_out(small, dtype, layout)
    axes = st.lists(st.integers(0, host.ndim - 1), unique=True).map(tuple) if host.ndim else None
    check(op, host, data.draw(axes) if host.ndim else None, keepdims=data.draw(st.booleans()))


def test_many_blocks_and_slabs_of_results(tune):
    tune("fold_plans._TURNS", 1)
    tune("fold_plans._MAX_WORDS", 2)
    host = small((3, 1101)).astype("f4")
    for view, axis in ((host, None), (host, 1), (host[:, :1090], None), (host.T.copy(), 0))[
        examples(2, 0) :
    ]:
        check(gl.sum, view, axis)


def test_accuracy_and_repeatability():
    for dtype in ("f4", "f8"):
        host = np.full(3001, 0.1, dtype)
        host[0] = 2 / np.finfo(dtype).eps
        device = Foreign(host)
        assert gl.sum(device) == gl.sum(device) == host.dtype.type(math.fsum(host))
    check(gl.sum, np.array([3e38, 3e38, -3e38], "f4"))
    check(gl.mean, np.full(9, 2**63 - 1))
    check(gl.sum, np.full(9, 2**63 - 1))


@pytest.mark.parametrize("dtype", sweep(["f2", "f4", "f8"], "f4"))
def test_nan_infinity_and_zeros(dtype):
    rows = np.array([[1, np.nan, 2], [0, -0.0, 0], [-0.0, 0, -0.0], [np.inf, 1, -np.inf]], dtype)
    for op in OPS:
        check(op, rows, 1)
    assert np.signbit(fetch(gl.min(Foreign(rows), 1))[1:3]).all()
    assert not np.signbit(fetch(gl.max(Foreign(rows), 1))[1:3]).any()


def test_empty_input():
    nothing = np.empty((0, 3), "f4")
    check(gl.sum, nothing)
    check(gl.sum, nothing, 0)
    assert gl.max(Foreign(nothing), 1).shape == (0,)
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        assert np.isnan(gl.mean(Foreign(nothing)))
    with pytest.raises(ValueError, match="zero-size"):
        gl.min(Foreign(nothing))


def test_dtype_out_and_expressions():
    host = small((5, 6)).astype("i2")
    check(gl.sum, host, 0, dtype="f4")
    check(gl.mean, host.astype("f4"), dtype="f8")
    device, out = Foreign(host), Foreign(np.zeros(12, ">f8")[::2])
    assert gl.sum(device, 0, out=out) is out
    np.testing.assert_array_equal(fetch(out), host.sum(0))
    assert gl.sum((gl.lazy(device) - out) ** 2) == ((host - host.sum(0)) ** 2).sum()
    gl.max(device, 1, out=device.view(12, (5,), (2,)))
    np.testing.assert_array_equal(fetch(device)[1, :5], host.max(1))
    with pytest.raises(ValueError, match=r"out has shape \(6,\)"):
        gl.sum(device, 1, out=out)


def check_exactly(op, host, axis):
    """Against exact arithmetic, within the bounds that the CPU's kernels are held to."""
    got = getattr(gl, op)(Foreign(host), axis)
    got, values = got if axis is None else fetch(got), np.asarray(host)
    rows = [values.ravel()] if axis is None else np.moveaxis(values, axis, -1)
    assert got.dtype == reference.result_type(op, values.dtype.newbyteorder("="))
    for answer, row in zip(np.ravel(got).tolist(), rows, strict=True):
        reference.check_one(op, answer, list(enumerate(row.tolist())), got.dtype)


@pytest.mark.parametrize("op", reference.OPERATIONS)
def test_every_reduction(op):
    for number, name in enumerate(sweep(reference.formats_of(op), "int16", "float32")):
        host = stored(reference.draw(op, name, (1, 139)), orders(name)[-1] + name)
        check_exactly(op, host, (None, 1)[number % 2])


@pytest.mark.parametrize("op", ["argmin", "nanargmax"])
def test_indices_count_in_c_order_whatever_the_layout(op):
    host = (small((3, 4, 5)) // 6).astype("f4")  # with many ties
    host[1, 2, 3] = np.nan if op == "nanargmax" else 0
    for view in (host.T, host[::-1, :, ::-1], np.broadcast_to(host[:, :1], host.shape)):
        check_exactly(op, view, None)
        got = fetch(getattr(gl, op)(Foreign(view), (0, 2)))
        assert got.tolist() == [getattr(np, op)(view[:, n]) for n in range(view.shape[1])]


@pytest.mark.parametrize("dtype", sweep(["u1", "i2", "f2", "f4", "f8"], "u1", "f4"))
def test_the_first_of_tied_extremes_wins_within_a_block(dtype):
    host = (small(300) > 2).astype(dtype)
    rows = [host, host[::-1], np.where(np.arange(300) % 100 == 77, np.nan, host).astype(dtype)]
    for row in rows[: 2 + (dtype[0] == "f")]:
        assert (gl.argmax(Foreign(row)), gl.argmin(Foreign(row))) == (row.argmax(), row.argmin())


@needs_hardware
@pytest.mark.parametrize("op", ["sum", "var", "max", "argmax", "nanmean"])
@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "f2", "f4", "f8"], "u1", "f4"))
def test_arrays_that_fill_the_gpu(op, dtype):
    flat = np.random.default_rng(0).integers(0, 60, 3 * 1367 * 1024).astype(dtype)
    for shape, axis in ((-1, None), ((-1, 3), 0), ((-1, 3), 1), ((-1, 1367), 1), ((3, -1), 0)):
        host = flat.reshape(shape)
        got, want = getattr(gl, op)(Foreign(host), axis), getattr(np, op)(host.astype("f8"), axis)
        got = got if axis is None else fetch(got)
        bound = 8 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, bound and max(bound, 1e-10))


def test_variances_do_not_cancel_overflow_or_underflow():
    noise = np.random.default_rng(0).normal(size=41)
    for host in (
        (1e4 + noise).astype("f4"),
        1e15 + noise,
        np.append(1e9, noise),
        2**62 + small(41),
        (2**64 - 9 + small(41).astype(object)).astype("u8"),
        noise * 1e200,
        noise * 1e-200,
    ):
        got, want = gl.std(Foreign(host), ddof=1), statistics.stdev(host.tolist())
        assert abs(got - want) <= 2 * np.spacing(got)
    same = Foreign(np.full(9, 0.1))
    assert gl.var(same) == gl.var(gl.lazy(same) * 0.3) == 0


def test_alerts_follow_the_data_of_each_call():
    whole, holed = np.ones((2, 3), "f4"), np.array([[1, 2, 3], [np.nan] * 3], "f4")
    for op, message in ((gl.nanmean, "Mean of empty"), (gl.nanmax, "All-NaN"), (gl.nanvar, "<= 0")):
        for host in (whole, holed, whole):
            with warnings.catch_warnings(record=True, action="always") as caught:
                got = fetch(op(Foreign(host), 1))
            assert any(message in str(x.message) for x in caught) == (host is holed)
            assert np.isnan(got).tolist() == [False, host is holed]
    out = Foreign(np.full(2, 7))
    with pytest.raises(ValueError, match="All-NaN"):
        gl.nanargmax(Foreign(holed), 1, out=out)
    assert fetch(out).tolist() == [7, 7]
    assert gl.nanargmax(Foreign(whole), 1, out=out) is out and fetch(out).tolist() == [0, 0]


def test_an_alert_that_the_layout_decides_is_waited_for_once(monkeypatch):
    device, out = Foreign(np.arange(6.0).reshape(2, 3)), Foreign(np.zeros(2))
    for _ in range(2):
        assert fetch(gl.var(device, 1, ddof=1, out=out)).tolist() == [1, 1]
        with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
            gl.var(device, 1, ddof=3, out=out)
        monkeypatch.setattr("genlib.executors.cuda.device_driver.Queue.download", None)


def test_several_results():
    host = np.array([[2, np.nan, 4, 9], [-np.inf, 1, 1, 5]], ">f4")
    assert gl.minmax(Foreign(host[1])) == (-np.inf, 5)
    found = gl.stats(Foreign(host[0]), ddof=1)
    assert dataclasses.astuple(found) == (3, 1, 0, 2, 9, 15, 5, np.float32(13**0.5))
    found = gl.stats(gl.lazy(Foreign(host)) * 2, 1)
    assert [fetch(x).tolist() for x in (found.count, found.inf_count, found.max)] == [
        [3, 4],
        [0, 1],
        [18, 10],
    ]
    device = Foreign(np.array([[1, 9], [4, 2]], "i2"))
    outs = device.view(0, (2,), (2,)), Foreign(np.zeros(2, ">f8"))
    assert gl.minmax(device, 1, out=outs) is outs
    assert [fetch(x).tolist() for x in outs] == [[1, 2], [9, 4]]
    nothing = gl.stats(Foreign(np.empty((2, 0), "i2")), 1)
    assert np.isnan([fetch(nothing.min), fetch(nothing.max), fetch(nothing.std)]).all()


def test_weighted_means():
    host, weights = small((2, 3, 4)).astype(">i2"), np.arange(1, 9, dtype="f4").reshape(4, 2)
    got = fetch(gl.average(Foreign(host), (2, 0), gl.lazy(Foreign(weights)) * 2))
    np.testing.assert_array_equal(got, np.average(host, (2, 0), weights), strict=True)
    assert gl.average(Foreign(weights), weights=Foreign(weights)) == np.float32(204 / 36)
    with pytest.raises(ZeroDivisionError):
        gl.average(Foreign(weights), weights=Foreign(weights * 0))


@pytest.mark.parametrize(
    ("row", "op"),
    [("Reductions", gl.sum), ("Medians", gl.median), ("sigma_clipped", gl.sigma_clipped_stats)],
)
def test_what_the_docs_do_not_offer_is_refused_by_name(row, op):
    device = Foreign(np.ones(4, "f4"))
    calls = {
        "Axes": ("axes", lambda: op(device)),
        "Groups": ("groups", lambda: gl.grouped(op, device, by=[0, 0, 1, 1])),
        "Windows": ("windows", lambda: gl.rolling(op, device, window=2)),
        "Running": ("running results", lambda: gl.cumulative(op, device)),
    }
    for traversal, (words, call) in calls.items():
        if "CUDA" in offered(row, traversal):
            assert call() == 4
        else:
            with pytest.raises(TypeError, match=f"{op.__name__} over {words} has no GPU kernel"):
                call()


def test_pairs_and_order():
    x, y = (Foreign(np.array(row, "f4")) for row in ([1, 2, 3], [2, 4, 9]))
    assert gl.cov(x, y) == 3.5 and gl.vecdot(x, y) == 37
    assert offered("the order", "Axes") == {"host", "chunks", "dask"}
    with pytest.raises(TypeError, match="last, which depends on the order of the elements, has no"):
        gl.last(x)
