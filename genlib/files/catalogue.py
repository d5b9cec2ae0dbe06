"""Lists the arrays in a file, proves that they lie inside it, and opens one by its key."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from genlib.arrays.buffer import Buffer
from genlib.arrays.mapped import Version, check_regular, mapping_of
from genlib.files import kinds
from genlib.files.data_files import DataFile, changed
from genlib.files.faults import DataError, blaming, printable, quoted
from genlib.files.kinds import HEAD_BYTES, KINDS, SEGY_ADVICE, FileKind, identify
from genlib.files.stored import UNKNOWN_SIZE, Header, Key, Stored, splits_a_block
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape

_MAX_RANK = 64  # as in NumPy
_MAX_ELEMENTS = 1 << 58  # so that the bytes of any format can be counted
_MAX_CHUNKED_ELEMENTS = 1 << 44  # which the file's size does not bound
_LISTED_KEYS = 50
# Their headers are read from the start on, and say how long the file is.
_PROMISING = (kinds.NPY, kinds.FITS, kinds.NIFTI, kinds.WAV, kinds.NETCDF, kinds.SAFETENSORS)


class Catalogue(NamedTuple):
    name: str  # of the file, fit to print
    kind: FileKind
    units: list[Stored]
    file: DataFile  # that they lie in
    packed: DataFile | None = None  # that it was unpacked from

    @property
    def arrays(self) -> list[Stored]:
        return [unit for unit in self.units if unit.is_array]

    @property
    def defaults(self) -> list[Stored]:
        """The arrays that no key could mean."""
        return [unit for unit in self.arrays if not unit.is_secondary] or self.arrays

    def find(self, key: Any) -> Stored:
        """Raises unless there is exactly one, and it can be read."""
        if key is not None:
            return self.usable(self.named(key))
        if len(found := self.defaults) > 1:
            raise ValueError(f"{self.name} has {len(found)} arrays; {self._choices(found)}")
        if not found:
            raise DataError(f"{self.name} has no array{self._others()}")
        return self.usable(found[0])

    def named(self, key: Any) -> Stored:
        alias = key = _as_key(key)
        if self.kind is kinds.FITS and not isinstance(key, int):
            alias = (
                key.strip().upper() if isinstance(key, str) else (key[0].strip().upper(), key[1])
            )
        found = [x for x in self.units if key == x.key] or [
            x for x in self.units if alias in x.aliases
        ]
        if len(found) != 1:
            problem = f"{len(found)} arrays" if found else "no array"
            choices = self._choices(found or self.arrays)
            raise ValueError(f"{self.name} has {problem} with the key {key!r}; {choices}")
        return found[0]

    def header(self, unit: Stored | None = None, inherits: bool = True) -> Header:
        """That of an array, by default the only one, may inherit from the file's first."""
        if unit is None and len(self.defaults) == 1:
            (unit,) = self.defaults
        first = self.units[0] if self.units else Stored(None, ())
        with blaming(self.name, self.kind.name):
            own = (unit or first).header(self.file)
            has_parent = inherits and unit not in (None, first) and not first.is_array
            return own.over(first.header(self.file)) if has_parent else own

    def raw(self, unit: Stored, mode: str = "r") -> Any:
        """Its stored values: a Buffer, or an expression that reads chunks."""
        if mode == "r+" and (unit.load or self.packed):
            raise ValueError(
                f"{self.subject(unit)} is packed, so it cannot be changed in place; use gl.save"
            )
        if not unit.load:
            buffer = unit.mapped(self.file.path, mode)
            if self.packed and (found := mapping_of(buffer._array)):
                found.file.is_temporary = True
            return buffer
        if mode == "c":
            raise ValueError(
                f"{self.subject(unit)} is packed, so it takes no mode 'c'; use Buffer.copy_of"
            )
        if isinstance(store := self.loaded(unit), Buffer):
            return imported("genlib").lazy(store)
        origin = self.packed or self.file
        reopen = functools.partial(_reopened, origin.path, origin.version, unit.key)
        named = imported("genlib.files.chunk_stores").Named(
            self.subject(unit), self.kind.name, reopen, store
        )
        view = imported("genlib.arrays.chunked").Chunked.of(named)
        return imported("genlib").lazy(view).reshape(unit.shape)

    def loaded(self, unit: Stored) -> Any:
        assert unit.load
        with (
            kinds.needing(self.kind, self.name),
            blaming(self.subject(unit), self.kind.name, "array"),
        ):
            return unit.load(self.file)

    def usable(self, unit: Stored) -> Stored:
        if unit.refusal:
            raise DataError(f"{self.subject(unit)} {unit.refusal}")
        return unit

    def subject(self, unit: Stored) -> str:
        return self.name if unit.key is None else f"{self.name}[{quoted(repr(unit.key))}]"

    def _choices(self, units: list[Stored]) -> str:
        if all(unit.key is None for unit in units):
            return "it takes no key"
        keys = ", ".join(quoted(repr(unit.key)) for unit in units[:_LISTED_KEYS])
        rest = len(units) - _LISTED_KEYS
        return f"give one of the keys {keys}" + f" or {rest} more" * (rest > 0)

    def _others(self) -> str:
        return "".join(f"; {quoted(repr(x.key))} {x.refusal}" for x in self.units[:_LISTED_KEYS])


