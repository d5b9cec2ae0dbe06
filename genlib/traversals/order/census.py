"""Counts how often each pattern of bits occurs, in an array of bytes or words.

Whatever those stand for is then computed once for each pattern, and not for each element.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from genlib.runtime import pool
from genlib.runtime.format import Format, named
from genlib.runtime.overlap import address_of
from genlib.runtime.planning.program import Operand
from genlib.runtime.sources import Computed, Source, View
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.passes import MAX_PARTS, Pass
from genlib.traversals.order.ranking import Numbers
from genlib.traversals.order.readings import Reading, labels

_COPIES, _TABLE = 4, (257, 272)  # as in the kernel, whose tables are padded
_WORDS_IN_A_PART = 1 << 23  # so that its tables are small beside it
_MOST_WORDS = 1 << 31  # in a part, so that no uint32 overflows


class Census:
    """The `values` that occur, and their `counts`. It is also the `Ranks` of a slice."""

    def __init__(self, values: np.ndarray, counts: np.ndarray, to: Format) -> None:
        self.values, self.counts, self.to = values, counts, to
        self.wanted, self.ranked = int(counts.sum()), int(counts[values == values].sum())

    @classmethod
    def of(cls, reading: Reading) -> Census | None:
        """If all the values follow from one such array, which is long enough to gain by it."""
        (source, *mask), *others = reading.rounds
        stored = {(*map(address_of, x.arrays), x.shape, x.layout): x for x in _varying(source)}
        if mask or others or len(stored) != 1:
            return None
        (view,) = stored.values()
        is_narrow = type(view) is View and view.format.itemsize <= 2 and view.shape == reading.shape
        words = view.array.nbytes // 2 if is_narrow else 0
        if not _WORDS_IN_A_PART // 8 <= words < _MOST_WORDS * MAX_PARTS:
            return None
        if (counts := _counts(view.array)) is None:
            return None
        patterns = np.flatnonzero(counts)
        each = View(patterns.astype(f"u{view.format.itemsize}").view(view.array.dtype), view.format)
        return cls(converted(_of_patterns(source, each), reading.to), counts[patterns], reading.to)

    def aim(self, fractions: Numbers) -> None:
        """Every rank is known."""

    def knows(self, rank: int) -> bool:
        return True

    def sums(self, table: np.ndarray) -> list[float]:
        """The values are floats."""
        (low, high, _, centre, scale), values = (
            table.view(np.float64),
            self.values.astype(np.float64),
        )
        is_kept = (values >= low) & (values <= high)
        counts = self.counts[is_kept]
        with np.errstate(all="ignore"):  # the caller then scales them
            deviations = values[is_kept] * scale - centre * scale
            totals, squares = counts * deviations, counts * deviations**2
        below, count = float(self.counts[values < low].sum()), float(counts.sum())
        if not (squares < 2.0**1000).all():
            return [below, count, 0, math.inf]
        return [below, count, math.fsum(totals), math.fsum(squares)]

    def distances(self, table: np.ndarray) -> Census:
        found = labels(View(self.values, self.to), "distance", table, self.to, "float64")
        return Census(converted(found, found.format), self.counts, found.format)

    def keys_at(self, ranks: Numbers) -> np.ndarray:
        is_ranked = self.values == self.values
        keys = _keys(self.values[is_ranked])
        order = np.argsort(keys)
        ends: np.ndarray = self.counts[is_ranked][order].cumsum()
        return keys[order].take(ends.searchsorted(np.asarray(ranks), "right"))


def _varying(source: Source) -> list[Any]:
    """The sources under it, but for constants."""
    if isinstance(source, Computed):
        return [x for each in source.operands for x in _varying(each)]
    return [source] if source.shape else []


def _of_patterns(source: Source, each: View) -> Source:
    if isinstance(source, Computed):
        return Computed(
            each.shape, source.formula, [_of_patterns(x, each) for x in source.operands]
        )
    return each if source.shape else source


def _counts(array: np.ndarray) -> np.ndarray | None:
    """Bytes are counted in pairs, which takes half as many steps."""
    if array.itemsize == 2:
        return _count_words(array.view(np.uint16))
    if not array.flags.forc:
        return None
    row = array.reshape(-1, order="A").view(np.uint8)
    pairs = View(
        _count_words(row[: len(row) & ~1].view(np.uint16)).reshape(256, 256), named("int64")
    )
    counts: np.ndarray = reduced("sum", pairs, None, (0,)) + reduced("sum", pairs, None, (1,))
    counts[row[-1]] += len(row) % 2
    return counts


def _count_words(words: np.ndarray) -> np.ndarray:
    useful, word = min(MAX_PARTS, pool.available(), words.size // _WORDS_IN_A_PART), named("uint16")
    parts = max(useful, words.size // _MOST_WORDS + 1)
    tables = np.zeros((parts * _COPIES, *_TABLE), np.uint32)
    counts = Operand(0, 0, 0, 0, unit_stride=_COPIES * tables.strides[0])
    Pass("census", (counts,), parts=parts).run(
        Reading(words.shape, [[View(words, word)]], word), tables
    )
    total: np.ndarray = reduced("sum", View(tables[:, :256, :256], named("uint32")), None, (0,))
    return total.view(np.int64).reshape(-1)


def _keys(values: np.ndarray) -> np.ndarray:
    """As the kernels make them."""
    bits = values.view(f"i{values.itemsize}")
    limits = np.iinfo(bits.dtype)
    if values.dtype.kind == "f":
        bits = np.where(bits < 0, bits ^ limits.max, bits)
    return (bits ^ limits.min if values.dtype.kind == "u" else bits).astype(np.int64)
