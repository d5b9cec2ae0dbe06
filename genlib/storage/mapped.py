"""Maps files. Python's own `mmap` would hold a descriptor for each, and a process has few."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import stat
import weakref

import numpy as np

from genlib.storage.memory import Memory

_ACCESS = {"r": mmap.ACCESS_READ, "r+": mmap.ACCESS_WRITE, "c": mmap.ACCESS_COPY}


def map_file(path: str | os.PathLike[str], mode: str) -> np.ndarray:
    if mode not in _ACCESS:
        raise ValueError(f"mode must be 'r', 'r+' or 'c', not {mode!r}")
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe could wait forever
        raise ValueError(f"{os.fspath(path)} is not a regular file, so it cannot be mapped")
    with open(path, "r+b" if mode == "r+" else "rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):  # which cannot be mapped
            return np.frombuffer(b"" if mode == "r" else bytearray(), np.uint8)
        if os.name != "posix":
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=_ACCESS[mode]), np.uint8)
        protection = mmap.PROT_READ | (0 if mode == "r" else mmap.PROT_WRITE)
        sharing = mmap.MAP_PRIVATE if mode == "c" else mmap.MAP_SHARED
        address = _libc().mmap(None, size, protection, sharing, file.fileno(), 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), os.fspath(path))
    memory = Memory(address, size, None, readonly=mode == "r")
    weakref.finalize(memory, _libc().munmap, address, size).atexit = False
    return np.asarray(memory)


@functools.cache
def _libc() -> ctypes.CDLL:
    libc, word, number = ctypes.CDLL(None, use_errno=True), ctypes.c_ssize_t, ctypes.c_int
    libc.mmap.argtypes = ctypes.c_void_p, word, number, number, number, word
    libc.mmap.restype, libc.munmap.argtypes = word, (word, word)
    return libc
