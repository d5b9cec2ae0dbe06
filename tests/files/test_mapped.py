"""Buffers over files."""

import gc
import os
import pickle
import weakref

import numpy as np
import pytest

import genlib as gl
from genlib.arrays.mapped import MappedFile, mapping_of
from support.projects import snapshot


def test_a_view_knows_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_bytes(bytes(100))
    whole = np.asarray(gl.Buffer.mmap("a", "i2", offset=4, mode="c"))
    file, offset = mapping_of(whole[10::-2])
    assert (file.path, file.mode, offset) == (str((tmp_path / "a").resolve()), "c", 24)
    assert file.status.st_ino == (tmp_path / "a").stat().st_ino
    assert mapping_of(np.from_dlpack(whole[-1:])) == (file, 98)
    assert mapping_of(whole.copy()) is None and mapping_of(whole[:0]) is None


@pytest.mark.parametrize(
    ("dtype", "layout", "contents"),
    [
        (">i2", {"shape": 2}, "0001 0001"),
        (">i2", {"shape": (), "offset": 1}, "00 0001"),
        (">i2", {"shape": (2, 1), "strides": (3, 2), "offset": 1}, "00 0001 00 0001"),
        (">i2", {"shape": 2, "strides": -2, "offset": 2}, "0001 0001"),
        (">i2", {"shape": (0, 3)}, ""),
        (">uint12p", {"shape": (2, 1)}, "0010 0010"),
        (">uint12p", {"shape": (2, 2), "strides": 4}, "001001 00 001001"),
    ],
)
def test_creating(tmp_path, dtype, layout, contents):
    with gl.Buffer.mmap(tmp_path / "Käse 1", dtype, mode="w+", **layout) as made:
        assert not any(bytes(made))
        made[...] = 1
    assert snapshot(tmp_path) == {"Käse 1": bytes.fromhex(contents)}


def test_creating_spares_whoever_maps_the_old_file(tmp_path):
    (path := tmp_path / "a").write_bytes(b"\7" * 100_000)
    path.chmod(0o640)
    (tmp_path / "link").symlink_to("a")
    old, new = (
        gl.Buffer.mmap(path, "u1"),
        gl.Buffer.mmap(tmp_path / "link", "u1", shape=9000, mode="w+"),
    )
    assert (old[-1], bytes(new), path.stat().st_mode & 0o777) == (7, path.read_bytes(), 0o640)
    assert mapping_of(np.asarray(new)).file.mode == "r+"  # so that mapping it again is harmless
    assert not hasattr(os, "posix_fallocate") or path.stat().st_blocks * 512 >= 9000


@pytest.mark.parametrize(
    ("dtype", "layout", "error"),
    [
        ("i2", {}, ValueError),
        ("i2", {"shape": (-1, 2)}, ValueError),
        ("i2", {"shape": 2, "offset": -1}, ValueError),
        ("i2", {"shape": 2, "strides": -2}, ValueError),
        ("i2", {"shape": 2, "strides": (2, 2)}, ValueError),
        ("i2", {"shape": 2**70}, ValueError),
        ("i2", {"shape": 2**60}, OSError),
        ("i2", {"shape": 2.5}, TypeError),
        ("q8_0", {"shape": 33}, ValueError),
        ("flaot", {"shape": 2}, gl.UnsupportedDTypeError),
    ],
)
def test_a_bad_request_costs_no_file(tmp_path, dtype, layout, error):
    (tmp_path / "old").write_bytes(b"old")
    for name in ("old", "new"):
        with pytest.raises(error):
            gl.Buffer.mmap(tmp_path / name, dtype, mode="w+", **layout)
    assert snapshot(tmp_path) == {"old": b"old"}


def test_only_a_file_that_is_written_through_is_flushed(tmp_path, monkeypatch):
    made = gl.Buffer.mmap(tmp_path / "a", "u1", shape=4, mode="w+")
    made.flush()
    file = mapping_of(np.asarray(made)).file
    assert isinstance(file, MappedFile)
    monkeypatch.setattr("genlib.arrays.mapped._MS_SYNC", -1)  # which the system refuses
    for other in (*(gl.Buffer.mmap(file.path, "u1", mode=x) for x in "rc"), made.copy()):
        other.flush()
    for call in (made[1:].flush, made.close):
        with pytest.raises(OSError, match=file.path):
            call()
    assert repr(made) == "<closed Buffer>"


@pytest.mark.parametrize(
    ("dtype", "derive", "read"),
    [
        ("i2", lambda b: b[1:], gl.sum),
        ("i2", np.asarray, np.sum),
        ("i2", lambda b: np.array(b, copy=False)[1:], np.sum),
        ("i2", np.from_dlpack, np.sum),
        ("i2", gl.lazy, gl.sum),
        ("i2", gl.Buffer.wrap, gl.sum),
        ("i2", lambda b: gl.Buffer.from_address(b[1:].address_of(), 6, "i2", owner=b), gl.sum),
        (">uint12p", lambda b: b[2:], gl.sum),
        (">uint12p", gl.lazy, gl.sum),
        (">uint12p", lambda b: gl.lazy(b)[::-1], gl.sum),
    ],
)
def test_the_mapping_lasts_as_long_as_its_last_view(tmp_path, dtype, derive, read):
    with gl.Buffer.mmap(tmp_path / "a", dtype, shape=4, mode="w+") as made:
        made[3] = 5
        file, view = weakref.ref(mapping_of(made._array).file), derive(made)
    gc.collect(0)
    assert file() is not None and read(view) == 5
    del view
    assert file() is None


@pytest.mark.parametrize("lend", [gl.Buffer.address_of, lambda b: b.__array_interface__["data"][0]])
def test_an_address_lasts_as_long_as_its_buffer(tmp_path, lend):
    with gl.Buffer.mmap(tmp_path / "a", "u1", shape=1, mode="w+") as made:
        made[0] = 5
        file, address = weakref.ref(mapping_of(made._array).file), lend(made)
    assert file() is not None and bytes(gl.Buffer.from_address(address, 1, "u1")) == b"\5"
    del made
    assert file() is None


@pytest.mark.parametrize("dtype", ["i2", ">uint12p"])
def test_a_closed_buffer_refuses_every_use(dtype):
    data = bytearray(6)
    with gl.Buffer.wrap(data, dtype) as closed:
        target = np.empty(closed.shape, "f8")
        uses = [gl.sum, lambda b: gl.assign(target, b), lambda b: gl.assign(b, 0), np.asarray]
        for use in uses:  # which leaves a plan to be repeated
            use(closed)
    closed.close()
    data.clear()
    others = [len, bytes, list, pickle.dumps, gl.lazy, gl.Buffer.flush, gl.Buffer.__enter__]
    for use in (*uses, *others, lambda b: b[0], lambda b: b + 1, lambda b: b.shape):
        with pytest.raises(ValueError, match="the Buffer is closed"):
            use(closed)
