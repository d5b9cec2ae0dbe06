"""Runs an order statistic on every slice of a source, by the route that suits their length."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import plans
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.routes import onward
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View, gather, piece_shape, pieces
from genlib.traversals.maps.writing import converted, copy_of, write
from genlib.traversals.order import long_clipping, long_slices
from genlib.traversals.order.census import Census
from genlib.traversals.order.readings import Reading
from genlib.traversals.order.short_slices import MAX_KEY_BYTES, Output, plan_slices

_MANY = 16
_FEW_QUANTILES = 1  # for which a pass that only brackets them is as quick as a census


class Statistic(NamedTuple):
    kernel: str
    to: Format  # what the values are read as
    results: tuple[tuple[Format, Format], ...]  # what each is written as, and returned as


def find(
    statistic: Statistic,
    settings: np.ndarray,
    sources: Sequence[Source],
    reduced: Shape,
    targets: Sequence[View],
) -> tuple[int, Program | None]:
    """`sources` are values, not empty, and any mask. A target has their axes, after its own rows.

    Returns what the kernels report; and the program, if running it was all that there was to do.
    """
    whole, stacked = sources[0].shape, gather(sources)[1]
    is_long = math.prod(whole[n] for n in reduced) * statistic.to.itemsize > MAX_KEY_BYTES
    axes = {n - len(whole): extent for n, extent in enumerate(whole) if n not in reduced}
    kept = axes if is_long else {axis: stacked[axis] for axis in axes if axis in stacked}
    turns = {axis: extent for axis, extent in stacked.items() if axis not in axes}
    shape, status, program = piece_shape(whole, {**kept, **turns}), 0, None
    for row in pieces([*sources, *targets], kept):
        reading = Reading(shape, pieces(row[: len(sources)], turns), statistic.to)
        if is_long:
            reading = _gathered(reading, math.prod(axes.values()), statistic)
            status |= _find_in_long(statistic, settings, reading, row[len(sources) :])
            continue
        arrays, _, layout = gather(itertools.chain(*reading.rounds, row[len(sources) :]))
        key = statistic, shape, reduced, len(sources), targets[0].shape[0], layout
        program = plans.cached(key, _plan, statistic, reading, reduced, row[len(sources) :])
        status |= program.run(*arrays, settings)
    return status, None if stacked else program


def _plan(statistic: Statistic, reading: Reading, reduced: Shape, targets: list[View]) -> Program:
    outputs = []
    for (written, final), view in zip(statistic.results, targets, strict=True):
        stages = onward(written, final) + onward(final, view.format)
        row_stride, *strides = view.strides(view.shape)
        stream = Stream(tuple(strides), view.format.itemsize, stages)
        outputs.append(Output(view.shape[0], row_stride, written.itemsize, stream))
    return plan_slices(reading, reduced, statistic.kernel, outputs)


def _gathered(reading: Reading, slices: int, statistic: Statistic) -> Reading:
    """Clipping makes many passes, so one of many interleaved slices is worth a copy."""
    (values, *mask), *others = reading.rounds
    if statistic.kernel == "quantile" or slices < _MANY or others or type(values) is not View:
        return reading
    if values.array.flags.forc:
        return reading
    return reading._replace(rounds=[(copy_of(values), *mask)])


def _find_in_long(
    statistic: Statistic, settings: np.ndarray, reading: Reading, targets: list[View]
) -> int:
    run: Any = long_slices.quantiles if statistic.kernel == "quantile" else long_clipping.clipped
    pairs = list(zip(statistic.results, targets, strict=True))
    found = [np.empty(view.shape, written.value) for (written, _), view in pairs]
    count = found[0].size if statistic.kernel == "quantile" else 1
    gains = (
        count > _FEW_QUANTILES if statistic.kernel == "quantile" else reading.to.value.kind == "f"
    )
    census = gains and Census.of(reading)
    ranking = census or long_slices.InMemory(reading, count)
    status: int = run(ranking, settings, *(each.reshape(-1) for each in found))
    for each, ((written, final), view) in zip(found, pairs, strict=True):
        write(view, View(converted(View(each, written), final), final))
    return status
