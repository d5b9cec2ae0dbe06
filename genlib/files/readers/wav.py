"""WAV: RIFF, its big-endian twin RIFX, and RF64 and BW64, whose sizes have 64 bits."""

from __future__ import annotations

import re
import struct
import uuid
from typing import BinaryIO

from genlib.files.faults import HeaderFault, read_exactly
from genlib.files.stored import UNKNOWN_SIZE, Stored, built_in, known
from genlib.runtime.format import Format

_MAX_CHUNKS = 10_000
_MOST_BYTES = 1 << 48
_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
TYPES = {  # by encoding, and bytes in a sample
    **{(_PCM, 1): "uint8", **{(_PCM, n): f"int{8 * n}" for n in (2, 3, 4, 8)}},
    **{(_FLOAT, 4): "float32", (_FLOAT, 8): "float64", (_ALAW, 1): "alaw", (_MULAW, 1): "mulaw"},
}
# An extensible file names its encoding by a GUID: the usual number, and then one of these.
_GUID_ENDS = ("-0000-0010-8000-00aa00389b71", "-0721-11d3-8644-c8c1ca000000")  # plain, ambisonic
# What a writer that cannot seek puts for a size that it does not know yet. The first three are
# ffmpeg's, arecord's and SoX's.
_UNKNOWN_SIZES = (0xFFFFFFFF, 0x80000000, 0x7FFFF000, 0x7FFFFFFF, 0x7FFFFF00, 0x7FFF0000)
_CLOSING_CHUNKS = re.compile(rb"LIST|cue |id3 |ID3 ")
_CLOSING_BYTES = 1 << 16  # that are searched for them


def read(stream: BinaryIO, size: int) -> list[Stored]:
    container = read_exactly(stream, 4)
    mark = ">" if container == b"RIFX" else "<"
    (riff_size,) = struct.unpack(f"{mark}I4x", read_exactly(stream, 8))
    description: bytes | None = None
    long_size: int | None = None
    for _ in range(_MAX_CHUNKS):
        name, nbytes = struct.unpack(f"{mark}4sI", read_exactly(stream, 8))
        start = stream.tell()
        if name == b"data":
            break
        if name == b"fmt ":
            earlier, description = description, read_exactly(stream, min(nbytes, 40))
            if earlier not in (None, description):
                raise ValueError("it has two fmt chunks that differ")
        elif name == b"ds64":
            (long_size,) = struct.unpack("<8xQ", read_exactly(stream, 16))
        stream.seek(start + nbytes + nbytes % 2)
    else:
        raise ValueError(f"none of its first {_MAX_CHUNKS} chunks holds the samples")
    if description is None or len(description) < 16:
        raise ValueError("no whole fmt chunk comes before the samples")
    dtype, channels = _samples(description, mark)
    frame_bytes = channels * dtype.itemsize
    if container in (b"RF64", b"BW64"):
        if long_size is None:
            raise ValueError("it has no ds64 chunk")
        nbytes = long_size
        may_be_unknown = nbytes == 0
    elif nbytes == 0:  # as a recorder leaves it, if it is stopped
        may_be_unknown = True
        if size > start and riff_size > size and not _is_placeholder(riff_size, 0, 1):
            raise HeaderFault(f"is truncated: it should have {riff_size + 8} bytes, but has {size}")
    else:
        may_be_unknown = _is_placeholder(nbytes, start, frame_bytes)
    if size == UNKNOWN_SIZE:  # then what counts is how much may follow, with any later chunks
        frames = (_MOST_BYTES if may_be_unknown else max(nbytes, riff_size)) // frame_bytes
    elif may_be_unknown and not _ends_chunk(stream, mark, start + nbytes + nbytes % 2, size):
        frames = (_end_of_samples(stream, mark, start, size) - start) // frame_bytes
    else:
        frames = _counted_frames(nbytes, frame_bytes, size - start)
    (rate,) = struct.unpack_from(f"{mark}I", description, 4)
    header = known({"rate": rate, "channels": channels})
    return [Stored(dtype, (frames, channels) if channels > 1 else (frames,), start, header=header)]


