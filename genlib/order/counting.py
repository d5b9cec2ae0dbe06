"""Counts labels, and describes bins to the kernels that make labels of values."""

from __future__ import annotations

import sys

import numpy as np

from genlib.order.passes import MAX_PARTS, Pass
from genlib.order.readings import Reading
from genlib.runtime import reducing, registry
from genlib.runtime.orders import named
from genlib.runtime.planning.program import Operand, round_up
from genlib.runtime.requests import Request
from genlib.runtime.sources import View

_COPIES = 4
_COPIED_BINS = 1 << 10  # the copies of more would not stay in L1
_TABLES_BYTES = 2 << 20  # or a sixteenth of the input
_ELEMENTS_PER_COUNT = 64  # in a part, so that clearing and adding up tables costs little


def tally(reading: Reading, bins: int) -> np.ndarray:
    """How often each label from 0 up to `bins` occurs. Any other is left out."""
    copies = _COPIES if bins <= _COPIED_BINS else 1
    length = round_up(bins + 1, 8) * copies
    fitting = max(_TABLES_BYTES, reading.nbytes // 16) // (8 * length)
    worthwhile = reading.size // max(_ELEMENTS_PER_COUNT * length // 8, 1 << 17)
    parts = max(1, min(MAX_PARTS, fitting, worthwhile))
    tables = np.zeros((parts, length // copies, copies), np.int64)
    counts = Operand(0, 0, copies, bins, unit_stride=8 * length)
    Pass("tally", (counts,), parts=parts).run(reading, tables)
    if parts == copies == 1:
        return tables[0, :bins, 0]
    request = Request(registry.built_in().reductions["sum"], (0, 2))
    totals: np.ndarray = reducing.reduce(request, [View(tables[:, :bins], named("int64"))])
    return totals


def bin_table(edges: np.ndarray, is_even: bool) -> tuple[str, np.ndarray]:
    """The kernel for some edges, and its table. Even ones must be those of `np.linspace`."""
    first, last, bins = float(edges[0]), float(edges[-1]), len(edges) - 1
    step = (last - first) / bins
    # The estimate must be right to half a bin, whatever is rounded.
    least = max(16 * sys.float_info.epsilon * max(-first, last), sys.float_info.min)
    if is_even and least < step < sys.float_info.max / (2 * bins):
        return "even_bin", np.array([first, last, step, 1 / step, bins - 1])
    return "listed_bin", np.concatenate([[bins], edges])
