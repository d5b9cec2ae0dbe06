"""Lane-by-lane functions, named and defined as in NumPy."""

from __future__ import annotations

import math
from typing import Any

from genlib.lanes._casts import convert, unify
from genlib.lanes._elements import BOOL
from genlib.lanes._numba import Primitive, fieldwise, primitive
from genlib.lanes._operators import lanewise
from genlib.lanes._values import Value, complex_of as join_halves


def _function(emit: Primitive) -> Primitive:
    return primitive(lanewise(emit.__name__, emit))


@primitive
def where(mask: Value, chosen: Any, otherwise: Any) -> Any:
    """`chosen` where `mask` is set, else `otherwise`. Both may be tuples of vectors."""

    def select(*choices: Any) -> Value:
        a, b = unify(*choices)
        width = max(mask.width, a.width)
        return convert(mask, BOOL).broadcast(width).select(a.broadcast(width), b.broadcast(width))

    return fieldwise(select, chosen, otherwise)


@_function
def minimum(a: Value, b: Value) -> Value:
    """The smaller value. NaN wins, and -0.0 is below 0.0."""
    if a.element.kind != "f":
        return a.at_most(b)
    # The two orders differ only for NaN and for zeros, where the union of bits is the answer.
    bits = a.element.signed
    return (a.at_most(b).view(bits) | b.at_most(a).view(bits)).view(a.element)


@_function
def maximum(a: Value, b: Value) -> Value:
    """The larger value. NaN wins, and -0.0 is below 0.0."""
    if a.element.kind != "f":
        return a.at_least(b)
    bits = a.element.signed
    both = a.at_least(b).view(bits) & b.at_least(a).view(bits)
    return (a.is_nan() | b.is_nan()).select(a.like(math.nan), both.view(a.element))


@_function
def isnan(x: Value) -> Value:
    """Whether `x`, or either part of it, is NaN."""
    if x.element.kind != "c":
        return x.is_nan()
    real, imag = x.halves()
    return real.is_nan() | imag.is_nan()


@_function
def real(x: Value) -> Value:
    """The real part."""
    return x.halves()[0] if x.element.kind == "c" else x


@_function
def imag(x: Value) -> Value:
    """The imaginary part."""
    return x.halves()[1] if x.element.kind == "c" else x.like(0)


@_function
def complex_of(real: Value, imag: Value) -> Value:
    """The complex number with these float32 or float64 parts."""
    return join_halves(real, imag)


def _instruction(name: str) -> Primitive:
    def emit(x: Value) -> Value:
        """As in NumPy."""
        return x.call(name) if x.element.kind == "f" else x

    return primitive(lanewise(name, emit))


def _from_libm(name: str) -> Primitive:
    return primitive(lanewise(f"_c_{name}", lambda x: x.libm(name)))


@_function
def _muladd(a: Value, b: Value, c: Value) -> Value:
    return a.call("fmuladd", b, c)


floor, ceil, rint, sqrt = map(_instruction, ("floor", "ceil", "rint", "sqrt"))
_c_sin, _c_cos, _c_tan = map(_from_libm, ("sin", "cos", "tan"))
