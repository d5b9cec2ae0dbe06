"""Items of any width at fixed places in memory, read and written by shuffles and shifts.

Places are counted in bits: from the low end of each byte if little-endian, else from the high end.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence

from llvmlite import ir

from genlib.lanes._casts import convert
from genlib.lanes._elements import UINT8, Element
from genlib.lanes._memory import emit_load, emit_store, read, reorder, settled
from genlib.lanes._numba import primitive
from genlib.lanes._values import I64, Value, builder, concatenate, constant, constants, index

_REGISTER_BYTES = 16  # byte shuffles are cheap within this span on every CPU

Places = Sequence[int]


@primitive
def read_bits(
    address: Value, size: int, element: Element, bits: int, places: Places, order: str
) -> Value:
    """A lane for each place in `size` bytes, or one lane if the places are all the same."""
    places = places[:1] if len(set(places)) == 1 else places
    if _is_run(element, bits, places):
        return emit_load(_past(address, places[0] // 8), element, len(places), order, None)
    word = _word_for(element, bits, places)
    # A byte past an item's end is a repeat, which the shifts discard.
    picks = [min(at // 8 + n, (at + bits - 1) // 8) for at in places for n in range(word.size)]
    words = _picked(address, size, picks).view(word)
    if bits == element.bits:
        return reorder(words, order).view(element)
    below, held = _shifts(word, bits, places, settled(order)), Element(element.kind, word.size)
    if element.kind == "u" and bits == 1:  # few CPUs can shift each byte by its own count
        found = convert((words & constants([1 << n for n in below], word)).differs(0), word)
    else:
        raised = reorder(words, order) << constants([word.bits - bits - n for n in below], word)
        found = raised.view(held) >> word.bits - bits
    return convert(found.view(held), element)


@primitive
def write_bits(
    address: Value, size: int, items: Sequence[tuple[Value, int, Places]], order: str
) -> None:
    """Fill `size` bytes with some vectors, each given with its lanes' width and places."""
    items = [(x.broadcast(len(places)), bits, places) for x, bits, places in items]
    if all(_is_run(x.element, bits, places) for x, bits, places in items):
        for x, _, places in items:
            emit_store(_past(address, places[0] // 8), x.element, x, order, None)
        return
    layers = (layer for item in items for layer in _layers(size, *item, settled(order)))
    emit_store(index(address), UINT8, functools.reduce(operator.or_, layers), "native", None)


def _layers(size: int, x: Value, bits: int, places: Places, order: str) -> list[Value]:
    """Vectors of `size` bytes, whose union holds the lanes of `x` in their places."""
    word = _word_for(x.element, bits, places)
    words = convert(x.view(x.element.unsigned), word)
    if bits < x.element.bits:
        words = (words & (1 << bits) - 1) << constants(_shifts(word, bits, places, order), word)
    data, sources = reorder(words, order).view(UINT8), [list[int]() for _ in range(size)]
    for lane, at in enumerate(places):
        for n, byte in enumerate(range(at // 8, (at + bits - 1) // 8 + 1)):
            sources[byte].append(lane * word.size + n)
    zeros = constant(0, UINT8, data.width)
    return [data.shuffle(x, zeros) for x in itertools.zip_longest(*sources, fillvalue=data.width)]


def _is_run(element: Element, bits: int, places: Places) -> bool:
    return bits == element.bits and list(places) == [*range(places[0], places[-1] + 1, bits)]


def _word_for(element: Element, bits: int, places: Places) -> Element:
    """The unsigned type that holds all the bytes of any one item."""
    reach = max(at % 8 for at in places) + bits
    return Element("u", max(element.size, 1 << ((reach - 1) // 8).bit_length()))


def _shifts(word: Element, bits: int, places: Places, order: str) -> list[int]:
    """How many bits lie below each item, in the word that starts at its first byte."""
    return [at % 8 if order == "little" else word.bits - bits - at % 8 for at in places]


def _picked(address: Value, size: int, picks: list[int]) -> Value:
    """The bytes at these offsets, from whole registers' worth of the `size` that may be read."""
    low, high = min(picks), max(picks) + 1
    window = 1 << (high - low - 1).bit_length()
    groups = [picks[n : n + _REGISTER_BYTES] for n in range(0, len(picks), _REGISTER_BYTES)]
    is_grouped = high - low > _REGISTER_BYTES and all(
        max(x) - min(x) < _REGISTER_BYTES for x in groups
    )
    if window <= size and (window < 2 * (high - low) - _REGISTER_BYTES or not is_grouped):
        low = min(low, size - window)
        high, is_grouped = low + window, False
    if not is_grouped:
        return read(_past(address, low), UINT8, high - low).shuffle(at - low for at in picks)
    starts = [min(min(group), size - _REGISTER_BYTES) for group in groups]
    data = concatenate([read(_past(address, at), UINT8, _REGISTER_BYTES) for at in starts])
    return data.shuffle(
        n * _REGISTER_BYTES + at - starts[n] for n, group in enumerate(groups) for at in group
    )


def _past(address: Value, offset: int) -> ir.Value:
    return builder().add(index(address), I64(offset))
