import itertools
import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from support import formats
from support.depth import examples, full_only, sweep
from support.formats import NAMES, REAL, SWEPT, stored
from support.layouts import lay_out, strided_views
from support.memory import peak_memory
from support.reference import OPERATIONS, check, draw, formats_of

LENGTHS = [*range(1, 36), 63, 64, 65, 97, 191, 193, 385, 1031]
FLOATS = [name for name in NAMES if formats.value_type(name).kind == "f"]
IEEE = [name for name in FLOATS if name != "ibm32"]
quiet = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", sweep(NAMES, *SWEPT, "complex64"))
@pytest.mark.parametrize("op", ["sum", "prod", "min", "max"])
def test_every_order_tail_length_and_alignment(op, name):
    if name not in formats_of(op):
        with pytest.raises(gl.UnsupportedDTypeError, match=f"{op} does not support {name}.*int8"):
            getattr(gl, op)(gl.Buffer.zeros(3, name))
        return
    for order in formats.orders(name):
        for length in LENGTHS:
            check(op, stored(draw(op, name, (length,), length), order + name, offset=length % 7))


@full_only
@pytest.mark.parametrize("name", SWEPT)
def test_every_operation_along_both_axes(name):
    for op, order in itertools.product(OPERATIONS, formats.orders(name)):
        if name in formats_of(op):
            a = stored(draw(op, name, (67, 70)), order + name, offset=1)
            for axis in (0, 1, None):
                check(op, a if axis is not None or "prod" not in op else a[:9], axis)


@full_only
@pytest.mark.parametrize(
    "name",
    sweep(["bool", "int8", "uint16", "float8_e5m2", "float16", "float32", "float64"], "int8"),
)
def test_blocks_of_extreme_values_do_not_overflow_their_counters(name):
    for end in formats.limits(name) if name != "float64" else (1e300,):
        a = stored(np.full(20_011, end), ">" + name)
        for op in ("mean", "count_nonzero", "argmax", "any", "all", "nanmean", "var"):
            check(op, a)


@quiet
@pytest.mark.parametrize("op", OPERATIONS)
@settings(max_examples=examples(12, 40))
@given(data=st.data(), layout=strided_views())
def test_any_format_shape_strides_and_axes(op, data, layout):
    name = data.draw(st.sampled_from([name for name in formats_of(op) if name in SWEPT]))
    dtype = data.draw(st.sampled_from("<>")) + name
    # "nanarg" operations raise on a row of NaN, which another test covers.
    a = lay_out(lambda shape: draw(op.replace("nanarg", "arg"), name, shape), dtype, layout)
    axes = (
        st.lists(st.integers(0, a.ndim - 1), unique=True, min_size=1).map(tuple)
        if a.ndim
        else st.none()
    )
    axis = data.draw(axes | st.none())
    if "prod" not in op or a.size < 500:
        check(op, a, axis)


@pytest.mark.parametrize("channels", range(2, 10))
@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "f4", "f8"], ">i2"))
def test_short_last_axis(dtype, channels):
    a = np.random.default_rng(0).integers(0, 200, (5003, channels)).astype(dtype)
    for axis in (0, 1):
        np.testing.assert_array_equal(gl.sum(a, axis), a.sum(axis, "f8"))
        np.testing.assert_array_equal(gl.argmax(a, axis), a.argmax(axis))


