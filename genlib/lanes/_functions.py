"""Lane-by-lane functions, named and defined as in NumPy."""

from __future__ import annotations

import math
from typing import Any

from genlib.lanes._casts import convert, unify
from genlib.lanes._elements import BOOL
from genlib.lanes._numba import Primitive, fieldwise, primitive
from genlib.lanes._operators import divide, lanewise, multiply
from genlib.lanes._values import Value, constant
from genlib.lanes._values import complex_of as join_halves


@primitive
def where(mask: Value, chosen: Any, otherwise: Any) -> Any:
    """`chosen` where `mask` is set, else `otherwise`. Both may be tuples of vectors."""

    def select(*choices: Any) -> Value:
        a, b = unify(*choices)
        width = max(mask.width, a.width)
        return convert(mask, BOOL).broadcast(width).select(a.broadcast(width), b.broadcast(width))

    return fieldwise(select, chosen, otherwise)


def _least(a: Value, b: Value) -> Value:
    if a.element.kind != "f":
        return a.at_most(b)
    # The two orders differ only for NaN and for zeros, where the union of bits is the answer.
    bits = a.element.signed
    return (a.at_most(b).view(bits) | b.at_most(a).view(bits)).view(a.element)


def _greatest(a: Value, b: Value) -> Value:
    if a.element.kind != "f":
        return a.at_least(b)
    bits = a.element.signed
    both = a.at_least(b).view(bits) & b.at_least(a).view(bits)
    return (a.is_nan() | b.is_nan()).select(a.like(math.nan), both.view(a.element))


@primitive
@lanewise("biuf")
def minimum(a: Value, b: Value) -> Value:
    """The smaller value. NaN wins, and -0.0 is below 0.0."""
    return _least(a, b)


@primitive
@lanewise("biuf")
def maximum(a: Value, b: Value) -> Value:
    """The larger value. NaN wins, and -0.0 is below 0.0."""
    return _greatest(a, b)


@primitive
@lanewise("biuf")
def fmin(a: Value, b: Value) -> Value:
    """As `minimum`, but NaN loses."""
    return _least(a.is_nan().select(b, a), b.is_nan().select(a, b))


@primitive
@lanewise("biuf")
def fmax(a: Value, b: Value) -> Value:
    """As `maximum`, but NaN loses."""
    return _greatest(a.is_nan().select(b, a), b.is_nan().select(a, b))


@primitive
@lanewise("biuf")
def clip(x: Value, low: Value, high: Value) -> Value:
    """`x` held within the bounds. NaN in any operand gives NaN."""
    raised = ((low > x) | low.is_nan()).select(low, x)
    return ((high < raised) | high.is_nan()).select(high, raised)


@primitive
@lanewise("biufc")
def isnan(x: Value) -> Value:
    """Whether `x`, or either part of it, is NaN."""
    if x.element.kind != "c":
        return x.is_nan()
    real, imag = x.halves()
    return real.is_nan() | imag.is_nan()


@primitive
@lanewise("biufc")
def isinf(x: Value) -> Value:
    """Whether `x`, or either part of it, is infinite."""
    if x.element.kind == "c":
        real, imag = x.halves()
        return abs(real).equals(math.inf) | abs(imag).equals(math.inf)
    return abs(x).equals(math.inf) if x.element.kind == "f" else constant(0, BOOL, x.width)


@primitive
@lanewise("biufc")
def isfinite(x: Value) -> Value:
    """Whether no part of `x` is infinite or NaN."""
    if x.element.kind not in "fc":
        return constant(1, BOOL, x.width)
    # x - x is zero or NaN. Testing that is cheaper than LLVM's integer classification.
    zero = x - x
    if x.element.kind == "c":
        real, imag = zero.halves()
        return ~(real.is_nan() | imag.is_nan())
    return ~zero.is_nan()


@primitive
@lanewise("biufc")
def real(x: Value) -> Value:
    """The real part."""
    return x.halves()[0] if x.element.kind == "c" else x


@primitive
@lanewise("biufc")
def imag(x: Value) -> Value:
    """The imaginary part."""
    return x.halves()[1] if x.element.kind == "c" else x.like(0)


@primitive
@lanewise("iufc")
def abs2(x: Value) -> Value:
    """The squared magnitude, which is real."""
    if x.element.kind != "c":
        return x * x
    real, imag = (x * x).halves()
    return real + imag


@primitive
@lanewise("f")
def complex_of(real: Value, imag: Value) -> Value:
    """The complex number with these float32 or float64 parts."""
    return join_halves(real, imag)


@primitive
@lanewise("iuf")
def sign(x: Value) -> Value:
    """-1, 0, 1 or NaN."""
    return (x > 0).select(x.like(1), (x < 0).select(x.like(-1), x.is_nan().select(x, 0)))


@primitive
@lanewise("iufc")
def square(x: Value) -> Value:
    """`x * x`."""
    return multiply(x, x)


@primitive
@lanewise("iufc")
def reciprocal(x: Value) -> Value:
    """`1 / x`. For integers, 0 unless `x` is 1 or -1."""
    if x.element.is_integer:
        return abs(x).equals(1).select(x, 0)
    return divide(x.like(1), x)


def _math(name: str, kinds: str = "f") -> Primitive:
    def emit(x: Value) -> Value:
        if x.element.kind != "f":
            return x
        return x.libm(name) if name in ("cbrt", "tanh") else x.call(name)

    emit.__name__ = name
    emit.__doc__ = f"NumPy's {name}."
    return primitive(lanewise(kinds)(emit))


floor, ceil = _math("floor", "biuf"), _math("ceil", "biuf")
rint, sqrt, cbrt = _math("rint"), _math("sqrt"), _math("cbrt")
exp, log, log2, log10, tanh = map(_math, ("exp", "log", "log2", "log10", "tanh"))
