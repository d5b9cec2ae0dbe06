"""FITS images that are compressed in tiles, each of which is a row of a table."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import threading
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from astropy.io import fits

from genlib.api.conversions import astype
from genlib.arrays.foreign import Foreign
from genlib.arrays.stores import Store
from genlib.files import decoders
from genlib.files.chunk_stores import Tiled
from genlib.files.data_files import DataFile, check_inside, read_at
from genlib.files.faults import HeaderFault, quoted
from genlib.files.readers.fits_cards import TYPES, count_of, shape_of, value_of
from genlib.files.readers.fits_tables import BITPIX, columns_of
from genlib.fusion.expression import lazy
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box

_RICE = ("RICE_1", "RICE_ONE")
_RICE_TYPES = {1: np.uint8, 2: np.int16, 4: np.int32}
_DITHERS = {"NO_DITHER": 0, "NONE": 0, "SUBTRACTIVE_DITHER_1": 1, "SUBTRACTIVE_DITHER_2": 2}
_RANDOMS = 10_000
_EXACT_ZERO = -2147483646  # under the second kind of dither
_FALLBACKS = ("GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA")  # for floats that were not quantised
# A shorter tile is decoded in less time than it takes to hand the GIL to another thread.
_LONG_ROW, _in_turn = 2048, threading.Lock()


def store_of(file: DataFile, header: Any, start: int, number: int) -> Store:
    method = str(value_of(header, "ZCMPTYPE"))
    if method not in (*_RICE, "GZIP_1", "GZIP_2", "NOCOMPRESS", "HCOMPRESS_1", "PLIO_1"):
        raise HeaderFault(f"needs the codec {quoted(method)}, which is missing")
    tiles = _Tiles(file, header, start, method)
    if method in ("HCOMPRESS_1", "PLIO_1"):  # which only astropy has
        unit = fits.open(file.path, do_not_scale_image_data=True)[number]
        return Foreign(unit.section, tiles.chunk)
    return tiles


class _Tiles(Tiled):
    def __init__(self, file: DataFile, header: Any, start: int, method: str) -> None:
        shape, rows = shape_of(header, "Z"), header["NAXIS2"]
        sides = (
            count_of(header, f"ZTILE{n}", 1 if n > 1 else shape[-1])
            for n in range(len(shape), 0, -1)
        )
        chunk = tuple(min(side, max(extent, 1)) for side, extent in zip(sides, shape, strict=True))
        super().__init__(file, shape, np.dtype(TYPES[header["ZBITPIX"]]), chunk)
        if rows != math.prod(self.grid):
            raise ValueError(f"it has {rows} tiles, not {math.prod(self.grid)}")
        self.method, self.header = method, header
        self.heap = start + count_of(header, "THEAP", rows * header["NAXIS1"])
        with file.opened() as stream:
            table = read_at(stream, start, rows * header["NAXIS1"], file.size)
        self.columns, self.item_types = {}, {}
        for _, name, _, letter, rest, offset in columns_of(header) if rows else ():
            if letter in "PQ":
                self.item_types[name] = _big_endian(rest[:1])
            dtype = np.dtype({"P": "2>u4", "Q": "2>u8"}.get(letter) or _big_endian(letter))
            self.columns[name] = np.ndarray(rows, dtype, table, offset, (header["NAXIS1"],))
        names = (f"ZNAME{n}" for n in range(1, 10))
        settings = {str(header.get(x)).upper(): header.get(x.replace("NAME", "VAL")) for x in names}
        self.block, self.width = settings.get("BLOCKSIZE", 32), settings.get("BYTEPIX", 4)
        if method in _RICE and not (0 < self.block <= 1024 and self.width in _RICE_TYPES):
            raise ValueError(f"BLOCKSIZE is {self.block} and BYTEPIX is {self.width}")
        is_float = self.dtype.kind == "f"
        self.is_quantised = "ZSCALE" in self.columns or (is_float and "ZSCALE" in header)
        if is_float and method in _RICE and not self.is_quantised:
            raise ValueError("it has floats with no ZSCALE")
        if not is_float and {"ZSCALE", "ZBLANK"} & self.columns.keys():
            raise HeaderFault("has integers with a scale or a blank for each tile; unpack it first")
        is_final = method in _RICE and _RICE_TYPES[self.width] == self.dtype
        self.are_final_rows = (
            is_final and math.prod(chunk) == chunk[-1] == shape[-1] and len(self.columns) == 1
        )

    def read_into(self, box: Box, out: np.ndarray) -> None:
        """Tiles are usually rows, and so small that each step for one counts."""
        if not (self.are_final_rows and out.shape[-1] == self.shape[-1] and out.flags.c_contiguous):
            super().read_into(box, out)
            return
        grid = self.columns["COMPRESSED_DATA"].reshape(*self.shape[:-1], 2)
        places = grid[box[:-1]].reshape(-1, 2)
        counts, offsets = places.astype(np.int64).T
        low, high, ending = int(offsets.min()), int((offsets + counts).max()), self._ending
        check_inside(self.heap + low, int(counts.min()), self.file.size)
        with self.file.opened() as stream:
            heap = read_at(stream, self.heap + low, high - low, self.file.size) + ending
        view, decode, block = memoryview(heap), imagecodecs.rcomp_decode, self.block
        tiles = zip(
            out.reshape(len(places), -1), (offsets - low).tolist(), counts.tolist(), strict=True
        )
        with _in_turn if out.shape[-1] < _LONG_ROW else contextlib.nullcontext():
            for row, at, count in tiles:
                decode(view[at : at + count], nblock=block, out=row)

    def decoded(self, source: BinaryIO, index: Shape) -> np.ndarray:
        ends = zip(self.shape, self.chunk, index, strict=True)
        shape, row = (
            [min(side, extent - n * side) for extent, side, n in ends],
            self.number_of(index),
        )
        names = (x for x in ("COMPRESSED_DATA", *_FALLBACKS) if x in self.columns)
        name = next((x for x in names if self.columns[x][row, 0]), "COMPRESSED_DATA")
        count, offset = self.columns[name][row].tolist()
        nbytes = count * self.item_types[name].itemsize
        data, size = read_at(source, self.heap + offset, nbytes, self.file.size), math.prod(shape)
        if name in _FALLBACKS:
            steps = [decoders.COMPRESSORS["gzip"]] * name.startswith("GZIP")
            dtype = self.dtype.newbyteorder(">") if steps else self.item_types[name]
            return decoders.decoded(data, steps, size * dtype.itemsize).view(dtype).reshape(shape)
        values = self._unpacked(data, size)
        return (self._restored(values, row) if self.is_quantised else values).reshape(shape)

    @property
    def _ending(self) -> bytes:
        """The decoder sees its input's end only between blocks, and runs on through zeros."""
        return b"\xff" * (8 * int(self.block) + 8)

    def _unpacked(self, data: bytes, count: int) -> np.ndarray:
        if self.method in _RICE:
            out, padded = np.empty(count, _RICE_TYPES[self.width]), memoryview(data + self._ending)
            imagecodecs.rcomp_decode(padded[: len(data)], nblock=self.block, out=out)
            return out
        raw = (
            data
            if self.method == "NOCOMPRESS"
            else decoders.COMPRESSORS["gzip"](data, 8 * count + 1)
        )
        width, left = divmod(len(raw), count)  # writers differ on this
        if left or width not in (1, 2, 4, 8):
            raise ValueError(f"it unpacks to {len(raw)} bytes, for {count} elements")
        raw = decoders.unshuffle(width)(raw, 0) if self.method == "GZIP_2" else raw
        is_float = self.dtype.kind == "f" and not self.is_quantised
        return np.frombuffer(raw, f">{'f' if is_float else 'i' if width > 1 else 'u'}{width}")

    def _restored(self, codes: np.ndarray, row: int) -> np.ndarray:
        """Floats, of the integers that they were quantised to."""
        scale, zero, blank = (
            self.columns[x][row].item() if x in self.columns else self.header.get(x)
            for x in ("ZSCALE", "ZZERO", "ZBLANK")
        )
        stored, dither = lazy(codes), _DITHERS[self.header.get("ZQUANTIZ", "NO_DITHER")]
        values: Any = stored.astype(np.float64)
        if dither:
            values = values - _noise(row + self.header.get("ZDITHER0", 0) - 1, len(codes)) + 0.5
        values = values * scale + (zero or 0.0)
        values = np.where(stored == _EXACT_ZERO, 0.0, values) if dither == 2 else values
        return astype(
            values if blank is None else np.where(stored == blank, np.nan, values), self.dtype
        )


def _big_endian(letter: str) -> np.dtype[Any]:
    return np.dtype(TYPES[BITPIX[letter]]).newbyteorder(">")


@functools.cache
def _randoms() -> np.ndarray:
    """The standard's own sequence, which is Park and Miller's."""
    seeds = itertools.accumulate(
        range(_RANDOMS), lambda seed, _: seed * 16807 % (2**31 - 1), initial=1
    )
    return np.array([seed / (2**31 - 1) for seed in seeds][1:], np.float32)


def _noise(turn: int, count: int) -> np.ndarray:
    """Runs to the sequence's end, each from a place that the next of its numbers gives."""
    randoms, runs = _randoms(), []
    while count > 0:
        runs.append(randoms[int(randoms[turn % _RANDOMS] * 500) :][:count])
        turn, count = turn + 1, count - len(runs[-1])
    return np.concatenate(runs)
