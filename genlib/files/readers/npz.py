"""NumPy's .npz: a zip archive of .npy files. Those that are not compressed are mapped."""

from __future__ import annotations

import functools
import struct
import zipfile
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.arrays.spools import Spool
from genlib.files.data_files import DataFile
from genlib.files.faults import read_exactly
from genlib.files.readers import npy
from genlib.files.stored import Stored

_LOCAL_HEADER = struct.Struct("<26xHH")  # with the lengths of the two fields that follow it
_MOST_DEFLATED = 1032  # bytes that one can stand for
_STEP = 4 << 20


def read(stream: BinaryIO, size: int) -> list[Stored]:
    with zipfile.ZipFile(stream) as archive:
        members = (x for x in archive.infolist() if x.filename.endswith(".npy"))
        return [_member(archive, x, stream, size) for x in members]


def _member(archive: Any, member: zipfile.ZipInfo, stream: BinaryIO, size: int) -> Stored:
    key = member.filename.removesuffix(".npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return Stored(None, (), key=key, refusal="is compressed in a way that NumPy never uses")
    with archive.open(member) as inner:
        (unit,) = npy.read(inner, member.file_size)
    if unit.dtype and not unit.end == member.file_size <= _MOST_DEFLATED * size:
        raise ValueError(f"{key!r} needs {unit.end} bytes, but has {member.file_size}")
    if member.compress_type == zipfile.ZIP_DEFLATED:
        return replace(unit, key=key, load=functools.partial(_unpacked, member, unit))
    stream.seek(member.header_offset)
    lengths = _LOCAL_HEADER.unpack(read_exactly(stream, _LOCAL_HEADER.size))
    return replace(unit, key=key, offset=stream.tell() + sum(lengths) + unit.offset)


def _unpacked(member: zipfile.ZipInfo, unit: Stored, file: DataFile) -> Buffer:
    """Its checksum is tested as the last byte is read."""
    spool = Spool((unit.nbytes,), np.dtype(np.uint8))
    with file.opened() as stream, zipfile.ZipFile(stream) as archive, archive.open(member) as inner:
        inner.seek(unit.offset)
        for at in range(0, unit.nbytes, _STEP):
            spool.array[at : at + _STEP] = np.frombuffer(inner.read(_STEP), np.uint8)
            spool.let_go()
    spool.array.flags.writeable = False
    shape = unit.shape[::-1] if unit.fortran_order else unit.shape
    buffer = Buffer.wrap(spool.array, unit.format, shape=shape)
    return buffer.T if unit.fortran_order else buffer
