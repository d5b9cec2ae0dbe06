"""Rolling and running results for one piece of a longer axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from genlib.runtime import plans
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View, gather
from genlib.traversals.folds.partials import Partial, fields_of
from genlib.traversals.folds.planner import Passes
from genlib.traversals.folds.recipes import Recipes
from genlib.traversals.folds.requests import Call, alert
from genlib.traversals.folds.scanning import Scan
from genlib.traversals.folds.sinks import Results
from genlib.traversals.patches import Stretch


def scan_stretch(
    call: Call, sources: Sequence[Source], stretch: Stretch, earlier: Partial | None
) -> list[np.ndarray]:
    """Running results go on from the states of all that is `earlier`. No source is a stack."""
    shape, (axis,) = call.whole, call.reduced
    sink = Results([View(np.empty(shape, final.storage), final) for final in call.finals])
    if 0 not in shape:
        seeds = [] if earlier is None else fields_of(call, earlier)
        arrays, _, layout = gather([*sources, *seeds, *sink.views])
        key = Scan, call.request, call.kernels, shape, stretch, layout
        if status := plans.cached(key, _plan, call, sources, sink, stretch, seeds).run(*arrays):
            alert(call, status)
    own = *[slice(None)] * axis, slice(stretch.before, shape[axis] - stretch.after)
    return [view.array[own] for view in sink.views]


def _plan(
    call: Call, sources: Sequence[Source], sink: Results, stretch: Stretch, seeds: list[View]
) -> Program | Passes:
    shape, recipes = call.whole, Recipes(call)
    pairs = zip(sources, recipes.formats(len(sources)), strict=True)
    inputs = [source.stream(shape, to) for source, to in pairs]
    fields = [Stream(x.strides(shape), x.format.itemsize) for x in seeds]
    return Scan(shape, recipes, [inputs], sink.outputs(call, shape), stretch, fields).plan()
