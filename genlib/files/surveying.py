"""The statistics of one input: the fields of `gl.stats`, quantiles and a histogram."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.api.summaries import stats
from genlib.arrays.sources import as_source
from genlib.files.reading import Advance, Chunk, Input
from genlib.operations.protocol import Task
from genlib.operations.summaries import Summarise
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.traversals.over import Axes

MAX_ROWS = 1 << 20
MAX_BINS = 1 << 16
_MAX_QUANTILES = 1 << 23
# With more results than this, merging each chunk's states would take longer than reading it.
_MERGED_RESULTS = 1 << 14


@dataclass(frozen=True)
class Questions:
    axes: Shape | None = None
    quantiles: tuple[float, ...] = ()
    bins: int = 0  # no histogram
    range: tuple[float, float] | None = None

    @property
    def passes(self) -> int:
        """As the progress bar counts them."""
        return 1 + bool(self.quantiles) + bool(self.bins and not self.range)


class Survey(NamedTuple):
    fields: dict[str, np.ndarray]  # each in the shape of the axes that are kept
    quantiles: dict[float, np.ndarray]
    histogram: tuple[np.ndarray, np.ndarray] | None  # of the whole array: counts and edges

    @property
    def shape(self) -> Shape:
        return self.fields["count"].shape


def survey(source: Input, asked: Questions, advance: Advance, room: int = MAX_ROWS) -> Survey:
    """`room` is for how many results there may be."""
    shape, nbytes = source.stored.shape, source.stored.nbytes
    axes = normalize_axis_tuple(range(len(shape)) if asked.axes is None else asked.axes, len(shape))
    rows = math.prod(max(extent, 1) for n, extent in enumerate(shape) if n not in axes)
    _check(source, asked, rows, room)
    is_reversed = source.stored.fortran_order
    stored_axes = tuple(len(shape) - 1 - n for n in axes) if is_reversed else axes
    is_flat = len(axes) == len(shape)
    counted: list[tuple[np.ndarray, np.ndarray]] = []
    quantiles, is_wide = {}, rows > _MERGED_RESULTS and 0 in stored_axes and source.path is not None
    if is_wide:
        found = vars(stats(source.mapped(), axes))
        advance(nbytes)
    else:
        chunks = source.chunks(advance, flat=is_flat)
        chunks = _counting(chunks, asked, counted) if asked.bins and asked.range else chunks
        found = _fields(chunks, source.stored_shape, None if is_flat else stored_axes)
        found = {name: x.T if is_reversed else x for name, x in found.items()}
    if asked.quantiles:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # `count` shows it
            nanquantile = imported("genlib.api.quantiles").nanquantile
            values = nanquantile(source.mapped(), list(asked.quantiles), axes)
        quantiles = {q: values[n, ...] for n, q in enumerate(asked.quantiles)}
        advance(nbytes)
    if asked.bins and not counted:
        counted.append(_histogram(source.mapped(), asked))
        advance(0 if asked.range else nbytes)
    return Survey(found, quantiles, counted[0] if counted else None)


def _check(source: Input, asked: Questions, rows: int, room: int) -> None:
    if rows > room:
        raise ValueError(f"the table may have {MAX_ROWS} rows; reduce more axes, or use gl.stats")
    if rows * len(asked.quantiles) > _MAX_QUANTILES:
        raise ValueError(f"there may be {_MAX_QUANTILES} quantiles in all")
    if source.path is None and asked.quantiles:
        raise ValueError(
            "exact quantiles take several passes, so they need a named file, not a pipe"
        )
    if source.path is None and asked.bins and not asked.range:
        raise ValueError("a pipe is read only once, so its histogram needs --range")


def _fields(chunks: Iterable[Chunk], shape: Shape, axes: Shape | None) -> dict[str, np.ndarray]:
    """Chunks that differ only along the reduced axes are merged as they come."""
    operation, states = Summarise("stats"), dict[Shape, Any]()
    kept = [] if axes is None else [n for n in range(len(shape)) if n not in axes]
    for origin, values in chunks:
        source = as_source(values, "stats")
        piece = Task("stats", operation, Axes(axes, True).settled("stats", source.shape), [source])
        (only,), place = operation.passes(piece) or [], tuple(origin[n] for n in kept)
        partial = only.take(piece, origin, None)
        states[place] = only.merge([states[place], partial]) if place in states else partial
    fields: dict[str, np.ndarray] = {}
    for place, partial in states.items():
        extents = [partial.shape[n] for n in kept]
        box = tuple(slice(at, at + extent) for at, extent in zip(place, extents, strict=True))
        for name, x in vars(operation.presented(piece, only.conclude(partial, None))).items():
            if name not in fields:
                fields[name] = np.empty([shape[n] for n in kept], x.dtype)
            fields[name][box] = x.reshape(extents)
    return fields


def _counting(
    chunks: Iterable[Chunk], asked: Questions, counted: list[tuple[np.ndarray, np.ndarray]]
) -> Iterator[Chunk]:
    """Passes the chunks on, and keeps their histogram so far in `counted`."""
    for chunk in chunks:
        counts, edges = _histogram(chunk.values, asked)
        counted[:] = [(counts + (counted[0][0] if counted else 0), edges)]
        yield chunk


def _histogram(values: object, asked: Questions) -> tuple[np.ndarray, np.ndarray]:
    counts, edges = imported("genlib.api.histograms").histogram(values, asked.bins, asked.range)
    return counts, edges
