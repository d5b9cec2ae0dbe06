"""HDF5, and so NetCDF-4. h5py says where the data lies, and is never let follow a link."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import h5py
import numpy as np

from genlib.files import conventions, decoders
from genlib.files.data_files import DataFile
from genlib.files.faults import quoted
from genlib.files.readers.hdf5_chunks import ByLibrary, Chunks, Padded, object_in
from genlib.files.stored import Header, Stored
from genlib.runtime.planning.axes import Shape

_SHUFFLE, _FLETCHER32 = 2, 3
_COMPRESSORS = {1: "zlib", 307: "bz2", 32000: "lzf", 32001: "blosc", 32004: "lz4h5", 32015: "zstd"}
_ONLY_A_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"  # NetCDF's prefix for a variable that has a dimension's name
_NETCDF_MARKS = ("_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates")
_HIDDEN = ("DIMENSION_LIST", "REFERENCE_LIST", *_NETCDF_MARKS)
_MAX_LINKS = 1000  # on the way to one object
_OUTSIDE = "lies in other files, which genlib does not open"


def read(stream: BinaryIO, size: int) -> list[Stored]:
    with h5py.File(stream, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        own = (name for name, link in links.items() if isinstance(link, h5py.HardLink))
        units = conventions.with_roles([_unit("/", file), *(_unit(x, file[x]) for x in own)])
    outside = (name for name, link in links.items() if isinstance(link, h5py.ExternalLink))
    return units + [Stored(None, (), key=x, refusal=_OUTSIDE, is_array=False) for x in outside]


def read_only(stream: BinaryIO, keys: Sequence[str]) -> list[Stored] | None:
    """Under any of their names, and without listing the thousands that there may be beside them."""
    with h5py.File(stream, "r") as file:
        if None in (names := [_resolved(file, key) for key in dict.fromkeys(keys)]):
            return None
        pairs = zip(dict.fromkeys(keys), names, strict=True)
        return [
            replace(_unit(str(name), file[name])[0], key=key, aliases=()) for key, name in pairs
        ]


def _resolved(file: Any, key: str) -> str | None:
    """A path of hard links alone, since the library would follow any other out of the file."""
    path, parts = "/", key.split("/")
    for _ in range(_MAX_LINKS):
        if not (parts := [x for x in parts if x not in ("", ".")]):
            return path
        group, name = file[path], parts.pop(0)
        link = group.get(name, getlink=True) if isinstance(group, h5py.Group) else None
        if isinstance(link, h5py.SoftLink):
            path, parts = "/" if link.path.startswith("/") else path, link.path.split("/") + parts
        elif isinstance(link, h5py.HardLink):
            path = posixpath.join(path, name)
        else:
            break
    return None


def _unit(name: str, found: Any) -> tuple[Stored, dict[str, Any]]:
    common: dict[str, Any] = {
        "key": name.replace(_RENAMED, ""),
        "aliases": ("/" + name.replace(_RENAMED, ""),),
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
    is_netcdf = any(mark in x.attrs for x in (found.file, found) for mark in _NETCDF_MARKS)
    unit = conventions.variable(dtype, found.shape, attributes, is_netcdf, **common)
    unit = unit if unit.refusal else _placed(unit, name, found)
    if is_netcdf and (load := unit.load) and (shape := _netcdf_shape(found)) != unit.shape:
        fill = np.array(found.fillvalue).astype(unit.format.numpy)
        unit = replace(unit, shape=shape, load=lambda file: Padded(load(file), shape, fill))
    return unit, attributes


def _netcdf_shape(dataset: Any) -> Shape:
    """An unlimited dimension is as long as the longest of its variables."""
    shape = [*dataset.shape]
    for axis in (n for n, most in enumerate(dataset.maxshape) if most is None):
        scales = [dataset] if dataset.is_scale and not axis else dataset.dims[axis].values()
        for scale in scales:
            users = ((dataset.file[x], n) for x, n in scale.attrs.get("REFERENCE_LIST", ()))
            shape[axis] = max(shape[axis], scale.shape[0], *(x.shape[n] for x, n in users))
    return tuple(shape)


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
    # The library misplaces chunks as it lists them: in some versions after a user block, and in
    # some formats where any axis but the first can grow.
    is_listed = not dataset.file.userblock_size and dataset.maxshape[1:] == dataset.shape[1:]
    if is_plain and dataset.chunks and all(steps) and is_listed:
        return replace(unit, load=lambda file: Chunks(file, *layout, steps))
    for code, _, _, title in filters:
        if not h5py.h5z.filter_avail(code):
            title = quoted(title.decode(errors="replace"))
            return replace(
                unit,
                dtype=None,
                refusal=f"needs the HDF5 filter {code} ({title}), which is missing",
            )
    return replace(unit, load=lambda file: ByLibrary(file, *layout))


def _decoder(code: int, itemsize: int) -> decoders.Decoder | None:
    others = {_SHUFFLE: decoders.unshuffle(itemsize), _FLETCHER32: decoders.fletcher32}
    return decoders.COMPRESSORS[_COMPRESSORS[code]] if code in _COMPRESSORS else others.get(code)


def _attributes(found: Any, names: Iterable[str]) -> dict[str, Any]:
    values = {name: found.attrs[name] for name in names if name in found.attrs}
    return {
        name: conventions.plain(x) for name, x in values.items() if not isinstance(x, h5py.Empty)
    }


def _header(name: str, file: DataFile) -> Header:
    with object_in(file, name) as found:
        return Header(_attributes(found, (x for x in found.attrs if x not in _HIDDEN)))