@pytest.mark.parametrize(
    "shape",
    sweep(
        [(3_000_017,), (1201, 2503), (1_000_003, 3), (3, 1_000_003), (5, 70_001, 9)], (1201, 2503)
    ),
)
def test_threads_change_no_bit(shape, threads):
    a = np.random.default_rng(0).standard_normal(shape)
    for view in (a, a.T):
        for axis in (None, 0, -1):
            answers = []
            for count, data in ((1, view), (3, view), (2, view.astype(">f8", order="K"))):
                threads(count)
                answers.append([f(data, axis).tobytes() for f in (gl.sum, gl.var, gl.argmin)])
            assert answers[0] == answers[1] == answers[2]
            np.testing.assert_allclose(gl.sum(view, axis), view.sum(axis), atol=1e-9)
            np.testing.assert_allclose(gl.var(view, axis), view.var(axis), rtol=1e-11)
            np.testing.assert_array_equal(gl.argmin(view, axis), view.argmin(axis))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_accuracy_holds_along_every_axis(dtype):
    eps = float(np.finfo(dtype).eps)
    # Every small term is lost against the large one that starts its block.
    hostile = np.full((3 << 19, 2), eps / 2, dtype)
    hostile[np.arange(len(hostile)) % 192 < 16] = 1
    for a in (np.full((3 << 19, 2), 0.1, dtype), hostile):
        exact = math.fsum(a[:, 0].tolist())
        for got in (gl.sum(a, 0)[0], gl.sum(a[:, 0].copy()), gl.nansum(a.T, 1)[1], gl.sum(a) / 2):
            assert abs(float(got) - exact) <= 8 * eps * exact
    wide = np.full((200_000, 70), 0.1, dtype)
    assert abs(float(gl.sum(wide, 0)[69]) / 200_000 / float(wide[0, 0]) - 1) <= 8 * eps


@pytest.mark.parametrize("dtype", formats.in_both_orders(sweep(IEEE, "float32")))
def test_nan_infinity_and_signed_zero_at_every_position(dtype):
    has_infinity = "e4m3fn" not in dtype
    for length, axis in ((2, 1), (131, 1), (70, 0)):

        def placed(fill, value, length=length, axis=axis):
            a = np.where(np.eye(length, dtype=bool), value, fill)
            return stored(a, dtype), axis

        for fill, value in ((0.0, -0.0), (-0.0, 0.0)):
            for low, high in ((gl.min, gl.max), (gl.nanmin, gl.nanmax)):
                assert np.signbit(low(*placed(fill, value))).all()
                assert not np.signbit(high(*placed(fill, value))).any()
            assert not gl.argmax(*placed(fill, value)).any()
        for nan in (math.nan, -math.nan):
            for fill in (-2.0, 2.0):
                a = placed(fill, nan)
                assert np.isnan([f(*a) for f in (gl.min, gl.max, gl.sum, gl.prod, gl.var)]).all()
                assert gl.argmin(*a).tolist() == gl.argmax(*a).tolist() == list(range(length))
                assert (gl.nanmax(*a) == fill).all() and (gl.nanmin(*a) == fill).all()
            assert np.signbit(gl.nanmax(*placed(nan, -0.0))).all()
            assert not np.signbit(gl.nanmin(*placed(nan, 0.0))).any()
        if has_infinity:
            assert (gl.sum(*placed(1, math.inf)) == math.inf).all()
            assert (gl.nanmean(*placed(1, -math.inf)) == -math.inf).all()
            assert np.isnan(gl.sum(*placed(-math.inf, math.inf))).all()
            assert (gl.max(*placed(-math.inf, math.inf)) == math.inf).all()
            assert np.isnan(gl.var(*placed(1, math.inf))).all()
            assert gl.nanargmax(*placed(math.nan, -math.inf)).tolist() == list(range(length))


def test_nothing_overflows_on_the_way():
    assert gl.sum(np.repeat(np.array([2.0**127, -(2.0**127)], "f4"), 512)) == 0
    assert gl.mean(np.full(1000, 3e38, "f4")) == np.float32(3e38)
    assert gl.prod(np.tile([2.0**1000, 2.0**-1000], 500)) == 1
    assert gl.prod(np.array([5e-324, 2.0**1000, 2.0**74])) == 1
    assert gl.prod(np.full(2, 2.0**-537)) == 5e-324
    assert [gl.prod(np.full(5000, x)) for x in (-1e300, 1e-300)] == [math.inf, 0]
    assert math.isnan(gl.prod([0, math.inf]))
    assert gl.mean(np.full(1000, 2**63 - 1)) == 2.0**63
    assert gl.mean(np.array([2**63 - 1, -(2**63), -2])) == -1
    assert gl.sum(np.array([complex(math.inf, 1), 2j])) == complex(math.inf, 3)


