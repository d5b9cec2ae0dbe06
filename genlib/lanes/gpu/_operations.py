"""The operations that take more than one operator. Callers cast each result to its exact type."""

from __future__ import annotations

import math
from typing import Any

from numpy import float32, int64, uint64

from genlib.lanes.gpu._target import device, floor, fmod

_ZERO, _ONE = float32(0), float32(1)  # which leave a float of either width as it is


@device
def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen if mask else otherwise


@device
def isnan(x: Any) -> Any:
    return x != x


@device
def minimum(a: Any, b: Any) -> Any:
    """Of floats. NaN wins, and -0.0 is below 0.0."""
    return a if a < b or a != a or (a == b and math.copysign(_ONE, a) < _ZERO) else b


@device
def maximum(a: Any, b: Any) -> Any:
    return a if a > b or a != a or (a == b and math.copysign(_ONE, a) > _ZERO) else b


@device
def shift_left(a: Any, b: Any) -> Any:
    return uint64(a) << uint64(b) if uint64(b) < uint64(64) else uint64(0)


@device
def shift_right_signed(a: Any, b: Any) -> Any:
    return int64(a) >> int64(min(uint64(b), uint64(63)))


@device
def shift_right_unsigned(a: Any, b: Any) -> Any:
    return uint64(a) >> uint64(b) if uint64(b) < uint64(64) else uint64(0)


@device
def divmod_signed(a: Any, b: Any) -> Any:
    """Zeros for a zero divisor, as in NumPy."""
    if b == 0 or b == -1:
        return int64(a) * int64(b), int64(0)
    return int64(a) // int64(b), int64(a) % int64(b)


@device
def divmod_unsigned(a: Any, b: Any) -> Any:
    if not b:
        return uint64(0), uint64(0)
    return uint64(a) // uint64(b), uint64(a) % uint64(b)


@device
def divmod_floats(a: Any, b: Any) -> Any:
    remainder = fmod(a, b)
    if b == _ZERO:
        return a / b, remainder
    quotient = (a - remainder) / b
    if remainder != _ZERO and (remainder < _ZERO) != (b < _ZERO):
        quotient, remainder = quotient - _ONE, remainder + b
    whole = floor(quotient)
    if quotient - whole > float32(0.5):
        whole += _ONE
    return (
        whole if quotient != _ZERO else math.copysign(_ZERO, a / b),
        remainder if remainder != _ZERO else math.copysign(_ZERO, b),
    )


@device
def power_integers(base: Any, exponent: Any) -> Any:
    """A negative exponent gives the true value truncated: 0, unless the base is 1 or -1."""
    if exponent < 0 and abs(int64(base)) != 1:
        return uint64(0)
    result, factor, left = uint64(1), uint64(base), uint64(exponent)
    while left:
        if left & uint64(1):
            result *= factor
        factor, left = factor * factor, left >> uint64(1)
    return result


@device
def multiply(a: Any, b: Any) -> Any:
    """Of complex numbers, with no rescue of infinities."""
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@device
def divide(a: Any, b: Any) -> Any:
    """Of complex numbers, by Smith's method."""
    if abs(b.real) >= abs(b.imag):
        if b.real == _ZERO:
            return complex(a.real / _ZERO, a.imag / _ZERO)
        ratio = b.imag / b.real
        scale = b.real + b.imag * ratio
        return complex((a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale)
    ratio = b.real / b.imag
    scale = b.imag + b.real * ratio
    return complex((a.real * ratio + a.imag) / scale, (a.imag * ratio - a.real) / scale)
