"""Lists the arrays in a file, proves that they lie inside it, and finds one by its key."""

from __future__ import annotations

import math
import operator
import os
from typing import Any, NamedTuple

from genlib.arrays.mapped import check_regular
from genlib.files.faults import DataError, blaming, printable, quoted
from genlib.files.kinds import HEAD_BYTES, KINDS, SEGY_ADVICE, FileKind, identify
from genlib.files.stored import Key, Stored, splits_a_block
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape

_MAX_RANK = 64  # as in NumPy
_MAX_ELEMENTS = 1 << 58  # so that the bytes of any format can be counted
_LISTED_KEYS = 50


class Catalogue(NamedTuple):
    name: str  # of the file, fit to print
    units: list[Stored]

    @property
    def arrays(self) -> list[Stored]:
        return [unit for unit in self.units if unit.is_array]

    def find(self, key: Any) -> Stored:
        """Raises unless there is exactly one, and it can be mapped."""
        if key is None:
            found = self.arrays
            if len(found) > 1:
                raise ValueError(f"{self.name} has {len(found)} arrays; {self._choices(found)}")
            if not found:
                raise DataError(f"{self.name} has no array{self._others()}")
        else:
            found = self.matching(key := _as_key(key))
            if len(found) != 1:
                problem = f"{len(found)} arrays" if found else "no array"
                choices = self._choices(found or self.arrays)
                raise ValueError(f"{self.name} has {problem} with the key {key!r}; {choices}")
        return self.usable(found[0])

    def matching(self, key: Key) -> list[Stored]:
        alias = key.strip().upper() if isinstance(key, str) else key
        alias = (key[0].strip().upper(), key[1]) if isinstance(key, tuple) else alias
        return [unit for unit in self.units if key == unit.key or alias in unit.aliases]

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


def read_catalogue(path: str) -> Catalogue:
    check_regular(path)
    name = printable(path)
    with open(path, "rb") as stream:
        if (kind := identify(path, name, stream.read(HEAD_BYTES))) is None:
            known = ", ".join(kind.name for kind in KINDS)
            raise DataError(
                f"{name} is none of {known}; {SEGY_ADVICE}, and for bare elements, use Buffer.mmap"
            )
        reader, size = _reader(name, kind), os.fstat(stream.fileno()).st_size
        stream.seek(0)
        with blaming(name, kind.name):
            catalogue = Catalogue(name, reader.read(stream, size))
    for unit in catalogue.arrays:
        _check(catalogue.subject(unit), unit, os.path.getsize(unit.path) if unit.path else size)
    return catalogue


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
    if unit.offset + unit.nbytes > size:
        raise DataError(
            f"{subject} is truncated: {unit.dtype.name} of shape {unit.shape} at offset "
            f"{unit.offset} needs {unit.nbytes} bytes, but there are {max(size - unit.offset, 0)}"
        )


def _reader(name: str, kind: FileKind) -> Any:
    try:
        return imported(f"genlib.files.{kind.reader}")
    except ImportError as error:
        raise ImportError(
            f"{name} is a {kind.name} file, which needs {kind.library}: "
            "pip install 'genlib-kernels[files]'",
            name=kind.library,
        ) from error


def _as_key(key: Any) -> Key:
    match key:
        case str():
            return key
        case (str(name), version) if hasattr(version, "__index__"):
            return name, operator.index(version)
        case _ if hasattr(key, "__index__") and not isinstance(key, bool):
            return operator.index(key)
    raise TypeError(f"a key is a name, a number, or a name and a version, not {key!r}")
