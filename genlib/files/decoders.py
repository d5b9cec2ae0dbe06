"""Undoes what was done to a chunk's bytes. None gives more than a limit, or holds the GIL."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import imagecodecs
import numpy as np

from genlib.runtime.format import named
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import write

Decoder = Callable[[Any, int], Any]  # bytes, and the most that there may be of the result

_BLOSC_HEADER = 16
_SLACK = 64  # for checksums, between one decoder and the next


def decoded(data: Any, decoders: Sequence[Decoder], nbytes: int, most: int = 0) -> np.ndarray:
    """Exactly `nbytes`. On the way there may be `most`, if that is more."""
    limit = max(nbytes, most)
    for decoder in decoders:
        data = decoder(data, limit + limit // 64 + _SLACK)
    if len(raw := np.frombuffer(data, np.uint8)) != nbytes:
        raise ValueError(f"it unpacks to {len(raw)} bytes, not {nbytes}")
    return raw


def _bounded(name: str, **options: Any) -> Decoder:
    def decode(data: Any, limit: int) -> Any:
        return getattr(imagecodecs, name)(data, out=np.empty(limit, np.uint8).data, **options)

    return decode


def _blosc(data: Any, limit: int) -> Any:
    """The library trusts the length in the header."""
    if len(data) < _BLOSC_HEADER or int.from_bytes(data[12:16], "little") > len(data):
        raise ValueError("it is cut short")
    return _bounded("blosc_decode", numthreads=1)(data, limit)


def fletcher32(data: Any, limit: int) -> Any:
    """HDF5 before 1.6.3 wrote the sum with its bytes swapped in pairs."""
    body, stated = memoryview(data)[:-4], bytes(data[-4:])
    found = imagecodecs.h5checksum_fletcher32(body).to_bytes(4, "little")
    if stated not in (found, bytes(found[n] for n in (1, 0, 3, 2))):
        raise ValueError("it fails its checksum")
    return body


def unshuffle(itemsize: int) -> Decoder:
    """Each element's first byte comes first, and then each one's second. Any left over are last."""

    def decode(data: Any, limit: int) -> Any:
        planes, byte = np.frombuffer(data, np.uint8), named("uint8")
        out, end = np.empty_like(planes), len(planes) - len(planes) % itemsize
        elements = View(out[:end].reshape(-1, itemsize), byte)
        write(elements, View(planes[:end].reshape(itemsize, -1).T, byte))
        out[end:] = planes[end:]
        return out.data

    return decode


COMPRESSORS: dict[str, Decoder] = {
    "blosc": _blosc,
    "bz2": _bounded("bz2_decode"),
    "gzip": _bounded("gzip_decode"),
    "lz4": _bounded("lz4_decode", header=True),
    "lz4h5": _bounded("lz4h5_decode"),
    "lzf": _bounded("lzf_decode"),
    "lzma": _bounded("lzma_decode"),
    "zlib": _bounded("deflate_decode"),
    "zstd": _bounded("zstd_decode"),
}
