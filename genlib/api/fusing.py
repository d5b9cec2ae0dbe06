"""Functions of arrays that run as one kernel."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.api.conversions import assign
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.placeholders import NUMBERS, Arguments, Number, Pending, Slot, placeholder
from genlib.fusion.several import write_several
from genlib.fusion.traces import Binding
from genlib.runtime.native.protocol import DISJOINT, IN_PLACE
from genlib.runtime.overlap import is_laid_like, overlaps
from genlib.runtime.plans import keep, recall
from genlib.runtime.reducing import plan_for
from genlib.runtime.requests import wrong_out
from genlib.runtime.sources import Computed, Source, View
from genlib.runtime.writing import write
from genlib.storage.arrays import as_source, as_target
from genlib.storage.casting import assigned
from genlib.storage.foreign import kind_of
from genlib.storage.labels import labels_of

MAX_RESULTS = 6  # with an expression's operands, as many as a kernel may have
_FIXED = (str, type, np.dtype, type(None))  # arguments that a trace is made for, by their values
# Runs a call again, on arguments and an `out` of the same layouts. None means that it could not.
Repeat = Callable[[Arguments, Any], Any]


def fuse(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function of arrays and numbers run as one kernel. It gains the keyword `out`.

    It returns an expression, a tuple of them, or one reduction of an expression. It is traced once
    for each set of its arguments' formats and ranks, so it cannot branch on a number.

    >>> @gl.fuse
    ... def calibrate(raw, dark, gain):
    ...     return (raw - dark) * gain
    >>> calibrate(np.array([10, 20], ">i2"), np.array([1, 2], "f4"), 0.5)
    array([4.5, 9. ], dtype=float32)
    """
    signature, traces = inspect.signature(function), dict[Hashable, Any]()
    kinds = {x.kind for x in signature.parameters.values()}
    if "out" in signature.parameters or inspect.Parameter.VAR_KEYWORD in kinds:
        raise TypeError("fuse adds the keyword `out`, so a function can have neither it nor **")
    keywords = [x.name for x in signature.parameters.values() if x.kind is x.KEYWORD_ONLY]
    count = -1 if keywords else len(signature.parameters)

    def spread(*args: Any) -> Any:
        split = len(args) - len(keywords)
        return function(*args[:split], **dict(zip(keywords, args[split:], strict=True)))

    @functools.wraps(function)
    def fused(*args: Any, out: Any = None, **options: Any) -> Any:
        if options or len(args) != count:
            bound = signature.bind(*args, **options)
            bound.apply_defaults()
            args = *bound.args, *bound.kwargs.values()
        key: Any = spread, out is None
        for x in args if out is None else (*args, out):
            key += (x.shape, x.strides, x.dtype) if type(x) is ndarray else (type(x),)
        if (repeat := recall(key)) and (result := repeat(args, out)) is not None:
            return result
        return _call(spread, traces, args, out, key)

    return fused


def _call(
    function: Callable[..., Any], traces: dict[Hashable, Any], args: Arguments, out: Any, key: Any
) -> Any:
    arrays = {n: x for n, x in enumerate(args) if not isinstance(x, (Number, *NUMBERS, *_FIXED))}
    outs = out if isinstance(out, tuple) else (out,)
    if any(isinstance(x, Number) for x in args) or any(
        map(_needs_a_tree, (*arrays.values(), *outs))
    ):
        return _call_directly(
            function, [lazy(x) if n in arrays else x for n, x in enumerate(args)], out
        )
    # Views of their own, since two arguments may be one array now and differ next time.
    sources = {
        n: as_source(x.view() if type(x) is ndarray else x, "fuse") for n, x in arrays.items()
    }
    kinds: Any = tuple(
        (sources[n].format, len(sources[n].shape))
        if n in sources
        else type(x)
        if isinstance(x, NUMBERS)
        else (x,)
        for n, x in enumerate(args)
    )
    if kinds not in traces:
        traces[kinds] = _trace(function, args, sources)
    traced, binding = traces[kinds], Binding(args, sources)
    run: Any = (
        _reduce if isinstance(traced, Pending) else _write_all if type(traced) is tuple else _write
    )
    result, repeat, nbytes = run(traced, binding, out)
    is_plain = all(type(x) is ndarray or isinstance(x, NUMBERS) for x in args)
    if repeat and is_plain and (out is None or type(out) is ndarray):
        keep(key, repeat, nbytes)
    return result


def _needs_a_tree(given: Any) -> bool:
    """Only a real tree checks units and dimension names, or reaches a device."""
    return type(given) is not ndarray and bool(kind_of(given) or labels_of(given, "fuse"))


def _call_directly(function: Callable[..., Any], args: Arguments, out: Any) -> Any:
    result = function(*args)
    if any(isinstance(x, Number) or (isinstance(x, Expression) and x._is_traced()) for x in args):
        if out is not None:
            raise TypeError("inside gl.fuse, another fused function cannot be given `out`")
        return result  # to the function that is being traced
    results, outs = (
        (result, _outs(out, len(result))) if type(result) is tuple else ([result], [out])
    )
    values = [
        x.evaluate() if isinstance(x, Expression) and (out is None or len(outs) > 1) else x
        for x in results
    ]
    if out is None:
        return tuple(values) if type(result) is tuple else values[0]
    for target, each in zip(outs, values, strict=True):
        assign(target, each)
    return out


