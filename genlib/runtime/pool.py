"""The thread count, and a pool that survives `fork`."""

from __future__ import annotations

import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Iterator

MAX_THREADS = 1024

chosen: int | None = None
_is_alone = contextvars.ContextVar("genlib_is_alone", default=False)


def limit() -> int:
    return chosen or min(_default(), MAX_THREADS)


def _default() -> int:
    if own := os.environ.get("GENLIB_NUM_THREADS", "").strip():
        if not (own.isdecimal() and int(own)):
            raise ValueError(f"GENLIB_NUM_THREADS must be a positive integer, not {own!r}")
        return int(own)
    # OpenMP takes a list, by nesting level. A value that it would ignore is ignored here too.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        return int(outermost)
    return usable_cores()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Keep calls on this thread, for a scheduler that already has a task on each core."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def share(work: Callable[[], int], threads: int) -> int:
    """Run `work` here and on helpers, and OR the results.

    Each call claims pieces until none is left, so a helper that never starts is not missed.
    """
    if threads == 1 or _is_alone.get():
        return work()
    _pool.grow(threads - 1)
    helpers = [_Helper(work) for _ in range(min(threads - 1, _pool.size))]
    for helper in helpers:
        _pool.jobs.put(helper)
    status = 0
    try:
        status = work()
    finally:
        for helper in helpers:
            status |= helper.dismiss()
    return status


class _Helper:
    """A share of the work that can be waited for, or called off if it has not begun."""

    def __init__(self, work: Callable[[], int]) -> None:
        self._work: Callable[[], int] | None = work
        self._busy = threading.Lock()
        self._status = 0

    def __call__(self) -> None:
        with self._busy:
            if self._work is not None:
                self._status = self._work()

    def dismiss(self) -> int:
        with self._busy:
            self._work = None  # also lets go of the caller's arrays
            return self._status


class _Pool:
    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[_Helper] = queue.SimpleQueue()
        self.size = 0
        self._growing = threading.Lock()

    def grow(self, size: int) -> None:
        # RuntimeError means that no thread can start, as at exit. The caller then does the work.
        with self._growing, contextlib.suppress(RuntimeError):
            while self.size < size:
                threading.Thread(target=self._serve, name="genlib", daemon=True).start()
                self.size += 1

    def _serve(self) -> None:
        while True:
            self.jobs.get()()


def _new_pool() -> None:
    global _pool
    _pool = _Pool()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)  # a child has none of its parent's threads
