"""Loads and stores, at any alignment and in either byte order.

`order` is "little", "big" or "native". Where a `count` is
given, only that many elements are touched in memory, and the other lanes load as zero bits.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from genlib.lanes._casts import convert
from genlib.lanes._elements import BOOL, INT32, UINT8, Element
from genlib.lanes._numba import fieldwise, primitive
from genlib.lanes._values import (
    I32,
    I64,
    Value,
    builder,
    call,
    concatenate,
    constant,
    index,
    mangle,
    sequence,
)

_BYTE = ir.IntType(8)


@primitive
def load(
    address: Value, element: Element, width: int, order: str = "native", count: Any = None
) -> Value:
    """Read a vector. int24 and uint24 arrive as 32-bit lanes."""
    return emit_load(index(address), element, width, order, count)


@primitive
def store(
    address: Value, element: Element, x: Value, order: str = "native", count: Any = None
) -> None:
    """Write a vector as `element`, which is its own type or, for 32-bit lanes, a 24-bit one."""
    emit_store(index(address), element, x, order, count)


@primitive
def store_rows(address: Value, stride: Value, rows: tuple[Value, ...]) -> None:
    """Write vectors `stride` bytes apart."""
    for n, row in enumerate(rows):
        _write(row_address(address, stride, n), row)


@primitive
def move(target: Value, source: Value, size: Any) -> None:
    """Copy `size` bytes. The two ranges may overlap."""
    _copy("memmove", index(target), index(source), index(size))


@primitive
def load_fields(like: Any, address: Value, pitch: Value, at: Any, count: Any) -> Any:
    """Read vectors typed as `like`, from element `at` of arrays that lie `pitch` bytes apart."""
    place = _field_placer(address, pitch, at)
    return fieldwise(lambda x: emit_load(place(x), x.element, x.width, "native", count), like)


@primitive
def store_fields(fields: Any, address: Value, pitch: Value, at: Any, count: Any) -> None:
    """Write what `load_fields` reads."""
    place = _field_placer(address, pitch, at)
    fieldwise(lambda x: emit_store(place(x), x.element, _first(x, count), "native", count), fields)


def _first(x: Value, count: Any) -> Value:
    return x.shuffle([0]) if isinstance(count, int) and count == 1 else x


def _field_placer(address: Value, pitch: Value, at: Any) -> Callable[[Value], ir.Value]:
    """Gives each field's address in turn."""
    numbers, build = itertools.count(), builder()
    return lambda field: build.add(
        row_address(address, pitch, next(numbers)), build.mul(index(at), I64(field.element.size))
    )


def row_address(address: Value, stride: Value, row: int) -> ir.Value:
    return builder().add(index(address), builder().mul(index(stride), I64(row)))


def read(address: ir.Value, element: Element, width: int) -> Value:
    pointer = _pointer(address, element.vector(width))
    return Value(builder().load(pointer, align=1), element)


def _write(address: ir.Value, x: Value) -> ir.Instruction:
    return builder().store(x.llvm, _pointer(address, x.llvm.type), align=1)


def emit_load(address: ir.Value, element: Element, width: int, order: str, count: Any) -> Value:
    if _is_whole(count, width):
        return _load_whole(address, element, width, order)
    build = builder()
    with build.if_else(build.icmp_signed(">=", index(count), I64(width))) as (whole, partial):
        with whole:
            full, full_block = _load_whole(address, element, width, order), build.block
        with partial:
            padded = _load_partial(address, element, width, order, index(count))
            padded_block = build.block
    either = build.phi(full.llvm.type)
    either.add_incoming(full.llvm, full_block)
    either.add_incoming(padded.llvm, padded_block)
    return Value(either, full.element)


def _is_whole(count: Any, width: int) -> bool:
    return count is None or (isinstance(count, int) and count >= width)


def _load_whole(address: ir.Value, element: Element, width: int, order: str) -> Value:
    if element == BOOL:
        return read(address, UINT8, width).differs(0)
    if element.size == 3:
        return _load_triples(address, element, width, settled(order))
    return reorder(read(address, element, width), order)