def _trace(function: Callable[..., Any], args: Arguments, sources: dict[int, Source]) -> Any:
    numbers = [x if isinstance(x, NUMBERS) else None for x in args]
    given = [
        placeholder(Slot(n), len(sources[n].shape), sources[n].format)
        if n in sources
        else Number(operator.itemgetter(n), x, numbers)
        if isinstance(x, NUMBERS)
        else x
        for n, x in enumerate(args)
    ]
    traced = function(*given)
    results = traced if type(traced) is tuple else (traced,)
    if not isinstance(traced, Pending) and not (
        0 < len(results) <= MAX_RESULTS and all(isinstance(x, Expression) for x in results)
    ):
        raise TypeError(
            f"a fused function must return an expression, a tuple of up to {MAX_RESULTS}, or one "
            f"reduction of an expression, not {traced!r}"
        )
    return traced


def _outs(out: Any, count: int) -> Sequence[Any]:
    if out is not None and not (isinstance(out, tuple) and len(out) == count):
        raise TypeError(f"fuse: out must be a tuple of {count} arrays")
    return out or [None] * count


def _target(source: Source, out: Any) -> View:
    if out is None:
        return View(np.empty(source.shape, source.format.value), source.format.decoded)
    target = as_target(out, "fuse", "out")
    assigned(source, target.format, "same_kind", "ignore")
    return target


def _write(traced: Expression, binding: Binding, out: Any) -> tuple[Any, Repeat | None, int]:
    source = binding.source(traced)
    target = _target(source, out)
    program = write(target, source, fresh=out is None)
    result = (
        target.array[()]
        if out is None and not source.shape
        else target.array
        if out is None
        else out
    )
    if program is None:
        return result, None, 0
    pick, shape, dtype = binding.picker(source.arrays), source.shape, target.array.dtype
    alike = all(not x.ndim or is_laid_like(target.array, x) for x in source.arrays)
    run, guarded = program.run, program.guarded(IN_PLACE if alike else DISJOINT).run

    def anew(arguments: Arguments, given: Any) -> Any:
        values = np.empty(shape, dtype)
        run(*pick(arguments), values)
        return values if shape else values[()]

    def into(arguments: Arguments, given: Any) -> Any:
        is_done = given.flags.writeable and not guarded(*pick(arguments), given)
        return given if is_done else None

    return result, anew if out is None else into, program.nbytes


def _write_all(
    traced: tuple[Expression, ...], binding: Binding, out: Any
) -> tuple[Any, Repeat | None, int]:
    """Results of one shape share a pass. With several shapes, an `out` is written at the end."""
    sources, outs = [binding.source(x) for x in traced], _outs(out, len(traced))
    targets = [_target(source, each) for source, each in zip(sources, outs, strict=True)]
    for n, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if target.shape != source.shape:
            raise wrong_out("fuse", target.shape, source.shape)
        if any(overlaps(target.array, x.array) for x in targets[:n]):
            raise ValueError("fuse: the arrays of `out` overlap")
    shapes = list(dict.fromkeys(x.shape for x in sources))
    landings = targets if out is None or len(shapes) == 1 else [_target(x, None) for x in sources]
    for shape in shapes:
        group = [n for n, x in enumerate(sources) if x.shape == shape]
        together = binding.together([traced[n] for n in group])
        assert isinstance(together, Computed)
        formats = [sources[n].format.decoded for n in group]
        program = write_several([landings[n] for n in group], together, formats)
    for target, landing in zip(targets, landings, strict=True):
        if landing is not target:
            write(target, landing)
    if out is not None or program is None or len(shapes) > 1 or not shape:
        return out or tuple(x.array if x.shape else x.array[()] for x in targets), None, 0
    pick, run, dtypes = binding.picker(together.arrays), program.run, [x.value for x in formats]

    def anew(arguments: Arguments, given: Any) -> Any:
        results = tuple([np.empty(shape, dtype) for dtype in dtypes])
        run(*pick(arguments), *results)
        return results

    return tuple(x.array for x in targets), anew, program.nbytes


def _reduce(traced: Pending, binding: Binding, out: Any) -> tuple[Any, Repeat | None, int]:
    values = [binding.source(x) if isinstance(x, Expression) else x for x in traced.arguments]
    if traced.request is None or out is not None:
        return traced.run(*values, out), None, 0
    plan, arrays = plan_for(traced.request, values[:-2])  # less the mask and the labels
    pick, answer = binding.picker(arrays), plan.answer
    repeat = plan.program and (lambda arguments, given: answer(*pick(arguments)))
    return answer(*arrays), repeat, plan.program.nbytes if plan.program else 0
