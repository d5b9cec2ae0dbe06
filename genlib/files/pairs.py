"""A .hdr and the .img beside it, which are one image in two files."""

from __future__ import annotations

import os

HEADER, IMAGE = ".hdr", ".img"


def beside(path: str, suffix: str) -> str:
    """The name with that suffix in place of its own, and in the same case."""
    stem, own = os.path.splitext(path)
    return stem + (suffix.upper() if own.isupper() else suffix)


def other_halves(path: str) -> list[str]:
    """The files that make a pair with this one, under its name or that of a link's target."""
    halves = []
    for name in (path, os.path.realpath(path)):
        if name.lower().endswith(HEADER):
            halves.append(beside(name, IMAGE))
        elif name.lower().endswith(IMAGE):
            halves.append(beside(name, HEADER))
    return [half for half in halves if os.path.isfile(half)]
