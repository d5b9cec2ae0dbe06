"""WAV: RIFF, its big-endian twin RIFX, and RF64 and BW64, whose sizes have 64 bits."""

from __future__ import annotations

import struct
import uuid
from typing import BinaryIO

from genlib.files.faults import HeaderFault, read_exactly
from genlib.files.stored import Stored, built_in
from genlib.runtime.orders import Format

_MAX_CHUNKS = 10_000
_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_TYPES = {  # by encoding, and bytes in a sample
    **{(_PCM, 1): "uint8", **{(_PCM, n): f"int{8 * n}" for n in (2, 3, 4, 8)}},
    **{(_FLOAT, 4): "float32", (_FLOAT, 8): "float64", (_ALAW, 1): "alaw", (_MULAW, 1): "mulaw"},
}
# An extensible file names its encoding by a GUID: the usual number, and then one of these.
_GUID_ENDS = ("-0000-0010-8000-00aa00389b71", "-0721-11d3-8644-c8c1ca000000")  # plain, ambisonic


def read(stream: BinaryIO, size: int) -> list[Stored]:
    container = read_exactly(stream, 12)[:4]
    mark = ">" if container == b"RIFX" else "<"
    description, long_size = None, None
    for _ in range(_MAX_CHUNKS):
        name, nbytes = struct.unpack(f"{mark}4sI", read_exactly(stream, 8))
        start = stream.tell()
        if name == b"data":
            break
        if name == b"fmt ":
            description = read_exactly(stream, min(nbytes, 40))
        elif name == b"ds64":
            (long_size,) = struct.unpack("<8xQ", read_exactly(stream, 16))
        stream.seek(start + nbytes + nbytes % 2)
    else:
        raise ValueError(f"none of its first {_MAX_CHUNKS} chunks holds the samples")
    if description is None or len(description) < 16:
        raise ValueError("no whole fmt chunk comes before the samples")
    if container in (b"RF64", b"BW64"):
        if long_size is None:
            raise ValueError("it has no ds64 chunk")
        nbytes = long_size
    dtype, channels = _samples(description, mark)
    if start + nbytes > size:
        raise HeaderFault(
            f"is truncated: it should have {nbytes} bytes of samples, but has {size - start}"
        )
    _check_finished(stream, mark, nbytes, size - start - nbytes)
    frames, left = divmod(nbytes, channels * dtype.itemsize)
    if left:
        raise ValueError(f"its {nbytes} bytes of samples are not whole frames of {channels}")
    return [Stored(dtype, (frames, channels) if channels > 1 else (frames,), start)]


def _samples(description: bytes, mark: str) -> tuple[Format, int]:
    fields = struct.unpack_from(f"{mark}HHIIHH", description)
    encoding, channels, rate, byte_rate, frame_bytes, bits = fields
    if encoding == _EXTENSIBLE and len(description) == 40:
        stored = description[24:]
        guid = uuid.UUID(bytes=stored) if mark == ">" else uuid.UUID(bytes_le=stored)
        encoding = guid.time_low if str(guid).endswith(_GUID_ENDS) else encoding
    if encoding not in (_PCM, _FLOAT, _ALAW, _MULAW):
        raise HeaderFault(f"is compressed, with WAV encoding {encoding:#x}, so it cannot be mapped")
    width = frame_bytes // max(channels, 1)
    # Integers may leave the low bits of their bytes unused. Up to 8 bits, they are unsigned.
    least = 8 * width if encoding != _PCM else 1 if width == 1 else 9
    is_steady = encoding != _PCM or byte_rate == rate * frame_bytes
    if not (width and width * channels == frame_bytes and least <= bits <= 8 * width and is_steady):
        raise ValueError(
            f"{channels} channels of {bits} bits at {rate} Hz do not make {frame_bytes} bytes a "
            f"frame and {byte_rate} a second"
        )
    if (encoding, width) not in _TYPES:
        raise HeaderFault(f"has samples of {width} bytes, for which there is no format")
    return built_in(_TYPES[encoding, width], "big" if mark == ">" else "little"), channels


def _check_finished(stream: BinaryIO, mark: str, nbytes: int, after: int) -> None:
    """A recorder that was stopped leaves the size at 0, and past 4 GiB some let it wrap around."""
    is_wrong = after >= 1 << 32
    if not nbytes and after:
        name, length = struct.unpack(f"{mark}4sI", stream.read(8).ljust(8, b"\0"))
        is_wrong = not (name.rstrip().isalnum() and 8 + length <= after)
    if is_wrong:
        raise ValueError(f"it counts {nbytes} bytes of samples, but {after} more follow them")
