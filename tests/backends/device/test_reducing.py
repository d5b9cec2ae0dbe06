import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genlib as gl
from support.depth import examples, sweep
from support.devices import Foreign, fetch, needs_device
from support.formats import NAMES, orders, stored
from support.layouts import lay_out, strided_views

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


def test_many_blocks_and_slabs_of_results(monkeypatch):
    monkeypatch.setattr("genlib.backends.cuda.device_folds._STEPS", 2)
    monkeypatch.setattr("genlib.backends.cuda.device_folds._MAX_RESULTS", 2)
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
