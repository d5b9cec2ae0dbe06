"""SEG-Y, revisions 0 to 2.1. Positions here count from 0, and in the standard from 1."""

from __future__ import annotations

import struct
import sys
from collections.abc import Callable
from typing import BinaryIO, Literal, NamedTuple

from genlib.files.faults import HeaderFault, read_exactly
from genlib.files.stored import Stored, built_in, known

_TEXT, _FILE_HEADER, _TRACE_HEADER = 3200, 3600, 240
_MAX_TEXTS = 4096  # that are searched for their end
_MAX_MORE_HEADERS = 0xFFFF  # for each trace
_PROBED_TRACES = 64
_ORDER_MARK, _PAIRS_SWAPPED = 0x01020304, (0x02010403, 0x03040102)
TYPES = {
    **{1: "ibm32", 2: "int32", 3: "int16", 5: "float32", 6: "float64", 7: "int24", 8: "int8"},
    **{9: "int64", 10: "uint32", 11: "uint16", 12: "uint64", 15: "uint24", 16: "uint8"},
}


class Survey(NamedTuple):
    order: Literal["little", "big"]
    start: int  # of the first trace's header
    is_second: bool  # the revision


def read(stream: BinaryIO, size: int) -> list[Stored]:
    header = read_exactly(stream, _FILE_HEADER)
    # Most little-endian files lack the order mark, but a format's code fits in its low byte.
    order: Literal["little", "big"] = "little" if header[3224] and not header[3225] else "big"

    def field(at: int, width: int, signed: bool = False) -> int:
        return int.from_bytes(header[at : at + width], order, signed=signed)

    # Before revision 2 these bytes were free for any use. Some writers swap the revision's two.
    is_second = header[3500] == 2 or header[3500:3502] == b"\0\2" or field(3296, 4) == _ORDER_MARK

    def newer(at: int, width: int, signed: bool = False) -> int:
        return field(at, width, signed) if is_second else 0

    def stated(trace_start: int, at: int = 114) -> int:
        """By default, a trace's length."""
        stream.seek(trace_start + at)
        return int.from_bytes(read_exactly(stream, 2), order)

    if field(3296, 4) in _PAIRS_SWAPPED:
        raise HeaderFault("has its bytes swapped in pairs, so it cannot be mapped")
    if (code := field(3224, 2)) not in TYPES:
        raise HeaderFault(f"has the SEG-Y sample format {code}, which is obsolete or unknown")
    dtype = built_in(TYPES[code], order)
    start = newer(3520, 8) or _after_texts(stream, field(3504, 2, signed=True))
    # Revision 2.1 gave half of this count's bytes to another field, and segyio does so in 2.0 too.
    is_short = header[3500:3502] == b"\2\1" or newer(3506, 4) > _MAX_MORE_HEADERS
    more_headers, trailers = newer(3506, 2 if is_short else 4), newer(3528, 4, signed=True)
    if start < _FILE_HEADER or trailers < -1:
        raise ValueError(f"it has {trailers} trailers, and its first trace at byte {start}")
    end = size - _TEXT * max(trailers, 0)
    if start >= end:
        raise HeaderFault(f"is truncated: its traces start at byte {start}, but end at {end}")
    length = newer(3268, 4) or field(3220, 2) or field(3268, 4) or stated(start)
    if not length:
        raise ValueError("it does not give the length of a trace")
    gap = _TRACE_HEADER * (1 + more_headers)
    pitch = gap + length * dtype.itemsize
    count = _trace_count(end - start, pitch, newer(3512, 8), trailers)
    if field(3502, 2) != 1:  # which promises that the lengths are equal
        _check_equal(count, lambda trace: stated(start + trace * pitch))
    (finer,) = struct.unpack("d", newer(3272, 8).to_bytes(8, sys.byteorder))
    interval = finer or field(3216, 2) or stated(start, 116)
    fields = {"interval": interval, "text": header[:_TEXT].decode(text_encoding(header))}
    own = known(fields, Survey(order, start, is_second))
    return [Stored(dtype, (count, length), start + gap, pitch=pitch, header=own)]


def text_encoding(header: bytes) -> str:
    """Whichever makes more spaces of it."""
    return "cp037" if header[:_TEXT].count(b"\x40") > header[:_TEXT].count(b" ") else "latin-1"


def _after_texts(stream: BinaryIO, count: int) -> int:
    """Where the extended textual headers end. With a count of -1, the last of them says so."""
    if count != -1:
        return _FILE_HEADER + _TEXT * count
    for _ in range(_MAX_TEXTS):
        text = read_exactly(stream, _TEXT)
        for encoding in ("latin-1", "cp037"):
            if "((seg:endtext))" in text.decode(encoding).replace(" ", "").lower():
                return stream.tell()
    raise ValueError(f"its first {_MAX_TEXTS} extended textual headers have no EndText")


def _trace_count(nbytes: int, pitch: int, stated: int, trailers: int) -> int:
    count, left = divmod(nbytes, pitch)
    if stated > count:
        raise HeaderFault(f"is truncated: it should have {stated} traces, but has {count}")
    if trailers == -1 and not stated:
        raise HeaderFault("counts neither its traces nor its trailers, so their border is unknown")
    if left and not stated:
        raise HeaderFault(
            f"is truncated, or its traces differ in length: it has {count} traces of {pitch} "
            f"bytes, and {left} bytes left over"
        )
    if stated and (after := nbytes - stated * pitch) and (trailers != -1 or after % _TEXT):
        raise HeaderFault(f"has {after} bytes more than its {stated} traces of {pitch} bytes")
    return stated or count


def _check_equal(count: int, length_of: Callable[[int], int]) -> None:
    """Writers often leave these lengths unset or stale, so they need only agree with each other."""
    traces = {(count - 1) * n // (_PROBED_TRACES - 1) for n in range(_PROBED_TRACES)}
    if len({length_of(trace) for trace in traces} - {0}) > 1:
        raise HeaderFault("has traces that differ in length, so it cannot be mapped")
