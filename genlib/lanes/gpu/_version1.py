"""What packages of format version 1 call. Later ones have `spec.compounds` expanded in place."""

from __future__ import annotations

import importlib
import math
from typing import Any

from numpy import complex128, float32, float64, int64, uint64

from genlib.lanes.gpu._operations import isnan, maximum, minimum
from genlib.lanes.gpu._target import Function, device

_BIAS = 1023


@device
def isinf(x: Any) -> Any:
    return math.isinf(x.real) or math.isinf(x.imag)


@device
def isfinite(x: Any) -> Any:
    return not isnan(x - x)


@device
def fmin(a: Any, b: Any) -> Any:
    return b if a != a else a if b != b else minimum(a, b)


@device
def fmax(a: Any, b: Any) -> Any:
    return b if a != a else a if b != b else maximum(a, b)


@device
def clip(x: Any, low: Any, high: Any) -> Any:
    raised = low if low > x or low != low else x
    return high if high < raised or high != high else raised


@device
def sign(x: Any) -> Any:
    return x if x != x else float32(x > 0) - float32(x < 0)


@device
def sum_error(a: Any, b: Any) -> Any:
    total = a + b
    from_b = total - a
    return (a - (total - from_b)) + (b - from_b)


@device
def exponent(x: Any) -> Any:
    """Of a float64, clamped so that the power of two which undoes it is a normal number."""
    bounded = abs(x) if abs(x) > 2.0**-1022 else 2.0**-1022
    return (float64(min(bounded, 2.0**1022)).view(int64) >> 52) - _BIAS


@device
def ldexp(x: Any, power: Any) -> Any:
    # Three normal factors span the whole range. The smallest goes first, to round only once.
    first = min(max(power, -969), _BIAS)
    second = min(max(power - first, -969), _BIAS)
    third = min(max(power - first - second, -969), _BIAS)
    return x * _two_to(third) * _two_to(second) * _two_to(first)


@device
def ldexp_complex(x: Any, power: Any) -> Any:
    return complex128(complex(ldexp(x.real, power), ldexp(x.imag, power)))


@device
def _two_to(power: Any) -> Any:
    return int64(power + _BIAS << 52).view(float64)


@device
def difference(a: Any, b: Any) -> Any:
    """`a - b` of 64-bit integers as float64, without wrapping or rounding them first."""
    return -float64(uint64(int64(b) - int64(a))) if a < b else float64(uint64(int64(a) - int64(b)))


def released_parts(module: str, value_of: Function) -> Function:
    """The `__getattr__` of a built-in format's module, which had `sum_step` and its kin."""

    def released_part(name: str) -> Function:
        (folder, _, dtype), (owner, _, role) = module.rpartition("."), name.rpartition("_")
        found = {}
        if owner in ("sum", "mean", "min", "max"):
            parts = importlib.import_module(f"{folder}._reductions").PARTS
            if (dtype, owner) in parts.states:
                identity, merge, step, found["save"], found["restore"] = parts.states[dtype, owner]
                found["identity"] = device(lambda: identity(()))
                found["merge"] = device(lambda a, b: merge(a, b, ()))
                found["step"] = device(lambda acc, bits: step(acc, value_of(bits), ()))
            if (dtype, owner) in parts.finishes:
                finish, _ = parts.finishes[dtype, owner]
                found["finish"] = device(lambda acc, count: finish(acc, count, 0.0, ())[0])
        if role not in found:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return found[role]

    return released_part
