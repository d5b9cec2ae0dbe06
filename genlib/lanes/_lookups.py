"""Picks lanes by numbers that are known only at run time, without going through memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from genlib.lanes._casts import convert
from genlib.lanes._elements import INT32, UINT8, Element
from genlib.lanes._numba import primitive
from genlib.lanes._tracing import Traced
from genlib.lanes._values import I32, Value, builder, call, concatenate, constants, emitter

_MOST_CHOICES = 16  # past this, a lane at a time is quicker than choosing among whole vectors


def table(element: Any, numbers: Sequence[float]) -> Traced:
    """A vector of these numbers, to be indexed. It is for traced functions only."""
    return Traced(constants(numbers, element(0).element))


@primitive
def lookup(entries: Value, numbers: Value) -> Value:
    """The lanes of `entries` that have these numbers, each of which must be in range."""
    numbers, element = convert(numbers, INT32), entries.element
    permutes = emitter().permutes and element.size <= 4 and element.kind != "b"
    reach = (16 if emitter().compresses or emitter().is_arm else 8) if permutes else 1
    if numbers.width == 1 or entries.width > _MOST_CHOICES * reach:
        return concatenate([_one(entries, numbers, lane) for lane in range(numbers.width)])
    if permutes:
        entries = convert(entries.view(element.signed), INT32)
    choices = [
        _permuted(entries, first, numbers, reach) for first in range(0, entries.width, reach)
    ]
    while len(choices) > 1:
        is_odd, reach = (numbers & reach).differs(0), 2 * reach
        pairs = zip(choices[::2], [*choices[1::2], choices[-1]], strict=False)
        choices = [is_odd.select(odd, even) for even, odd in pairs]
    return convert(choices[0], element.signed).view(element) if permutes else choices[0]


def _one(entries: Value, numbers: Value, lane: int) -> Value:
    build, element = builder(), entries.element
    number = build.extract_element(numbers.llvm, I32(lane))
    whole = entries if element.kind == "b" else entries.view(Element("u", element.size))
    item = build.extract_element(whole.llvm, number)
    return Value(build.bitcast(item, element.vector(1)), element)


def _permuted(entries: Value, first: int, numbers: Value, reach: int) -> Value:
    """Of the `reach` entries from `first` on, by the low bits of the numbers."""
    if reach == 1:
        return entries.shuffle([first] * numbers.width)

    def register(x: Value, start: int) -> Value:
        return x.shuffle(min(n, x.width - 1) for n in range(start, start + reach))

    starts = range(0, numbers.width, reach)
    pieces = [permute(register(entries, first), register(numbers, n)) for n in starts]
    return concatenate(pieces).shuffle(range(numbers.width))


def permute(words: Value, numbers: Value) -> Value:
    """Of 8 or 16 int32 lanes, by the low bits of as many numbers, on a CPU that `permutes`."""
    if not emitter().is_arm:
        name = "llvm.x86.avx2.permd" if words.width == 8 else "llvm.x86.avx512.permvar.si.512"
        return Value(call(name, words.llvm.type, [words.llvm, numbers.llvm]), INT32)

    def registers(x: Value) -> list[Any]:
        return [x.shuffle(range(n, n + 4)).view(UINT8).llvm for n in range(0, x.width, 4)]

    # NEON picks bytes, so each number becomes those of its word's four.
    places = (numbers & words.width - 1) * 0x04040404 | 0x03020100
    name, table = f"llvm.aarch64.neon.tbl{words.width // 4}.v16i8", registers(words)
    picked = [Value(call(name, each.type, [*table, each]), UINT8) for each in registers(places)]
    return concatenate(picked).view(INT32)


def _indexed(x: Traced, index: Any) -> Traced:
    if not isinstance(index, int | slice):
        return lookup(x, index)
    lanes = range(x.value.width)
    return Traced(x.value.shuffle(lanes[index] if isinstance(index, slice) else [lanes[index]]))


Traced.__getitem__ = _indexed  # type: ignore[misc]
