"""Buffers as dask arrays, dask arrays into memory, and the codecs of blocks."""

import os
import pickle
import tracemalloc

import numpy as np
import pytest

import genlib as gl
from support.chunks import assert_computes, da, dask, scattered

VALUES = np.random.default_rng(0).integers(0, 99, (6, 64))


def mapped(path, dtype, values=VALUES, mode="r"):
    path.write_bytes(b"head" + gl.encode(values, dtype).tobytes())
    return gl.Buffer.mmap(path, dtype, shape=values.shape, offset=4, mode=mode)


@pytest.mark.parametrize("dtype", [">i2", ">int24", "bfloat16", "uint12p", "q8_0"])
@pytest.mark.parametrize("options", [{}, {"name": False}, {"inline_array": True}])
def test_from_array_takes_any_buffer(tmp_path, dtype, options):
    for buffer in (gl.Buffer.copy_of(VALUES, dtype), mapped(tmp_path / "a", dtype)):
        want = np.asarray(buffer)
        lazy = da.from_array(buffer, ((1, 0, 5), (3, 40, 21)), **options)
        assert type(lazy._meta) is np.ndarray and lazy.dtype == want.dtype
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)).compute(), want)
        np.testing.assert_array_equal((lazy[[4, 0], 7::3] + 1).compute(), want[[4, 0], 7::3] + 1)
        assert da.from_array(buffer, **options).max().compute() == want.max()
    assert type(buffer.copy()) is type(buffer) and not hasattr(gl.lazy(buffer), "copy")


def test_from_array_refuses_an_expression_of_dask_arrays():
    with pytest.raises(TypeError, match="evaluate"):
        da.from_array(gl.lazy(da.ones(3)))


def test_from_array_refuses_a_cast_to_blocks_before_it_computes():
    with pytest.raises(TypeError, match="make the dask array first"):
        da.from_array(gl.lazy(VALUES).astype("q8_0") + 1, 3)


def test_names_follow_the_contents(tmp_path):
    one, same, other = (gl.Buffer.copy_of(VALUES + n, "int24") for n in (0, 0, 1))
    file = mapped(tmp_path / "a", "int24")
    buffers = one, same, other, one.view(">int24"), file[:3], file[3:]
    names = [da.from_array(x).name for x in buffers]
    assert names[0] == names[1] and len(set(names)) == 5
    writable = mapped(tmp_path / "b", "int24", mode="r+")
    assert da.from_array(writable).name != da.from_array(writable).name


def test_a_mapped_buffer_travels_as_its_path(tmp_path):
    values = np.arange(1 << 18).reshape(512, 512)
    buffer = mapped(tmp_path / "a", ">int24", values)[::-2].T
    for lazy, want in (
        (da.from_array(buffer, 100), values[::-2].T),
        (da.from_array(gl.scaled(buffer, 2), 100), values[::-2].T * 2),
        ((gl.lazy(da.ones(256, dtype="i4")) * buffer).evaluate(), values[::-2].T),
    ):
        sent = pickle.dumps(lazy)
        assert len(sent) < 20_000
        np.testing.assert_array_equal(pickle.loads(sent).compute(), want)


def test_a_private_mapping_travels_as_its_bytes(tmp_path):
    buffer = mapped(tmp_path / "a", ">i2", mode="c")
    buffer[0, 0] = -5
    assert pickle.loads(pickle.dumps(da.from_array(buffer))).min().compute() == -5


@pytest.mark.parametrize("is_sent_first", [False, True])
def test_a_worker_notices_another_file(tmp_path, is_sent_first):
    lazy = da.from_array(mapped(tmp_path / "a", ">i2"))
    sent = is_sent_first and pickle.dumps(lazy)
    mapped(tmp_path / "b", ">i2", VALUES + 1)
    os.replace(tmp_path / "b", tmp_path / "a")
    received = pickle.loads(sent or pickle.dumps(lazy))  # as a scheduler does, without the file
    with pytest.raises(ValueError, match="replaced or changed"):
        received.compute()
    np.testing.assert_array_equal(lazy.compute(), VALUES)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("uint12p", (35,)),
        ("uint12p", (5, 7)),
        (">uint12p", (2, 3, 5)),
        ("uint12p", (3, 8)),
        ("q8_0", (3, 64)),
    ],
)
def test_codecs_of_blocks(dtype, shape):
    values = VALUES.reshape(-1)[: np.prod(shape)].reshape(shape).astype("u2")
    raw = gl.encode(values, dtype)
    stream = gl.encode(values.reshape(-1), dtype)
    for seed in range(4):
        assert_computes(gl.encode(scattered(values, seed), dtype), raw)
        assert_computes(gl.decode(scattered(stream, seed), dtype), gl.decode(stream, dtype))
    part = {"count": 32, "offset": 34} if dtype == "q8_0" else {"count": 5, "offset": 3}
    assert_computes(
        gl.decode(da.from_array(stream, 5), dtype, **part), gl.decode(stream, dtype, **part)
    )


def test_blocks_must_be_whole():
    with pytest.raises(ValueError, match="whole blocks"):
        gl.encode(da.ones((2, 48), dtype="f4"), "q8_0")
    with pytest.raises(ValueError, match="left over"):
        gl.decode(da.ones(35, dtype="u1"), "q8_0")


def test_assign_holds_a_few_chunks_at_a_time(tmp_path):
    out, lazy = np.empty(1 << 23, ">f4"), da.arange(1 << 23, chunks=1 << 18, dtype="f4")
    gl.assign(out[: 1 << 22], lazy[: 1 << 22])  # compiles
    tracemalloc.start()
    with dask.config.set({"num_workers": 2, "temporary-directory": str(tmp_path)}):
        gl.assign(out, lazy)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes // 4 and not os.listdir(tmp_path)
    np.testing.assert_array_equal(out, np.arange(1 << 23))


@pytest.mark.parametrize("size", [8, 1 << 22])
def test_assign_writes_nothing_until_the_graph_has_run(size):
    out, quarter = np.arange(size, dtype="f4"), size // 4

    def backward(chunk, block_id=None):
        return out[::-1][block_id[0] * quarter :][:quarter]

    def fail_last(chunk, block_id=None):
        return chunk[: 1 // (3 - block_id[0]) + quarter]

    blank = da.zeros(size, chunks=quarter, dtype="f4")
    with dask.config.set(scheduler="sync"):
        gl.assign(out, blank.map_blocks(backward, meta=out[:0]))
        with pytest.raises(ZeroDivisionError):
            gl.assign(out, blank.map_blocks(fail_last, meta=out[:0]))
    np.testing.assert_array_equal(out, np.arange(size)[::-1])
