"""Expressions that come ready-made: scaled storage, and stacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from genlib.fusion.expression import Expression, build, lazy, stack_of
from genlib.storage.foreign import refusal
from genlib.storage.formats import resolve


def scaled(
    a: Any, scale: Any = 1, bias: Any = 0, *, missing: Any = None, dtype: Any = None
) -> Expression:
    """The expression `a * scale + bias`, and NaN where the stored value equals `missing`.

    `dtype` defaults to float64. An integer `dtype` is exact wherever the result fits; it needs
    integer data, a whole scale and bias, and no `missing`.

    >>> gl.nanmean(gl.scaled(np.array([10, -1, 30], ">i2"), 0.5, 1, missing=-1))
    np.float64(11.0)
    """
    stored, to = lazy(a), resolve(np.float64 if dtype is None else dtype, "scaled")
    scale, bias, missing = _weak(scale), _weak(bias), _weak(missing)
    if to.value.kind in "biu":
        if stored.dtype.kind not in "biu" or to.value.kind == "b" or missing is not None:
            raise ValueError(
                f"scaled: dtype={to.name} needs integer data, an integer type and no `missing`"
            )
        return stored.astype(to) * _wrapped(scale, to.value) + _wrapped(bias, to.value)
    values = stored.astype(np.float32 if to.name == "float16" else to) * scale + bias
    if values._format is not to:  # float16 could not have held the stored values themselves
        values = values.astype(to)
    return values if missing is None else build("where", stored == missing, np.nan, values)


def _weak(number: Any) -> Any:
    """A Python number takes the array's type, so a float64 fill value matches float32 data."""
    return number.item() if isinstance(number, np.generic) else number


def _wrapped(number: Any, dtype: np.dtype[Any]) -> int:
    """Arithmetic modulo 2**bits gets right every result that fits."""
    if not isinstance(number, int | float) or number % 1:
        raise ValueError(f"scaled: dtype={dtype} needs a whole scale and bias, not {number!r}")
    low = int(np.iinfo(dtype).min)
    return (int(number) - low) % (1 << 8 * dtype.itemsize) + low


def stack(items: Iterable[Any]) -> Expression:
    """A lazy leading axis over any number of arrays or expressions of one shape.

    >>> gl.max(gl.stack([np.array([1, 9], ">i2"), np.array([4, 2], "u1")]), axis=0)
    array([4, 9], dtype=int16)
    """
    expressions = [lazy(item) for item in items]
    if not expressions:
        raise ValueError("need at least one array to stack")
    for number, item in enumerate(expressions):
        if item._reads_device():
            raise refusal("stack", "cuda")
        if item.shape != expressions[0].shape:
            raise ValueError(
                f"stack: item {number} has shape {item.shape}, not {expressions[0].shape}"
            )
    common = np.result_type(*{item.dtype for item in expressions})
    if not expressions[0].size:
        return lazy(np.empty((len(expressions), *expressions[0].shape), common))
    return stack_of([item.astype(common) for item in expressions])
