"""Timing that is fair on a noisy machine: contenders take turns, and each keeps its best."""

from __future__ import annotations

import ctypes
import os
import time
import timeit
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

Work = Callable[[], object]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MEMORY_BYTES = 128 << 20  # of input, in the cases that are too large for the caches
_TURNS = 7
_BATCH_SECONDS = 2e-3


def best_times(contenders: Mapping[str, Work]) -> dict[str, float]:
    """Seconds per call. Everything must have been called once already."""
    best = {name: timeit.timeit(work, number=1) for name, work in contenders.items()}
    for _ in range(_TURNS):
        slowest_of_interest = 4 * sorted(best.values())[min(1, len(best) - 1)]
        for name, work in contenders.items():
            if best[name] <= max(slowest_of_interest, _BATCH_SECONDS):
                time.sleep(0.005)  # lets another library's spinning threads go to sleep
                calls = max(1, round(_BATCH_SECONDS / best[name]))
                best[name] = min(
                    best[name], min(timeit.repeat(work, number=calls, repeat=2)) / calls
                )
    return best


def peak_bytes(work: Work) -> int:
    """How far a call raises the resident memory, its result included. Only Linux can tell."""
    status = Path("/proc/self/status")

    def peak() -> int:
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])

    ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be used again, unseen
    Path("/proc/self/clear_refs").write_text("5")  # sets the peak to what is resident now
    before = peak()
    work()
    return peak() - before


def memory_bandwidth(nbytes: int) -> tuple[float, float]:
    """Bytes per second on all cores: reading, and copying (counting both directions)."""
    sources, targets = (np.array_split(np.ones(nbytes, "u1"), CORES) for _ in range(2))
    with ThreadPoolExecutor(CORES) as pool:
        times = best_times(
            {
                "read": lambda: list(pool.map(np.max, sources)),
                "copy": lambda: list(pool.map(np.copyto, targets, sources)),
            }
        )
    return nbytes / times["read"], 2 * nbytes / times["copy"]
