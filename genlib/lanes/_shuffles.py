"""Operations that move values between lanes."""

from __future__ import annotations

from typing import Any

from llvmlite import ir

from genlib.lanes._casts import convert
from genlib.lanes._elements import BOOL, INT32, UINT8
from genlib.lanes._memory import read, row_address
from genlib.lanes._numba import fieldwise, primitive
from genlib.lanes._values import I64, Value, builder, concatenate, index, scalar, sequence

_REGISTER_BYTES = 16  # byte shuffles are cheap within this span on every CPU


@primitive
def splat(x: Value, width: int) -> Value:
    """One lane repeated `width` times."""
    return x.broadcast(width)


@primitive
def live(width: int, size: Any) -> Value:
    """A mask of the first `size` lanes."""
    limit = scalar(index(size)).at_most(width).cast("trunc", INT32)
    return sequence(INT32, width) < limit.broadcast(width)


@primitive
def first(x: Value) -> Value:
    """Lane 0 as an ordinary number."""
    return Value(x.shuffle([0]).llvm, x.element, scalar=True)


@primitive
def rotate(x: Any, places: int) -> Any:
    """Move every lane down by `places`, wrapping around. Takes a tuple of vectors too."""
    return fieldwise(lambda v: v.shuffle((n + places) % v.width for n in range(v.width)), x)


@primitive
def reverse(x: Value) -> Value:
    """The lanes in the opposite order."""
    return x.shuffle(reversed(range(x.width)))


def _mask_is(mask: Value, relation: str, pattern: int) -> Value:
    bits = builder().bitcast(convert(mask, BOOL).llvm, ir.IntType(mask.width))
    answer = builder().icmp_signed(relation, bits, bits.type(pattern))
    return Value(builder().bitcast(answer, BOOL.vector(1)), BOOL, scalar=True)


@primitive
def any_true(mask: Value) -> Value:
    """Whether any lane is set."""
    return _mask_is(mask, "!=", 0)


@primitive
def all_true(mask: Value) -> Value:
    """Whether every lane is set."""
    return _mask_is(mask, "==", -1)


@primitive
def deinterleave(address: Value, element: Any, width: int, channels: int) -> tuple[Value, ...]:
    """Load `width` groups of `channels` adjacent elements, as one vector per channel."""
    groups = read(index(address), element, width * channels)
    return tuple(groups.shuffle(range(n, groups.width, channels)) for n in range(channels))


@primitive
def spaced(address: Value, element: Any, width: int, stride: int) -> Value:
    """Load elements that lie `stride` bytes apart, reading nothing past the last."""
    size, start = width * element.size, index(address)
    last = (width - 1) * stride + element.size - size
    offsets = [*range(0, last, size), last]
    pieces = [read(builder().add(start, I64(at)), UINT8, size) for at in offsets]
    wanted = (lane * stride + n for lane in range(width) for n in range(element.size))
    skipped = size * (len(offsets) - 1) - last  # the last piece overlaps the one before
    picks = (at + skipped * (at >= last) for at in wanted)
    return concatenate(pieces).shuffle(picks).view(element)


@primitive
def interleave(address: Value, stride: Value, element: Any, width: int, channels: int) -> Value:
    """Load `channels` rows, `stride` bytes apart, as one vector of `width` groups."""
    rows = concatenate(
        [read(row_address(address, stride, n), element, width) for n in range(channels)]
    )
    return rows.shuffle(row * width + n for n in range(width) for row in range(channels))


@primitive
def transpose(address: Value, stride: Value, element: Any) -> tuple[Value, ...]:
    """Load 32 bytes' worth of rows, 16 bytes from each, and return the columns."""
    side = _REGISTER_BYTES // element.size
    rows = [read(row_address(address, stride, n), element, side) for n in range(2 * side)]
    # Two squares side by side, so that each shuffle stays within its 16 bytes.
    vectors = [concatenate([rows[n], rows[n + side]]) for n in range(side)]
    half = side // 2
    for _ in range(side.bit_length() - 1):
        vectors = [
            _zip(vectors[n], vectors[n + half], start) for n in range(half) for start in (0, half)
        ]
    return tuple(vectors)


def _zip(a: Value, b: Value, start: int) -> Value:
    side = a.width // 2
    picks = (square + start + n for square in (0, side) for n in range(side // 2))
    return a.shuffle((lane + other for lane in picks for other in (0, a.width)), b)
