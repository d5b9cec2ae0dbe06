"""A repeated call takes a short cut, which must give what the long way would."""

import gc
import weakref

import numpy as np
import pytest

import genlib as gl
from genlib.api import public
from genlib.runtime import plans
from support.depth import full_only

A, B = np.arange(6.0), np.arange(6.0)[::-1].copy()
# Each is called on other arrays of the same layouts.
CALLS = {
    "sum": lambda a, b: gl.sum(a),
    "where": lambda a, b: gl.max(a, where=gl.lazy(b) > 2, initial=-1),
    "expression": lambda a, b: gl.sum(gl.lazy(a) * b + 1, 0),
    "average": lambda a, b: gl.average(a, weights=b),
    "stats": lambda a, b: gl.stats(a[:3]).mean,
    "grouped": lambda a, b: gl.grouped(gl.sum, a, by=(b > 1).astype(int), size=2),
    "rolling": lambda a, b: gl.rolling(gl.max, a, window=2),
    "cumsum": lambda a, b: gl.cumsum(a.reshape(2, 3)),
    "quantile": lambda a, b: gl.quantile(a[:3], [0.1, 1]),
    "clipping": lambda a, b: gl.sigma_clipped_stats(a[:3]).mean,
    "histogram": lambda a, b: gl.histogram(a[:3], 4, (0, 8))[0],
    "bincount": lambda a, b: gl.bincount(a[1:5].astype(int) % 4),
    "astype": lambda a, b: np.asarray(gl.astype(a, "uint12p")),
    "decode": lambda a, b: gl.decode(a.tobytes(), "f8", to="f4"),
    "encode": lambda a, b: gl.encode(a, ">int24"),
    "byteswap": lambda a, b: gl.byteswap(a.reshape(2, 3).T),
    "out": lambda a, b: gl.sum(a.reshape(2, 3), 0, out=np.empty(3)),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_short_cut_is_taken_and_reads_the_new_arrays(name, monkeypatch):
    want = CALLS[name](B, A)
    CALLS[name](A, B)
    monkeypatch.setattr(public, "run", None)
    np.testing.assert_array_equal(CALLS[name](B.copy(), A.copy()), want, strict=True)


def test_what_depends_on_values_is_not_frozen():
    for a in (A, A * 3):
        assert gl.histogram(a, 2)[1][-1] == a.max() == len(gl.bincount(a.astype(int))) - 1
        assert gl.quantile(A, a / 15)[-1] == pytest.approx(a[-1] / 3)
        assert len(gl.grouped(gl.sum, A, by=a.astype(int))) == a.max() + 1
        assert gl.max(A, initial=a[-1, ...]) == a[-1]


def test_arguments_that_were_one_array_may_differ_next_time():
    e = gl.lazy(A)
    assert (gl.average(A, weights=A), gl.sum(e, where=e > 3)) == (55 / 15, 9)
    assert (gl.average(A, weights=B), gl.sum(e, where=gl.lazy(B) > 3)) == (20 / 15, 1)


def test_options_that_are_equal_may_differ():
    low = np.full(2, -1.0)
    assert [np.signbit(gl.max(low, initial=x)) for x in (0.0, -0.0)] == [False, True]
    gl.sum(A.reshape(2, 3), 1)
    for axis in (True, 1.0):
        with pytest.raises(TypeError, match="sum: an axis must be an integer"):
            gl.sum(A.reshape(2, 3), axis)


@full_only
@pytest.mark.parametrize("name", CALLS)
def test_no_argument_is_kept_alive(name):
    a, b = np.arange(60.0)[::10].copy(), B.copy()
    plans._plans.clear()
    CALLS[name](a, b)
    watched = [weakref.ref(a), weakref.ref(b)]
    del a, b
    gc.collect()
    assert [each() for each in watched] == [None, None]
