"""Arithmetic on the single numbers of a loop: its counters, addresses and flags.

Integers are computed in int64, and floats in float64 unless all are float32. Python's own numbers
stay Python's, so that what is known while compiling leaves nothing behind.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from genlib.lanes._elements import BOOL, FLOAT32, FLOAT64, INT64, UINT64, Element
from genlib.lanes._tracing import Traced
from genlib.lanes._values import I64, Value, builder, sole_lane

_RELATIONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_BITWISE = {"and_": "and_", "or_": "or_", "xor": "xor"}
_INTEGER = {"add": "add nsw", "sub": "sub nsw", "mul": "mul nsw", "lshift": "shl", "rshift": "ashr"}
_FLOATING = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


def is_number(x: Any) -> bool:
    return x.value.scalar if isinstance(x, Traced) else isinstance(x, int | float)


def element_of(x: Any) -> Element:
    return x.element if isinstance(x, Traced) else {bool: BOOL, float: FLOAT64}.get(type(x), INT64)


def common(*numbers: Any) -> Element:
    """The type that holds them all."""
    elements = {*map(element_of, numbers)}
    if len(elements) == 1:
        return elements.pop()
    if UINT64 in elements:
        raise TypeError("a uint64 must be converted before it meets another type")
    return FLOAT64 if any(x.kind == "f" for x in elements) else INT64


def wrapped(raw: ir.Value, element: Element) -> Traced:
    return Traced(Value(builder().bitcast(raw, element.vector(1)), element, scalar=True))


def raw_as(x: Any, to: Element) -> ir.Value:
    """As a plain LLVM number, of its own type or a wider one. LLVM analyses no loop of vectors."""
    kind = to.vector(1).element
    if not isinstance(x, Traced):
        return kind(float(x) if to.kind == "f" else int(x))
    raw, build, source = sole_lane(x.value), builder(), x.element.kind
    if x.element == to:
        return raw
    if to.kind == "f":
        return {"f": build.fpext, "i": build.sitofp}.get(source, build.uitofp)(raw, kind)
    return {"f": build.fptosi, "i": build.sext}.get(source, build.zext)(raw, kind)


def truth(x: Any) -> ir.Value:
    if not is_number(x):
        raise TypeError("a loop cannot branch on a vector; use where, any_true or all_true")
    return raw_as(x if x.element == BOOL else apply(operator.ne, x, 0), BOOL)


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    """An operator, or `abs`, `int`, `min` or `max`. Those of vectors and tuples are their own."""
    if function is operator.invert and type(operands[0]) is bool:
        return not operands[0]
    if not (all(map(is_number, operands)) and any(isinstance(x, Traced) for x in operands)):
        return function(*operands)
    name, (a, *others) = function.__name__, operands
    if name in ("min", "max"):
        for b in others:
            a = _select(apply(operator.lt if name == "min" else operator.gt, b, a), b, a)
        return a
    return _binary(name, *operands) if others else _unary(name, a)


def _select(holds: Any, a: Any, b: Any) -> Any:
    if not isinstance(holds, Traced):
        return a if holds else b
    to = common(a, b)
    return wrapped(builder().select(truth(holds), raw_as(a, to), raw_as(b, to)), to)


def _unary(name: str, x: Traced) -> Traced:
    build, is_float = builder(), x.element.kind == "f"
    match name:
        case "not_":
            return wrapped(build.not_(truth(x)), BOOL)
        case "int":
            return wrapped(raw_as(x, INT64), INT64)
        case "invert":
            return _binary("xor", x, True if x.element == BOOL else -1)
        case "neg":
            return (
                _binary("sub", 0, x)
                if not is_float
                else wrapped(build.fneg(sole_lane(x.value)), x.element)
            )
        case "abs" if is_float:
            return Traced(Value(abs(x.value).llvm, x.element, scalar=True))
        case "abs":
            return _select(_binary("lt", x, 0), _unary("neg", x), x)
    raise TypeError(f"{name} is not defined for a number")


def _binary(name: str, a: Any, b: Any) -> Traced:
    build, to = builder(), common(a, b)
    if to != FLOAT32 and not (to == BOOL and name in _BITWISE):
        to = common(a, b, 0.0 if name == "truediv" else 0)
    x, y = raw_as(a, to), raw_as(b, to)
    if relation := _RELATIONS.get(name):
        floats = build.fcmp_unordered if name == "ne" else build.fcmp_ordered
        return wrapped((floats if to.kind == "f" else build.icmp_signed)(relation, x, y), BOOL)
    if to == INT64 and name in ("floordiv", "mod"):
        return wrapped(_divmod(x, y)[name == "mod"], to)
    instructions = _FLOATING if to.kind == "f" else _INTEGER | _BITWISE
    if name not in instructions:
        raise TypeError(f"{name} is not defined for a {to.name} number")
    instruction, *flags = instructions[name].split()
    return wrapped(getattr(build, instruction)(x, y, flags=flags), to)


def _divmod(a: ir.Value, b: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Rounded down. A divisor that would trap gives what NumPy does."""
    build, zero, one = builder(), I64(0), I64(1)
    if isinstance(b, ir.Constant) and b.constant > 0 and b.constant.bit_count() == 1:
        return build.ashr(a, I64(b.constant.bit_length() - 1)), build.and_(a, I64(b.constant - 1))
    would_trap = build.icmp_unsigned("<=", build.add(b, one), one)
    a, b = build.select(would_trap, build.mul(a, b), a), build.select(would_trap, one, b)
    quotient, rest = build.sdiv(a, b), build.srem(a, b)
    is_opposed = build.icmp_signed("<", build.xor(rest, b), zero)
    overshot = build.and_(is_opposed, build.icmp_signed("!=", rest, zero))
    return (
        build.select(overshot, build.sub(quotient, one), quotient),
        build.select(overshot, build.add(rest, b), rest),
    )
