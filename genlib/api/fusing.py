"""Functions of arrays that run as one kernel."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.api.conversions import assign
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.placeholders import NUMBERS, Arguments, Number, Pending, Slot, placeholder
from genlib.fusion.running import run_trace
from genlib.fusion.traces import Binding
from genlib.runtime.plans import keep, recall
from genlib.runtime.sources import Source
from genlib.storage.arrays import as_outs, as_source
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.labels import labels_of

MAX_RESULTS = 6  # with an expression's operands, as many as a kernel may have
_FIXED = (str, type, np.dtype, type(None))  # arguments that a trace is made for, by their values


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
    if any(map(_needs_a_tree, (*args, *(out if isinstance(out, tuple) else [out])))):
        given = [lazy(x) if n in arrays else x for n, x in enumerate(args)]
        return _call_directly(function, given, out)
    # Views of their own, since two arguments may be one array now and differ next time.
    arrays = {n: x.view() if type(x) is ndarray else x for n, x in arrays.items()}
    sources = {n: as_source(x, "fuse") for n, x in arrays.items()}
    kinds = tuple(_kind(x, sources.get(n)) for n, x in enumerate(args))
    if kinds not in traces:
        traces[kinds] = _trace(function, args, sources)
    binding = Binding(args, sources)
    result, repeat, nbytes = run_trace(traces[kinds], binding, out)
    is_plain = all(type(x) is ndarray or isinstance(x, NUMBERS) for x in args)
    if repeat and is_plain and binding.is_repeatable and (out is None or type(out) is ndarray):
        keep(key, repeat, nbytes)
    return result


def _kind(given: Any, source: Source | None) -> Any:
    if source is not None:
        return source.format, len(source.shape)
    return type(given) if isinstance(given, NUMBERS) else (type(given), given)


def _needs_a_tree(given: Any) -> bool:
    """Only a real tree checks units and dimension names, reaches a backend, or joins a trace."""
    if type(given) is ndarray or isinstance(given, (*NUMBERS, *_FIXED)):
        return False
    return isinstance(given, Number) or bool(kind_of(given) or labels_of(given, "fuse"))


def _call_directly(function: Callable[..., Any], args: Arguments, out: Any) -> Any:
    result = function(*args)
    if any(isinstance(x, Number) or (isinstance(x, Expression) and x._is_traced()) for x in args):
        if out is not None:
            raise TypeError("inside gl.fuse, another fused function cannot be given `out`")
        return result  # to the function that is being traced
    results, outs = (
        (result, as_outs(out, len(result), "fuse")) if type(result) is tuple else ([result], [out])
    )
    values = [
        x.evaluate() if isinstance(x, Expression) and (out is None or len(outs) > 1) else x
        for x in results
    ]
    if out is None:
        return tuple(values) if type(result) is tuple else values[0]
    # One `out` must not change what the graph of another reads.
    is_chunked = len(outs) > 1 and "dask" in map(kind_of, values)
    with backend_for(*values).spooled(values) if is_chunked else nullcontext(values) as values:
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
