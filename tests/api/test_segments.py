"""Masks, groups, windows and running results, against a plain loop in exact arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import examples, full_only, sweep
from support.formats import NAMES, stored
from support.layouts import lay_out
from support.memory import guarded, peak_memory
from support.reference import OPERATIONS, check_one, draw, formats_of, result_type

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
FILL = 1  # which every result type holds
FORMS = ["masked", "grouped", "rolling", "cumulative"]
ALWAYS_DEFINED = ("sum", "prod", "any", "all", "count_nonzero")


def pairings():
    """Each operation in one format, so that each format meets an operation."""
    rng = np.random.default_rng(0)
    names = iter(rng.permutation(NAMES).tolist() * 9)
    for op in OPERATIONS:
        yield op, rng.choice(["<", ">"]) + next(x for x in names if x in formats_of(op))


@st.composite
def layouts(draw_from):
    extents = draw_from(st.lists(st.sampled_from([1, 3, 17, 40, 70, 131]), min_size=1, max_size=3))
    while math.prod(extents) > 1300:
        extents.pop()
    steps = [draw_from(st.sampled_from([1, 1, 1, -1, 2, 0])) for _ in extents]
    return extents, steps, draw_from(st.permutations(range(len(extents))))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("op", "dtype"),
    [("nanmean", "<float32"), *sweep(pairings()), *sweep([("var", "<float64")])],
)
@settings(max_examples=examples(25, 12))
@given(layout=layouts(), data=st.data())
def test_any_operation_format_strides_and_axis(op, dtype, form, layout, data):
    a = lay_out(lambda shape: draw(op, dtype[1:], shape), dtype, layout)
    axis, rng = data.draw(st.integers(0, a.ndim - 1)), np.random.default_rng(a.size)
    length, function = a.shape[axis], getattr(gl, op)
    # Each choice of these is a kernel to compile, so each test keeps to one.
    is_strict = (len(op) + FORMS.index(form)) % 2
    keep = rng.random(a.shape) < 0.7 if is_strict or form == "masked" else np.ones(a.shape, bool)
    least = 2 * is_strict * (form != "masked")
    options = {"axis": axis, "fill_value": FILL, "min_count": least} | (
        {"where": keep} if is_strict else {}
    )
    if form == "masked":
        if "nanarg" in op:
            keep &= ~np.isnan(np.asarray(a))
        got = (
            function(np.ma.array(a, mask=~keep), axis, keepdims=True).filled(FILL)
            if isinstance(a.dtype, np.dtype)
            else None
        )
        if keep.any(axis).all():
            got = function(a, axis, keepdims=True, where=keep)
        members = [range(length)] if got is not None else []
    elif form == "grouped":
        run = data.draw(st.sampled_from([1, 5, 50]))
        by = np.repeat(rng.integers(-1, 4, length), run)[:length].astype(">i2")
        got = gl.grouped(function, a, by=by, size=5, **options)
        members = [np.flatnonzero(by == group) for group in range(5)]
    elif form == "rolling":
        window, center = data.draw(st.integers(1, 75)), data.draw(st.booleans())
        got = gl.rolling(function, a, window=window, center=center, **options)
        ends = [n + 1 + center * ((window - 1) // 2) for n in range(length)]
        members = [range(max(0, end - window), min(end, length)) for end in ends]
    else:
        got = gl.cumulative(function, a, **options)
        members = [range(n + 1) for n in range(length)]
    if not members:
        return
    values = np.asarray(a)
    assert got.dtype == result_type(op, values.dtype.newbyteorder("="))
    rows = [
        np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis]).tolist() for x in (values, keep, got)
    ]
    picked = rng.permutation(len(rows[0]) * len(members))[:150]
    for line, place in zip(*np.divmod(picked, len(members)), strict=True):
        row, kept, answers = (each[line] for each in rows)
        taken = [(n, row[n]) for n in members[place] if kept[n]]
        counted = sum(x == x or not op.startswith("nan") for _, x in taken)
        is_defined = op.removeprefix("nan") in ALWAYS_DEFINED
        if (
            counted < least
            or (form != "masked" and not (counted or is_defined))
            or (form == "masked" and not taken)
        ):
            assert answers[place] == FILL
        else:
            check_one(op, answers[place], taken, got.dtype)


def windows(a, window, axis, center, outside):
    ahead = center * ((window - 1) // 2)
    padding = [(window - 1 - ahead, ahead) if n == axis else (0, 0) for n in range(a.ndim)]
    return sliding_window_view(np.pad(a, padding, constant_values=outside), window, axis)


def moving_sums(a, window, axis, center):
    totals = np.cumsum(np.insert(a.astype("i8"), 0, 0, axis), axis)
    ends = np.arange(1, a.shape[axis] + 1) + center * ((window - 1) // 2)
    starts, ends = (np.clip(x, 0, a.shape[axis]) for x in (ends - window, ends))
    return totals.take(ends, axis) - totals.take(starts, axis)


@full_only
@pytest.mark.parametrize(
    "shape",
    sweep([(1_300_021,), (400_009, 3), (3, 400_009), (40_009, 40), (700, 1501)], (400_009, 3)),
)
def test_long_axes_in_parts_on_any_number_of_threads(shape, threads):
    rng = np.random.default_rng(0)
    a, noise = rng.integers(-999, 999, shape).astype("i2"), rng.standard_normal(shape, "f4")
    for axis in range(a.ndim):
        by = rng.integers(-1, 7, shape[axis])
        assert_array_equal(gl.cumsum(a, axis), a.cumsum(axis))
        for labels in (by, np.sort(by)):
            want = np.stack([a.compress(labels == n, axis).sum(axis) for n in range(7)], axis)
            assert_array_equal(gl.grouped(gl.sum, a, by=labels, axis=axis, size=7), want)
        for window, center in ((1, 0), (7, 1), (32, 0), (333, 1), (20_000, 1), (10**12, 0)):
            got = gl.rolling(gl.sum, a, window=window, axis=axis, center=center)
            assert_array_equal(got, moving_sums(a, window, axis, center))
        bits = set()
        for count in (1, 3):
            threads(count)
            results = [
                gl.grouped(gl.nanmean, noise, by=by, axis=axis, size=7),
                gl.rolling(gl.nanmean, noise, window=77, axis=axis),
                gl.cumulative(gl.nanmean, noise, axis=axis),
            ]
            bits.add(b"".join(x.tobytes() for x in results))
        assert len(bits) == 1


@pytest.mark.parametrize(
    ("shape", "window"),
    [((4099,), 1), ((4608,), 32), ((9001,), 33), ((3, 13_007), 64), ((1_300_021,), 77)],
)
@pytest.mark.parametrize("center", [False, True])
def test_a_long_row_whose_windows_go_in_strands(shape, window, center):
    values = np.random.default_rng(window).integers(-999, 999, shape).astype("f4")
    is_kept = values % 7 != 0
    totals, counts = (moving_sums(x, window, -1, center) for x in (values * is_kept, is_kept))
    for side, step in ((slice(values.size), 1), (slice(-values.size, None), -1)):
        a, out = (guarded(values.nbytes).view("f4")[side].reshape(shape) for _ in range(2))
        a[..., ::step] = np.where(is_kept, values, np.nan)
        gl.rolling(gl.nanmean, a[..., ::step], window=window, center=center, out=out)
        assert_array_equal(out, (totals / counts).astype("f4"))


@full_only
def test_strands_keep_masks_counts_and_reports():
    rng = np.random.default_rng(0)
    a, keep = rng.integers(-999, 999, 20_011).astype(">f8"), rng.random(20_011) < 0.7
    counts = moving_sums(keep, 9, 0, True)
    got = gl.rolling(gl.sum, gl.lazy(a) + 0, window=9, center=True, where=keep, min_count=6)
    assert_array_equal(got, np.where(counts < 6, np.nan, moving_sums(a * keep, 9, 0, True)))
    want = moving_sums(a, 9, 0, False) / np.minimum(np.arange(a.size) + 1, 9)
    assert_allclose(gl.rolling(gl.mean, a, window=9), want, 1e-15)
    keep = np.abs(np.arange(a.size) - 10_000) > 9
    with pytest.raises(ValueError, match="too few elements"):
        gl.rolling(gl.argmax, a, window=9, where=keep)


@full_only
def test_indices_and_counts_carry_across_parts():
    a = np.random.default_rng(0).integers(0, 30_000, 600_011).astype("i2")
    highest = np.maximum.accumulate(a)
    assert_array_equal(gl.cumulative(gl.argmax, a), np.searchsorted(highest, highest))
    assert_allclose(gl.cumulative(gl.mean, a), a.cumsum() / np.arange(1, a.size + 1), 1e-15)
    want = windows(a, 21, 0, True, -1).argmax(1) + np.arange(a.size) - 10
    assert_array_equal(gl.rolling(gl.argmax, a, window=21, center=True), want)


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("nanmean", "<f4"),
        *sweep([("var", "<f8"), ("argmax", ">i2"), ("sum", "i1"), ("sum", "<f8")]),
    ],
)
@pytest.mark.parametrize("size", [1, 15, 16, 100, 700])
def test_few_groups_of_many_scattered_elements(op, dtype, size):
    rng = np.random.default_rng(size)
    a = rng.integers(-99, 100, (2, 20_011)).astype(dtype)
    by = rng.integers(-1, size, a.shape[1]).astype("i4")
    by[5000:5300] = 0
    got = gl.grouped(getattr(gl, op), a, by=by, axis=1, size=size, fill_value=FILL)
    for group in range(size):
        members = np.flatnonzero(by == group)
        want = getattr(np, op)(a[:, members].astype("f8"), 1)
        assert_allclose(got[:, group], members[want] if op == "argmax" else want, 1e-6)
    by[777] = size
    with pytest.raises(ValueError, match="every label must be below"):
        gl.grouped(getattr(gl, op), a, by=by, axis=1, size=size, fill_value=FILL)


@pytest.mark.parametrize("shape", [(1 << 20,), (1 << 15, 40)])
def test_a_stray_label_in_any_part_of_a_long_axis(shape):
    a, out = np.ones(shape, "f4"), np.empty((5, *shape[1:]), "f4")
    for place in (77, shape[0] - 1):
        by = np.arange(shape[0], dtype="i4") % 5
        gl.grouped(gl.nanmean, a, by=by, axis=0, size=5, out=out)
        by[place] = 5
        for options in ({}, {"out": out}):
            with pytest.raises(ValueError, match="every label must be below"):
                gl.grouped(gl.nanmean, a * 2, by=by, axis=0, size=5, **options)
        assert (out == 1).all()


@full_only
def test_a_million_groups_and_labels_in_any_format():
    rng = np.random.default_rng(0)
    a, by = rng.integers(0, 9, 2_000_003).astype("i2"), rng.integers(0, 1_000_000, 2_000_003)
    for labels in (by, stored(by, ">int24"), gl.lazy(by[::-1].copy()[::-1]) + 0):
        assert_array_equal(gl.grouped(gl.sum, a, by=labels), np.bincount(by, a))
    cube, flags = a[:6000].reshape(20, 3, 100), by[:2000].reshape(20, 100) % 2 == 1
    want = [cube.transpose(1, 0, 2)[:, flags == n].sum(1) for n in (0, 1)]
    for labels in (flags, gl.lazy(flags) & flags[0, 0] | flags, gl.stack(flags)):
        assert_array_equal(gl.grouped(gl.sum, cube, by=labels, axis=(0, 2)), want)
    assert gl.grouped(gl.sum, cube, by=flags, axis=(0, 2), keepdims=True).shape == (2, 3, 1)


@full_only
@pytest.mark.parametrize("shape", sweep([(30, 40), (30, 2, 3), (2, 70)], (30, 40)))
def test_stacks_and_expressions(shape):
    rng = np.random.default_rng(0)
    whole = rng.integers(0, 99, shape).astype("i2")
    for e in (gl.stack(whole), gl.lazy(whole - 1) + 1):
        for axis in (0, -1):
            by = rng.integers(-1, 3, shape[axis])
            for call in (
                lambda a: gl.sum(a, axis, where=gl.lazy(a) > 50),  # noqa: B023
                lambda a: gl.grouped(gl.sum, a, by=by, axis=axis),  # noqa: B023
                lambda a: gl.rolling(gl.sum, a, window=6, center=True, axis=axis),  # noqa: B023
                lambda a: gl.cumulative(gl.mean, a, axis=axis),  # noqa: B023
            ):
                assert_array_equal(call(e), call(whole))
        assert_array_equal(gl.cumsum(e), whole.cumsum())


def test_what_has_left_a_window_or_is_masked_leaves_no_trace():
    a = np.ones(200, "f4")
    a[[3, 50, 90]] = 1e30, np.inf, np.nan
    is_clean = windows(a == 1, 37, 0, False, True).all(1)
    for x, axis in ((a, 0), (np.tile(a[:, None], 20), 0)):
        assert set(gl.rolling(gl.nanmean, x, window=37, axis=axis)[is_clean].ravel()) == {1}
        assert set(np.ravel(gl.nanmean(x, axis, where=gl.lazy(x) == 1))) == {1}


def test_running_sums_stay_accurate():
    a = np.full(3 << 19, 0.1, "f4")
    assert_allclose(gl.cumsum(a), np.arange(1, a.size + 1) * float(a[0]), 2**-23)
    assert gl.nancumsum(np.array([[1, np.nan], [2, 4]], "f4").T).tolist() == [1, 3, 3, 7]
    assert gl.cumsum(np.int16(3)).tolist() == [3]


def test_out_in_any_format_and_over_the_input():
    a = np.arange(3000, dtype="i2").reshape(30, 100) % 7
    out = gl.Buffer.zeros((100, 30), ">int24").T
    assert gl.rolling(gl.sum, a, window=3, out=out) is out
    assert_array_equal(out, moving_sums(a, 3, 1, False))
    assert_array_equal(
        gl.grouped(gl.sum, a, by=a[0], axis=1, out=out[:, :7]),
        gl.grouped(gl.sum, a, by=a[0], axis=1),
    )
    assert_array_equal(gl.cumsum(a.T, out=gl.Buffer.empty(3000, "int24")), a.T.cumsum())
    for work, want in (
        (lambda x: gl.rolling(gl.sum, x, window=4, center=True, out=x), moving_sums(a, 4, 1, True)),
        (lambda x: gl.cumsum(x, 1, out=x), a.cumsum(1)),
        (lambda x: gl.cumsum(x[::-1], 1, out=x), a[::-1].cumsum(1)),
    ):
        assert_array_equal(work(a.copy()), want)


def test_memory_does_not_grow_with_the_input():
    a = np.ones((2000, 2000), "i2")
    out, by = np.empty(a.shape, int), np.arange(2000) % 12
    for work in (
        lambda: gl.sum(a, where=gl.lazy(a) > 50),
        lambda: gl.grouped(gl.sum, a, by=by, axis=0),
        lambda: gl.grouped(gl.sum, a, by=a),
        lambda: gl.rolling(gl.sum, a, window=50, axis=0, out=out),
        lambda: gl.cumsum(a.T, out=out.ravel()),
    ):
        assert peak_memory(work) < 2 << 20


def test_nothing_outside_the_arrays_is_touched():
    for shape in ((1,), (33,), (135,), (3, 45), (45, 3), (19, 35)):
        memories = [guarded(4096 * 2) for _ in range(3)]
        for part in (lambda x, n: x[:n], lambda x, n: x[-n:]):
            a, out, by = (
                part(memory.view(dtype), math.prod(shape)).reshape(shape)
                for memory, dtype in zip(memories, ("i2", "i8", "i4"), strict=True)
            )
            a[...] = 1
            assert gl.grouped(gl.sum, a, by=by)[0] == a.size
            for axis in range(a.ndim):
                gl.rolling(gl.sum, a, window=20, center=True, axis=axis, out=out)
                assert_array_equal(out, moving_sums(a, 20, axis, True))
                assert_array_equal(gl.cumsum(a, axis, out=out), a.cumsum(axis))


def test_empty_input():
    nothing = np.empty((0, 3), "i2")
    assert (
        gl.rolling(gl.sum, nothing, window=2, axis=0).shape == gl.cumsum(nothing, 1).shape == (0, 3)
    )
    assert gl.grouped(gl.sum, nothing, by=[], axis=0, size=2).tolist() == [[0] * 3] * 2
    assert gl.grouped(gl.sum, nothing.T, by=[], axis=1).shape == (3, 0)
    assert gl.sum(nothing, 0, where=[True] * 3).tolist() == [0] * 3


@full_only
def test_several_results():
    a = np.array([4, np.nan, 6, np.nan], "f4")
    s = gl.grouped(gl.stats, a, by=[0, 0, 0, 2], fill_value=-1)
    assert [x.tolist() for x in (s.count, s.nan_count, s.max, s.sum, s.mean)] == [
        [2, 0, 0],
        [1, 0, 1],
        [6, -1, -1],
        [10, 0, 0],
        [5, -1, -1],
    ]
    low, high = gl.rolling(gl.minmax, np.array([3, 1, 4, 1], "i2"), window=2)
    assert (low.tolist(), high.tolist()) == ([3, 1, 1, 1], [3, 3, 4, 4])


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (
            ValueError,
            "below 2",
            lambda a, out: gl.grouped(gl.sum, a, by=[0, 1, 2], size=2, out=out[:2]),
        ),
        (ValueError, "below 2", lambda a, out: gl.grouped(gl.sum, a, by=[0, 1, 2**40], size=2)),
        (
            ValueError,
            "below 2",
            lambda a, out: gl.grouped(gl.sum, a, by=np.array([0, 0, 2**63], "u8"), size=2),
        ),
        (
            ValueError,
            "below 2",
            lambda a, out: gl.grouped(
                gl.sum, np.tile(a, (70, 1)).T.copy(), by=[0, 2, 0], size=2, axis=0
            ),
        ),
        (ValueError, "2147483648 groups", lambda a, out: gl.grouped(gl.sum, a, by=[0, 1, 2**40])),
        (ValueError, "not whole", lambda a, out: gl.grouped(gl.sum, a, by=[0.5, 1, 1])),
        (ValueError, r"shape \(2,\)", lambda a, out: gl.grouped(gl.sum, a, by=[0, 1])),
        (ValueError, "fill_value", lambda a, out: gl.grouped(gl.max, a, by=[0, 0, 2], out=out)),
        (
            ValueError,
            "cannot hold",
            lambda a, out: gl.grouped(gl.max, a, by=[0, 0, 2], fill_value=0.5),
        ),
        (ValueError, "at least 1", lambda a, out: gl.rolling(gl.sum, a, window=0, out=out)),
        (TypeError, "an integer", lambda a, out: gl.rolling(gl.sum, a, window=2.5)),
        (TypeError, "one axis", lambda a, out: gl.cumulative(gl.sum, a, axis=None)),
        (ValueError, "not a scalar", lambda a, out: gl.cumulative(gl.sum, 3)),
        (ValueError, "out has shape", lambda a, out: gl.cumsum(a, out=out[:2])),
        (ValueError, "out has shape", lambda a, out: gl.cumsum(np.tile(a, (2, 1)).T, out=out)),
        (TypeError, "genlib's reductions", lambda a, out: gl.cumulative(np.sum, a)),
        (TypeError, "ddof", lambda a, out: gl.cumulative(gl.sum, a, ddof=1)),
    ],
)
def test_bad_input_writes_nothing(error, message, call):
    out = np.full(3, 7)
    with pytest.raises(error, match=message):
        call(np.array([1, 2, 3], "i2"), out)
    assert out.tolist() == [7] * 3
