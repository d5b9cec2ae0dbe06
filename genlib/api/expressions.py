"""Expressions that come ready-made: scaled storage, stacks, and elements at some indices."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from genlib.api.run import masked
from genlib.arrays.dtypes import resolve
from genlib.arrays.places import place_of, refusal
from genlib.arrays.sources import as_values
from genlib.arrays.units import check_same
from genlib.fusion.builders import build, checked, combine, expression_of, stack_of, with_span
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import Form, cast_to, form_of
from genlib.fusion.integers import Span, holder, span_of_format, union
from genlib.fusion.structure import STACK, Unknown
from genlib.fusion.value_checks import SCALED
from genlib.operations.options import unit_of
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import axis_numbers


def scaled(
    a: Any, scale: Any = 1, bias: Any = 0, *, missing: Any = None, dtype: Any = None
) -> Expression:
    """The expression `a * scale + bias`, and NaN where the stored value is `missing`.

    That is a number or a sequence of them, each compared as `a`'s format would store it.
    `dtype` defaults to float64. An integer `dtype` needs integer data, a whole scale and bias, and
    no `missing`. It is exact, and evaluating a result that does not fit raises OverflowError.

    >>> gl.nanmean(gl.scaled(np.array([10, -1, 30], ">i2"), 0.5, 1, missing=-1))
    np.float64(11.0)
    """
    stored, to = (
        expression_of(a, "scaled"),
        resolve(np.float64 if dtype is None else dtype, "scaled"),
    )
    scale, bias = _weak(scale), _weak(bias)
    if to.value.kind in "biu":
        if stored.dtype.kind not in "biu" or to.value.kind == "b" or missing is not None:
            raise ValueError(
                f"scaled: dtype={to.name} needs integer data, an integer type and no `missing`"
            )
        return _scaled_exactly(stored, _whole(scale, to), _whole(bias, to), to)
    values = stored.astype(np.float32 if to.name == "float16" else to) * scale + bias
    if values._format is not to:  # float16 could not have held the stored values themselves
        values = values.astype(to)
    return (
        values if missing is None else build("where", _is_missing(stored, missing), np.nan, values)
    )


def _weak(number: Any) -> Any:
    """A Python number takes the array's type."""
    return number.item() if isinstance(number, np.generic) else number


def _is_missing(stored: Expression, missing: Any) -> Any:
    if type(missing) in (int, float) and stored._form is None:  # small arrays feel the rest
        return stored == [*_held(missing, named(stored._format.name)), np.nan][0]
    if isinstance(missing, Unknown) or (
        isinstance(missing, Expression) and missing._is_traced() and missing.ndim < 2
    ):
        raise TypeError("inside gl.fuse, `missing` cannot be an argument; pass it a scaled array")
    rank = 0 if type(missing) in (int, float) else np.ndim(missing)
    if isinstance(missing, Expression) or place_of(missing) or rank > 1:
        return stored == missing  # a value for each element
    unit = stored._metadata and stored._metadata.unit
    check_same("scaled: missing", [unit, unit_of("scaled", "missing", missing)])
    formats = _formats_of(stored)
    if len(formats) > 1:
        return stack_of([_is_missing(item, missing) for item in _uncast(stored)._args])
    numbers = missing if rank else [missing]
    held = dict.fromkeys(x for number in numbers for x in _held(number, *formats))
    # NaN equals nothing, so it stands for an empty list.
    return functools.reduce(operator.or_, [stored == x for x in held or [np.nan]])


def _uncast(values: Expression) -> Expression:
    """What was widened to give these values, as a stack's items are."""
    is_cast = isinstance(values._form, Form) and values._form.op == "cast"
    is_widened = is_cast and np.can_cast(values._args[0].dtype, values.dtype)
    return _uncast(values._args[0]) if is_widened else values


def _formats_of(values: Expression) -> set[Format]:
    values = _uncast(values)
    if values._form is STACK:
        return set().union(*map(_formats_of, values._args))
    return {named(values._format.name)}


def _held(number: Any, dtype: Format) -> list[Any]:
    return (_remembered if type(number) in (int, float) and number else _as_stored)(number, dtype)


def _as_stored(number: Any, dtype: Format) -> list[Any]:
    """The value that stands for `number` in a format, if any does."""
    to = dtype if dtype.codec.stores else dtype.decoded
    # NumPy's floats store a huge number as infinity. Anywhere else it would pass for real data.
    overflow = "ignore" if to.numpy is not None and to.value.kind in "fc" else "raise"
    try:
        given = as_values(number, to, "scaled")
        value = converted(View(converted(given, to, overflow), to), to.decoded)[()]
    except OverflowError:
        return []
    return [value] if to.value.kind in "fc" or value.item() == _weak(np.asarray(number)[()]) else []


