"""A file that is read long after it was opened. It holds no descriptor, since a process has few."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from genlib.arrays.mapped import Version, version_of
from genlib.files.faults import HeaderFault


class DataFile(NamedTuple):
    path: str  # absolute
    version: Version
    owner: Any = None  # of a temporary file, which is deleted with that

    @classmethod
    def at(cls, path: str, owner: Any = None) -> DataFile:
        return cls(os.path.realpath(path), version_of(os.stat(path)), owner)

    @property
    def size(self) -> int:
        return self.version[1]

    @contextlib.contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        with open(self.path, "rb") as stream:
            if version_of(os.fstat(stream.fileno())) != self.version:
                raise changed()
            yield stream


def changed() -> HeaderFault:
    return HeaderFault("has been replaced or changed since it was opened; open it again")


def check_inside(offset: int, count: int, size: int) -> None:
    if not 0 <= offset <= offset + count <= size:
        raise HeaderFault(
            f"is truncated: a chunk has {count} bytes from {offset}, but the file has {size}"
        )


def read_at(stream: BinaryIO, offset: int, count: int, size: int) -> bytes:
    """From a file of `size` bytes."""
    check_inside(offset, count, size)
    stream.seek(offset)
    return stream.read(count)
