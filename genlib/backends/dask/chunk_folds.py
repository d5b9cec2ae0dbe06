"""Reduces each chunk to a partial state, and has dask's own tree merge them."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from genlib.backends.dask.chunks import aligned, chunks_of, edges, map_chunks, meta, needs_sizes
from genlib.backends.partials import Partial, finish, merge, take
from genlib.runtime import pool
from genlib.runtime.folds import Origin
from genlib.runtime.planning.axes import Shape
from genlib.runtime.requests import Call, Request, no_values, settle
from genlib.storage.promotion import as_sources


def reduce(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    name, labels = request.reduction.name, request.reduction.labels
    arrays, formats = aligned(arguments, out, name)
    grid = chunks_of(arrays)
    call = settle(request, tuple(map(sum, grid)), formats)
    starts = edges(grid) if any(result.indexed for result in call.results) else None
    if starts is not None and math.isnan(call.length):
        raise needs_sizes(name)

    # Several results travel as the fields of one array, so that one pass gives them all.
    types = [final.value for final in call.finals]
    dtype = np.dtype([(f"f{n}", each) for n, each in enumerate(types)]) if labels[0] else types[0]
    chunks = [(1,) * len(c) if n in call.reduced else c for n, c in enumerate(grid)]
    task = functools.partial(_take, call, starts)
    partials = map_chunks(f"{name}-states", task, arrays, dtype, chunks)
    result = da.reduction(
        partials,
        _keep,
        functools.partial(_finish, call, dtype),
        combine=functools.partial(_merge, call),
        axis=call.reduced,
        keepdims=request.keepdims,
        dtype=dtype,
        concatenate=False,
        name=name,
        meta=meta(len(call.shape), dtype),
    )
    if not dtype.names:
        return result
    return tuple(
        da.map_blocks(operator.getitem, result, field, meta=meta(result.ndim, dtype[field]))
        for field in dtype.names
    )


def _take(call: Call, starts: list[Shape] | None, *chunks: Any, block_id: Shape = ()) -> Partial:
    origin = None
    if starts is not None:
        index = tuple(starts[n][at] if n in call.reduced else 0 for n, at in enumerate(block_id))
        origin = Origin(
            tuple(x[-1] if n in call.reduced else 1 for n, x in enumerate(starts)), index
        )
    return take(call, as_sources(chunks, call.request.reduction.name), origin)


def _keep(partial: Any, axis: Shape, keepdims: bool) -> Any:
    return partial


def _merge(
    call: Call, nested: Any, axis: Shape, keepdims: bool, computing_meta: bool = False
) -> Any:
    return nested if computing_meta else merge(call, list(flatten([nested])))


def _finish(
    call: Call,
    stored: np.dtype[Any],
    nested: Any,
    axis: Shape,
    keepdims: bool,
    computing_meta: bool = False,
) -> Any:
    if computing_meta:
        return nested
    partials = list(flatten([nested]))
    if call.request.reduction.needs_values and not any(partial.length for partial in partials):
        raise no_values(call.request.reduction.name)
    with pool.alone():
        results = finish(call, partials)
    result = np.asarray(np.rec.fromarrays(results, stored)) if stored.names else results[0]
    return result if keepdims else result.squeeze(axis)[()]