_remembered = functools.lru_cache(maxsize=256, typed=True)(_as_stored)


def _whole(number: Any, to: Format) -> int:
    if type(number) not in (bool, int, float) or number % 1:
        raise ValueError(f"scaled: dtype={to.name} needs a whole scale and bias, not {number!r}")
    return int(number)


def _scaled_exactly(stored: Expression, scale: int, bias: int, to: Format) -> Expression:
    """Arithmetic modulo 2**bits gets right every result that fits, so nothing is widened."""
    given, limits, wrapping = stored._kind, span_of_format(to), to.decoded
    assert limits is not None
    low, high = given.low, given.high
    if scale:
        least, most = sorted(Fraction(end - bias, scale) for end in limits[:2])
        low, high = max(low, math.ceil(least)), min(high, math.floor(most))
    if low > high or not limits.low <= low * scale + bias <= limits.high:
        raise OverflowError(f"scaled: no value * {scale} + {bias} fits in {to.name}")
    if (low, high) != given[:2]:
        stored = checked(
            stored.astype(np.uint8) if given.nominal == "bool" else stored, low, high, SCALED
        )
    factor, offset = (np.array(x % 2**64, np.uint64).astype(to.value)[()] for x in (scale, bias))
    product = combine(form_of("mul", wrapping, wrapping), [stored, factor])
    results = Span(*sorted(x * scale + bias for x in (low, high)), wrapping.name)  # type: ignore[call-arg]
    return combine(form_of("add", wrapping, wrapping), [product, offset], results)


def stack(items: Iterable[Any]) -> Expression:
    """A lazy leading axis over any number of arrays or expressions of one shape.

    >>> gl.max(gl.stack([np.array([1, 9], ">i2"), np.array([4, 2], "u1")]), axis=0)
    array([4, 9], dtype=int16)
    """
    expressions = [expression_of(item, "stack") for item in items]
    if not expressions:
        raise ValueError("need at least one array to stack")
    # Items that have one key are alike in all that is asked here.
    kinds = {x._key or id(x): n for n, x in reversed([*enumerate(expressions)])}
    for number, item in ((n, expressions[n]) for n in sorted(kinds.values())):
        if item._place() == "cuda":
            raise refusal("stack", "cuda")
        if item._shape != expressions[0]._shape:
            raise ValueError(
                f"stack: item {number} has shape {item._shape}, not {expressions[0]._shape}"
            )
    common = named(np.result_type(*{expressions[n]._nominal.value for n in kinds.values()}).name)
    if common.value.kind in "iu":
        whole = union(list({item._kind for item in expressions}), common.name)
        expressions = [_as_item(item, named(holder(whole)), common) for item in expressions]
    else:
        expressions = [x if x._format is common else x.astype(common) for x in expressions]
    first = expressions[0]
    if 0 in first._shape and not any(map(place_of, expressions)):
        empty = lazy(np.empty((len(expressions), *first.shape), first.dtype))
        return with_span(empty, first._span)
    return stack_of(expressions)


def take(a: Any, indices: Any, axis: int | str | None = None) -> Expression:
    """The expression `np.take(a, indices, axis)`. Neither argument is copied.

    With no axis, the elements count in C order. An index out of range raises IndexError.

    >>> gl.take(np.array([[1, 2], [3, 4]], ">i2"), [1, 1, 0], axis=0).sum(axis=1)
    array([7, 7, 3])
    """
    values = expression_of(a, "take")
    if isinstance(axis, str):
        dims = values._metadata.padded(values.ndim).dims if values._metadata else ()
        if axis not in dims:
            raise ValueError(f"take: axis={axis!r} is not one of the dimensions {dims}")
        axis = dims.index(axis)
    if isinstance(axis, tuple):
        raise TypeError(f"take takes one axis, not {axis}")
    axis = None if axis is None or not values.ndim else axis_numbers("take", axis, values.ndim)[0]
    return imported("genlib.fusion.taking").take(values, indices, axis)  # type: ignore[no-any-return]


def masked_values(expression: Expression) -> Any:
    """What an expression that reads a mask evaluates to."""
    values, mask, _ = expression._unwrapped()
    return masked("evaluate", values.evaluate(), mask)


def _as_item(integers: Expression, to: Format, nominal: Format) -> Expression:
    if integers.dtype == to.value and integers._nominal.value == nominal.value:
        return integers
    span = integers._kind._replace(nominal=nominal.name)
    return combine(cast_to(to), [integers], span if span.fits(to.name) else None)
