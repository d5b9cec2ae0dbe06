"""Reduces each chunk to a partial state, and has dask's own tree merge them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from genlib.backends.dask.chunks import aligned, edges, meta, needs_sizes, widest
from genlib.runtime import threads
from genlib.runtime.partials import Partial, Piecewise
from genlib.runtime.planning.axes import Shape, packed_strides
from genlib.runtime.planning.folding import Numbering
from genlib.runtime.reduction_plans import Request, no_values, settle
from genlib.storage.arrays import as_operand


def reduce(request: Request, arguments: Sequence[Any], out: Any) -> Any:
    name, labels = request.reduction.name, request.reduction.labels
    arrays, formats = aligned(arguments, out, name)
    like = widest(arrays)
    call = settle(request, like.shape, formats)
    whole = Piecewise(request, call.reduced, call.kernels.name)
    starts = edges(like) if any(result.indexed for result in call.results) else None
    if starts is not None and math.isnan(call.length):
        raise needs_sizes(name)

    # Several results travel as the fields of one array, so that one pass gives them all.
    types = [final._value for final in call.finals]
    dtype = np.dtype([(f"f{n}", each) for n, each in enumerate(types)]) if labels[0] else types[0]
    partials = da.map_blocks(
        functools.partial(_take, whole, starts),
        *arrays,
        chunks=[(1,) * len(c) if n in call.reduced else c for n, c in enumerate(like.chunks)],
        meta=meta(like.ndim, dtype),
        token=f"{name}-states",
    )
    result = da.reduction(
        partials,
        _keep,
        functools.partial(_finish, whole, dtype),
        combine=functools.partial(_merge, whole),
        axis=call.reduced,
        keepdims=request.keepdims,
        dtype=dtype,
        concatenate=False,
        name=name,
        meta=meta(len(call.shape), dtype),
    )
    return tuple(result[field] for field in dtype.names) if dtype.names else result


def _take(
    whole: Piecewise, starts: list[Shape] | None, *chunks: Any, block_id: Shape = ()
) -> Partial:
    numbering = None
    if starts is not None:
        extents = tuple(along[-1] if n in whole.reduced else 1 for n, along in enumerate(starts))
        steps = packed_strides(extents, 1)
        numbering = Numbering(
            extents, sum(starts[n][block_id[n]] * steps[n] for n in whole.reduced)
        )
    with threads.alone():
        operands = [as_operand(chunk, whole.request.reduction.name) for chunk in chunks]
        return whole.take(operands, numbering)


def _keep(partial: Any, axis: Shape, keepdims: bool) -> Any:
    return partial


def _merge(
    whole: Piecewise, nested: Any, axis: Shape, keepdims: bool, computing_meta: bool = False
) -> Any:
    return nested if computing_meta else whole.merge(list(flatten([nested])))


def _finish(
    whole: Piecewise,
    stored: np.dtype[Any],
    nested: Any,
    axis: Shape,
    keepdims: bool,
    computing_meta: bool = False,
) -> Any:
    if computing_meta:
        return nested
    partials = list(flatten([nested]))
    if whole.request.reduction.needs_values and not any(partial.length for partial in partials):
        raise no_values(whole.request.reduction.name)
    with threads.alone():
        results = whole.finish(partials)
    result = np.asarray(np.rec.fromarrays(results, stored)) if stored.names else results[0]
    return result if keepdims else result.squeeze(axis)[()]
