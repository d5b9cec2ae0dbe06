"""Finds the keys at any ranks of a slice that is too long to copy.

A sample brackets the ranks, and one pass counts what lies below each bracket and packs what lies
inside. If that misses or overflows, passes that count 16 bits of the keys narrow the search, so
no data can take more than a few. If the data changes meanwhile, every search still ends.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.native.protocol import LINE, SCRATCH
from genlib.runtime.planning.program import Operand, round_up
from genlib.traversals.order.counting import counter
from genlib.traversals.order.passes import MAX_PARTS, Pass, call
from genlib.traversals.order.readings import PAD, TILE_ELEMENTS, Reading, ranking_bytes

_PACKED_BYTES = 2 << 20  # or a tenth of the input, up to the next
_MAX_PACKED_BYTES = 256 << 20  # a mapped file may be far larger than memory
_MAX_BRACKETS = 16  # each costs half a pass, so more are better found by counting
_DEVIATIONS = 3.3  # of a sample's rank, to each side: a bracket misses once in a thousand
_SLACK = 1.3  # times the keys that a bracket is expected to hold
_PROBES = 16
_DIGIT_BITS = 16
_PENDING = 512  # as in the kernel

Numbers = Sequence[float] | np.ndarray


class Span(NamedTuple):
    """The keys from `low` to `high`, of which there are `size`, after `below` smaller ones."""

    low: int
    high: int
    below: int
    size: int
    packed: np.ndarray | None = None

    @property
    def is_known(self) -> bool:
        return self.low >= self.high or self.packed is not None


class Bracket(NamedTuple):
    low: int
    high: int
    capacity: int  # for the keys that are strictly inside


class Ranking:
    """`aim` first. That counts the elements that are `wanted`, and of those the `ranked`."""

    def __init__(self, reading: Reading, quantiles: int = 1) -> None:
        self._reading, self.to, bits = reading, reading.to, 8 * reading.to.itemsize
        self._least, self._greatest = -(1 << bits - 1), (1 << bits - 1) - 1
        room = min(max(_PACKED_BYTES, reading.nbytes // 10), _MAX_PACKED_BYTES)
        self._capacity = room // (2 * reading.to.itemsize + 1)
        # At the first size, the sample costs about as much as the selection after the pass. At the
        # second, the brackets fit.
        balanced = (reading.size * min(quantiles, 4)) ** (2 / 3) / 4
        fitting = (_DEVIATIONS * _SLACK * min(quantiles, 4) * reading.size / self._capacity) ** 2
        sample = int(min(max(balanced, fitting), self._capacity / 6)) + 64
        everything = Bracket(self._least, self._greatest, sample + len(reading.rounds))
        self._sample, self._sampled, _ = sift(self._reading, [everything], sample, is_final=True)
        self._spans: list[Span] = []
        self.ranked = self.wanted = 0

    def aim(self, fractions: Numbers) -> None:
        """Make one pass, after which ranks near these fractions of the way are likely known."""
        self._spans, brackets = [], self._brackets(fractions) or [Bracket(0, 0, 0)]
        self._spans, self.ranked, self.wanted = sift(self._reading, brackets)

    def knows(self, rank: int) -> bool:
        return self._spans[int(_homes(self._spans, rank))].is_known

    def keys_at(self, ranks: Numbers) -> np.ndarray:
        rising, places = np.unique(ranks, return_inverse=True)
        is_known = np.array([span.is_known for span in self._spans])[_homes(self._spans, rising)]
        keys = np.empty(len(rising), np.int64)
        keys[is_known] = self._find(self._spans, rising[is_known])
        if not is_known.all():
            self.make_room()
            keys[~is_known] = self._find(self._spans, rising[~is_known])
        return keys[places]

    def make_room(self) -> None:
        self._spans = [span._replace(packed=None) for span in self._spans]

    def _brackets(self, fractions: Numbers) -> list[Bracket]:
        count, brackets = self._sampled, list[Bracket]()
        ranges = _sample_ranges(count, fractions)
        taken = sum(map(len, ranges))
        if not 0 < len(ranges) <= _MAX_BRACKETS or taken > count // 2 + 64:
            return []
        needed = _SLACK * self._reading.size / count
        room = min(needed, self._capacity / (taken + 16 * len(ranges)))
        for ranks in ranges:
            # Where room is short, a key that is common gets an end, so that it is only counted.
            steps = _PROBES if room < needed else 1
            probes = [ranks[(len(ranks) - 1) * n // steps] for n in range(steps + 1)]
            inside = [x for x in probes if 0 <= x < count]
            found = dict(
                zip(inside, self._find(self._sample, np.array(inside, int)).tolist(), strict=True)
            )
            keys = [found.get(x, self._least if x < 0 else self._greatest) for x in probes]
            ends = sorted({a for a, b in itertools.pairwise(keys) if a == b > keys[0]} | {keys[-1]})
            for high in ends:
                low = max(keys[0], brackets[-1].high + 1) if brackets else keys[0]
                if low <= high:
                    brackets.append(Bracket(low, high, int((len(ranks) + 16) * room / len(ends))))
        return brackets

    def _find(self, spans: list[Span], ranks: np.ndarray) -> np.ndarray:
        """The key at each of some rising ranks."""
        keys, starts = (
            np.empty(len(ranks), np.int64),
            ranks.searchsorted([x.below for x in spans[1:]]),
        )
        ends = itertools.pairwise([0, *starts.tolist(), len(ranks)])
        for span, (start, end) in zip(spans, ends, strict=True):
            if start < end:
                keys[start:end] = self._find_in(span, ranks[start:end])
        return keys

    def _find_in(self, span: Span, ranks: np.ndarray) -> np.ndarray | int:
        if span.packed is not None:
            words = np.concatenate([[span.size, len(ranks)], ranks - span.below])
            call(self._reading.to, "pick", span.packed, words)
            return words[2:]
        if span.is_known:
            return span.low
        if span.size <= self._capacity:
            bracket = Bracket(span.low, span.high, max(span.size, 0))
            return self._find(sift(self._reading, [bracket], is_final=True)[0], ranks)
        return self._find(self._narrowed(span, ranks), ranks)

    def _narrowed(self, span: Span, ranks: np.ndarray) -> list[Span]:
        """The digits that hold some ranks. Neighbours are joined while one pass can pack them."""
        shift = max(0, (span.high - span.low).bit_length() - _DIGIT_BITS)
        digits = self._reading.labelled("digit", np.array([span.low, span.high, shift], np.int64))
        count, arrays, _ = counter(digits, ((span.high - span.low) >> shift) + 1)
        counts = count(*arrays)
        ends, spans = span.below + counts.cumsum(), list[Span]()
        for digit in np.unique(ends[:-1].searchsorted(ranks, "right")).tolist():
            low, size, end = span.low + (digit << shift), int(counts[digit]), int(ends[digit])
            found = Span(low, min(low + (1 << shift) - 1, span.high), end - size, size)
            if shift and spans and end - spans[-1].below <= self._capacity:
                first = spans.pop()
                found = Span(first.low, found.high, first.below, end - first.below)
            spans.append(found)
        return spans


def sift(
    reading: Reading, brackets: list[Bracket], sample: int = 0, is_final: bool = False
) -> tuple[list[Span], int, int]:
    """Spans that cover all keys, and the two counts. If `is_final`, all of them are known."""
    to, number = reading.to, len(brackets)
    least = -(1 << 8 * to.itemsize - 1)
    starts = [*itertools.accumulate((ranking_bytes(x.capacity, to) for x in brackets), initial=0)]
    shared = np.empty(starts[-1], np.uint8)
    rows = [(*x[:2], at + PAD, x.capacity, 0) for x, at in zip(brackets, starts, strict=False)]
    parts = np.zeros((MAX_PARTS, round_up(7 * number, 2 * LINE // 8)), np.int64)
    room = (TILE_ELEMENTS + _PENDING) * to.itemsize + 3 * LINE
    operands = (
        Operand(SCRATCH, 0, room, 0),
        Operand(0, 0, 0, 0, unit_stride=parts.strides[0]),
        Operand(1, 0, 40, number),
        Operand(2, 0, 0, 0),
    )
    sifting = Pass("sift", operands, room * number, ends=True, sample=sample)
    sifting.run(reading, parts, np.array(rows, np.int64), shared)
    counts = parts.sum(0).tolist()
    ranked, wanted = counts[:2]

    spans, start, passed = [], least, 0
    for n, (low, high, capacity) in enumerate(brackets):
        below, at_low, inside, at_high = counts[7 * n + 2 : 7 * n + 6]
        kept = min(inside, capacity) if is_final else inside * (inside <= capacity)
        packed = shared[starts[n] + PAD :] if kept else None
        spans += [
            Span(start, low - 1, passed, below - passed),
            Span(low, low, below, at_low),
            Span(low + 1, high - 1, below + at_low, kept or inside, packed),
            Span(high, high, below + at_low + inside, at_high),
        ]
        start, passed = high + 1, below + at_low + inside + at_high
    spans.append(Span(start, -least - 1, passed, ranked - passed))
    spans = [x for x in spans if x.size > 0 and x.low <= x.high and (x.is_known or not is_final)]
    return spans or [Span(0, 0, 0, 0)], ranked, wanted


def _sample_ranges(count: int, fractions: Numbers) -> list[range]:
    """The ranks in a sample between which each fraction of the whole lies, joined if they meet."""
    q = np.sort(fractions if count else ())
    margins = _DEVIATIONS * np.sqrt(count * q * (1 - q)) + 4
    starts = np.minimum.accumulate((q * count - margins).astype(int)[::-1])[::-1]
    stops = np.maximum.accumulate((q * count + margins).astype(int) + 1)
    is_last = np.append(starts[1:] > stops[:-1], True)[: len(q)]
    return [*map(range, starts[np.roll(is_last, 1)].tolist(), stops[is_last].tolist())]


def _homes(spans: list[Span], ranks: Any) -> Any:
    return np.searchsorted([span.below for span in spans[1:]], ranks, "right")
