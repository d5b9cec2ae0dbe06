"""Room for an array that may be larger than memory."""

from __future__ import annotations

import copy
import errno
import math
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from genlib.runtime.planning.axes import Shape

IN_MEMORY_BYTES = 64 << 20


class Spool:
    """A temporary file with no name; or memory, if it and those beside it are small in `total`."""

    _mapping: mmap.mmap | None = None

    def __init__(self, shape: Shape, dtype: np.dtype[Any], total: int = 0) -> None:
        nbytes = math.prod(shape) * dtype.itemsize
        if max(nbytes, total) <= IN_MEMORY_BYTES or not nbytes:
            self.array = np.empty(shape, dtype)
            return
        with tempfile.TemporaryFile() as file:
            reserve(file, nbytes, tempfile.gettempdir())
            self._mapping = mmap.mmap(file.fileno(), nbytes)
        self.array = np.ndarray(shape, dtype, self._mapping)

    def viewed(self, change: Callable[[np.ndarray], np.ndarray]) -> Spool:
        other = copy.copy(self)
        other.array = change(self.array)
        return other

    def let_go(self) -> None:
        """Of the pages that have been used. They keep their contents, in the system's cache."""
        if self._mapping is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._mapping.madvise(mmap.MADV_DONTNEED)


def reserve(file: IO[bytes], nbytes: int, folder: str, shown: str | None = None) -> None:
    """A write to a mapped hole, on a full disk, would kill the process."""
    disk = shutil.disk_usage(folder)
    if disk.total and nbytes > disk.free:  # or reserving would fill the disk, and then fail
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), shown or folder)
    file.truncate(nbytes)
    if nbytes and hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, nbytes)