@pytest.mark.parametrize("count", [3, 3000])
def test_variances_do_not_cancel(count):
    steps = np.arange(count) % 3
    for a in (1e15 + steps, 2**62 + steps, (2**64 - 3 + steps.astype("u8")), 1e9j + steps):
        assert gl.var(a) == pytest.approx(2 / 3, rel=1e-14)
        assert gl.nanstd(a, ddof=1) == pytest.approx(steps.std(ddof=1), rel=1e-14)
    assert gl.var(np.resize([1e200, -1e200], count)) == math.inf


def test_dtype_picks_the_result_and_never_narrows_the_accumulator():
    a = np.random.default_rng(0).random(100_003).astype(">f4")
    exact = math.fsum(a.tolist())
    assert gl.sum(a, dtype="f8") == pytest.approx(exact, rel=2**-49)
    assert gl.sum(a, out=np.zeros(())) == pytest.approx(exact, rel=2**-49)
    assert gl.sum(a, dtype="f2") == np.float16(exact)
    assert gl.sum([0.5, 0.75, 1.25], dtype="i2") == 2
    assert gl.sum(np.full(4, 2**62), dtype="f8") == 2.0**64
    assert gl.mean(np.array([1, 2], "u1"), dtype="f4").dtype == np.float32
    assert gl.var(2**62 + np.arange(3), dtype="f8") == pytest.approx(2 / 3)
    assert gl.mean(np.array([2**62 + 1, -(2**62)]), dtype="f8") == 0.5


def test_out_and_keepdims():
    a = np.arange(2 * 70 * 5, dtype=">i2").reshape(2, 70, 5)
    frame = np.zeros((4, 140), ">f4")
    out = frame[::2, ::-2]
    assert gl.max(a, 2, out=out) is out
    np.testing.assert_array_equal(out, a.max(2))
    assert frame.sum() == a.max(2).sum()
    packed = gl.Buffer.zeros((1, 70, 1), ">int24")
    gl.sum(a, (0, -1), keepdims=True, out=packed)
    np.testing.assert_array_equal(packed, a.sum((0, 2), keepdims=True))
    assert gl.sum(a.T, 1).flags.f_contiguous
    np.testing.assert_array_equal(gl.sum(a, ()), a)
    assert gl.sum(np.float32(3), 0) == 3


def test_out_may_overlap_the_input():
    a = np.arange(3000.0 * 40).reshape(3000, 40)
    want = a.sum(1)
    np.testing.assert_array_equal(gl.sum(a, 1, out=a.ravel()[-3000:]), want)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"axis": 2}, np.exceptions.AxisError),
        ({"axis": (0, -2)}, ValueError),
        ({"axis": 1.0}, TypeError),
        ({"axis": True}, TypeError),
        ({"axis": [0]}, TypeError),
        ({"axis": 0, "out": np.zeros(2)}, ValueError),
        ({"axis": 0, "out": np.broadcast_to(0.0, 3)}, ValueError),
        ({"axis": 0, "out": [0, 0, 0]}, TypeError),
        ({"dtype": "U1"}, gl.UnsupportedDTypeError),
        ({"ddof": "1"}, TypeError),
    ],
)
def test_bad_arguments(options, error):
    gl.var(np.ones((2, 3)), 1)
    with pytest.raises(error):
        gl.var(np.ones((2, 3)), **options)


