"""SEG-Y, with the headers of another survey. Positions here count from 0."""

from __future__ import annotations

import functools
import struct
from typing import Any

import numpy as np

from genlib.arrays.mapped import map_file
from genlib.files.readers.segy import TYPES, text_encoding
from genlib.files.stored import span
from genlib.files.writers.parts import Data, Order, Part
from genlib.runtime.planning.axes import Shape

# Those that every reader has come first, since a type that SEG-Y lacks becomes the first that fits.
_CODES = {TYPES[code]: code for code in (3, 5, 2, *TYPES)}
_IN_FIRST_REVISION = (1, 2, 3, 5, 8)
_TEXT, _LINE, _MOST = 3200, 80, 0xFFFF


def parts(order: Order) -> list[Part]:
    if order.like is None:
        raise ValueError(f"{order.name} needs `like`, a survey whose trace headers it keeps")
    (old,), survey, shape = order.like.catalogue.units, order.like.header.native, order.values.shape
    if len(shape) != 2 or shape[0] != old.shape[0] or not 0 < shape[1] <= max(_MOST, old.shape[1]):
        raise ValueError(
            f"{order.name} needs a row for each of the {old.shape[0]} traces of `like`, of up to "
            f"{_MOST} samples, not the shape {shape}"
        )
    dtype, fields = order.format(_CODES, survey.order), order.fields(["interval", "text"])
    source, mark = (
        map_file(order.like.catalogue.file.path, "r"),
        "<" if survey.order == "little" else ">",
    )
    head, in_traces = bytearray(source[: survey.start].data), {}
    struct.pack_into(f"{mark}H", head, 3224, _CODES[dtype.name])
    if _CODES[dtype.name] not in _IN_FIRST_REVISION and not survey.is_second:
        # The fields of the second were free for any use.
        head[3260:3300], head[3500:3502], head[3506:3532] = bytes(40), b"\2\0", bytes(26)
    if shape[1] != old.shape[1]:
        in_traces[114] = head[3220:3222] = struct.pack(f"{mark}H", shape[1] * (shape[1] <= _MOST))
        if survey.is_second or shape[1] > _MOST:
            struct.pack_into(f"{mark}I", head, 3268, shape[1])
    if (interval := fields.get("interval")) not in (None, order.like.header["interval"]):
        if not 0 < interval <= _MOST or interval % 1:
            raise ValueError(f"{order.name} cannot have an interval of {interval} microseconds")
        in_traces[116] = head[3216:3218] = struct.pack(f"{mark}H", int(interval))
        if survey.is_second:
            head[3272:3280] = bytes(8)
    if "text" in fields:
        head[:_TEXT] = _page(order.name, fields["text"], text_encoding(bytes(head)))
    end = survey.start + old.pitch * shape[0]
    headers = source[survey.start : end].reshape(shape[0], -1)[:, : old.offset - survey.start]
    framed = functools.partial(_with_headers, headers, in_traces, span(dtype, shape[1:]))
    return [
        bytes(head),
        Data(order.values, dtype, finished=framed, has_whole_rows=True),
        source[end:].tobytes(),
    ]


def _page(subject: str, text: str, encoding: str) -> bytes:
    lines = text.splitlines() if "\n" in text and len(text) != _TEXT else [text]
    page = "".join(line.ljust(-(-max(len(line), 1) // _LINE) * _LINE) for line in lines)
    if len(page) > _TEXT or max(page) > "\xff":
        raise ValueError(f"{subject} has room for 40 lines of {_LINE} Latin letters as its text")
    return page.ljust(_TEXT).encode(encoding)


def _with_headers(
    headers: np.ndarray, changes: dict[int, bytes], row_bytes: int, origin: Shape, raw: np.ndarray
) -> Any:
    rows = raw.reshape(-1, row_bytes)
    traces = np.concatenate([headers[origin[0] : origin[0] + len(rows)], rows], axis=1)
    for at, word in changes.items():
        traces[:, at : at + len(word)] = np.frombuffer(word, np.uint8)
    return traces.reshape(-1).data
