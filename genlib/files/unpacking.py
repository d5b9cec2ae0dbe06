"""Unpacks a gzipped file into a temporary one, no further than the header inside it promises."""

from __future__ import annotations

import contextlib
import gzip
import io
import os
import tempfile
import weakref
import zlib
from typing import Any

from genlib.arrays.mapped import map_file
from genlib.arrays.spools import reserve
from genlib.files.faults import HeaderFault
from genlib.runtime.guard import imported

_STEP = 1 << 20
_SLACK = 1 << 20  # past what is promised, for padding
_AT_ONCE_BYTES = 1 << 29  # that libdeflate unpacks in a call, which Ctrl-C must wait for


class Unpacked(io.RawIOBase):
    """As a stream, it unpacks what is read. The temporary file goes with this object."""

    def __init__(self, path: str) -> None:
        self.source, self.at, self.size = path, 0, 0
        descriptor, self.name = tempfile.mkstemp(prefix="genlib-")
        self._file, self._packed = open(descriptor, "r+b"), gzip.open(path)  # noqa: SIM115
        weakref.finalize(self, _delete, self.name, os.getpid())

    def read(self, count: int = -1) -> bytes:
        self._reach(self.at + count)
        self._file.seek(min(self.at, self.size))
        self.at += len(data := self._file.read(count))
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = offset
        return offset

    def tell(self) -> int:
        return self.at

    def finish(self, promised: int | None) -> None:
        """Unpacks the rest, which tests the checksum. With no promise, that is all there is."""
        if promised is None or not self._all_at_once(promised):
            self._reach(1 << 62 if promised is None else promised + _SLACK + 1)
        if promised is not None and self.size > promised + _SLACK:
            raise HeaderFault(f"has more than the {promised} bytes that its header promises")

    def finish_at(self, end: int) -> None:
        self._reach(end)
        self.close()

    def close(self) -> None:
        self._packed.close()
        self._file.close()

    def _reach(self, end: int) -> None:
        self._file.seek(self.size)
        try:
            while self.size < end and (data := self._packed.read(min(_STEP, end - self.size))):
                self.size += self._file.write(data)
        except EOFError:
            raise HeaderFault("is truncated: its gzip stream does not end") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise HeaderFault(f"has a damaged gzip stream: {error}") from None

    def _all_at_once(self, promised: int) -> bool:
        """libdeflate is three times as fast, if it is there and the file states its size."""
        packed = map_file(self.source, "r")
        stated = int.from_bytes(packed[-4:].tobytes(), "little")
        if not max(self.size + _STEP, promised) <= stated <= min(promised + _SLACK, _AT_ONCE_BYTES):
            return False
        try:
            imagecodecs: Any = imported("imagecodecs")
        except ImportError:
            return False
        self._file.flush()
        reserve(self._file, stated, os.path.dirname(self.name))
        with contextlib.suppress(imagecodecs.DeflateError):  # the other way says why
            if len(imagecodecs.gzip_decode(packed, out=map_file(self.name, "r+").data)) == stated:
                self.size = stated
                return True
        self._file.truncate(0)
        self.size = self._packed.seek(0)
        return False


def _delete(path: str, owner: int) -> None:
    with contextlib.suppress(OSError):  # Windows cannot while it is mapped
        if os.getpid() == owner:  # and not a child of `fork`
            os.unlink(path)
