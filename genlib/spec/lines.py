"""Finds the line of each table and key in a TOML text that is known to be valid."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator

# A key's path. An array of tables adds the number of each.
KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' + r"|'{3}.*?'{3,5}" + r"""|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*"""
    r"|[\[\]{}=\n]",
    re.DOTALL,
)


def lines_of(text: str) -> dict[KeyPath, int]:
    """What is inside an inline table or an array is not listed."""
    found: dict[KeyPath, int] = {}
    counts: dict[KeyPath, int] = {}
    table: KeyPath = ()
    for line, head in _heads(text):
        is_table = head.startswith("[")
        path: KeyPath = () if is_table else table
        names = _names(head.strip("[]"))
        for depth, name in enumerate(names, start=1):
            path += (name,)
            found.setdefault(path, line)
            if head.startswith("[[") and depth == len(names):
                counts[path] = counts.get(path, -1) + 1
            path += (counts[path],) if path in counts else ()
        found[path], table = line, path if is_table else table
    return found


def _heads(text: str) -> Iterator[tuple[int, str]]:
    """Each statement's line, and its heading or what comes before its `=`."""
    start, line, depth, head = 0, 1, 0, ""
    for token in _TOKEN.finditer(text + "\n"):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if not (depth or head) and token[0] in ("=", "]"):
            head = text[start : token.end()].strip(" \t=")
            yield line, head
        elif not depth and token[0] == "\n":
            line += text.count("\n", start, token.end())
            start, head = token.end(), ""


def _names(key: str) -> list[str]:
    if not {*key} & {'"', "'"}:
        return [name.strip() for name in key.split(".")]
    names, nested = [], tomllib.loads(f"{key} = 0")
    while nested:
        ((name, nested),) = nested.items()
        names.append(name)
    return names
