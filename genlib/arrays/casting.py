"""The checks of casts and codecs that are the same wherever the arrays lie."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import stored_as, stored_bytes
from genlib.arrays.sources import Deferred, as_values
from genlib.runtime.format import Format, named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.maps.misfits import overflow_error
from genlib.traversals.maps.writing import check_fits, converted

Overflow = Literal["ignore", "raise", "saturate"]
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def decoded_format(given: Format, to: Any) -> Format:
    result = named(given.codec.value if to is None else resolve(to, "decode").name)
    if result.numpy is None:
        raise TypeError(f"decode gives a NumPy array, which cannot be {result}; use astype")
    return result


def check_decode_target(shape: tuple[int, ...], dtype: Format, to: Any, count: int) -> None:
    if to is not None and resolve(to, "decode").name != dtype.name:
        raise ValueError(f"decode: to is {resolve(to)}, but out is {dtype}")
    if shape != (count,):
        raise ValueError(f"decode: out has shape {shape}, but there are {count} elements")


def check_encode_target(nbytes: int, shape: tuple[int, ...], to: Format) -> None:
    if nbytes != (needed := stored_bytes(shape, to, "encode")):
        raise ValueError(
            f"encode: {math.prod(shape)} {to.name} elements need {needed} bytes, "
            f"but out has {nbytes}"
        )


def assigned(src: Any, to: Format, casting: Casting, overflow: str) -> Source:
    """`src` as a source, if it may be assigned to that format."""
    source = as_values(src, to, "assign")
    if type(src) in (int, float, complex):
        # As in NumPy 2, a Python number takes the destination's type if it is of no higher kind.
        weak = np.result_type(to.value, type(src)(0))
        check_casting(to if weak == to.value else named(weak.name), to, casting)
    else:
        check_casting(source.format, to, casting, src.given if source.place else src)
    check_python_integers(src, source, to, overflow)
    return source


def check_python_integers(given: Any, source: Source, to: Format, overflow: str) -> None:
    """As in NumPy, they never wrap. `source` is made of `given`."""
    are_integers = source.format.value.kind in "iu" and to.value.kind in "iu"
    if are_integers and overflow == "ignore" and isinstance(given, int | list | tuple | range):
        check_fits(source, to)


@functools.cache
def keeps_nan(dtype: Format) -> bool:
    """Whether one element can be NaN. In a scaled block, it would spoil its neighbours."""
    if dtype.numpy is not None or dtype.value.kind not in "fc":
        return dtype.value.kind in "fc"
    if not dtype.codec.stores or (dtype.block and dtype.block.is_scaled):
        return False
    nan = View(np.full(1, np.nan, dtype.value), dtype.decoded)
    return bool(np.isnan(converted(stored_as(nan, dtype, "ignore", "NaN"), dtype.decoded))[0])


def check_casting(given: Format, to: Format, casting: Casting, values: Any = None) -> None:
    """If `values` are integers that an expression has widened, NumPy's type for them will do."""
    if _may_cast(given, to, casting):
        return
    if not (isinstance(values, Deferred) and _may_cast(values._nominal, to, casting)):
        raise TypeError(f"cannot cast {given} to {to} according to the rule {casting!r}")


def _may_cast(given: Format, to: Format, casting: Casting) -> bool:
    if casting in ("no", "equiv"):
        return given is to or (casting == "equiv" and given.name == to.name)
    return (given is to and casting == "same_kind") or np.can_cast(given.value, to.value, casting)


@contextlib.contextmanager
def misfits_counted_from(origin: Shape, is_transposed: bool = False) -> Iterator[None]:
    """Inside, arrays are pieces of a larger one, whose indices an OverflowError should give."""
    try:
        yield
    except OverflowError as error:
        if "_misfit" not in vars(error):
            raise
        value, index, to = vars(error)["_misfit"]
        index = tuple(map(operator.add, index, origin))
        raise overflow_error(value, index[::-1] if is_transposed else index, to) from None
