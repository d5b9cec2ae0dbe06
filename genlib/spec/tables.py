"""Strict access to TOML: unknown keys and wrong types are errors that say where they are."""

from __future__ import annotations

import contextlib
import keyword
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from genlib.spec.lines import KeyPath, lines_of
from genlib.spec.mistakes import SpecError, located, unknown

_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def read_text(path: Path) -> str:
    """A settings file or template, with any byte-order mark and CRLF gone."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SpecError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise SpecError(f"{path}: {error.strerror}") from None


def read_toml(path: Path) -> Table:
    try:
        text = read_text(path)
        return Table(tomllib.loads(text), path, (), lines_of(text))
    except tomllib.TOMLDecodeError as error:
        raise SpecError(f"{path}: {error}") from None


def check_identifier(name: str) -> str:
    """Names become functions, modules and files, so they are plain and never private."""
    if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name[0] == "_":
        raise SpecError(
            f"{name!r} cannot be a name: use ASCII letters, digits and underscores, "
            "start with a letter, and avoid Python's keywords"
        )
    return name


@dataclass(frozen=True)
class Table:
    """A TOML table that knows where it and its keys were written."""

    values: Mapping[str, Any]
    file: Path
    path: KeyPath = ()
    lines: Mapping[KeyPath, int] = field(default_factory=dict)

    @property
    def heading(self) -> str:
        return ".".join(name for name in self.path if isinstance(name, str))

    @property
    def place(self) -> str:
        return self.place_of()

    def place_of(self, *keys: str, within: int = 0) -> str:
        """The file, the line of a key or else of what holds it, and the heading.

        `within` is a line of the expression that the key has.
        """
        path = (*self.path, *keys)
        lines = (self.lines.get(path[:n]) for n in range(len(path), 0, -1))
        line = next(filter(None, lines), 0)
        line = self._line_within(keys, line, within) if line and within else line
        return f"{self.file}{f':{line}' * bool(line)}" + f": [{self.heading}]" * bool(self.path)

    def _line_within(self, keys: Iterable[str], start: int, within: int) -> int:
        source: Any = self.values
        for key in keys:
            source = source.get(key) if isinstance(source, Mapping) else source
        own = source.strip().split("\n") if isinstance(source, str) else []
        if not 1 < len(own) >= within:
            return start
        # The text may start on the key's line or below, or be on one line with escapes.
        written = read_text(self.file).split("\n")
        lines = range(start + within - 1, min(start + source.count("\n") + 1, len(written)) + 1)
        return next((n for n in lines if own[within - 1].strip() in written[n - 1]), start)

    def at(self, key: str) -> str:
        return f"{self.place_of(key)}: {key}"

    @contextlib.contextmanager
    def locating(self, note: str = "", layers: Iterable[Table] = ()) -> Iterator[None]:
        """As `located`, at the keys that the message starts with, in the last layer with them."""
        try:
            yield
        except SpecError as error:
            keys = str(error).split(": ")
            owner = next((x for x in reversed([*layers]) if keys[0] in x.values), self)
            raise SpecError(f"{owner.place_of(*keys, within=error.line)}{note}: {error}") from None

    def allow(self, keys: Iterable[str]) -> None:
        allowed = set(keys)
        for key in self.values:
            if key not in allowed:
                with located(self.place_of(key)):
                    raise unknown("key", key, allowed)

    def get(self, key: str, *kinds: type, default: Any = None) -> Any:
        if key not in self.values:
            return default
        if type(self.values[key]) not in kinds:
            expected = " or ".join(_TYPE_NAMES[kind] for kind in kinds)
            raise SpecError(f"{self.at(key)} must be {expected}, not {self.values[key]!r}")
        return self.values[key]

    def require(self, key: str, *kinds: type) -> Any:
        if key not in self.values:
            raise SpecError(f"{self.place}: the key {key!r} is missing")
        return self.get(key, *kinds)

    def strings(self, key: str, default: tuple[str, ...] | None = None) -> tuple[str, ...]:
        """A list of strings, required unless it has a default."""
        if default is not None and key not in self.values:
            return default
        items = self.require(key, list)
        if not items or not all(isinstance(item, str) for item in items):
            raise SpecError(f"{self.at(key)} must list one or more strings, not {items!r}")
        return tuple(items)

    def table(self, key: str) -> Table:
        return replace(self, values=self.get(key, dict, default={}), path=(*self.path, key))

    def tables(self, key: str) -> list[Table]:
        """The `[[key]]` tables."""
        items = self.get(key, list, default=[])
        if not all(isinstance(values, dict) for values in items):
            raise SpecError(f"{self.place_of(key)}: write each {key} as [[{self.heading}.{key}]]")
        return [replace(self, values=x, path=(*self.path, key, n)) for n, x in enumerate(items)]

    def named_tables(self, key: str) -> dict[str, Table]:
        """The `[key.NAME]` tables, by name."""
        parent = self.table(key)
        tables = {name: parent.table(name) for name in parent.values}
        for name, table in tables.items():
            with located(table.place):
                check_identifier(name)
        return tables
