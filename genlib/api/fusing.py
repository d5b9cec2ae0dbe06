"""Functions of arrays that run as one kernel."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.api.conversions import assign
from genlib.api.public import is_fusing
from genlib.arrays.casting import check_casting
from genlib.arrays.dtypes import resolve
from genlib.arrays.hints import Values
from genlib.arrays.places import place_of
from genlib.arrays.sources import as_outs, as_source
from genlib.arrays.unwrapping import unwrap
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.limits import bulk_of
from genlib.fusion.placeholders import (
    NUMBERS,
    Arguments,
    Number,
    Pending,
    Slot,
    StaleTrace,
    placeholder,
)
from genlib.fusion.running import CallAgain, run_trace
from genlib.fusion.surroundings import Surroundings
from genlib.fusion.traces import Binding
from genlib.fusion.value_checks import check_values
from genlib.runtime.guard import imported
from genlib.runtime.sources import Source

MAX_RESULTS = 6  # with an expression's operands, as many as a kernel may have
_MAX_REPEATS = 256  # layouts that one function remembers
# Arguments that a trace is made for, by their values.
_FIXED = (bool, np.bool_, str, type, np.dtype, type(None))


class Traces:
    """What a function has left for later calls. It goes with the function, or when that changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.surroundings = Surroundings(function)
        self.by_kinds: dict[Hashable, Any] = {}
        self.repeats: dict[Hashable, CallAgain] = {}


def fuse(function: Callable[..., Any]) -> Callable[..., Values]:
    """Make a function of arrays and numbers run as one kernel. It gains the keyword `out`.

    It returns an expression, a tuple of them, or one reduction of an expression. It is traced once
    for each set of its arguments' formats and ranks, so it cannot branch on a number.

    >>> @gl.fuse
    ... def calibrate(raw, dark, gain):
    ...     return (raw - dark) * gain
    >>> calibrate(np.array([10, 20], ">i2"), np.array([1, 2], "f4"), 0.5)
    array([4.5, 9. ], dtype=float32)
    """
    signature = inspect.signature(function)
    kinds = {x.kind for x in signature.parameters.values()}
    if "out" in signature.parameters or inspect.Parameter.VAR_KEYWORD in kinds:
        raise TypeError("fuse adds the keyword `out`, so a function can have neither it nor **")
    keywords = [x.name for x in signature.parameters.values() if x.kind is x.KEYWORD_ONLY]
    count = -1 if keywords else len(signature.parameters)
    latest: Traces | None = None

    def spread(*args: Any) -> Any:
        split = len(args) - len(keywords)
        outside = is_fusing.set(True)
        try:
            return function(*args[:split], **dict(zip(keywords, args[split:], strict=True)))
        finally:
            is_fusing.reset(outside)

    @functools.wraps(function)
    def fused(*args: Any, out: Any = None, **options: Any) -> Any:
        nonlocal latest
        if options or len(args) != count:
            bound = signature.bind(*args, **options)
            bound.apply_defaults()
            args = *bound.args, *bound.kwargs.values()
        if (traces := latest) is None or traces.surroundings.have_changed():
            traces = latest = Traces(function)
        key: Any = (out is None,)
        for x in args if out is None else (*args, out):
            if type(x) is ndarray:
                key += x.shape, x.strides, x.dtype
            else:
                key += (type(x), x) if isinstance(x, _FIXED) else (type(x),)
        try:
            if (repeat := traces.repeats.get(key)) and (result := repeat(args, out)) is not None:
                return result
            if traces.surroundings.is_known and not _needs_a_tree(args, out):
                return _call_traced(spread, traces, args, out, key)
        except StaleTrace:
            pass
        return _call_directly(spread, args, out)

    vars(fused)["_fuses"] = function
    return fused


def _is_array(given: Any) -> bool:
    return type(given) is ndarray or not isinstance(given, (Number, *NUMBERS, *_FIXED))


def _needs_a_tree(args: Arguments, out: Any) -> bool:
    """Only a real tree has masks, units and dimensions, leaves the host, or joins a trace."""
    for x in (*args, *(out if isinstance(out, tuple) else [out])):
        is_own_class = isinstance(x, type) and x.__module__ not in ("builtins", "numpy")
        if isinstance(x, Number) or is_own_class:  # whose attributes can change
            return True
        if type(x) is not ndarray and _is_array(x):
            values, mask, metadata = unwrap(x, "fuse")
            if place_of(values) or metadata or mask is not None:
                return True
    return False


