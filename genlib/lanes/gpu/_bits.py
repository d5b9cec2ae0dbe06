"""Conversions that a plain cast would get wrong or refuse. A float16 travels as its bits."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import (
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int16,
    int32,
    int64,
    uint16,
    uint32,
    uint64,
)

from genlib.lanes.gpu._target import Function, device


@device
def widen_half(bits: Any) -> Any:
    # numba-cuda cannot view bits as float16. The multiplication rebiases, subnormals too.
    moved = uint32(uint32(int32(int16(bits)) << int32(13)) & uint32(0x8FFFFFFF))
    wide = float32(uint32(moved).view(float32) * float32(2.0**112))
    is_special = abs(wide) >= float32(2.0**16)
    return uint32(wide.view(uint32) | uint32(0x7F800000)).view(float32) if is_special else wide


@device
def narrow_to_half(x: Any) -> Any:
    """From float32 or float64, rounding once."""
    return float16(x).view(uint16)


def _truncation(integer: Any) -> Function:
    limits = np.iinfo(integer)
    low, high = integer(limits.min), integer(limits.max)
    floor, ceiling = float32(limits.min), float32(limits.max + 1)  # both exact

    @device
    def truncate(x: Any) -> Any:
        if x != x:
            return integer(0)
        return low if x <= floor else high if x >= ceiling else integer(x)

    return truncate


# Floats to integers: truncated and saturated, with 0 for NaN.
truncate_int8, truncate_int16, truncate_int32, truncate_int64 = map(
    _truncation, (np.int8, np.int16, np.int32, np.int64)
)
truncate_uint8, truncate_uint16, truncate_uint32, truncate_uint64 = map(
    _truncation, (np.uint8, np.uint16, np.uint32, np.uint64)
)


@device
def odd_float32(x: Any) -> Any:
    """A float64 rounded to odd, as by `lanes.round_to_odd`."""
    nearest = float32(x)
    rounded, exact, bits = abs(float64(nearest)), abs(x), float32(nearest).view(uint32)
    if rounded > exact:
        return uint32(bits - uint32(1) | uint32(1)).view(float32)
    return uint32(bits | uint32(rounded < exact)).view(float32)


@device
def odd_float64_unsigned(x: Any) -> Any:
    dropped = uint64(0x7FF)
    return float64(x if x < uint64(1 << 53) else (x | (x & dropped) + dropped) & ~dropped)


@device
def odd_float64_signed(x: Any) -> Any:
    return -odd_float64_unsigned(uint64(-x)) if x < 0 else odd_float64_unsigned(uint64(x))


@device
def bits_of_complex64(x: Any) -> Any:
    return uint64(float32(x.real).view(uint32)) | uint64(float32(x.imag).view(uint32)) << uint64(32)


@device
def complex64_of_bits(bits: Any) -> Any:
    return complex64(complex(uint32(bits).view(float32), uint32(bits >> uint64(32)).view(float32)))


@device
def bits_of_complex128(x: Any) -> Any:
    return float64(x.real).view(uint64), float64(x.imag).view(uint64)


@device
def complex128_of_bits(bits: Any) -> Any:
    return complex128(complex(uint64(bits[0]).view(float64), uint64(bits[1]).view(float64)))


@device
def swap16(bits: Any) -> Any:
    return uint16(bits << uint16(8) | bits >> uint16(8))


@device
def swap32(bits: Any) -> Any:
    middle = (bits & uint32(0xFF00)) << uint32(8) | bits >> uint32(8) & uint32(0xFF00)
    return uint32(bits << uint32(24) | middle | bits >> uint32(24))


@device
def swap64(bits: Any) -> Any:
    return uint64(swap32(uint32(bits))) << uint64(32) | uint64(swap32(uint32(bits >> uint64(32))))


@device
def read_bits(block: Any, start: Any, bits: Any, span: Any) -> Any:
    """An unsigned item, `start` bits into a block, that touches at most `span` bytes.

    One of over 57 bits starts on a byte.
    """
    words, at, is_big = block
    first, last = uint32(uint32(start) >> uint32(3)), uint32(uint32(start + bits - 1) >> uint32(3))
    word = uint64(words[uint64(at + int64(last if is_big else first))])
    for n in range(1, span):  # a byte that is read twice lands above the item
        gap: Any = n if 8 * span == bits else min(n, int64(last) - int64(first))
        byte = int64(last) - gap if is_big else int64(first) + gap
        word |= uint64(words[uint64(at + byte)]) << uint64(8 * n)
    below = -(start + bits) & 7 if is_big else start & 7
    return word >> uint64(below) & ~uint64(0) >> uint64(64 - bits)
