"""Reads the elements of a raw or .npy stream, a chunk at a time."""

from __future__ import annotations

import io
import math
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.storage.formats import from_typestr, resolve

# Small enough to be in the last-level cache still when it is used. It fixes the order of
# additions, so a pipe gives the same bits as a file.
_CHUNK_BYTES = 4 << 20
_MAX_HEADER_BYTES = 10_000  # as in NumPy
_UNKNOWN_TYPE = re.compile(rb"""descr['"]\s*:\s*['"]([<>|=](?:V\d+|f1))['"]""")


class DataError(Exception):
    """The data is not what it was said to be."""


@dataclass(frozen=True)
class Input:
    name: str
    stream: BinaryIO
    dtype: Format
    shape: Shape | None  # None if the elements last until the stream ends
    fortran_order: bool = False
    is_npy: bool = False
    is_pipe: bool = False
    taken: bytes = b""  # read already, in looking for a header

    @property
    def chunk_length(self) -> int:
        return _CHUNK_BYTES // self.dtype.itemsize

    def chunks(self) -> Iterator[np.ndarray]:
        """At least one, though it may be empty. Each is overwritten by the next."""
        size, done = self.dtype.itemsize, 0
        wanted = math.inf if self.shape is None else math.prod(self.shape) * size
        buffer = np.empty(self.chunk_length * size, np.uint8)
        streams = io.BytesIO(self.taken), self.stream
        while True:
            room, filled = buffer[: int(min(len(buffer), wanted - done))].data, 0
            for stream in streams:
                while filled < len(room) and (got := stream.readinto(room[filled:])):  # type: ignore[attr-defined]
                    filled += got
            done += filled
            is_last = filled < len(buffer) or done == wanted
            if is_last:
                self.check_size(done + (len(self.stream.read(1)) if self.is_npy else 0))
            yield buffer[:filled].view(self.dtype.storage)
            if is_last:
                return

    def check_size(self, nbytes: int) -> None:
        size, name = self.dtype.itemsize, self.dtype.name
        if self.shape is None and nbytes % size:
            raise DataError(
                f"{self.name} is truncated, or is not {name}: its {nbytes} bytes of data are "
                f"{nbytes // size} elements of {size} bytes and {nbytes % size} left over"
            )
        if self.shape is not None and nbytes < math.prod(self.shape) * size:
            raise DataError(
                f"{self.name} is truncated: {name} of shape {self.shape} needs "
                f"{math.prod(self.shape) * size} bytes of data, but there are {nbytes}"
            )
        if self.is_npy and nbytes > math.prod(self.shape or ()) * size:
            raise DataError(f"{self.name} has more after its first array, which would be missed")


def open_source(
    name: str, stream: BinaryIO, dtype: Format | None, offset: int, shape: Shape | None
) -> Input:
    """A stream that starts as a .npy file does is one, unless there is an offset."""
    taken = b"" if offset else stream.read(len(npy.MAGIC_PREFIX))
    if taken == npy.MAGIC_PREFIX:
        source = _open_npy(name, stream, dtype, shape)
    elif is_npy_name(name) and not offset:
        raise DataError(f"{name} does not start with a .npy header")
    elif dtype is None:
        raise ValueError(f"{name} is read as raw bytes, so its format must be given")
    else:
        _skip(name, stream, offset)
        source = Input(name, stream, dtype, shape, taken=taken)
    if (left := _bytes_left(stream)) is None:
        return replace(source, is_pipe=not stat.S_ISREG(os.fstat(stream.fileno()).st_mode))
    left += len(source.taken)
    source.check_size(left)
    return (
        source
        if source.shape is not None
        else replace(source, shape=(left // source.dtype.itemsize,))
    )


def is_npy_name(name: str) -> bool:
    return name.lower().endswith(".npy")


def _open_npy(name: str, stream: BinaryIO, dtype: Format | None, wanted: Shape | None) -> Input:
    shape, fortran_order, stored, spelling = _read_header(name, stream)
    # NumPy saves a type that it lacks, such as bfloat16, as anonymous bytes in some byte order.
    if dtype is not None and stored == np.dtype(f"V{dtype.itemsize}") and spelling[1:2] == "V":
        found = dtype if spelling[0] == "|" else resolve(spelling[0] + dtype.name)
        dtype = found if dtype.isnative else dtype
    else:
        found = resolve(from_typestr(spelling) if spelling else stored, f"reading {name}")
    if dtype not in (None, found):
        raise ValueError(f"{name} holds {found}, not {dtype}")
    if wanted not in (None, shape):
        raise ValueError(f"{name} has the shape {shape}, not {wanted}")
    return Input(name, stream, found, shape, fortran_order, is_npy=True)


def _read_header(name: str, stream: BinaryIO) -> tuple[Shape, bool, np.dtype[Any], str]:
    """The shape, order and type; and the type as spelt, if NumPy would lose or refuse that."""
    version = tuple(stream.read(2))
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise DataError(f"{name} has a damaged or unknown .npy version, {version}")
    length = stream.read(2 if version[0] == 1 else 4)
    if int.from_bytes(length, "little") > _MAX_HEADER_BYTES:
        raise DataError(f"{name} has a damaged .npy header: its length is out of range")
    text = stream.read(int.from_bytes(length, "little"))
    if unknown := _UNKNOWN_TYPE.search(text):
        text = text.replace(unknown[0], unknown[0].replace(b"f1", b"V1"))
    read = npy.read_array_header_1_0 if version[0] == 1 else npy.read_array_header_2_0
    try:
        shape, fortran_order, stored = read(io.BytesIO(length + text))
    except Exception as error:  # NumPy lets through whatever its parsing of the text raises
        raise DataError(f"{name} has a damaged .npy header: {error}") from None
    if min(shape, default=0) < 0:
        raise DataError(f"{name} has a damaged .npy header: the shape is {shape}")
    return shape, fortran_order, stored, unknown[1].decode() if unknown else ""


def _skip(name: str, stream: BinaryIO, offset: int) -> None:
    if (left := _bytes_left(stream)) is not None:
        skipped = min(left, offset)
        stream.seek(skipped, os.SEEK_CUR)
    else:
        skipped = 0
        while got := len(stream.read(min(_CHUNK_BYTES, offset - skipped))):
            skipped += got
    if skipped < offset:
        raise DataError(f"{name} ends after {skipped} bytes, before the offset {offset}")


def _bytes_left(stream: BinaryIO) -> int | None:
    """None for a pipe or a device, and for a file that, as in /proc, claims to be empty."""
    found = os.fstat(stream.fileno())
    return found.st_size - stream.tell() if stat.S_ISREG(found.st_mode) and found.st_size else None
