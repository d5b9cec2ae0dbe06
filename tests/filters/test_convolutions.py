"""`convolve` and `gaussian_filter`, against weighing each window of a padded copy."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.traversals.filters import running
from support.depth import examples
from support.memory import guarded, peak_memory
from support.patches import MODES, SOURCES, windows_of

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)


def expected(a, weights, axes, mode, cval=0, keep=True):
    """And the sum of the terms' sizes. What is NaN is made up for."""
    odd = np.pad(weights, [(0, 1 - n % 2) for n in weights.shape])
    flat = np.flip(odd).transpose(np.argsort(axes)).ravel()
    windows = windows_of(a, dict(zip(axes, odd.shape, strict=True)), mode, cval, keep=keep)
    with np.errstate(all="ignore"):
        scale = np.where(np.isnan(windows).any(-1), flat.sum() / (~np.isnan(windows) @ flat), 1)
        return np.nan_to_num(windows) @ flat * scale, np.nan_to_num(abs(windows)) @ abs(
            flat
        ) * scale


def gaussian(sigma, truncate=4):
    radius = int(truncate * sigma + 0.5)
    weights = (
        np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2)) if sigma else np.ones(1)
    )
    return weights / weights.sum()


@settings(max_examples=examples(80, 500))
@given(data=st.data())
def test_any_rank_axes_mode_source_and_box(data):
    draw = data.draw
    shape = draw(st.sampled_from([(1,), (2,), (700,), (9, 300), (70, 3), (5, 6, 7), (2, 1, 40)]))
    axes = draw(st.permutations(range(len(shape))))[: draw(st.integers(1, len(shape)))]
    own, skipna = np.random.default_rng(1), draw(st.booleans())
    a = np.where(own.random(shape) < 0.1 * skipna, np.nan, own.integers(0, 99, shape)).astype("f4")
    keep = own.random(shape) < 0.8 if draw(st.booleans()) else True
    mode, source = draw(st.sampled_from([*MODES])), SOURCES[draw(st.sampled_from([*SOURCES]))](a)
    if draw(st.booleans()):
        weights = own.random(
            [draw(st.sampled_from([1, 2, 3, 6, 17][: 6 - len(axes)])) for _ in axes]
        )
        function, given = gl.convolve, weights
    else:
        function, given = gl.gaussian_filter, [draw(st.sampled_from([0, 0.4, 1.3])) for _ in axes]
        weights = np.prod(np.broadcast_arrays(*np.ix_(*map(gaussian, given))), 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "TABLES_BYTES", draw(st.sampled_from([1 << 10, 1 << 19])))
        got = function(source, given, tuple(axes), mode=mode, cval=7, skipna=skipna, where=keep)
        (got,) = da.compute(got)
    assert got.dtype == "f4"
    assert_allclose(got, expected(a, weights, axes, mode, 7, keep)[0], 2e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("taps", [16, 129, 50_001])
def test_the_error_does_not_grow_with_the_taps(taps, dtype):
    """Equal terms all round the same way."""
    a, weight = np.full(60_000, 1.1, dtype), np.dtype(dtype).type(0.1)
    got = gl.convolve(a, np.full(taps, weight))
    assert_allclose(got, np.longdouble(a[0]) * weight * taps, 8 * np.finfo(dtype).eps)


def test_long_enough_for_threads():
    a, weights = rng.integers(-999, 999, (500, 1300)).astype(">i2"), rng.standard_normal((3, 4))
    want, sizes = expected(a, weights, (0, 1), "reflect")
    assert (abs(gl.convolve(a, weights) - want) <= 32 * 2**-23 * sizes).all()


def test_result_types():
    for kind, result in {"?": "f4", "u1": "f4", "f2": "f4", "i4": "f8", "c8": "c8"}.items():
        assert_array_equal(
            gl.convolve(np.ones(3, kind), [0.25, 0.25]), np.full(3, 0.5, result), strict=True
        )
    a, out = np.float32([1, 2**-30]), np.empty(2, ">f8")
    assert gl.convolve(a, [1, 1], dtype="f8")[0] == gl.convolve(a, [1, 1], out=out)[0] == 1 + 2**-30
    assert gl.convolve(a, [1], dtype="f2").dtype == "f2"
    assert gl.convolve(np.float32([1e30]), [1e-60]) == np.float32(1e-30)


def test_complex_values():
    a = np.array([1 + 2j, complex(5, np.nan), 3j])
    got = gl.convolve(a, [1, 1, 1], mode="constant", cval=1j, skipna=True)
    assert_allclose(got, [1.5 + 4.5j, 1.5 + 7.5j, 6j])


def test_nan_and_infinity_reach_only_where_a_weight_does():
    a = np.zeros(300)
    a[150] = np.inf
    assert np.flatnonzero(gl.convolve(a, [1, 0, 1])).tolist() == [149, 151]
    assert (gl.convolve(a, np.ones(299))[1:] == np.inf).all()
    assert np.isnan(gl.convolve([np.nan] * 4 + [1], [1, 1, 1], skipna=True)).tolist() == [
        1,
        1,
        1,
        0,
        0,
    ]
    assert not gl.convolve(a, [0, 0]).any()


def test_a_repeated_call_sees_new_weights():
    a, weights, sigma = np.arange(5.0), np.array([0.0, 1, 0]), np.array([0.0])
    for scale in (1, 1, 2, 2):
        weights[1] = scale
        assert_array_equal(gl.convolve(a, weights), scale * a)
    assert_array_equal(gl.gaussian_filter(a, sigma), a)
    sigma[0] = 1
    assert_array_equal(gl.gaussian_filter(a, sigma), gl.gaussian_filter(a, 1))


@pytest.mark.parametrize("mode", MODES)
def test_nothing_outside_is_touched(mode):
    a, out = (guarded(4096).view("f4").reshape(16, 64) for _ in range(2))
    a[...] = rng.random(a.shape)
    for weights in (rng.random((3, 3)), rng.random((70, 4))):
        gl.convolve(a, weights, mode=mode, out=out)
        assert_allclose(out, expected(a, weights, (0, 1), mode)[0], 2e-6)


def test_no_temporary_is_as_large_as_the_input():
    a, out = np.ones((3000, 3000), ">i2"), np.empty((3000, 3000), "f4")
    assert peak_memory(lambda: gl.gaussian_filter(a, 3, out=out)) < gl.get_num_threads() << 20
    assert peak_memory(lambda: gl.gaussian_filter(a[:40, :40], 1e4)) < 8 << 20


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda a: gl.convolve(a, np.ones((2, 2, 2))),
            ValueError,
            r"weights has the shape \(2, 2, 2\), but",
        ),
        (lambda a: gl.convolve(a, [1], (0, 1)), ValueError, "so axis must name as many"),
        (lambda a: gl.convolve(a, 1), ValueError, "weights must be an array"),
        (lambda a: gl.convolve(a, []), ValueError, "weights must be an array"),
        (lambda a: gl.convolve(a, [np.nan]), ValueError, "finite"),
        (lambda a: gl.convolve(a, [1j]), TypeError, "weights must be real"),
        (lambda a: gl.convolve(a, [1], mode="same"), ValueError, 'write mode="constant"'),
        (lambda a: gl.convolve(a, [0.1, 0.2, -0.3], mode=None), ValueError, "sum to zero"),
        (lambda a: gl.convolve(a, [1], mode="constant", cval=256), ValueError, "cannot hold"),
        (lambda a: gl.convolve(a, [1], out=a), TypeError, "np.rint for integers"),
        (lambda a: gl.convolve(a, [1], out=np.empty(5)), ValueError, "out has shape"),
        (lambda a: gl.gaussian_filter(a, -1), ValueError, "sigma must be 0 or more"),
        (lambda a: gl.gaussian_filter(a, [1]), ValueError, r"sigma is \[1\], so axis"),
        (lambda a: gl.gaussian_filter(a, 1e300), ValueError, r"truncate \* sigma may be"),
        (lambda a: gl.gaussian_filter(a, 1, truncate=-1), ValueError, "truncate must be"),
        (lambda a: gl.rolling(gl.convolve, a, [1], window=2), TypeError, "not offered"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((4, 5), "u1"))