def _call_traced(
    function: Callable[..., Any], traces: Traces, args: Arguments, out: Any, key: Hashable
) -> Any:
    # Views of their own, since two arguments may be one array now and differ next time.
    sources = {
        n: as_source(x.view() if type(x) is ndarray else x, "fuse")
        for n, x in enumerate(args)
        if _is_array(x)
    }
    kinds = tuple(_kind(x, sources.get(n)) for n, x in enumerate(args))
    if kinds not in traces.by_kinds:
        traces.by_kinds[kinds] = _trace(function, args, sources)
    if (traced := traces.by_kinds[kinds]) is None:
        raise StaleTrace
    binding = Binding(args, sources)
    result, repeat = run_trace(traced, binding, out)
    is_plain = all(type(x) is ndarray or not _is_array(x) for x in args)
    if repeat and is_plain and binding.is_repeatable and (out is None or type(out) is ndarray):
        if len(traces.repeats) >= _MAX_REPEATS:
            traces.repeats.clear()
        traces.repeats[key] = repeat
    return result


def _kind(given: Any, source: Source | None) -> Any:
    if source is not None:
        return len(source.shape), source.format, getattr(given, "_span", None)
    return (type(given), given) if isinstance(given, _FIXED) else type(given)


def _trace(function: Callable[..., Any], args: Arguments, sources: dict[int, Source]) -> Any:
    """None if it must look at values, which only a real tree does."""
    numbers = [None if _is_array(x) else x for x in args]

    def stand_in(position: int, given: Any) -> Any:
        if position in sources:
            return placeholder(Slot(position), *_kind(given, sources[position]))
        is_fixed = isinstance(given, _FIXED)
        return given if is_fixed else Number(operator.itemgetter(position), given, numbers)

    traced = function(*itertools.starmap(stand_in, enumerate(args)))
    results = traced.operands if isinstance(traced, Pending) else _results_of(traced, Expression)
    is_checked = any(
        isinstance(x, Expression) and (bulk_of(x).is_checked or x._is_masked()) for x in results
    )
    return None if is_checked else traced


def _results_of(returned: Any, kinds: Any) -> tuple[Any, ...]:
    results = returned if type(returned) is tuple else (returned,)
    if not (0 < len(results) <= MAX_RESULTS and all(isinstance(x, kinds) for x in results)):
        raise TypeError(
            f"a fused function must return an expression, a tuple of up to {MAX_RESULTS}, or one "
            f"reduction of an expression, not {returned!r}"
        )
    return results


def _call_directly(function: Callable[..., Any], args: Arguments, out: Any) -> Any:
    """Build the expression anew, of the arguments themselves."""
    result = function(*[lazy(x) if _is_array(x) else x for x in args])
    if any(isinstance(x, Number) or (isinstance(x, Expression) and x._is_traced()) for x in args):
        if out is not None:
            raise TypeError("inside gl.fuse, another fused function cannot be given `out`")
        return result  # to the function that is being traced
    if type(result) is not tuple:
        if out is None:
            return result.evaluate() if isinstance(result, Expression) else result
        _deliver(out, result)
        return out
    outs = as_outs(out, len(result), "fuse")
    if all(isinstance(x, Expression) for x in result) and not _needs_a_tree(result, out):
        for each in _results_of(result, Expression):
            check_values(each)
        return run_trace(result, Binding((), {}), out)[0]
    values = [x.evaluate() if isinstance(x, Expression) else x for x in result]
    if out is None:
        return tuple(values)
    # One `out` must not change what the graph of another reads.
    is_chunked = len(outs) > 1 and "dask" in map(place_of, values)
    spooled = imported("genlib.executors.dask.spooling").spooled if is_chunked else nullcontext
    with spooled(values) as values:
        for target, returned, each in zip(outs, result, values, strict=True):
            _deliver(target, each, returned)
    return out


def _deliver(target: Any, values: Any, returned: Any = None) -> None:
    """An expression is cast as by `assign`, and a reduction's result as by its own `out`."""
    returned = values if returned is None else returned
    to = resolve(target.dtype, "fuse") if hasattr(target, "dtype") else None
    if not isinstance(returned, Expression):
        is_integer = to is not None and to.value.kind in "iu"
        assign(target, values, casting="unsafe", overflow="raise" if is_integer else "ignore")
    elif returned is values or to is None:
        assign(target, values)
    else:
        check_casting(returned._format, to, "same_kind", returned)
        assign(target, values, casting="unsafe")
