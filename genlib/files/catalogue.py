"""The arrays in a file: finds one by its key, and gives its header and its stored values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from genlib.arrays.buffer import Buffer
from genlib.arrays.chunked import Chunked
from genlib.arrays.mapped import mapping_of
from genlib.files import kinds
from genlib.files.chunk_stores import Named
from genlib.files.data_files import DataFile
from genlib.files.faults import DataError, blaming, quoted
from genlib.files.kinds import FileKind
from genlib.files.stored import Header, Key, Stored
from genlib.runtime.guard import imported

_LISTED_KEYS = 50


class Catalogue(NamedTuple):
    name: str  # of the file, fit to print
    kind: FileKind
    units: list[Stored]
    file: DataFile  # that they lie in
    reopen: Callable[[DataFile, Key], Any]  # gives an array's store, in another process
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
        key = _as_key(key)
        alias = _in_upper_case(key) if self.kind is kinds.FITS else key
        found = [unit for unit in self.units if key == unit.key]
        found = found or [unit for unit in self.units if alias in unit.aliases]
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
        path, version, _ = self.packed or self.file
        reopen = functools.partial(self.reopen, DataFile(path, version), unit.key)
        named = Named(self.subject(unit), self.kind.name, reopen, store)
        return imported("genlib").lazy(Chunked.of(named)).reshape(unit.shape)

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


def _in_upper_case(key: Any) -> Any:
    if isinstance(key, tuple):
        return _in_upper_case(key[0]), key[1]
    return key.strip().upper() if isinstance(key, str) else key


def _as_key(key: Any) -> Key:
    match key:
        case str():
            return key
        case (str(name), version) if hasattr(version, "__index__"):
            return name, operator.index(version)
        case _ if hasattr(key, "__index__") and not isinstance(key, bool):
            return operator.index(key)
    raise TypeError(f"a key is a name, a number, or a name and a version, not {key!r}")