def _load_partial(
    address: ir.Value, element: Element, width: int, order: str, count: ir.Value
) -> Value:
    build = builder()
    size = build.mul(count, I64(element.size))
    if element.size % 4:
        # Few CPUs can mask a load by the byte.
        padded = _spill(constant(0, UINT8, width * element.size))
        _copy("memcpy", padded, address, size)
        return _load_whole(padded, element, width, order)
    zeros = constant(0, INT32, width * element.size // 4)
    vector = zeros.llvm.type
    offsets = sequence(INT32, zeros.width, step=4)
    end = Value(build.bitcast(build.trunc(size, I32), INT32.vector(1)), INT32)
    mask = offsets < end.broadcast(zeros.width)
    operands = [_pointer(address, _BYTE), I32(1), mask.llvm, zeros.llvm]
    words = Value(call(f"llvm.masked.load.{mangle(vector)}.p0", vector, operands), INT32)
    return reorder(words.view(element), order)


def emit_store(address: ir.Value, element: Element, x: Value, order: str, count: Any) -> None:
    data = _to_bytes(element, x, order)
    if _is_whole(count, x.width):
        _write(address, data)
        return
    build = builder()
    with build.if_else(build.icmp_signed(">=", index(count), I64(x.width))) as (whole, partial):
        with whole:
            _write(address, data)
        with partial:
            _copy("memcpy", address, _spill(data), build.mul(index(count), I64(element.size)))


def emit_stream(
    address: ir.Value, element: Element, x: Value, order: str, alignment: int = 64
) -> None:
    """Write a vector past the caches. `address` is a multiple of its size, or of `alignment`."""
    data = _to_bytes(element, x, order)
    instruction = _write(address, data)
    if data.width.bit_count() == 1:
        instruction.align = min(data.width, alignment)
        instruction.set_metadata("nontemporal", builder().module.add_metadata([I32(1)]))


def _to_bytes(element: Element, x: Value, order: str) -> Value:
    if x.element != (Element(element.kind, 4) if element.size == 3 else element):
        raise TypeError(f"cannot store {x.element.name} as {element.name}")
    if element == BOOL:
        return convert(x, UINT8)
    data = reorder(x, order).view(UINT8)
    if element.size != 3:
        return data
    lowest = [4 * lane + n for lane in range(x.width) for n in range(3)]
    return data.shuffle(at + (settled(order) == "big") for at in lowest)


def _load_triples(address: ir.Value, element: Element, width: int, order: str) -> Value:
    """Put each value in the top of a 32-bit lane, then shift it down to extend its sign."""
    word = (0, 1, 2, 2) if order == "big" else (0, 0, 1, 2)
    size = 3 * width
    span, group = min(size, 16), min(width, 4)
    starts = [min(3 * first, size - span) for first in range(0, width, group)]
    base = _pointer(address, _BYTE)
    data = concatenate([read(builder().gep(base, [I64(at)]), UINT8, span) for at in starts])
    picks = (
        span * (lane // group) + 3 * lane - starts[lane // group] + n
        for lane in range(width)
        for n in word
    )
    return reorder(data.shuffle(picks).view(Element(element.kind, 4)), order) >> 8


def settled(order: str) -> str:
    """Either "little" or "big"."""
    if order not in ("little", "big", "native"):
        raise TypeError('the byte order must be the literal "little", "big" or "native"')
    return sys.byteorder if order == "native" else order


def reorder(x: Value, order: str) -> Value:
    if settled(order) == sys.byteorder or x.element.size == 1:
        return x
    return x.view(x.element.part.unsigned).call("bswap").view(x.element)


def _spill(x: Value) -> ir.Value:
    slot = cgutils.alloca_once(builder(), x.llvm.type)
    slot.align = 16
    builder().store(x.llvm, slot, align=16)
    return slot


def _copy(intrinsic: str, target: ir.Value, source: ir.Value, size: ir.Value) -> None:
    pointers = [_pointer(target, _BYTE), _pointer(source, _BYTE)]
    call(f"llvm.{intrinsic}.p0.p0.i64", ir.VoidType(), [*pointers, size, ir.IntType(1)(0)])


def _pointer(place: ir.Value, to: ir.Type) -> ir.Value:
    """An integer address, or a stack slot, as a typed pointer."""
    cast = builder().inttoptr if place.type == I64 else builder().bitcast
    return cast(place, to.as_pointer())
