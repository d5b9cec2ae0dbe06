"""Maps files. Python's own `mmap` would hold a descriptor for each, and a process has few."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import stat
import sys
import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from genlib.arrays.memory import Memory
from genlib.runtime.guard import imported
from genlib.runtime.overlap import address_of

Version = tuple[int, int, int]  # tells a file from a later one of the same name

_ACCESS = {"r": mmap.ACCESS_READ, "r+": mmap.ACCESS_WRITE, "c": mmap.ACCESS_COPY}
_MS_SYNC = {"linux": 4, "darwin": 16}.get(sys.platform, 0)  # FreeBSD's is 0
# By address, since an array that came through DLPack or another library does not name its owner.
_live: weakref.WeakValueDictionary[int, MappedFile] = weakref.WeakValueDictionary()


class MappedFile(Memory):
    """A whole file in memory. It is unmapped when the last array over it is gone."""

    is_temporary = False  # and so not to be found again by its path

    def __init__(self, descriptor: int, path: str | os.PathLike[str], mode: str) -> None:
        self.path, self.mode = os.path.realpath(path), mode
        self.status = os.fstat(descriptor)  # tells this file from a later one of the same name
        size, owner = self.status.st_size, None
        if os.name == "posix":
            protection = mmap.PROT_READ | (0 if mode == "r" else mmap.PROT_WRITE)
            sharing = mmap.MAP_PRIVATE if mode == "c" else mmap.MAP_SHARED
            self.address: int = _libc().mmap(None, size, protection, sharing, descriptor, 0)
            if self.address == -1:
                raise _last_error(path)
            weakref.finalize(self, _libc().munmap, self.address, size).atexit = False
        else:
            owner = mmap.mmap(descriptor, 0, access=_ACCESS[mode])
            self.address = address_of(np.frombuffer(owner, np.uint8))
        super().__init__(self.address, size, owner, readonly=mode == "r")
        _live[self.address] = self

    def flush(self) -> None:
        if self.mode != "r+":
            return
        if isinstance(self.owner, mmap.mmap):
            self.owner.flush()
        elif _libc().msync(self.address, self.status.st_size, _MS_SYNC):
            raise _last_error(self.path)


class MappedAt(NamedTuple):
    file: MappedFile
    offset: int  # of an array's first element, in bytes from the start of the file


def map_file(path: str | os.PathLike[str], mode: str) -> np.ndarray:
    if mode not in _ACCESS:
        raise ValueError(f"mode must be 'r', 'r+', 'w+' or 'c', not {mode!r}")
    check_regular(path)
    with open(path, "r+b" if mode == "r+" else "rb") as file:
        if not os.fstat(file.fileno()).st_size:  # which cannot be mapped
            return np.frombuffer(b"" if mode == "r" else bytearray(), np.uint8)
        return np.asarray(MappedFile(file.fileno(), path, mode))


def create_file(
    path: str | os.PathLike[str], nbytes: int, check: Callable[[np.ndarray], object]
) -> None:
    """A file of zeros, if `check` accepts them.

    It is a new file, since cutting the old one short would crash whatever has that mapped.
    """
    if os.path.exists(path):
        check_regular(path)
    if nbytes >= 2**63:
        raise ValueError(f"{os.fspath(path)} cannot have {nbytes} bytes")
    with imported("genlib.runtime.replacing").replacing(path) as draft:
        reserve = imported("genlib.arrays.spools").reserve
        reserve(draft, nbytes, os.path.dirname(draft.name), os.fspath(path))
        check(map_file(draft.name, "r"))


def version_of(status: os.stat_result) -> Version:
    """Without the device's number, which differs between the machines that mount it."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_regular(path: str | os.PathLike[str]) -> None:
    """Opening a pipe could wait forever."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise ValueError(f"{os.fspath(path)} is not a regular file, so it cannot be mapped")


def mapping_of(array: np.ndarray) -> MappedAt | None:
    """Where in a file that genlib has mapped an array lies, if it does."""
    address = address_of(array)
    for reference in _live.valuerefs() if array.size else ():
        if (file := reference()) and 0 <= address - file.address < file.status.st_size:
            return MappedAt(file, address - file.address)
    return None


def is_mapped(array: np.ndarray) -> bool:
    """Whether it lies in a file, which genlib, NumPy or Python has mapped."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if owner is None or isinstance(owner, mmap.mmap | bytearray):
        return isinstance(owner, mmap.mmap)
    return isinstance(owner, MappedFile) or mapping_of(array) is not None


def _last_error(path: str | os.PathLike[str]) -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), os.fspath(path))


@functools.cache
def _libc() -> ctypes.CDLL:
    libc, word, number = ctypes.CDLL(None, use_errno=True), ctypes.c_ssize_t, ctypes.c_int
    libc.mmap.argtypes = ctypes.c_void_p, word, number, number, number, word
    libc.mmap.restype, libc.munmap.argtypes = word, (word, word)
    libc.msync.argtypes = word, word, number
    return libc