def test_empty_input():
    empty = np.empty((0, 3), ">f4")
    assert (gl.sum(empty), gl.prod(empty), gl.any(empty), gl.all(empty)) == (0, 1, False, True)
    assert gl.sum(empty, 0).tolist() == [0, 0, 0]
    assert gl.sum(np.empty((70, 0, 3), "i2")[::-1], (1, 2), dtype="f8").tolist() == [0] * 70
    assert gl.max(empty, 1).shape == (0,)
    for f in (gl.min, gl.max, gl.minmax, gl.argmin, gl.nanmax, gl.nanargmax):
        with pytest.raises(ValueError, match="zero-size"):
            f(empty, 0)
    for f in (gl.mean, gl.var, gl.nanstd):
        with pytest.warns(RuntimeWarning) as caught:
            assert np.isnan(f(empty, 0)).all()
        assert caught[0].filename == __file__


def test_rows_of_nothing_but_nan():
    a = np.array([[np.nan] * 99, [np.nan] * 98 + [1]])
    assert gl.nansum(a, 1).tolist() == [0, 1]
    for f in (gl.nanmin, gl.nanmax, gl.nanmean):
        with pytest.warns(RuntimeWarning):
            np.testing.assert_array_equal(f(a, 1), [np.nan, 1])
    out = np.full(2, 7)
    with pytest.raises(ValueError, match="All-NaN"):
        gl.nanargmin(a, 1, out=out)
    assert out.tolist() == [7, 7]


@quiet
@pytest.mark.parametrize("dtype", formats.in_both_orders(sweep(REAL, *SWEPT)))
def test_stats_and_minmax_agree_with_the_single_reductions(dtype):
    a = stored(draw("nansum", dtype[1:], (67, 70)), dtype)
    for axis in (None, 0):
        s = gl.stats(a, axis, ddof=1)
        nans = np.isnan(np.asarray(a)).sum(axis)
        np.testing.assert_array_equal(
            [s.nan_count, s.count, s.inf_count],
            [nans, (67 if axis == 0 else a.size) - nans, 0 * nans],
        )
        np.testing.assert_array_equal([s.min, s.max], [gl.nanmin(a, axis), gl.nanmax(a, axis)])
        np.testing.assert_allclose(
            [s.sum, s.mean], [gl.nansum(a, axis), gl.nanmean(a, axis)], 1e-5, 1e-5
        )
        np.testing.assert_allclose(s.std, gl.nanstd(a, axis, ddof=1), 1e-6)
        np.testing.assert_array_equal(gl.minmax(a, axis), (gl.min(a, axis), gl.max(a, axis)))


@pytest.mark.parametrize("a", [np.empty(0, "i2"), np.empty(0, "f4"), np.full(70, np.nan)])
def test_stats_of_nothing(a):
    s = gl.stats(a)
    assert (s.count, s.nan_count, s.sum) == (0, a.size, 0)
    assert np.isnan([s.min, s.max, s.mean, s.std]).all()


def test_stats_counts_infinities_and_minmax_takes_out():
    s = gl.stats([[1, np.inf, -np.inf]], keepdims=True)
    assert (s.count.tolist(), s.inf_count.tolist(), s.min.tolist()) == ([[3]], [[2]], [[-np.inf]])
    out = np.zeros(2), np.zeros(2, ">i2")
    assert gl.minmax([[1, 5], [4, 2]], 0, out=out) is out
    assert [x.tolist() for x in out] == [[1, 2], [4, 5]]


def test_any_and_all_find_one_element_anywhere():
    for at in (0, 70, 4099, 2_999_999):
        a = np.zeros(3_000_000, bool)
        a[at] = True
        assert gl.any(a) and not gl.all(~a) and gl.count_nonzero(a) == 1
        np.testing.assert_array_equal(gl.any(a.reshape(-1, 1000), 0), a.reshape(-1, 1000).any(0))


