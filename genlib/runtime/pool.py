"""The thread count, and a pool that survives `fork`."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import operator
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np

MAX_THREADS = 1024
_RETIRING_SECONDS = 0.1

chosen: int | None = None
_is_alone = contextvars.ContextVar("genlib_is_alone", default=False)


def limit() -> int:
    return chosen or min(_default(), MAX_THREADS)


def available() -> int:
    """To the call that asks."""
    return 1 if _is_alone.get() else limit()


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


def share(run: Callable[..., int], useful_threads: int, *arrays: np.ndarray) -> int:
    """Run a shared program here and on helpers, and OR the results.

    Each run claims units until none is left, so a helper that never starts is not missed.
    """
    board = np.zeros(2, np.int64)  # the next unit, and whether to stop
    work, threads = functools.partial(run, *arrays, board), min(useful_threads, limit())
    if threads == 1 or _is_alone.get():
        return work()
    pool, helpers = _pool, [_Helper(work) for _ in range(threads - 1)]
    try:
        pool.grow(len(helpers))
        for helper in helpers[: len(pool.threads)]:
            pool.jobs.put(helper)
        return functools.reduce(operator.or_, map(_Helper.dismiss, helpers), work())
    except BaseException:
        board[1] = True
        for helper in helpers:
            helper.dismiss()
        raise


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
        self.jobs: queue.SimpleQueue[_Helper | None] = queue.SimpleQueue()
        self.threads: list[threading.Thread] = []

    def grow(self, size: int) -> None:
        # RuntimeError means that no thread can start, as at exit. The caller then does the work.
        with contextlib.suppress(RuntimeError):
            while len(self.threads) < size:
                thread = threading.Thread(target=self._serve, name="genlib", daemon=True)
                thread.start()
                self.threads.append(thread)

    def _serve(self) -> None:
        while job := self.jobs.get():
            job()
        self.jobs.put(None)  # for the next thread


def _retire_pool() -> None:
    """Python warns of a `fork` while other threads live. A busy one is not waited for."""
    global _pool
    retired, _pool = _pool, _Pool()
    retired.jobs.put(None)
    deadline = time.monotonic() + _RETIRING_SECONDS
    for thread in retired.threads:
        thread.join(max(0, deadline - time.monotonic()))
        # Before Python 3.13, `join` returns a moment before the system's thread has ended.
        while os.path.exists(f"/proc/self/task/{thread.native_id}") and time.monotonic() < deadline:
            time.sleep(0)


def _new_pool() -> None:
    global _pool
    _pool = _Pool()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_retire_pool, after_in_child=_new_pool)
