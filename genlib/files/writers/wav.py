"""WAV, which past 4 GiB is RF64."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.files.readers.wav import TYPES
from genlib.files.writers.parts import Data, Like, Order, Part

_ENCODINGS = {name: key for key, name in TYPES.items()}
_PCM, _EXTENSIBLE, _UNKNOWN = 1, 0xFFFE, 0xFFFFFFFF
_MADE_ANEW = (b"fmt ", b"data", b"ds64", b"fact", b"PEAK", b"levl", b"JUNK", b"MD5 ")
_MAX_CHUNKS, _DS64_BYTES = 10_000, 36


def parts(order: Order) -> list[Part]:
    order.check_rank(1, 2)
    data = Data(order.values, order.format(_ENCODINGS, "little"))
    old, frames = [*_chunks(order.like)] if order.like else [], len(order.values)
    chunks = [(b"fmt ", _description(order, data.format.name, dict(old).get(b"fmt ", b"")))]
    if _ENCODINGS[data.format.name][0] != _PCM:
        chunks.append((b"fact", struct.pack("<I", min(frames, _UNKNOWN))))
    chunks += [x for x in old if x[0] not in _MADE_ANEW]
    head, tail = b"".join(_chunk(*x) for x in chunks), bytes(data.nbytes % 2)
    mark, size, nbytes = (
        b"RIFF",
        len(b"WAVEdata....") + len(head) + data.nbytes + len(tail),
        data.nbytes,
    )
    if size >= _UNKNOWN:
        head = _chunk(b"ds64", struct.pack("<3QI", size + _DS64_BYTES, nbytes, frames, 0)) + head
        mark, size, nbytes = b"RF64", _UNKNOWN, _UNKNOWN
    start = struct.pack("<4sI4s", mark, size, b"WAVE")
    return [start + head + struct.pack("<4sI", b"data", nbytes), data, tail]


def _description(order: Order, dtype: str, old: bytes) -> bytes:
    """The body of the fmt chunk."""
    given = order.fields(["rate"], ["channels"])
    rate: Any = given.get("rate", order.like and order.like.header["rate"])
    if not isinstance(rate, int | float | np.integer | np.floating):
        raise ValueError(f"{order.name} needs a sample rate; give it in `header`, or as --rate")
    (encoding, width), channels = _ENCODINGS[dtype], math.prod(order.values.shape[1:])
    frame = channels * width
    if not (0 < frame <= 0xFFFF and 0 < rate * frame <= _UNKNOWN) or rate % 1:
        raise ValueError(
            f"{order.name} cannot have {channels} channels at {rate} Hz; its shape is "
            "(frames, channels)"
        )
    fields = struct.pack("<HIIHH", channels, int(rate), int(rate) * frame, frame, 8 * width)
    if len(old) < 40 or struct.unpack_from("<HH", old) != (_EXTENSIBLE, channels):
        return struct.pack("<H", encoding) + fields + bytes(2 * (encoding != _PCM))
    speakers, guid = old[20:24], struct.pack("<I", encoding) + old[28:40]
    return old[:2] + fields + struct.pack("<HH", 22, 8 * width) + speakers + guid


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2)


def _chunks(like: Like) -> Iterator[tuple[bytes, bytes]]:
    """All but the samples. Those of a big-endian file would each need to be rewritten."""
    (unit,), file = like.catalogue.units, like.catalogue.file
    with file.opened() as stream:
        for _ in range(_MAX_CHUNKS if stream.read(12)[:4] != b"RIFX" else 0):
            name, nbytes = struct.unpack("<4sI", stream.read(8).ljust(8, b"\xff"))
            start = stream.tell()
            nbytes = unit.nbytes if name == b"data" else nbytes
            if start + nbytes > file.size:
                return
            if name != b"data":
                yield name, stream.read(nbytes)
            stream.seek(start + nbytes + nbytes % 2)
