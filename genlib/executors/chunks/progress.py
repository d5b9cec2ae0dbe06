"""Runs a function on each piece, and tells whoever is watching how much has been done."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from genlib.executors.chunks.layout import Cutting
from genlib.runtime.pipeline import in_order
from genlib.traversals.boxes import Box, extents_of

_watcher = ContextVar[Callable[[float], object]]("watcher", default=lambda share: None)


@contextlib.contextmanager
def reported(advance: Callable[[int], object], total: int, calls: int = 1) -> Iterator[None]:
    """`advance` is given the `total` in parts, as the pieces of the calls inside are done."""
    done, told = 0.0, 0

    def add(share: float) -> None:
        nonlocal done, told
        done = min(done + share / calls, 1)
        advance(step := int(done * total) - told)
        told += step

    token = _watcher.set(add)
    try:
        yield
    finally:
        _watcher.reset(token)
    add(calls)


def watched(
    cutting: Cutting, function: Callable[[Box], Any], boxes: Iterable[Box], share: float = 1
) -> Iterator[tuple[Box, Any]]:
    """Each box with its result, in order. Together they are that `share` of the call."""
    size = math.prod(x[-1] for x in cutting.edges)
    for box, result in in_order(lambda box: (box, function(box)), boxes, cutting.threads):
        yield box, result
        del result  # before the next is made
        _watcher.get()(share * math.prod(extents_of(box)) / size)
