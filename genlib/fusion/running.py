"""Runs what a fused function returned, on one call's arguments, and says how to repeat that."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.arrays.casting import check_casting
from genlib.arrays.sources import as_outs, as_target
from genlib.fusion.expression import Expression
from genlib.fusion.placeholders import Arguments, Pending
from genlib.fusion.traces import Binding
from genlib.runtime.overlap import overlaps
from genlib.runtime.repeats import guarded_run
from genlib.runtime.sources import Computed, Source, View, gather
from genlib.traversals.folds.requests import wrong_out
from genlib.traversals.maps.tuples import write_tuple
from genlib.traversals.maps.writing import write

# Runs a call again, on arguments and an `out` of the same layouts. None means that it could not.
CallAgain = Callable[[Arguments, Any], Any]
Ran = tuple[Any, CallAgain | None]  # the result, and any way to repeat it


def run_trace(traced: Any, binding: Binding, out: Any) -> Ran:
    if isinstance(traced, Pending):
        return _reduce(traced, binding, out)
    return (_write_all if type(traced) is tuple else _write)(traced, binding, out)


def _target(traced: Expression, source: Source, out: Any) -> View:
    if out is None:
        return View(np.empty(source.shape, source.format.value), source.format.decoded)
    target = as_target(out, "fuse", "out")
    check_casting(source.format, target.format, "same_kind", traced)
    return target


def _write(traced: Expression, binding: Binding, out: Any) -> Ran:
    source = binding.source(traced)
    target = _target(traced, source, out)
    program = write(target, source, fresh=out is None)
    values = target.array if source.shape else target.array[()]
    result = values if out is None else out
    if program is None:
        return result, None
    pick, shape, dtype = binding.picker(source.arrays), source.shape, target.array.dtype
    run, guarded = program.run, guarded_run(program, source.arrays, target.array)

    def anew(arguments: Arguments, given: Any) -> Any:
        values = np.empty(shape, dtype)
        run(*pick(arguments), values)
        return values if shape else values[()]

    def into(arguments: Arguments, given: Any) -> Any:
        is_done = given.flags.writeable and not guarded(*pick(arguments), given)
        return given if is_done else None

    return result, anew if out is None else into


def _write_all(traced: tuple[Expression, ...], binding: Binding, out: Any) -> Ran:
    """Results of one shape share a pass. With several shapes, an `out` is written at the end."""
    sources, outs = [binding.source(x) for x in traced], as_outs(out, len(traced), "fuse")
    targets = list(map(_target, traced, sources, outs))
    for n, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if target.shape != source.shape:
            raise wrong_out("fuse", target.shape, source.shape)
        if any(overlaps(target.array, x.array) for x in targets[:n]):
            raise ValueError("fuse: the arrays of `out` overlap")
    shapes = list(dict.fromkeys(x.shape for x in sources))
    is_direct = out is None or len(shapes) == 1
    landings = targets if is_direct else list(map(_target, traced, sources, [None] * len(outs)))
    for shape in shapes:
        group = [n for n, x in enumerate(sources) if x.shape == shape]
        together = binding.together([traced[n] for n in group])
        assert isinstance(together, Computed)
        formats = [sources[n].format.decoded for n in group]
        program = write_tuple([landings[n] for n in group], together, formats)
    for target, landing in zip(targets, landings, strict=True):
        if landing is not target:
            write(target, landing)
    if out is not None or program is None or len(shapes) > 1 or not shape:
        return out or tuple(x.array if x.shape else x.array[()] for x in targets), None
    pick, run, dtypes = binding.picker(together.arrays), program.run, [x.value for x in formats]

    def anew(arguments: Arguments, given: Any) -> Any:
        results = tuple([np.empty(shape, dtype) for dtype in dtypes])
        run(*pick(arguments), *results)
        return results

    return tuple(x.array for x in targets), anew


def _reduce(traced: Pending, binding: Binding, out: Any) -> Ran:
    operands = [binding.source(x) if isinstance(x, Expression) else x for x in traced.operands]
    result, repeat = traced.run(*operands, out)
    bound = gather(x for x in operands if isinstance(x, Source))[0]
    if repeat is None or {*map(id, repeat.arrays)} != {*map(id, bound)}:
        return result, None
    pick, answer = binding.picker(repeat.arrays), repeat.run
    return result, lambda arguments, given: answer(*pick(arguments))
