"""Conversions between element types.

Each rounds once, to nearest even. Float to integer truncates, saturates and turns NaN into 0.
Integer to integer wraps. Complex to real drops the imaginary part.
"""

from __future__ import annotations

from typing import Any

from genlib.lanes._elements import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT64, Element
from genlib.lanes._half import narrow_to_half, widen_half
from genlib.lanes._numba import Primitive, primitive
from genlib.lanes._tracing import ELEMENT_OF
from genlib.lanes._values import Value, complex_of, constant
from genlib.spec.types import limits


def convert(x: Value | int, to: Element) -> Value:
    if isinstance(x, int):
        x = constant(x, INT64 if x < 1 << 63 else UINT64, 1)
    source = x.element
    if source == to:
        return Value(x.llvm, to)
    if source == FLOAT16:
        if to == BOOL:
            return (x.view(source.unsigned) & 0x7FFF).differs(0)
        return convert(widen_half(x), to)
    if source.kind == "c":
        return _from_complex(x, to)
    if to.kind == "c":
        real = convert(x, to.part)
        return complex_of(real, real.like(0))
    if to == BOOL:
        return x.differs(0)
    if to == FLOAT16:
        # An integer that float32 has to round is far beyond float16's range anyway.
        return narrow_to_half(_odd_float32(x) if source == FLOAT64 else convert(x, FLOAT32))
    if source.kind == "f":
        if to.kind == "f":
            return x.cast("fpext" if to.size > source.size else "fptrunc", to)
        return _saturate(x, to)
    if to.kind == "f":
        return x.cast("sitofp" if source.kind == "i" else "uitofp", to)
    if to.size < source.size:
        return x.cast("trunc", to)
    return x.cast("sext" if source.kind == "i" else "zext", to)


def _from_complex(x: Value, to: Element) -> Value:
    if to.kind == "c":
        return convert(x.view(x.element.part), to.part).view(to)
    real, imag = x.halves()
    return real.differs(0) | imag.differs(0) if to == BOOL else convert(real, to)


def _saturate(x: Value, to: Element) -> Value:
    # LLVM's saturating intrinsics would do this one lane at a time on x86.
    low, high = limits(to.name)
    x = x.at_least(low) if low == 0 else (~x.is_nan()).select(x, 0).at_least(low)
    if to.size < 4:
        return x.at_most(high).cast("fptosi", INT32).cast("trunc", to)
    instruction = "fptosi" if to.kind == "i" else "fptoui"
    if to.size < x.element.size:
        return x.at_most(high).cast(instruction, to)
    return (x < high + 1).select(x.cast(instruction, to), high)


def _odd_float32(x: Value) -> Value:
    nearest = x.cast("fptrunc", FLOAT32)
    rounded, exact = abs(nearest.cast("fpext", FLOAT64)), abs(x)
    toward_zero = nearest.view(INT32) - convert(rounded > exact, INT32)
    return (toward_zero | convert((rounded > exact) | (rounded < exact), INT32)).view(FLOAT32)


def _odd_float64(x: Value) -> Value:
    if not (x.element.is_integer and x.element.size == 8):
        return convert(x, FLOAT64)
    dropped = (1 << 11) - 1
    sticky = (x | (x & dropped) + dropped) & ~dropped
    return convert((abs(x).view(UINT64) < 1 << 53).select(x, sticky), FLOAT64)


@primitive
def round_to_odd(x: Value, to: Element) -> Value:
    """Convert real `x` to float32 or float64 so that rounding the result again is harmless.

    An inexact result has its lowest kept bit set, so it never looks like a tie or an exact
    value to a format of at most 22 (from float32) or 40 (from float64) significant bits.
    """
    wide = _odd_float64(x)
    return wide if to == FLOAT64 else _odd_float32(wide)


@primitive
def view(x: Value, element: Element) -> Value:
    """The bits of `x` as another type of the same size."""
    if x.element.size != element.size or BOOL in (x.element, element):
        raise TypeError(f"cannot view {x.element.name} as {element.name}")
    return x.view(element)


def unify(*operands: Any) -> list[Value]:
    """Give scalars the vectors' element type, and everything the same number of lanes."""
    vectors = [x for x in operands if isinstance(x, Value) and not x.scalar]
    elements = {x.element for x in vectors}
    if len(elements) != 1:
        names = " and ".join(sorted(element.name for element in elements)) or "scalars"
        raise TypeError(f"operands need one vector type, not {names}")
    width = max(x.width for x in vectors)
    return [convert(x, vectors[0].element).broadcast(width) for x in operands]


def _cast(kind: str, size: int) -> Primitive:
    element = Element(kind, size)

    def emit(x: Value | int) -> Value:
        if size == 3:
            raise TypeError(f"{element.name} can only be loaded and stored")
        return convert(x, element)

    emit.__name__ = element.name
    emit.__doc__ = f"Convert to {element.name}. As an argument, names that type."
    function = primitive(emit)
    ELEMENT_OF[function] = element
    return function


bool_ = _cast("b", 1)
int8, int16, int24, int32, int64 = (_cast("i", size) for size in (1, 2, 3, 4, 8))
uint8, uint16, uint24, uint32, uint64 = (_cast("u", size) for size in (1, 2, 3, 4, 8))
float16, float32, float64 = (_cast("f", size) for size in (2, 4, 8))
complex64, complex128 = (_cast("c", size) for size in (8, 16))
