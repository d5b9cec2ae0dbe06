"""What a user's elementwise operations and functions of rows call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from genlib.api.declared_casts import check_chunkable, rounded
from genlib.api.declared_parameters import checked
from genlib.runtime import registry
from genlib.runtime.guard import imported
from genlib.runtime.native.protocol import DISJOINT, IN_PLACE
from genlib.runtime.orders import Format, named
from genlib.runtime.overlap import is_laid_like, overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import Program
from genlib.runtime.plans import keep, recall
from genlib.runtime.registry import Elementwise, Package
from genlib.runtime.requests import choose_kernel, no_values, wrong_out
from genlib.runtime.sources import Computed, Formula, View, shape_of
from genlib.runtime.writing import write
from genlib.storage.arrays import as_outs, as_target
from genlib.storage.buffer import present
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.formats import format_in
from genlib.storage.labels import check_labels
from genlib.storage.memory import packed_view
from genlib.storage.promotion import as_sources
from genlib.storage.shortcuts import key_for


def apply(
    package: Package, name: str, arguments: Sequence[Any], out: Any, params: Sequence[Any] = ()
) -> Any:
    operation = package.elementwise[name]
    values = checked(name, operation.params, params) if params else []
    key = key_for((package, name, out is None), [*arguments, *[out] * (out is not None)], ())
    if (repeat := recall(key)) and (
        result := repeat(*arguments, *map(np.array, values), out=out)
    ) is not None:
        return result
    if "dask" not in map(kind_of, arguments):
        return evaluate(operation, arguments, out, values, key)
    for to in filter(None, operation.stored):
        check_chunkable(format_in(package, to))
    function = functools.partial(_apply_to_chunks, package, name, values)
    return backend_for(*arguments).map_blocks(name, function, arguments, out)


def _apply_to_chunks(package: Package, name: str, params: Sequence[float], *chunks: Any) -> Any:
    operation = package.elementwise[name]
    results = evaluate(operation._replace(stored=(), is_tuple=True), chunks, None, params)
    pairs = itertools.zip_longest(results, operation.stored)
    arrays = [rounded(format_in(package, to), x) if to else np.asarray(x) for x, to in pairs]
    return tuple(arrays) if operation.is_tuple else arrays[0]


def evaluate(
    operation: Elementwise,
    arguments: Sequence[Any],
    out: Any,
    params: Sequence[float],
    key: Hashable = None,
) -> Any:
    package, name = operation.package, operation.name
    operands = as_sources(arguments, name)
    formula, written = _formula(package, name, *[each.format for each in operands])
    shape, finals = shape_of(operands), written
    if operation.stored:
        pairs = zip(operation.stored, written, strict=True)
        finals = [format_in(package, to) if to else own for to, own in pairs]
    operands += as_sources(list(map(np.array, params)), name)
    if out is None:
        targets = [packed_view(shape or (1,), to, name) for to in finals]
    else:
        targets = _targets(operation, arguments, out, shape, finals)
    source = Computed(targets[0].shape, formula, operands)
    # A result is rounded to its own format first, which takes a temporary if `out` has another.
    landings = [
        target
        if own is to or target.format.name == to.name
        else packed_view(source.shape, to, name)
        for target, own, to in zip(targets, written, finals, strict=True)
    ]
    if len(written) == 1:
        program = write(landings[0], source, fresh=out is None)
        if key and program and shape and not (operation.stored or operation.is_tuple):
            keep(key, _repeater(program, source, targets[0]), program.nbytes)
    else:
        imported("genlib.fusion.several").write_several(landings, source, written)
    for target, landing in zip(targets, landings, strict=True):
        if landing is not target:
            write(target, landing)
    if out is not None:
        return out
    results = [present(x) if shape else present(x)[0] for x in targets]
    return tuple(results) if operation.is_tuple else results[0]


def _repeater(program: Program, source: Computed, target: View) -> Callable[..., Any]:
    """For ndarrays of the same layouts. It gives None if `out` needs the full checks."""
    alike = all(not x.ndim or is_laid_like(target.array, x) for x in source.arrays)
    run, shape, dtype = (
        program.guarded(IN_PLACE if alike else DISJOINT).run,
        target.shape,
        target.format.storage,
    )

    def repeat(*arrays: np.ndarray, out: Any) -> Any:
        result = np.empty(shape, dtype) if out is None else out
        return result if result.flags.writeable and not run(*arrays, result) else None

    return repeat


def _targets(
    operation: Elementwise, arguments: Sequence[Any], out: Any, shape: Shape, finals: list[Format]
) -> list[View]:
    name = operation.name
    outs = as_outs(out, len(finals), name) if operation.is_tuple else (out,)
    targets: list[View] = []
    for given, result in zip(outs, finals, strict=True):
        if type(given) is not np.ndarray:
            check_labels(name, [*arguments, given])
        target, wanted = as_target(given, name, "out"), targets[0].shape if targets else None
        if wanted is None and shape != target.shape and not operation.gives:
            wanted = np.broadcast_shapes(shape, target.shape)
        if target.shape != (shape if wanted is None else wanted):
            raise wrong_out(name, target.shape, shape)
        if not np.can_cast(result.value, target.format.value, "same_kind"):
            raise TypeError(
                f"{name}: cannot cast the result from {result} to {target.format} under 'same_kind'"
            )
        if any(overlaps(target.array, other.array) for other in targets):
            raise ValueError(f"{name}: the arrays of `out` overlap")
        targets.append(target)
    return targets


@functools.lru_cache(maxsize=1024)
def _formula(package: Package, name: str, *given: Format) -> tuple[Formula, list[Format]]:
    operation = package.elementwise[name]
    dtype = choose_kernel(name, given, operation.results)
    written = [named(each) for each in operation.results[dtype.name].split()]
    inputs = (dtype,) * len(given) + (None,) * len(operation.params)
    return Formula(
        operation.module(dtype.name), "map", name, dtype.order, inputs, written[0]
    ), written


def apply_to_rows(
    package: Package,
    name: str,
    arguments: Sequence[Any],
    axis: Any,
    out: Any,
    params: Sequence[Any] = (),
) -> Any:
    operation, rows = package.elementwise[name], imported("genlib.fusion.whole_rows")
    words = registry.as_words(checked(name, operation.params, params))
    sources = as_sources(arguments, name)
    reads, whole = (
        choose_kernel(name, [x.format.decoded for x in sources], operation.results),
        shape_of(sources),
    )
    axis, writes = normalize_axis_index(axis, len(whole)), named(operation.results[reads.name])
    index = (*[slice(None)] * axis, *[None] * (operation.gives == "value"), ...)
    shape = whole if operation.gives == "row" else whole[:axis] + whole[axis + 1 :]
    if whole[axis] == 0 and 0 not in shape:
        raise no_values(name)
    target = None if out is None else _targets(operation, arguments, out, shape, [writes])[0]
    is_clear = target and not any(
        overlaps(target.array, x) for each in sources for x in each.arrays
    )
    landing = target if is_clear and type(target) is View else packed_view(shape, writes, name)
    if 0 not in shape:
        address = operation.module(reads.name).address("map", name, reads.order)
        kernel = rows.RowKernel(address, reads, writes, words)
        rows.write_rows(View(landing.array[index], landing.format), sources, kernel, whole, axis)
    if target is not None and landing is not target:
        write(target, landing)
    return landing.array[()] if out is None else out
