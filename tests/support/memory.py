"""Memory that ends, and starts, at pages that nothing may touch."""

import ctypes
import mmap

import numpy as np

PAGE = mmap.PAGESIZE


def guarded(nbytes):
    """Writable bytes, a whole number of pages long, between two unreadable pages."""
    size = -(-max(nbytes, 1) // PAGE) * PAGE
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * PAGE), np.uint8)
    mprotect = ctypes.CDLL(None).mprotect
    for start in (0, PAGE + size):
        assert mprotect(ctypes.c_void_p(whole.ctypes.data + start), ctypes.c_size_t(PAGE), 0) == 0
    return whole[PAGE:-PAGE]
