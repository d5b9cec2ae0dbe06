"""Blocks as Buffers, as sources of every traversal, and as targets."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import block_models as models
from support.depth import examples, full_only, sweep
from support.memory import guarded, peak_memory

rng = np.random.default_rng(0)


def frame(shape, name="uint12p", order="<", padding=4):
    """Random rows that end at a guard page: their Buffer, their values and their bytes."""
    size, rows = models.nbytes(name, shape[-1]), int(np.prod(shape[:-1]))
    pitch = size + padding
    raw = guarded(rows * pitch)[-(rows * pitch - padding) :]
    raw[:] = rng.integers(0, 256 if name in models.STREAMS else 60, len(raw))  # finite scales
    values = [models.decode(raw[n * pitch :][:size], name, order, shape[-1]) for n in range(rows)]
    strides = [pitch * int(np.prod(shape[n + 1 : -1])) for n in range(len(shape) - 1)]
    buffer = gl.Buffer.wrap(raw, order + name, shape=shape, strides=strides)
    return buffer, np.reshape(values, shape), raw


KINDS = [("uint12p", (37, 133), 4), ("uint12p", (300, 6), 0), ("q4_0", (9, 96), 0)]


@full_only
@pytest.mark.parametrize("name, shape, padding", sweep(KINDS, KINDS[0]))
def test_every_traversal(name, shape, padding):
    b, a, _ = frame(shape, name, padding=padding)
    keep, by = rng.random(shape) < 0.6, rng.integers(0, 3, shape[0])
    for call in (
        *(lambda x, axis=axis: gl.sum(x, axis) for axis in (None, 0, 1)),
        *(lambda x, axis=axis: gl.median(x, axis) for axis in (None, 0, 1)),
        lambda x: gl.argmax(x, 0),
        lambda x: gl.sum(x, 1, where=keep),
        lambda x: gl.grouped(gl.sum, x, by=by, axis=0),
        lambda x: gl.rolling(gl.max, x, window=5, center=True),
        lambda x: gl.rolling(gl.max, x, window=3, axis=0),
        lambda x: gl.cumsum(x),
        lambda x: gl.histogram(x, 7)[0],
        lambda x: gl.max(gl.stack([x, a // 2]), 0),
        lambda x: (gl.lazy(x) * 0.5).evaluate(),
        gl.fuse(lambda x: x * 0.5),
    ):
        for _ in range(2):  # the second time, from a kept plan
            assert_allclose(call(b), call(a), 1e-5, 1e-5)


def test_labels_masks_and_long_columns_may_be_packed():
    labels, values = rng.integers(0, 4, (5, 9)), rng.random((5, 9, 3))
    packed = gl.Buffer.copy_of(labels, "uint12p")
    want = [values[labels == n].sum(0) for n in range(4)]
    assert_allclose(gl.grouped(gl.sum, values, by=packed, axis=(0, 1)), want)
    assert gl.sum(labels, where=packed > 1) == labels[labels > 1].sum()
    tall = rng.integers(0, 4096, (270_000, 3))
    assert_array_equal(gl.median(gl.Buffer.copy_of(tall, "uint12p"), 0), np.median(tall, 0))


@given(st.data())
@pytest.mark.parametrize("name, shape, padding", sweep([*KINDS, ("q6_k", (3, 512), 1)], KINDS[0]))
def test_an_expression_takes_any_view(name, shape, padding, data):
    b, a, _ = FRAMES.get((name, shape)) or FRAMES.setdefault(
        (name, shape), frame(shape, name, "<", padding)
    )
    index = tuple(data.draw(st.slices(n) | st.integers(-n, n - 1)) for n in shape)
    view, want = gl.lazy(b)[index], a[index]
    assert_array_equal(view.evaluate(), want)
    assert_array_equal(view.T[None].evaluate(), want.T[None])
    assert_array_equal(pickle.loads(pickle.dumps(view)).evaluate(), want)


FRAMES = {}


def test_a_buffer_reads_any_element_and_any_rows():
    b, a, _ = frame((3, 5, 33), order=">")
    assert (b.shape, b.strides, b.ndim, b.size, len(b)) == (a.shape, (270, 54), 3, a.size, 3)
    assert (b.itemsize, b.nbytes, b.dtype) == (1.5, 15 * 50, ">uint12p")
    assert [b[1, 2, n] for n in range(-33, 33)] == [*a[1, 2]] * 2
    for index in (1, np.s_[::-1, 1:4], np.s_[..., 4:9], np.s_[None, 2], np.s_[0, 0, 7:7]):
        assert_array_equal(np.asarray(b[index]), a[index])
    assert_array_equal(np.asarray(b.reshape(15, 33)), a.reshape(15, 33))
    assert_array_equal(np.asarray(b[..., :32].reshape(-1, 2)), a[..., :32].reshape(-1, 2))
    assert b.address_of(1, 0, 2) - b.address_of() == 273
    assert repr(b).startswith(f"Buffer([{a[0, 0, 0]}, {a[0, 0, 1]}, ")
    rows = b"".join(models.pack(row.tolist(), 12, ">") for row in a.reshape(15, 33))
    assert b.tobytes() == bytes(gl.encode(a, ">uint12p")) == bytes(b.copy().view("u1")) == rows
    assert_array_equal(np.asarray(pickle.loads(pickle.dumps(b))), a)
    assert_array_equal(np.asarray(gl.Buffer.wrap(rows, b.dtype, shape=(-1, 5, 33))), a)
    assert_array_equal(np.asarray(b.view("u1").view(b.dtype)), a)
    with pytest.raises(IndexError):
        b[0, 0, 33]


@pytest.mark.parametrize(
    "view",
    [
        lambda b: b.T,
        lambda b: b[:, 1:],
        lambda b: b[:, ::2],
        lambda b: b[:, 4],
        lambda b: b[..., None],
        lambda b: b.reshape(-1, 3),
    ],
)
@pytest.mark.parametrize("name", ["uint12p", "q4_0"])
def test_a_view_that_splits_a_block_is_refused(name, view):
    with pytest.raises(ValueError, match=r"gl\.astype"):
        view(gl.Buffer.empty((3, 64), name))


def test_a_layout_must_fit():
    for layout, message in [
        ({"shape": (2, 32), "strides": (19,)}, "spans bytes 0 to 37"),
        ({"shape": (2, 32), "strides": (18, 1)}, "only for its leading axes"),
        ({"shape": (4, 16)}, "whole blocks of 32"),
        ({"shape": (-1, 96)}, "not q4_0 rows"),
        ({"shape": (2, -32)}, "not a layout"),
    ]:
        with pytest.raises(ValueError, match=message):
            gl.Buffer.wrap(bytes(36), "q4_0", **layout)


@pytest.mark.parametrize("order", "<>")
def test_a_write_changes_no_other_bit(order, threads):
    threads(3)
    shape = (examples(40, 700), 2501)
    raw = rng.integers(0, 256, (shape[0], 3760), "u1")
    b = gl.Buffer.wrap(raw, order + "uint12p", shape=shape, strides=raw.strides[:1])
    everything = gl.Buffer.wrap(raw, b.dtype, shape=(shape[0], 2506), strides=b.strides)
    want, last = np.array(everything), raw[:, -1].copy()
    new = rng.integers(0, 4096, shape[::-1], "u2").T
    for index, values in [
        (..., new),
        (np.s_[::-2, 2:7], [1, 2, 3, 4, 5]),
        ((3, 7), 9),
        ((3, 8), 0),
    ]:
        b[index] = want[:, :2501][index] = values
        assert_array_equal(np.asarray(everything), want)
    with pytest.raises(OverflowError, match="4096 at index \\(1, 0\\)"):
        b[:2] = [[1], [4096]]
    gl.assign(b[1:], b[:-1])
    b //= 2
    want[1:, :2501] = want[:-1, :2501].copy()
    want[:, :2501] //= 2
    assert_array_equal(np.asarray(everything), want)
    assert_array_equal(raw[:, -1], last)


def test_results_may_go_to_blocks():
    a, out = rng.integers(0, 99, (4, 3, 7), "u2"), gl.Buffer.zeros((3, 7), "uint12p")
    assert not gl.any(out)
    for _ in range(2):
        assert_array_equal(np.asarray(gl.sum(a, 0, out=out)), a.sum(0))
    assert_array_equal(np.asarray(gl.cumsum(a[0], 1, out=out)), a[0].cumsum(1))
    assert_array_equal(np.asarray(gl.median(a[:3], 0, out=out)), np.median(a[:3], 0))
    gl.assign(out, gl.stack([*a[1]]))
    assert_array_equal(np.asarray(out), a[1])
    gl.assign(out, gl.stack([*a[2, 0]]))
    assert_array_equal(np.asarray(out), [a[2, 0]] * 3)
    out.fill([1, 2])
    assert np.asarray(out).ravel().tolist() == [1, 2] * 10 + [1]
    with gl.Workspace() as workspace:
        assert np.asarray(workspace.zeros((2, 32), "q4_0")).tolist() == [[0] * 32] * 2


def test_decoding_over_its_own_bytes():
    numbers = rng.integers(0, 4096, 5000, "u2")
    for _ in range(2):
        out = np.zeros(5000, "u2")
        gl.encode(numbers, "uint12p", out=out.view("u1")[:7500])
        assert_array_equal(
            gl.decode(out.view("u1")[:7500].copy(), "uint12p", out=out.copy()), numbers
        )
        assert_array_equal(gl.decode(out.view("u1")[:7500], "uint12p", out=out), numbers)


def test_a_read_only_format_is_copied_but_not_written():
    b, a, raw = frame((2, 256), "q6_k", padding=0)
    assert b.copy().tobytes() == pickle.loads(pickle.dumps(b)).tobytes() == bytes(raw)
    with pytest.raises(TypeError, match="declares no `encode`"):
        b[0] = a[1]
    with pytest.raises(ValueError, match="whole blocks"):
        gl.Buffer.zeros(32, "q4_0")[3] = 1
    assert_array_equal(np.asarray(b), a)


def test_a_lazy_cast_is_a_round_trip():
    numbers, weights = np.arange(4090, 4100), rng.standard_normal((3, 64), "f4")
    assert_array_equal((gl.lazy(numbers).astype("uint12p") + 1).evaluate(), numbers % 4096 + 1)
    error = gl.fuse(lambda w: w - w.astype("q4_0"))
    for w in (weights, weights * 3):
        assert_array_equal(error(w), w - np.asarray(gl.astype(w, "q4_0")))
    rounded = gl.lazy(weights).astype("q4_0")
    assert_array_equal(rounded[1].evaluate(), rounded.evaluate()[1])
    with pytest.raises(ValueError, match="change the blocks"):
        rounded[:, 16:48]


def test_no_temporary_grows_with_the_input():
    b = gl.Buffer.zeros((2048, 4096), "q4_0")
    assert peak_memory(lambda: gl.sum(b, 0)) < b.nbytes / 4
    assert peak_memory(lambda: gl.assign(b, np.float32(2))) < b.nbytes / 4
