"""Buffers over files."""

import numpy as np

import genlib as gl
from genlib.storage.mapped import mapping_of


def test_a_view_knows_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_bytes(bytes(100))
    whole = np.asarray(gl.Buffer.mmap("a", "i2", offset=4, mode="c"))
    file, offset = mapping_of(whole[10::-2])
    assert (file.path, file.mode, offset) == (str((tmp_path / "a").resolve()), "c", 24)
    assert file.status.st_ino == (tmp_path / "a").stat().st_ino
    assert mapping_of(np.from_dlpack(whole[-1:])) == (file, 98)
    assert mapping_of(whole.copy()) is None and mapping_of(whole[:0]) is None
