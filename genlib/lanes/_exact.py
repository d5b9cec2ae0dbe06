"""Building blocks for sums, products and variances that neither cancel nor overflow."""

from __future__ import annotations

from genlib.lanes._casts import convert
from genlib.lanes._elements import FLOAT64, INT64, UINT64, Element
from genlib.lanes._numba import primitive
from genlib.lanes._operators import lanewise
from genlib.lanes._values import Value, complex_of

_BIAS = 1023
_FRACTION_BITS = 52


@primitive
@lanewise("fc")
def sum_error(a: Value, b: Value) -> Value:
    """What rounding took from `a + b`, exactly (Knuth's two-sum). Not finite if the sum is not."""
    total = a + b
    from_b = total - a
    return (a - (total - from_b)) + (b - from_b)


@primitive
@lanewise("biufc")
def difference(a: Value, b: Value) -> Value:
    """`a - b` as float64 or complex128, without wrapping or rounding the operands first."""
    if a.element.is_integer and a.element.size == 8:
        below = a < b
        distance = convert(below.select(b - a, a - b).view(UINT64), FLOAT64)
        return below.select(-distance, distance)
    wide = Element("c", 16) if a.element.kind == "c" else FLOAT64
    return convert(a, wide) - convert(b, wide)


def _require_double(x: Value) -> None:
    if x.element.part != FLOAT64:
        raise TypeError(f"expected float64 or complex128, not {x.element.name}")


def _exponent(x: Value) -> Value:
    _require_double(x)
    if x.element.kind == "c":
        real, imag = x.halves()
        x = abs(real).at_least(abs(imag))
    # Clamped so that the power of two which undoes it is a normal number.
    bounded = abs(x).at_least(2.0**-1022).at_most(2.0**1022)
    return (bounded.view(UINT64) >> _FRACTION_BITS).view(INT64) - _BIAS


def _scale(x: Value, power: Value) -> Value:
    factor = ((power + _BIAS) << _FRACTION_BITS).view(FLOAT64)
    return x * (complex_of(factor, factor) if x.element.kind == "c" else factor)


@primitive
def exponent(x: Value) -> Value:
    """The int64 `e` for which `x == mantissa(x) * 2**e`."""
    return _exponent(x)


@primitive
def mantissa(x: Value) -> Value:
    """`x` scaled by a power of two into [2**-52, 4), unless it is zero, infinite or NaN."""
    return _scale(x, -_exponent(x))


@primitive
def ldexp(x: Value, power: Value) -> Value:
    """`x * 2**power`, for any int64 `power`."""
    _require_double(x)
    width = max(x.width, power.width)
    x, power = x.broadcast(width), convert(power, INT64).broadcast(width)
    # Three normal factors span the whole range. The smallest goes first, to round only once.
    factors = []
    for _ in range(3):
        factors.append(power.at_least(-969).at_most(_BIAS))
        power = power - factors[-1]
    for factor in reversed(factors):
        x = _scale(x, factor)
    return x
