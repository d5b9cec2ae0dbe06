"""Strict access to TOML: unknown keys and wrong types are errors that say where they are."""

from __future__ import annotations

import keyword
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
        return Table(tomllib.loads(read_text(path)), path)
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
    """A TOML table that knows its file and heading."""

    values: Mapping[str, Any]
    file: Path
    heading: str = ""

    @property
    def place(self) -> str:
        return f"{self.file}: [{self.heading}]" if self.heading else str(self.file)

    def at(self, key: str) -> str:
        return f"{self.place}: {key}"

    def allow(self, keys: Iterable[str]) -> None:
        allowed = set(keys)
        with located(self.place):
            for key in self.values:
                if key not in allowed:
                    raise unknown("key", key, allowed)

    def get(self, key: str, *kinds: type, default: Any = None) -> Any:
        if key not in self.values:
            return default
        if type(self.values[key]) not in kinds:
            expected = " or ".join(_TYPE_NAMES[kind] for kind in kinds)
            raise SpecError(f"{self.place}: {key} must be {expected}, not {self.values[key]!r}")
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
            raise SpecError(f"{self.place}: {key} must list one or more strings, not {items!r}")
        return tuple(items)

    def table(self, key: str) -> Table:
        heading = f"{self.heading}.{key}" if self.heading else key
        return Table(self.get(key, dict, default={}), self.file, heading)

    def named_tables(self, key: str) -> dict[str, Table]:
        """The `[key.NAME]` tables, by name."""
        parent = self.table(key)
        tables = {name: parent.table(name) for name in parent.values}
        for name, table in tables.items():
            with located(table.place):
                check_identifier(name)
        return tables
