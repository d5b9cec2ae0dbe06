"""The statistics of one input: the fields of `gl.stats`, quantiles and a histogram."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from genlib.api.summaries import stats
from genlib.arrays.sources import as_source
from genlib.executors.chunks.collecting import of_stream
from genlib.executors.chunks.progress import reported
from genlib.files.reading import Advance, Chunk, Input
from genlib.operations.protocol import Task
from genlib.operations.summaries import Summarise
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View
from genlib.traversals.over import Axes

MAX_ROWS = 1 << 20
MAX_BINS = 1 << 16
_MAX_QUANTILES = 1 << 23
# With more results than this, merging each chunk's states would take longer than reading it.
_MERGED_RESULTS = 1 << 14
_SMALL_BYTES = 1 << 10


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
    counted: list[tuple[np.ndarray, np.ndarray]] = []
    # What is mapped is cut here, or the progress bar would not move.
    is_cut = not (source.stored.load or (source.catalogue and nbytes < _SMALL_BYTES))
    is_whole = not is_cut or (rows > _MERGED_RESULTS and source.path is not None)
    quantiles, values = {}, source.values() if is_whole or asked.passes > 1 else None
    if is_whole:
        with reported(advance, nbytes):
            found = vars(stats(values, axes))
    else:
        found = _streamed(source, axes, asked, advance, counted)
    if asked.quantiles:
        # `count` shows what the warning would.
        with (
            reported(advance, nbytes),
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),
        ):
            each = imported("genlib.api.quantiles").nanquantile(values, list(asked.quantiles), axes)
        quantiles = {q: each[n, ...] for n, q in enumerate(asked.quantiles)}
    if asked.bins and not counted:
        with reported(advance, 0 if asked.range else nbytes):
            counted.append(_histogram(values, asked))
    return Survey(
        {name: np.asarray(x) for name, x in found.items()},
        quantiles,
        counted[0] if counted else None,
    )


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


def _streamed(
    source: Input, axes: Shape, asked: Questions, advance: Advance, counted: list[Any]
) -> dict[str, Any]:
    """In one pass, which is all that a pipe allows."""
    shape, is_reversed = source.stored_shape, source.stored.fortran_order
    is_flat, operation = len(axes) == len(shape), Summarise("stats")
    chunks = source.chunks(advance, flat=is_flat)
    chunks = _counting(chunks, asked, counted) if asked.bins and asked.range else chunks
    pieces = ((origin, as_source(values, "stats")) for origin, values in chunks)
    first = next(pieces)
    shape = first[1].shape if is_flat else shape
    axes = tuple(len(shape) - 1 - n for n in axes) if is_reversed else axes
    over = Axes(None if is_flat else axes).settled("stats", shape)
    whole = Task("stats", operation, over, [View.nowhere(shape, first[1].format)])
    found = vars(operation.presented(whole, of_stream(whole, itertools.chain([first], pieces))))
    return {name: x.T if is_reversed else x for name, x in found.items()}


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
