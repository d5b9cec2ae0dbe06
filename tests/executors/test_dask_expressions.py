"""Expressions, stacks and fused functions that read dask arrays."""

import pickle

import numpy as np
import pytest

import genlib as gl
from support.chunks import UNEVEN, assert_computes, da, samples, scattered, unreadable

A, ROW = samples(dtype=">i2"), np.arange(37, dtype="f4")
LAZY = da.from_array(A, UNEVEN)


def test_operands_of_every_kind():
    column = gl.Buffer.copy_of(np.arange(11)[:, None], "int24")
    for e in (gl.lazy(LAZY) * 2 - ROW, 2 * gl.lazy(A) - scattered(ROW, 3), LAZY * 2 - gl.lazy(ROW)):
        assert_computes(e.evaluate(), A * 2 - ROW)
    assert_computes((column + LAZY).evaluate(), np.asarray(column) + A)
    e = gl.lazy(LAZY) * 2 - ROW
    assert_computes(pickle.loads(pickle.dumps(e)).evaluate(), A * 2 - ROW)
    assert e.source() == (gl.lazy(A) * 2 - ROW).source()
    assert_computes(gl.encode(e, ">f4"), (A * 2 - ROW).astype(">f4").reshape(-1).view("u1"))


def test_every_traversal_reads_one():
    e, values = gl.scaled(LAZY, 0.5, 3, missing=20), np.where(A == 20, np.nan, A * 0.5 + 3)
    assert_computes(np.nanmean(e, 0), np.nanmean(values, 0), 1e-15)
    assert_computes(e.nanmedian(), np.nanmedian(values))
    assert_computes(gl.nancumsum(e, 1), np.nancumsum(values, 1))
    assert_computes(gl.rolling(gl.nansum, e, window=99), np.nancumsum(values, 1))
    assert_computes(gl.histogram(e, 3), np.histogram(values[A != 20], 3))
    assert_computes(
        gl.average(LAZY, 1, gl.lazy(scattered(ROW)) + 1), np.average(A, 1, ROW + 1), 1e-14
    )


def test_views():
    e, values = gl.lazy(LAZY) * 2 - ROW, A * 2 - ROW
    for view in (
        lambda x: x[1:9, ::-2],
        lambda x: x[::-1][3, None],
        lambda x: x.T,
        lambda x: x[4, 5],
        lambda x: x[5:5],
    ):
        assert_computes(view(e).evaluate(), view(values))
    assert_computes((gl.lazy(LAZY) * 2).ravel().evaluate(), (A.astype("i4") * 2).ravel())


def test_stacks():
    frames = gl.stack([LAZY, A + 1, gl.lazy(scattered(A)) * 2])
    values = np.stack([A, A + 1, A * 2])
    assert_computes(gl.median(frames, 0), np.median(values, 0))
    assert_computes(gl.argmax(frames[1:], 0), values[1:].argmax(0))
    assert_computes(gl.cumsum(frames, 0), values.cumsum(0))
    assert_computes((gl.stack([A, A + 1]) * LAZY).evaluate(), values[:2].astype("i4") * A)
    mixed = gl.stack([da.full(2, 1e20, dtype="f4"), np.array([1e20, 1])])
    assert gl.nansum(gl.scaled(mixed, missing=1e20)).compute() == 1


def test_a_cast_to_blocks_does_not_depend_on_the_chunks():
    a = np.random.default_rng(0).normal(size=(2, 96)).astype("f4")
    want = np.asarray(gl.astype(a, "q8_0"))
    assert_computes(gl.lazy(da.from_array(a, (1, 20))).astype("q8_0").evaluate(), want)


def test_fused_functions():
    assert_computes(gl.fuse(lambda a, b, k: a * k - b)(LAZY, ROW, 2), A * 2 - ROW)
    assert_computes(gl.fuse(lambda a, b: np.sum(a * 2 - b, 1))(LAZY, ROW), (A * 2 - ROW).sum(1))
    x, y = np.arange(4.0), np.ones(4)
    live = [da.zeros(4, chunks=4).map_blocks(lambda _, v=v: v, meta=x[:0]) for v in (x, y)]
    gl.fuse(lambda a, b: (b * 2, a * 2))(*live, out=(x, y))
    assert (x.tolist(), y.tolist()) == ([2] * 4, [0, 2, 4, 6])


def test_a_broadcast_operand_is_not_spelled_out():
    wide = np.broadcast_to(np.float32(2), (1 << 20, 1 << 20))
    e = gl.lazy(da.ones(wide.shape, chunks=1 << 18, dtype="f4")) * wide
    assert e.evaluate().shape == wide.shape
    assert_computes((gl.lazy(LAZY) * np.broadcast_to(ROW, A.shape)).evaluate(), A * ROW)


def test_nothing_is_computed():
    a = unreadable((4, 6))
    names = [gl.sum(gl.stack([a, gl.scaled(a, k)])).name for k in (2, 2, 3)]
    assert names[0] == names[1] != names[2]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gl.lazy(a[a > 0])
