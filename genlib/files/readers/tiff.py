"""TIFF. tifffile finds the series, and decodes their strips and tiles."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile

from genlib.files.chunk_stores import Tiled
from genlib.files.data_files import DataFile, check_inside, read_at
from genlib.files.stored import Header, Stored, blanking, of_numpy
from genlib.runtime.planning.axes import Shape

NO_DATA = 42113  # GDAL's tag


def read(stream: BinaryIO, size: int) -> list[Stored]:
    with opened(stream) as file:
        return [_series(number, x, size) for number, x in enumerate(file.series)]


@contextlib.contextmanager
def opened(stream: Any) -> Iterator[Any]:
    """Of a file that is cut short, the library only logs an error, and gives fewer pages."""
    errors, thread = list[str](), threading.get_ident()

    def is_shown(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.thread == thread and record.levelno >= logging.ERROR and "TiffTag" not in message:
            errors.append(message.rpartition("> ")[2])
        return record.thread != thread

    tifffile.logger().addFilter(is_shown)
    try:
        with tifffile.TiffFile(stream, _multifile=False) as file:
            yield file
    finally:
        tifffile.logger().removeFilter(is_shown)
    if errors:
        raise ValueError(errors[0])


def _series(number: int, series: Any, size: int) -> Stored:
    first = series.keyframe
    common = {
        "key": number,
        "is_secondary": number > 0,
        "header": functools.partial(_header, number),
    }
    offset = series.dataoffset
    order = series.parent.byteorder if offset is not None else "="
    unit = of_numpy(series.dtype.newbyteorder(order), series.shape, **common)
    if first.dtype is None or series.transform:
        return replace(unit, dtype=None, refusal="has samples for which there is no format")
    if series.dtype.kind in "iuf" and not math.isnan(value := _number(first.tags.valueof(NO_DATA))):
        unit = replace(unit, scalings=(blanking(series.dtype, value),))
    if offset is not None:
        return replace(unit, offset=offset)
    pages = [*series.pages]
    if any(x is None for x in pages) or len(pages) * first.size != series.size:
        refusal = "lacks some of its pages, or has them in other files, which genlib does not open"
        return replace(unit, dtype=None, refusal=refusal)
    if first.compression not in tifffile.TIFF.DECOMPRESSORS:
        return replace(
            unit, dtype=None, refusal=f"needs the codec {first.compression!r}, which is missing"
        )
    segments = [_segments(page, size) for page in pages]
    return replace(unit, load=functools.partial(_Segments, first, segments))


def _number(nodata: Any) -> float:
    """NaN if it is none. The spellings are those of any locale, and of Microsoft's C."""
    text = str(nodata).strip().replace(",", ".").replace("1.#INF", "inf")
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return math.nan


def _segments(page: Any, size: int) -> tuple[Any, ...]:
    places = [*zip(page.dataoffsets, page.databytecounts, strict=True)]
    if len(places) != math.prod(page.keyframe.chunked):
        raise ValueError(
            f"a page lists {len(places)} strips or tiles, not {math.prod(page.keyframe.chunked)}"
        )
    for offset, count in places:
        check_inside(offset, count, size)
    options = {"jpegtables": page.jpegtables, "jpegheader": page.keyframe.jpegheader}
    return places, functools.partial(page.keyframe.decode, **options)


def _header(number: int, file: DataFile) -> Header:
    with file.opened() as stream, opened(stream) as tiff:
        page, shape = tiff.series[number].keyframe, tiff.series[number].shape
        tags = [*page.tags.values()][::-1]  # of two with one name, the first counts
        fields = {tag.name: tag.value for tag in tags}
        return Header(
            dict(reversed(fields.items())), (page, shape, [tag.astuple() for tag in tags])
        )


class _Segments(Tiled):
    """Its axes are pages, planes of samples, depth, rows, columns, and samples side by side."""

    def __init__(self, first: Any, segments: list[Any], file: DataFile) -> None:
        _, _, rows, columns, samples = first.shaped
        tile = first.tiledepth, first.tilelength, first.tilewidth
        sides = tile if first.is_tiled else (1, min(first.rowsperstrip, rows), columns)
        super().__init__(file, (len(segments), *first.shaped), first.dtype, (1, 1, *sides, samples))
        self.segments, self.fill = segments, np.array(first.nodata).astype(self.dtype)

    def decoded(self, source: BinaryIO, index: Shape) -> np.ndarray:
        (places, decode), number = self.segments[index[0]], self.number_of((0, *index[1:]))
        if not all(places[number]):  # it was never written
            return self.fill
        offset, count = places[number]
        values = decode(read_at(source, offset, count, self.file.size), number)[0]
        ends = zip(self.shape[2:], self.chunk[2:], index[2:], values.shape, strict=True)
        if any(found < min(side, extent - n * side) for extent, side, n, found in ends):
            raise ValueError(f"it has only the shape {values.shape}")
        return values[None, None]  # type: ignore[no-any-return]
