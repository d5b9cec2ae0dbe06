"""Order statistics of a slice whose pieces lie apart, in a number of rounds that is known first.

In each round every piece answers one question, and the answers add up. No piece's elements move.
A long slice's steps are run again on the answers so far, until they ask something new.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.format import Format, named
from genlib.runtime.sources import View
from genlib.traversals.order import long_slices
from genlib.traversals.order.counting import counter
from genlib.traversals.order.ranking import Bracket, Numbers, Span, sift
from genlib.traversals.order.readings import Reading

_FEW_QUANTILES = 4  # a table of 16-bit digits is half a MiB, so more get shorter digits
_FAN_OUT = 4  # more spans than this are split into so many groups
_MOMENT_ATTEMPTS = 3  # as in `long_clipping`


class Keys(NamedTuple):
    """The keys that values may have, and how many of their bits a round settles."""

    to: Format
    low: int
    high: int
    bits: int

    @classmethod
    def of(cls, dtype: Format, to: Format, quantiles: int = 1) -> Keys:
        is_own_key = to.value.kind == "i"
        value = np.dtype("u1") if dtype.value.kind == "b" else dtype.value
        limits = np.iinfo(value if is_own_key else np.dtype(f"i{to.itemsize}"))
        return cls(to, limits.min, limits.max, 16 if quantiles <= _FEW_QUANTILES else 11)

    @property
    def rounds(self) -> int:
        """To find the keys at any ranks."""
        return -(-(self.high - self.low).bit_length() // self.bits)

    def clipping_rounds(self, clips: int, by_mad: bool) -> int:
        """What is kept is described at first, after each clip, and once more if that readmits."""
        describing = (clips + 2) * (_MOMENT_ATTEMPTS + self.rounds - 1)
        return self.rounds + describing + (clips * _distance_keys().rounds if by_mad else 0)

    def shift(self, span: Span) -> int:
        return max(0, (span.high - span.low).bit_length() - self.bits)


def _distance_keys() -> Keys:
    return Keys.of(named("float64"), named("float64"))


class Digits(NamedTuple):
    """Asks how many keys in each span have each next digit, to find those at some ranks."""

    keys: Keys
    spans: list[Span]
    ranks: list[int] | None  # None in the first round, which also counts what is wanted
    distances: np.ndarray | None  # their table, if the keys are not those of the values themselves

    def answer(self, reading: Reading | None, wanted: Callable[[], int]) -> np.ndarray:
        table = np.zeros((len(self.spans), (1 << self.keys.bits) + 1), np.int64)
        if reading:
            counted = reading if self.distances is None else reading.distances(self.distances)
            _count_digits(self.keys, counted, self.spans, table)
        table[0, -1] = wanted() if reading and self.ranks is None else 0
        return table

    def added(self, answers: Sequence[np.ndarray], add: Callable[[Any], np.ndarray]) -> np.ndarray:
        return add(answers)

    def settled(self, table: np.ndarray) -> Any:
        """No more than later rounds need, since every piece is sent all that is known."""
        if self.ranks is None:
            return table[0]
        pairs = zip(self.spans, table, strict=True)
        return [x for span, row in pairs for x in _narrowed(self.keys, span, row, self.ranks)]


class Moments(NamedTuple):
    """Asks for the sums that clipping needs."""

    table: np.ndarray

    def answer(self, reading: Reading | None, wanted: Callable[[], int]) -> np.ndarray:
        return np.array(long_slices.sums_of(reading, self.table) if reading else [0.0] * 4)

    def added(self, answers: Sequence[np.ndarray], add: Callable[[Any], np.ndarray]) -> np.ndarray:
        return np.array(long_slices.added_up(*np.transpose(answers).tolist()))

    def settled(self, sums: np.ndarray) -> Any:
        return sums.tolist()


class Inquiry(NamedTuple):
    """`steps` takes a `Ranks`. There is a `question` until they have given their `result`."""

    steps: Callable[[long_slices.Ranks], Any]
    keys: Keys
    answers: tuple[Any, ...] = ()
    question: Digits | Moments | None = None
    result: Any = None

    def advanced(self, answer: np.ndarray | None = None) -> Inquiry:
        answers = self.answers
        if self.question is not None and answer is not None:
            answers += (self.question.settled(answer),)
        try:
            return Inquiry(self.steps, self.keys, result=self.steps(_Replay(self.keys, answers)))
        except _UnansweredError as error:
            return Inquiry(self.steps, self.keys, answers, error.args[0])


class _UnansweredError(Exception):
    pass


class _Replay:
    def __init__(
        self, keys: Keys, answers: Iterable[Any], distances: np.ndarray | None = None
    ) -> None:
        self.to, self._keys, self._answers = keys.to, keys, iter(answers)
        self._distances = distances
        self._found: dict[int, int] = {}
        self._all = Span(keys.low, keys.high, 0, 0)
        self._counts = self._ask(Digits(keys, [self._all], None, distances))
        self.ranked, self.wanted = int(self._counts[:-1].sum()), int(self._counts[-1])
        if self.to.value.kind != "f" and self.ranked != self.wanted:
            raise ValueError("a chunk has values that the array's own dtype cannot hold")

    def aim(self, fractions: Numbers) -> None:
        """Counting needs no aim."""

    def knows(self, rank: int) -> bool:
        return rank in self._found

    def keys_at(self, ranks: Numbers) -> np.ndarray:
        wanted = np.asarray(ranks).tolist()
        new = sorted(set(wanted) - self._found.keys())
        spans = _narrowed(self._keys, self._all, self._counts, new)
        while unknown := [span for span in spans if not span.is_known]:
            narrower = self._ask(Digits(self._keys, unknown, new, self._distances))
            spans = [x for x in spans if x.is_known] + narrower
        self._found |= {rank: span.low for span in spans for rank in _inside(span, new)}
        if not all(map(self.knows, new)):
            raise ValueError("the chunks changed between one pass and the next")
        return np.array([self._found[rank] for rank in wanted], np.int64)

    def sums(self, table: np.ndarray) -> list[float]:
        return self._ask(Moments(table))  # type: ignore[no-any-return]

    def distances(self, table: np.ndarray) -> _Replay:
        return _Replay(_distance_keys(), self._answers, table)

    def _ask(self, question: Digits | Moments) -> Any:
        for answer in itertools.islice(self._answers, 1):
            return answer
        raise _UnansweredError(question)


def _count_digits(keys: Keys, reading: Reading, spans: list[Span], table: np.ndarray) -> None:
    """The spans rise. Each takes a pass, so many are counted in groups, among their own keys."""
    if len(spans) > _FAN_OUT:
        step = -(-len(spans) // _FAN_OUT)
        for at in range(0, len(spans), step):
            group = spans[at : at + step]
            if own := _keys_between(reading, group[0].low, group[-1].high):
                _count_digits(keys, own, group, table[at : at + step])
        return
    for row, span in zip(table, spans, strict=True):
        shift = keys.shift(span)
        digits = reading.labelled("digit", np.array([span.low, span.high, shift], np.int64))
        count, arrays, _ = counter(digits, bins := ((span.high - span.low) >> shift) + 1)
        row[:bins] = count(*arrays)


def _keys_between(reading: Reading, low: int, high: int) -> Reading | None:
    """At least those, if there are any. As signed integers, they are their own keys."""
    to = named(f"int{8 * reading.to.itemsize}")
    if low == np.iinfo(to.value).min or high == np.iinfo(to.value).max:
        return reading  # since a bracket packs only what is strictly inside it
    for span in sift(reading, [Bracket(low - 1, high + 1, reading.size)])[0]:
        if span.packed is not None:
            packed = np.ndarray(span.size, to.value, span.packed)
            return Reading.of(packed.shape, [View(packed, to)], to)
    return None


def _inside(span: Span, ranks: list[int]) -> list[int]:
    return [rank for rank in ranks if span.below <= rank < span.below + span.size]


def _narrowed(keys: Keys, span: Span, row: np.ndarray, ranks: list[int]) -> list[Span]:
    """The span of each digit that holds one of the ranks."""
    shift, ends, spans = keys.shift(span), span.below + row[:-1].cumsum(), []
    inside = _inside(span._replace(size=int(ends[-1]) - span.below), ranks)
    for digit in sorted(set(ends.searchsorted(inside, "right").tolist())):
        low, size = span.low + (digit << shift), int(row[digit])
        spans.append(Span(low, low + (1 << shift) - 1, int(ends[digit]) - size, size))
    return spans