def _samples(description: bytes, mark: str) -> tuple[Format, int]:
    fields = struct.unpack_from(f"{mark}HHIIHH", description)
    encoding, channels, rate, byte_rate, frame_bytes, bits = fields
    if encoding == _EXTENSIBLE and len(description) == 40:
        stored = description[24:]
        guid = uuid.UUID(bytes=stored) if mark == ">" else uuid.UUID(bytes_le=stored)
        encoding = guid.time_low if str(guid).endswith(_GUID_ENDS) else encoding
    if encoding not in (_PCM, _FLOAT, _ALAW, _MULAW):
        raise HeaderFault(f"is compressed, with WAV encoding {encoding:#x}, so it cannot be mapped")
    # The frame's size is stated three times over, and writers often get one of them wrong.
    width = -(-bits // 8)
    if frame_bytes != channels * width and not 0 < byte_rate == rate * channels * width:
        # Or else integers of over 8 bits leave whole bytes unused.
        is_padded = encoding == _PCM and bits > 8 and frame_bytes > channels * width > 0
        is_steady = is_padded and byte_rate == rate * frame_bytes and frame_bytes % channels == 0
        width = frame_bytes // channels if is_steady else 0
    if not (width and channels) or (encoding != _PCM and bits != 8 * width):
        raise ValueError(
            f"{channels} channels of {bits} bits at {rate} Hz do not make {frame_bytes} bytes a "
            f"frame and {byte_rate} a second"
        )
    if (encoding, width) not in TYPES:
        raise HeaderFault(f"has samples of {width} bytes, for which there is no format")
    return built_in(TYPES[encoding, width], "big" if mark == ">" else "little"), channels


def _is_placeholder(nbytes: int, start: int, frame_bytes: int) -> bool:
    """A writer may round it down to whole frames, or take its header from it."""
    return any(
        nbytes in (unknown, unknown - unknown % frame_bytes, unknown - start, unknown - start + 8)
        for unknown in _UNKNOWN_SIZES
    )


def _ends_chunk(stream: BinaryIO, mark: str, at: int, size: int) -> bool:
    """Whether the file ends there, or another chunk starts."""
    if at + 8 > size:
        return at == size
    stream.seek(at)
    name, length = struct.unpack(f"{mark}4sI", read_exactly(stream, 8))
    return bool(name.rstrip().isalnum() and at + 8 + length <= size)


def _end_of_samples(stream: BinaryIO, mark: str, start: int, size: int) -> int:
    """The end of the file, but for any chunks of tags that a writer added as it closed."""
    tail_start = stream.seek(max(start, size - _CLOSING_BYTES))
    tail = stream.read(size - tail_start)
    end = len(tail)
    for match in reversed(list(_CLOSING_CHUNKS.finditer(tail))):
        if (body := match.start() + 8) <= end:
            (length,) = struct.unpack_from(f"{mark}I", tail, match.end())
            if end in (body + length, body + length + length % 2):
                end = match.start()
    return tail_start + end


def _counted_frames(nbytes: int, frame_bytes: int, room: int) -> int:
    if nbytes > room:
        raise HeaderFault(f"is truncated: it should have {nbytes} bytes of samples, but has {room}")
    if room - nbytes >= 1 << 32:  # past 4 GiB, some writers let the size wrap around
        raise ValueError(
            f"it counts {nbytes} bytes of samples, but {room - nbytes} more follow them"
        )
    frames, left = divmod(nbytes, frame_bytes)
    counts_padding = left == 1 and nbytes % 2 == 0  # the byte that makes a chunk's length even
    if left and not counts_padding:
        raise ValueError(f"its {nbytes} bytes of samples are not whole frames of {frame_bytes}")
    return frames
