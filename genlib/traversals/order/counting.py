"""Counts labels."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from genlib.runtime import registry
from genlib.runtime.format import named
from genlib.runtime.planning.program import Operand, round_up
from genlib.runtime.sources import View
from genlib.traversals.folds.reducing import plan_for
from genlib.traversals.folds.requests import Request
from genlib.traversals.order.passes import MAX_PARTS, Pass
from genlib.traversals.order.readings import Reading

_COPIES = 8  # as in the kernel
_COPIED_BINS = 1 << 10  # the copies of more would not stay in cache
_TABLES_BYTES = 2 << 20  # or a sixteenth of the input
_ELEMENTS_PER_COUNT = 8  # in a part, so that clearing and adding up its table costs little
_PART_ELEMENTS = 1 << 17


class Counter(NamedTuple):
    run: Callable[..., np.ndarray]  # of the labels' arrays, or any that are laid out like them
    arrays: list[np.ndarray]
    nbytes: int


def counter(reading: Reading, bins: int) -> Counter:
    """Counts how often each label from 0 up to `bins` occurs. Any other is left out."""
    copies, pitch = _COPIES if bins <= _COPIED_BINS else 1, round_up(bins + 1, 8)
    fitting = max(_TABLES_BYTES, reading.nbytes // 16) // (8 * copies * pitch)
    worthwhile = reading.size // max(_ELEMENTS_PER_COUNT * copies * pitch, _PART_ELEMENTS)
    parts = max(1, min(MAX_PARTS, fitting, worthwhile))
    counts = Operand(0, 0, pitch * (copies > 1), bins, unit_stride=8 * copies * pitch)
    program, arrays = Pass("tally", (counts,), parts=parts).plan(reading)
    shape = parts * copies, pitch
    add_up: Callable[..., np.ndarray] = operator.itemgetter(0)
    if parts * copies > 1:
        like = View(np.empty(shape, np.int64)[:, :bins], named("int64"))
        add_up = plan_for(Request(registry.built_in().reductions["sum"], (0,)), [like])[0].answer

    def count(*inputs: np.ndarray) -> np.ndarray:
        tables = np.zeros(shape, np.int64)
        program.run(*inputs, tables)
        return add_up(tables[:, :bins])

    return Counter(count, arrays, program.nbytes)
