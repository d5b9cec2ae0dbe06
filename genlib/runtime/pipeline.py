"""Runs Python functions on threads, a few ahead of whoever takes their results in order."""

from __future__ import annotations

import collections
import contextvars
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from genlib.runtime import pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result]:
    """Like `map`. With several threads, each call's own kernels stay on its thread."""
    if threads < 2:
        yield from map(function, items)
        return

    def alone(item: Item) -> Result:
        with pool.alone():
            return function(item)

    workers, pending = ThreadPoolExecutor(threads, "genlib"), collections.deque[Future[Result]]()
    try:
        for item in items:
            pending.append(workers.submit(contextvars.copy_context().run, alone, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        workers.shutdown(cancel_futures=True)
