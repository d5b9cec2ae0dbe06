"""HDF5, and so NetCDF-4. h5py says where the data lies, and is never let follow a link."""

from __future__ import annotations

import contextlib
import functools
import posixpath
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import h5py
import numpy as np

from genlib.files import conventions, decoders
from genlib.files.chunk_stores import Tiled
from genlib.files.data_files import DataFile, read_at
from genlib.files.faults import HeaderFault, quoted
from genlib.files.stored import Header, Stored
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box

_SHUFFLE, _FLETCHER32 = 2, 3
_COMPRESSORS = {1: "zlib", 307: "bz2", 32000: "lzf", 32001: "blosc", 32004: "lz4h5", 32015: "zstd"}
_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"  # NetCDF's prefix for a variable that has a dimension's name
_NETCDF_MARKS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates")
_HIDDEN = ("DIMENSION_LIST", "REFERENCE_LIST", *_NETCDF_MARKS)
_OUTSIDE = "lies in other files, which genlib does not open"


def read(stream: BinaryIO, size: int) -> list[Stored]:
    with h5py.File(stream, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        objects = {"/": file} | {x: file[x] for x in links if isinstance(links[x], h5py.HardLink)}
        is_netcdf = any(name in x.attrs for x in objects.values() for name in _NETCDF_MARKS)
        found = [_unit(name, x, is_netcdf) for name, x in objects.items()]
    aliases: dict[Any, list[str]] = {}
    for name, link in links.items():
        if isinstance(link, h5py.SoftLink):
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(name), link.path))
            aliases.setdefault(target.lstrip("/"), []).append(name)
        elif isinstance(link, h5py.ExternalLink):
            found.append((Stored(None, (), key=name, refusal=_OUTSIDE, is_array=False), {}))
    return [
        replace(
            x, aliases=(f"/{x.key}", *(a + y for y in aliases.get(x.key, ()) for a in ("", "/")))
        )
        for x in conventions.with_roles(found)
    ]


def _unit(name: str, found: Any, is_netcdf: bool) -> tuple[Stored, dict[str, Any]]:
    common: dict[str, Any] = {
        "key": name.replace(_RENAMED, ""),
        "header": functools.partial(_header, name),
    }
    if not isinstance(found, h5py.Dataset) or found.shape is None:
        refusal = "is a group" if isinstance(found, h5py.Group) else "has no data"
        return Stored(None, (), refusal=refusal, is_array=False, **common), {}
    attributes = _attributes(found, (*conventions.ATTRIBUTES, "CLASS", "NAME"))
    if str(attributes.get("NAME")).startswith(_ONLY_A_DIMENSION):
        return Stored(None, (), refusal="is a dimension", is_array=False, **common), {}
    common["is_secondary"] = str(attributes.get("CLASS")) == "DIMENSION_SCALE"
    try:
        dtype = found.dtype if found.dtype.kind not in "biufc" else np.dtype(found.dtype.str)
    except (TypeError, ValueError):
        return Stored(None, found.shape, refusal="holds a type that NumPy lacks", **common), {}
    unit = conventions.variable(dtype, found.shape, attributes, is_netcdf, **common)
    return unit if unit.refusal else _placed(unit, name, found), attributes


def _placed(unit: Stored, name: str, dataset: Any) -> Stored:
    settings = dataset.id.get_create_plist()
    if dataset.is_virtual or settings.get_external_count():
        return replace(unit, dtype=None, refusal=_OUTSIDE)
    # Others, such as floats with fields of their own, are converted by the library.
    is_plain = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype, logical=True)
    if is_plain and dataset.chunks is None and dataset.id.get_storage_size():
        if dataset.id.get_storage_size() != unit.nbytes:
            raise ValueError(
                f"{name!r} has {dataset.id.get_storage_size()} bytes, not {unit.nbytes}"
            )
        if (offset := dataset.id.get_offset()) is not None:
            return replace(unit, offset=offset)
    filters = [settings.get_filter(n) for n in range(settings.get_nfilters())]
    steps = [_decoder(code, dataset.dtype.itemsize) for code, *_ in filters]
    layout = name, unit.shape, unit.format.numpy, dataset.chunks or (1,) * len(unit.shape)
    # Versions of the library differ on whether a chunk's place counts the user block.
    if is_plain and dataset.chunks and all(steps) and not dataset.file.userblock_size:
        return replace(unit, load=lambda file: _Chunks(file, *layout, steps))
    for code, _, _, title in filters:
        if not h5py.h5z.filter_avail(code):
            title = quoted(title.decode(errors="replace"))
            return replace(
                unit,
                dtype=None,
                refusal=f"needs the HDF5 filter {code} ({title}), which is missing",
            )
    return replace(unit, load=lambda file: _ByLibrary(file, *layout))


def _decoder(code: int, itemsize: int) -> decoders.Decoder | None:
    others = {_SHUFFLE: decoders.unshuffle(itemsize), _FLETCHER32: decoders.fletcher32}
    return decoders.COMPRESSORS[_COMPRESSORS[code]] if code in _COMPRESSORS else others.get(code)


def _attributes(found: Any, names: Iterable[str]) -> dict[str, Any]:
    values = {name: found.attrs[name] for name in names if name in found.attrs}
    return {
        name: conventions.plain(x) for name, x in values.items() if not isinstance(x, h5py.Empty)
    }


@contextlib.contextmanager
def _object(file: DataFile, name: str) -> Iterator[Any]:
    with file.opened() as stream, h5py.File(stream, "r") as root:
        yield root[name]


def _header(name: str, file: DataFile) -> Header:
    with _object(file, name) as found:
        return Header(_attributes(found, (x for x in found.attrs if x not in _HIDDEN)))


class _ByLibrary(Tiled):
    def __init__(self, file: DataFile, name: str, shape: Shape, dtype: Any, chunk: Shape) -> None:
        super().__init__(file, shape, dtype, chunk)
        self.name = name

    def read_into(self, box: Box, out: np.ndarray) -> None:
        with _object(self.file, self.name) as dataset:
            out[...] = dataset[box]


class _Chunks(Tiled):
    """The library runs one call at a time, so it is asked only where the chunks lie."""

    def __init__(
        self, file: DataFile, name: str, shape: Shape, dtype: Any, chunk: Shape, steps: Any
    ) -> None:
        super().__init__(file, shape, dtype, chunk)
        self.name, self.steps, self.lock = name, steps, threading.Lock()
        self.places: dict[Shape, tuple[int, int, int]] | None = None

    def decoded(self, source: BinaryIO, index: Shape) -> np.ndarray:
        with self.lock:
            self.places = places = self._listed() if self.places is None else self.places
        if index not in places:
            return self.fill
        skipped, offset, count = places[index]
        steps = [x for n, x in enumerate(self.steps) if not skipped >> n & 1][::-1]
        raw = decoders.decoded(
            read_at(source, offset, count, self.file.size), steps, self.chunk_bytes
        )
        return raw.view(self.dtype).reshape(self.chunk)

    def _listed(self) -> dict[Shape, tuple[int, int, int]]:
        places = {}

        def note(chunk: Any) -> None:
            index = tuple(
                at // side for at, side in zip(chunk.chunk_offset, self.chunk, strict=True)
            )
            if index in places:
                raise HeaderFault(f"lists the chunk at {chunk.chunk_offset} twice")
            places[index] = chunk.filter_mask, chunk.byte_offset, chunk.size

        with _object(self.file, self.name) as dataset:
            self.fill = np.array(dataset.fillvalue).astype(self.dtype)
            dataset.id.chunk_iter(note)
        return places
