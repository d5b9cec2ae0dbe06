"""The operators and functions that expressions may use. Each target implements them once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from genlib.spec import types

TypeRule = Callable[[str], str]


def _same(name: str) -> str:
    return name


def _boolean(name: str) -> str:
    return "bool"


def _double(name: str) -> str:
    return "complex128" if types.kind(name) == "c" else "float64"


def _inexact(name: str) -> str:
    return np.result_type(name, np.float16).name


def _single(name: str) -> str:
    return np.result_type(name, np.float32).name


def _quotient(name: str) -> str:
    return name if types.kind(name) in "fc" else "float64"


def _numeric(name: str) -> str:
    return "int8" if name == "bool" else name


@dataclass(frozen=True)
class Rule:
    """How an operation is typed: operands are promoted together, then `widen`ed."""

    arity: int
    kinds: str = "biufc"
    widen: TypeRule = _same
    result: TypeRule = _same
    # Operands that stay out of the promotion, by position.
    fixed: Mapping[int, str] = field(default_factory=dict)
    symbol: str = ""
    precedence: int = 100


def _infix(symbol: str, precedence: int, kinds: str, widen: TypeRule = _same) -> Rule:
    return Rule(2, kinds, widen, symbol=symbol, precedence=precedence)


def _comparison(symbol: str, kinds: str) -> Rule:
    return Rule(2, kinds, result=_boolean, symbol=symbol, precedence=1)


OPERATIONS: dict[str, Rule] = {
    "eq": _comparison("==", "biufc"),
    "ne": _comparison("!=", "biufc"),
    "lt": _comparison("<", "biuf"),
    "le": _comparison("<=", "biuf"),
    "gt": _comparison(">", "biuf"),
    "ge": _comparison(">=", "biuf"),
    "or": _infix("|", 2, "biu"),
    "xor": _infix("^", 3, "biu"),
    "and": _infix("&", 4, "biu"),
    "lshift": _infix("<<", 5, "iu", _numeric),
    "rshift": _infix(">>", 5, "iu", _numeric),
    "add": _infix("+", 6, "biufc"),
    "sub": _infix("-", 6, "iufc"),
    "mul": _infix("*", 7, "biufc"),
    "truediv": _infix("/", 7, "fc", _quotient),
    "floordiv": _infix("//", 7, "iuf", _numeric),
    "mod": _infix("%", 7, "iuf", _numeric),
    "neg": Rule(1, "iufc", symbol="-", precedence=8),
    "invert": Rule(1, "biu", symbol="~", precedence=8),
    "pow": _infix("**", 9, "iuf", _numeric),
    "abs": Rule(1, result=types.part),
    "abs2": Rule(1, "iufc", _numeric, types.part),
    "real": Rule(1, result=types.part),
    "imag": Rule(1, result=types.part),
    "complex_of": Rule(
        2,
        "f",
        _single,
        lambda name: f"complex{16 * types.size(name)}",
    ),
    "where": Rule(3, fixed={0: "bool"}),
    "clip": Rule(3, "biuf"),
    "sign": Rule(1, "iuf"),
    "square": Rule(1, "iufc", _numeric),
    "reciprocal": Rule(1, "iufc", _numeric),
    "floor": Rule(1, "biuf"),
    "ceil": Rule(1, "biuf"),
    **dict.fromkeys(("minimum", "maximum", "fmin", "fmax"), Rule(2, "biuf")),
    **dict.fromkeys(("isnan", "isinf", "isfinite"), Rule(1, result=_boolean)),
    **dict.fromkeys(
        ("rint", "sqrt", "cbrt", "exp", "log", "log2", "log10", "tanh"), Rule(1, "f", _inexact)
    ),
    "sum_error": Rule(2, "fc", _single),
    "difference": Rule(2, result=_double),
    "mantissa": Rule(1, widen=_double),
    "exponent": Rule(1, widen=_double, result=lambda name: "int64"),
    "ldexp": Rule(2, widen=_double, fixed={1: "int64"}),
}
# NumPy's name for each operator. A function that NumPy has goes by its own.
NUMPY_NAMES = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "and": "bitwise_and",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "neg": "negative",
    "invert": "invert",
    "pow": "power",
}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
FUNCTIONS = frozenset(name for name, rule in OPERATIONS.items() if not rule.symbol)
