"""Python's operators on vectors, with NumPy's meaning for each element type."""

from __future__ import annotations

import operator
from typing import Any

from genlib.lanes._casts import convert, unify
from genlib.lanes._elements import FLOAT16, FLOAT32, FLOAT64
from genlib.lanes._numba import Primitive, overload_operator
from genlib.lanes._values import Value, complex_of
from genlib.spec.vocabulary import OPERATIONS, OPERATORS


def lanewise(op: str, emit: Primitive) -> Primitive:
    """Give an emitter equally typed vectors, of the kinds that the vocabulary allows `op`.

    float16 is computed in float32 and rounded back, as NumPy does.
    """

    def checked(*operands: Any) -> Any:
        vectors = unify(*operands)
        element = vectors[0].element
        if element.kind not in OPERATIONS[op].kinds:
            raise TypeError(f"{op} is not defined for {element.name}")
        if element != FLOAT16:
            return emit(*vectors)
        result = emit(*(convert(x, FLOAT32) for x in vectors))
        return convert(result, FLOAT16) if result.element == FLOAT32 else result

    checked.__name__, checked.__doc__ = op, emit.__doc__
    return checked


def _multiply(a: Value, b: Value) -> Value:
    if a.element.kind != "c":
        return a & b if a.element.kind == "b" else a * b
    (a_real, a_imag), (b_real, b_imag) = a.halves(), b.halves()
    return complex_of(a_real * b_real - a_imag * b_imag, a_real * b_imag + a_imag * b_real)


def _divide(a: Value, b: Value) -> Value:
    if a.element.kind == "f":
        return a / b
    # Smith's method: dividing through by the larger part keeps |b|**2 from overflowing.
    (a_real, a_imag), (b_real, b_imag) = a.halves(), b.halves()
    flat = abs(b_real) >= abs(b_imag)
    large, small = flat.select(b_real, b_imag), flat.select(b_imag, b_real)
    by_zero = flat & large.equals(0)
    ratio = (~by_zero).select(small / large, 0)
    scale = (~by_zero).select(large + small * ratio, 0)
    real = flat.select(a_real + a_imag * ratio, a_real * ratio + a_imag)
    imag = flat.select(a_imag - a_real * ratio, a_imag * ratio - a_real)
    return complex_of(real / scale, imag / scale)


def _divmod(a: Value, b: Value) -> tuple[Value, Value]:
    """Python's rounding toward minus infinity. Integers give 0 for a zero divisor, as in NumPy."""
    if a.element.kind == "f":
        return _divmod_floats(a, b)
    # The instruction traps on these divisors, even in a lane of padding.
    by_zero = b.equals(0)
    by_minus_one = b.equals(-1) if a.element.kind == "i" else by_zero
    divisor = (~(by_zero | by_minus_one)).select(b, 1)
    quotient = _truncated_quotient(a, divisor)
    remainder = a - quotient * divisor
    overshot = remainder.differs(0) & ((remainder < 0) ^ (b < 0))
    quotient = by_minus_one.select(-a, overshot.select(quotient - 1, quotient))
    return (~by_zero).select(quotient, 0), overshot.select(remainder + b, remainder)


def _truncated_quotient(a: Value, b: Value) -> Value:
    if a.element.size == 8:
        return a / b
    # CPUs have no vector integer division, but a float twice as wide truncates to the same.
    wide = FLOAT64 if a.element.size == 4 else FLOAT32
    return convert(convert(a, wide) / convert(b, wide), a.element)


def _divmod_floats(a: Value, b: Value) -> tuple[Value, Value]:
    zero, remainder = a.like(0), a % b
    overshot = remainder.differs(0) & ((remainder < 0) ^ (b < 0))
    quotient = (a - remainder) / b
    quotient = overshot.select(quotient - 1, quotient)
    whole = quotient.call("floor")
    whole = (quotient - whole > 0.5).select(whole + 1, whole)
    whole = quotient.equals(0).select(zero.call("copysign", a / b), whole)
    remainder = overshot.select(remainder + b, remainder)
    remainder = remainder.equals(0).select(zero.call("copysign", b), remainder)
    return b.equals(0).select(a / b, whole), remainder


def integer_power(base: Value, exponent: Value) -> Value:
    """A negative integer exponent gives the true value truncated: 0, unless the base is 1 or -1."""
    vanishes = (exponent < 0) & abs(base).differs(1)
    result = base.like(1)
    for bit in range(base.element.bits):
        result = (exponent >> bit & 1).differs(0).select(result * base, result)
        base = base * base
    return (~vanishes).select(result, 0)


def _shift_left(a: Value, b: Value) -> Value:
    return (b.view(b.element.unsigned) < a.element.bits).select(a << b, 0)


def _shift_right(a: Value, b: Value) -> Value:
    emptied = a >> a.element.bits - 1 if a.element.kind == "i" else 0
    return (b.view(b.element.unsigned) < a.element.bits).select(a >> b, emptied)


def _equal(a: Value, b: Value) -> Value:
    if a.element.kind != "c":
        return a.equals(b)
    (a_real, a_imag), (b_real, b_imag) = a.halves(), b.halves()
    return a_real.equals(b_real) & a_imag.equals(b_imag)


# Any other operator is the one instruction that `Value` gives it.
_EMITTERS: dict[str, Primitive] = {
    "add": lambda a, b: a | b if a.element.kind == "b" else a + b,
    "mul": _multiply,
    "truediv": _divide,
    "floordiv": lambda a, b: _divmod(a, b)[0],
    "mod": lambda a, b: _divmod(a, b)[1],
    "lshift": _shift_left,
    "rshift": _shift_right,
    "eq": _equal,
    "ne": lambda a, b: ~_equal(a, b),
}


def overload(op: str, emit: Primitive) -> None:
    for spelling in filter(vars(operator).get, (f"__{op}__", f"__i{op}__")):
        overload_operator(getattr(operator, spelling), emit, OPERATORS[op].arity)


for _op in OPERATORS.keys() - {"pow"}:  # which `_compounds` defines, with `abs`
    overload(_op, lanewise(_op, _EMITTERS.get(_op) or getattr(operator, f"__{_op}__")))
