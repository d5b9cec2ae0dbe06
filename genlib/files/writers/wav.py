"""WAV, which past 4 GiB is RF64."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.files.readers.wav import TYPES
from genlib.files.writers.parts import Data, Like, Order, Part

_ENCODINGS = {name: key for key, name in TYPES.items()}
_PCM, _EXTENSIBLE, _UNKNOWN = 1, 0xFFFE, 0xFFFFFFFF
_MADE_ANEW = (b"fmt ", b"data", b"ds64", b"fact", b"PEAK", b"levl", b"JUNK", b"MD5 ")
_MAX_CHUNKS = 10_000


def parts(order: Order) -> list[Part]:
    order.check_rank(1, 2)
    old = [*_chunks(order.like)] if order.like else []
    rate: Any = {
        **(order.like.header if order.like else {}),
        **order.fields(["rate"], ["channels"]),
    }.get("rate")
    if not isinstance(rate, int | float | np.integer | np.floating):
        raise ValueError(f"{order.name} needs a sample rate; give it in `header`, or as --rate")
    data = Data(order.values, order.format(_ENCODINGS, "little"))
    (encoding, width), (frames, channels, *_) = (
        _ENCODINGS[data.format.name],
        (*order.values.shape, 1),
    )
    if not (0 < channels * width <= 0xFFFF and 0 < rate * channels * width <= _UNKNOWN) or rate % 1:
        raise ValueError(
            f"{order.name} cannot have {channels} channels at {rate} Hz; its shape is "
            "(frames, channels)"
        )
    fields = channels, int(rate), int(rate) * channels * width, channels * width, 8 * width
    description = struct.pack("<HHIIHH", encoding, *fields) + bytes(2 * (encoding != _PCM))
    for body in (x for name, x in old if name == b"fmt " and len(x) >= 40):
        if struct.unpack_from("<HH", body) == (_EXTENSIBLE, channels):  # it names the speakers
            guid = struct.pack("<I", encoding) + body[28:40]
            description = (
                struct.pack("<HHIIHHHH", _EXTENSIBLE, *fields, 22, 8 * width) + body[20:24] + guid
            )
    chunks = [
        (b"fmt ", description),
        *((b"fact", struct.pack("<I", min(frames, _UNKNOWN))),) * (encoding != _PCM),
    ]
    chunks += [x for x in old if x[0] not in _MADE_ANEW]
    head, tail = b"".join(_chunk(*x) for x in chunks), bytes(data.nbytes % 2)
    size = len(b"WAVE") + len(head) + 8 + data.nbytes + len(tail)
    if size < _UNKNOWN:
        return [
            struct.pack("<4sI4s", b"RIFF", size, b"WAVE")
            + head
            + struct.pack("<4sI", b"data", data.nbytes),
            data,
            tail,
        ]
    sizes = _chunk(b"ds64", struct.pack("<3QI", size + 36, data.nbytes, frames, 0))
    return [
        struct.pack("<4sI4s", b"RF64", _UNKNOWN, b"WAVE")
        + sizes
        + head
        + struct.pack("<4sI", b"data", _UNKNOWN),
        data,
        tail,
    ]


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
