"""Memory between pages that nothing may touch, and how much memory a call takes."""

import ctypes
import mmap
import tracemalloc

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


def peak_memory(work):
    """Of a second call, since the first may compile."""
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
