"""Operations across lanes for sorting, searching and counting."""

from __future__ import annotations

from llvmlite import ir
from numba.core import cgutils

from genlib.lanes._casts import convert
from genlib.lanes._elements import BOOL, INT32, INT64, UINT8, Element
from genlib.lanes._lookups import permute
from genlib.lanes._memory import emit_store, read
from genlib.lanes._numba import primitive
from genlib.lanes._values import (
    I32,
    I64,
    Value,
    builder,
    call,
    concatenate,
    emitter,
    index,
    mangle,
    scalar,
)

_WORDS = 8  # of 32 bits, in a vector that `partition` takes: AVX2 permutes no more


def _bits(mask: Value) -> ir.Value:
    """A bit for each lane, of which there may be 64."""
    return builder().zext(builder().bitcast(mask.llvm, ir.IntType(mask.width)), I64)


def _count(word: ir.Value) -> Value:
    return Value(scalar(word).llvm, INT64, scalar=True)


@primitive
def count_true(mask: Value) -> Value:
    """How many lanes are set."""
    return _count(builder().ctpop(_bits(mask)))


@primitive
def first_true(mask: Value) -> Value:
    """The number of the first lane that is set, or 64."""
    return _count(builder().cttz(_bits(mask), ir.IntType(1)(0)))


@primitive
def sort(x: Value) -> Value:
    """A power of two of integers in rising order, by Batcher's bitonic network."""
    lanes = range(x.width)
    for level in range(x.width.bit_length() - 1):
        for bit in range(level, -1, -1):
            flip = (2 << bit) - 1 if bit == level else 1 << bit
            other = x.shuffle(n ^ flip for n in lanes)
            picks = (n + x.width * (n >> bit & 1) for n in lanes)
            x = x.at_most(other).shuffle(picks, x.at_least(other))
    return x


@primitive
def gather(address: Value, element: Element, numbers: Value) -> Value:
    """The native elements with these numbers, in the array at `address`."""
    build, places = builder(), convert(numbers, INT64) * element.size
    offsets = (build.extract_element(places.llvm, I32(n)) for n in range(numbers.width))
    return concatenate([read(build.add(index(address), at), element, 1) for at in offsets])


@primitive
def partition(x: Value, mask: Value) -> Value:
    """The lanes of 32 bytes where `mask` is set, in order, and then the others."""
    _check(x, mask, 32)
    return _partition(x, mask)


@primitive
def pack(address: Value, x: Value, mask: Value) -> Value:
    """Write those lanes of 64 bytes where `mask` is set, side by side, and return where they end.

    The rest of the 64 bytes at `address` may be overwritten.
    """
    _check(x, mask, 64)
    build, end, half = builder(), index(address), x.width // 2
    if emitter().compresses:
        name = f"llvm.x86.avx512.mask.compress.{mangle(x.llvm.type)}"
        pieces = [(Value(call(name, x.llvm.type, [x.llvm, x.llvm, mask.llvm]), x.element), mask)]
    else:
        halves = [[v.shuffle(range(n, n + half)) for v in (x, mask)] for n in (0, half)]
        pieces = [(_partition(lanes, chosen), chosen) for lanes, chosen in halves]
    for packed, chosen in pieces:
        emit_store(end, x.element, packed, "native", None)
        end = build.add(end, build.mul(build.ctpop(_bits(chosen)), I64(x.element.size)))
    return _count(end)


def _check(x: Value, mask: Value, size: int) -> None:
    if x.width * x.element.size != size or x.element.size < 4 or mask.element != BOOL:
        raise TypeError(f"this takes {size} bytes of 4- or 8-byte lanes, and a mask")


def _partition(x: Value, mask: Value) -> Value:
    build, words = builder(), x.view(INT32).llvm
    row = build.add(_orders(x.width), build.mul(_bits(mask), I64(_WORDS)))
    order = convert(read(row, UINT8, _WORDS), INT32).llvm
    if emitter().permutes:
        return permute(Value(words, INT32), Value(order, INT32)).view(x.element)
    moved = words
    for lane in map(I32, range(_WORDS)):
        word = build.extract_element(words, build.extract_element(order, lane))
        moved = build.insert_element(moved, word, lane)
    return Value(moved, INT32).view(x.element)


def _orders(width: int) -> ir.Value:
    """The address of a table that gives, for each mask, the word that goes to each place."""
    module, name, each = builder().module, f"partitions_of_{width}", _WORDS // width
    if name not in module.globals:
        orders = bytearray()
        for mask in range(1 << width):
            orders.extend(sorted(range(_WORDS), key=lambda word: ~mask >> word // each & 1))
        cgutils.global_constant(module, name, cgutils.make_bytearray(orders))
    return builder().ptrtoint(module.globals[name], I64)