def read_catalogue(path: str, keys: Sequence[Any] = (), for_headers: bool = False) -> Catalogue:
    """It may list only the `keys`. For headers alone, a gzipped file may be left half unpacked."""
    name = printable(path)
    if is_zarr(path):
        reader = kinds.module_of(kinds.ZARR, "readers", name)
        with blaming(name, kinds.ZARR.name):
            catalogue = Catalogue(name, kinds.ZARR, reader.read(path), DataFile.at(path))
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
        return Catalogue(name, kind, units or reader.read(stream, file.size), file)


def _of_gzip(path: str, name: str, keys: Sequence[Any], for_headers: bool) -> Catalogue:
    packed, units = DataFile.at(path), None
    with contextlib.closing(imported("genlib.files.unpacking").Unpacked(path)) as stream:
        with blaming(name, "gzip"):
            head = stream.read(HEAD_BYTES)
        try:
            kind = _kind(None, kinds.without_gzip_suffix(name), head)
        except DataError as error:
            raise DataError(f"{name} is compressed with gzip, and inside it, {error}") from None
        stream.seek(0)
        with blaming(name, kind.name):
            if kind in _PROMISING:
                units = kinds.module_of(kind, "readers", name).read(stream, UNKNOWN_SIZE)
            if units is not None and for_headers and kind is kinds.NIFTI:
                stream.seek(units[0].offset)  # so that its extensions are there
                stream.read(0)
                stream.close()
                return Catalogue(name, kind, units, DataFile.at(stream.name, stream), packed)
            ends = (
                x.end if x.dtype else x.offset + 8 * math.prod(x.shape)
                for x in units or ()
                if not x.load
            )
            stream.finish(
                None if units is None else max([stream.tell() * (kind is kinds.FITS), *ends])
            )
    return _listed(name, kind, stream.name, keys, stream)._replace(packed=packed)


def _reopened(path: str, version: Version, key: Key) -> Any:
    if not is_zarr(path) and DataFile.at(path).version != version:
        raise changed()
    catalogue = read_catalogue(path, [key])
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


def _as_key(key: Any) -> int | str | tuple[str, int]:
    match key:
        case str():
            return key
        case (str(name), version) if hasattr(version, "__index__"):
            return name, operator.index(version)
        case _ if hasattr(key, "__index__") and not isinstance(key, bool):
            return operator.index(key)
    raise TypeError(f"a key is a name, a number, or a name and a version, not {key!r}")
