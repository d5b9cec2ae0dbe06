"""Prints surveys: as a list, as a table, or as JSON."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.files.faults import printable
from genlib.files.stored import Stored, key_text
from genlib.files.surveying import Survey

_BAR = 40  # characters


class Finding(NamedTuple):
    file: str
    stored: Stored
    survey: Survey


def as_text(findings: Sequence[Finding], is_single: bool) -> Iterator[str]:
    if is_single and not findings[0].survey.shape:
        yield from (f"{name:<10} {x[()]!s}" for name, x in _columns(findings[0].survey).items())
    else:
        yield from _table(findings)
    for file, stored, survey in findings:
        if survey.histogram is not None:
            yield ""
            if not is_single:
                yield printable(f"{file} {key_text(stored.key)}".rstrip())
            yield from _bars(*survey.histogram)


def as_json(findings: Sequence[Finding], is_single: bool) -> Iterator[str]:
    """Pieces of one line."""
    yield "" if is_single else "["
    for number, (file, stored, survey) in enumerate(findings):
        label = {"file": file, "key": stored.key, "dtype": str(stored.dtype), "shape": stored.shape}
        yield ", " * bool(number) + ("{" if is_single else json.dumps(label)[:-1] + ", ")
        yield from _members(survey.fields)
        if survey.quantiles:
            yield from (', "quantiles": {', *_members(survey.quantiles), "}")
        if survey.histogram is not None:
            parts = dict(zip(("counts", "edges"), survey.histogram, strict=True))
            yield from (', "histogram": {', *_members(parts), "}")
        yield "}"
    yield "\n" if is_single else "]\n"


def _members(arrays: dict[Any, np.ndarray]) -> Iterator[str]:
    """JSON has neither NaN nor infinity. Parsers read a number this large as the latter."""
    for number, (name, x) in enumerate(arrays.items()):
        text = json.dumps(x.tolist()).replace("NaN", "null").replace("Infinity", "1e999")
        yield f'{", " * bool(number)}"{name}": {text}'


def _columns(survey: Survey) -> dict[str, np.ndarray]:
    return survey.fields | {f"q{q}": x for q, x in survey.quantiles.items()}


def _table(findings: Sequence[Finding]) -> Iterator[str]:
    """The rows are made twice, so that they need not be kept while the widths are found."""
    if not findings:
        return
    labels = ["file", "key", "dtype", "shape", "index"]
    titles = [*labels, *_columns(findings[0].survey)]
    widths = [0] * len(titles)
    for row in _rows(findings):
        widths = list(map(max, widths, map(len, row)))
    cells = [
        f"{{{n}:{'<' if n < len(labels) else '>'}{max(width, len(titles[n]))}}}"
        for n, width in enumerate(widths)
        if width or n >= len(labels)
    ]
    yield from itertools.starmap(
        "  ".join(cells).format, itertools.chain([titles], _rows(findings))
    )


def _rows(findings: Sequence[Finding]) -> Iterator[list[str]]:
    for file, stored, survey in findings:
        names = [printable(file), printable(key_text(stored.key)), str(stored.dtype)]
        names.append("x".join(map(str, stored.shape)) or "()")
        columns = [_numbers(x) for x in _columns(survey).values()]
        for index, *numbers in zip(np.ndindex(survey.shape), *columns, strict=True):
            yield [*names, ",".join(map(str, index)), *numbers]


def _numbers(array: np.ndarray) -> Iterator[str]:
    return map("{:.7g}".format if array.dtype.kind == "f" else str, array.flat)


def _edge_texts(edges: np.ndarray) -> list[str]:
    if edges.dtype.kind in "iu":
        return [str(edge) for edge in edges.tolist()]
    for digits in range(4, 18):  # the fewest that tell the edges apart, to a tenth of a bin
        texts = [f"{edge:.{digits}g}" for edge in edges]
        if np.abs(np.array(texts, float) - edges).max() <= edges[1] / 10 - edges[0] / 10:
            break
    return texts


def _bars(counts: np.ndarray, edges: np.ndarray) -> Iterator[str]:
    texts = _edge_texts(edges)
    width, most = max(map(len, texts)), int(counts.max())
    for (low, high), count in zip(itertools.pairwise(texts), counts.tolist(), strict=True):
        bar = "#" * -(-count * _BAR // max(most, 1))  # a lone outlier still shows
        yield f"{low:>{width}} .. {high:>{width}}  {count:>{len(str(most))}}  {bar}".rstrip()
