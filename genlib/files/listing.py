"""Reads a file's catalogue, and proves that its arrays lie inside it."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Sequence
from typing import Any

from genlib.arrays.mapped import check_regular
from genlib.files import kinds
from genlib.files.catalogue import Catalogue
from genlib.files.data_files import DataFile, changed
from genlib.files.faults import DataError, blaming, printable, quoted
from genlib.files.kinds import HEAD_BYTES, KINDS, SEGY_ADVICE, FileKind, identify
from genlib.files.stored import UNKNOWN_SIZE, Key, Stored, splits_a_block
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape

_MAX_RANK = 64  # as in NumPy
_MAX_ELEMENTS = 1 << 58  # so that the bytes of any format can be counted
_MAX_CHUNKED_ELEMENTS = 1 << 44  # which the file's size does not bound
# Their headers are read from the start on, and say how long the file is.
_PROMISING = (kinds.NPY, kinds.FITS, kinds.NIFTI, kinds.WAV, kinds.NETCDF, kinds.SAFETENSORS)


def read_catalogue(path: str, keys: Sequence[Any] = (), for_headers: bool = False) -> Catalogue:
    """It may list only the `keys`. For headers alone, a gzipped file may be left half unpacked."""
    name = printable(path)
    if is_zarr(path):
        reader = kinds.module_of(kinds.ZARR, "readers", name)
        with blaming(name, kinds.ZARR.name):
            catalogue = Catalogue(name, kinds.ZARR, reader.read(path), DataFile.at(path), _reopened)
    else:
        check_regular(path)
        with open(path, "rb") as stream:
            head = stream.read(HEAD_BYTES)
        if kinds.is_gzip(head):
            catalogue = _of_gzip(path, name, keys, for_headers)
        else:
            catalogue = _listed(name, _kind(path, name, head), path, keys)
    for unit in () if for_headers and catalogue.packed else catalogue.arrays:
        size = os.path.getsize(unit.path) if unit.path else catalogue.file.size
        _check(catalogue.subject(unit), unit, size)
    return catalogue


def is_zarr(path: str) -> bool:
    return os.path.isdir(path) and any(
        os.path.lexists(os.path.join(path, x)) for x in kinds.ZARR_MARKS
    )


def _kind(path: str | None, name: str, head: bytes) -> FileKind:
    if (kind := identify(path, name, head)) is None:
        known = ", ".join(kind.name for kind in KINDS)
        raise DataError(
            f"{name} is none of {known}; {SEGY_ADVICE}, and for bare elements, use Buffer.mmap"
        )
    return kind


def _listed(
    name: str, kind: FileKind, path: str, keys: Sequence[Any], owner: Any = None
) -> Catalogue:
    reader, file = kinds.module_of(kind, "readers", name), DataFile.at(path, owner)
    with open(path, "rb") as stream, blaming(name, kind.name):
        are_names = hasattr(reader, "read_only") and {*map(type, keys)} == {str}
        units = reader.read_only(stream, keys) if are_names else None
        return Catalogue(name, kind, units or reader.read(stream, file.size), file, _reopened)


def _of_gzip(path: str, name: str, keys: Sequence[Any], for_headers: bool) -> Catalogue:
    packed = DataFile.at(path)
    with contextlib.closing(imported("genlib.files.unpacking").Unpacked(path)) as stream:
        kind = _kind_inside(stream, name)
        with blaming(name, kind.name):
            reader = kinds.module_of(kind, "readers", name)
            units = reader.read(stream, UNKNOWN_SIZE) if kind in _PROMISING else []
            if for_headers and kind is kinds.NIFTI:
                stream.finish_at(units[0].offset)  # which is after its extensions
                return Catalogue(
                    name, kind, units, DataFile.at(stream.name, stream), _reopened, packed
                )
            # The reader of FITS has stepped over every HDU.
            ends = [stream.tell(), *(_end_of(x) for x in units if not x.load)]
            stream.finish(max(ends) if kind in _PROMISING else None)
    return _listed(name, kind, stream.name, keys, stream)._replace(packed=packed)


def _kind_inside(stream: Any, name: str) -> FileKind:
    with blaming(name, "gzip"):
        head = stream.read(HEAD_BYTES)
    stream.seek(0)
    try:
        return _kind(None, kinds.without_gzip_suffix(name), head)
    except DataError as error:
        raise DataError(f"{name} is compressed with gzip, and inside it, {error}") from None


def _end_of(unit: Stored) -> int:
    """One with no format is taken to have the widest."""
    return unit.end if unit.dtype else unit.offset + 16 * math.prod(unit.shape)


def _reopened(file: DataFile, key: Key) -> Any:
    if not is_zarr(file.path) and DataFile.at(file.path) != file:
        raise changed()
    catalogue = read_catalogue(file.path, [key])
    return catalogue.loaded(catalogue.find(key))


def check_shape(subject: str, shape: Shape) -> None:
    """An empty array takes no bytes, so the size of the file does not bound its other extents."""
    is_wrong = len(shape) > _MAX_RANK or min(shape, default=0) < 0
    if is_wrong or math.prod(filter(None, shape)) > _MAX_ELEMENTS:
        raise DataError(f"{subject} cannot have the shape {quoted(shape)}")


def _check(subject: str, unit: Stored, size: int) -> None:
    check_shape(subject, unit.shape)
    if unit.dtype is None:
        return
    if splits_a_block(unit.dtype, unit.shape):
        raise DataError(
            f"{subject} has the shape {unit.shape}, which splits a block of {unit.dtype}"
        )
    if unit.load and math.prod(unit.shape) > _MAX_CHUNKED_ELEMENTS:
        raise DataError(f"{subject} cannot have the shape {quoted(unit.shape)}")
    if not unit.load and unit.end > size:
        raise DataError(
            f"{subject} is truncated: {unit.dtype.name} of shape {unit.shape} at offset "
            f"{unit.offset} needs {unit.end - unit.offset} bytes, but there are "
            f"{max(size - unit.offset, 0)}"
        )
