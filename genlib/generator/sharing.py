"""Writes once what many formats have in common."""

from __future__ import annotations

from collections import Counter, defaultdict


class SharedCode:
    """A module's definitions and calls. Those whose text is equal become one."""

    def __init__(self) -> None:
        self._names: dict[str, tuple[str, int]] = {}  # by text: a stem, and which of its kind
        self._stems: Counter[str] = Counter()
        self._formats: dict[tuple[str, ...], list[str]] = defaultdict(list)

    def define(self, stem: str, text: str) -> str:
        """The name of a function or class, whose `text` calls it NAME."""
        if text not in self._names:
            self._stems[stem] += 1
            self._names[text] = stem, self._stems[stem]
        return _numbered(*self._names[text])

    def call(self, format_name: str, *words: object) -> None:
        """Note that a function, with these first arguments, is to be called for a format."""
        self._formats[tuple(map(str, words))].append(f'"{format_name}"')

    @property
    def definitions(self) -> list[str]:
        ordered = sorted(self._names.items(), key=lambda item: item[1])
        return [text.strip().replace("NAME", _numbered(*name), 1) for text, name in ordered]

    @property
    def calls(self) -> list[tuple[str, list[str]]]:
        """Each function and its arguments, which end with the formats."""
        ordered = sorted(self._formats.items(), key=lambda item: item[0][:2])
        return [(function, [*first, *formats]) for (function, *first), formats in ordered]


def _numbered(stem: str, number: int) -> str:
    return stem if number == 1 else f"{stem}{number}"