def test_indices_count_in_c_order_whatever_the_layout():
    a = np.random.default_rng(0).integers(0, 5, (30, 70, 40)).astype("i2")
    for view in (a[::-1, ::-1, ::-1], a.transpose(1, 0, 2), a.transpose(2, 1, 0)):
        for axes, order in (((0, 1), (2, 0, 1)), ((1, 2), (0, 1, 2)), ((0, 2), (1, 0, 2))):
            rows = view.transpose(order).reshape(view.shape[order[0]], -1)
            np.testing.assert_array_equal(gl.argmax(view, axes), rows.argmax(1))
    rising = np.random.default_rng(1).permutation(9 * 7 * 40).reshape(9, 7, 40).astype("i2")
    view = rising.transpose(1, 0, 2)
    np.testing.assert_array_equal(gl.argmax(view, (0, 1)), view.reshape(-1, 40).argmax(0))


def test_an_index_of_bytes_may_lie_anywhere_in_a_block():
    a = np.eye(400, dtype="i1").repeat(32, 1)
    np.testing.assert_array_equal(gl.argmax(a, 1), np.arange(400) * 32)
    np.testing.assert_array_equal(gl.argmin(-a, 1), np.arange(400) * 32)


@pytest.mark.filterwarnings("error")
def test_lanes_of_padding_raise_no_alert():
    for length in (1, 3, 17):
        assert gl.nanmean(np.ones((2, length), "f4"), 0).tolist() == [1] * length


def test_highest_rank():
    a = np.arange(3**5.0).reshape((3,) * 5 + (1,) * 59).T
    np.testing.assert_array_equal(gl.sum(a, (0, 60, 62)), a.sum((0, 60, 62)))


def test_memory_does_not_grow_with_the_input():
    a = np.ones((4000, 4000), ">f4")
    for view, axis in ((a.T, None), (a, 0), (a[::2, ::-3], 1), (a.reshape(-1, 4), 0)):
        assert peak_memory(partial(gl.stats, view, axis)) < 4 << 20
        assert peak_memory(partial(gl.sum, view, axis, dtype="f8")) < 4 << 20


def test_results_go_straight_to_out():
    a = np.ones((2, 1 << 20), "f4")
    a[1] = 3
    low, high, places = np.empty(1 << 20, "f4"), np.empty(1 << 20, ">f4"), np.empty(1 << 20, int)
    assert peak_memory(lambda: gl.minmax(a, 0, out=(low, high))) < 1 << 20
    assert (set(low), set(high)) == ({1}, {3})
    assert peak_memory(lambda: gl.sum(gl.stack(a), 0, out=low)) < 1 << 20
    assert set(low) == {4}
    assert peak_memory(lambda: gl.nanargmax(a, 0, out=places)) < 1 << 20
    a[:, -1] = math.nan
    with pytest.raises(ValueError, match="All-NaN"):
        gl.nanargmin(a, 0, out=places)
    assert set(places) == {1}


def test_a_repeated_call_with_out_still_sees_overlaps_and_alerts():
    a, out = np.arange(12, dtype="f4").reshape(3, 4), np.empty(4, "f4")
    for _ in range(2):
        assert gl.nanmean(a, 0, out=out).tolist() == [4, 5, 6, 7]
    with pytest.warns(RuntimeWarning, match="empty slice"):
        gl.nanmean(a * np.float32("nan"), 0, out=out)
    assert gl.nanmean(a, 0, out=a.ravel()[1:5]).tolist() == [4, 5, 6, 7]


def test_options_may_be_any_kind_of_number():
    got = gl.var([1, 3], ddof=np.array(1), keepdims=np.array(True))
    assert got.tolist() == [2]
    for ddof in ([1], "1", 1j, None):
        with pytest.raises(TypeError, match="ddof must be a number"):
            gl.var([1, 3], ddof=ddof)


@pytest.mark.parametrize("length", [4, 1000])
def test_every_result_of_a_short_vector_has_its_own_count(length):
    """Such a vector's plan is cut from a longer one's."""
    found = gl.stats(np.arange(length, dtype="i4"))
    assert (found.count, found.mean) == (length, (length - 1) / 2)
