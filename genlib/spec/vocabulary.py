"""The operators and functions that expressions may use, and the one place that types them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from genlib.spec import types

TypeRule = Callable[[str], str]
# An operand's type: a value type's name; or a Python number's class, which is weak as in NumPy 2.
Kind = str | type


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


def _special(name: str) -> str:
    """As SciPy's ufuncs, which compute in float64 unless given float32."""
    return name if name == "float32" else _double(name)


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
    ufunc: str = ""  # NumPy's name for an operator. A function that NumPy has goes by its own.


def _infix(symbol: str, ufunc: str, precedence: int, kinds: str, widen: TypeRule = _same) -> Rule:
    return Rule(2, kinds, widen, symbol=symbol, precedence=precedence, ufunc=ufunc)


def _comparison(symbol: str, ufunc: str, kinds: str) -> Rule:
    return Rule(2, kinds, result=_boolean, symbol=symbol, precedence=1, ufunc=ufunc)


OPERATIONS: dict[str, Rule] = {
    "eq": _comparison("==", "equal", "biufc"),
    "ne": _comparison("!=", "not_equal", "biufc"),
    "lt": _comparison("<", "less", "biuf"),
    "le": _comparison("<=", "less_equal", "biuf"),
    "gt": _comparison(">", "greater", "biuf"),
    "ge": _comparison(">=", "greater_equal", "biuf"),
    "or": _infix("|", "bitwise_or", 2, "biu"),
    "xor": _infix("^", "bitwise_xor", 3, "biu"),
    "and": _infix("&", "bitwise_and", 4, "biu"),
    "lshift": _infix("<<", "left_shift", 5, "iu", _numeric),
    "rshift": _infix(">>", "right_shift", 5, "iu", _numeric),
    "add": _infix("+", "add", 6, "biufc"),
    "sub": _infix("-", "subtract", 6, "iufc"),
    "mul": _infix("*", "multiply", 7, "biufc"),
    "truediv": _infix("/", "divide", 7, "fc", _quotient),
    "floordiv": _infix("//", "floor_divide", 7, "iuf", _numeric),
    "mod": _infix("%", "remainder", 7, "iuf", _numeric),
    "neg": Rule(1, "iufc", symbol="-", precedence=8, ufunc="negative"),
    "invert": Rule(1, "biu", symbol="~", precedence=8, ufunc="invert"),
    "pow": _infix("**", "power", 9, "iuf", _numeric),
    "abs": Rule(1, result=types.part),
    "abs2": Rule(1, "iufc", _numeric, types.part),
    "real": Rule(1, result=types.part),
    "imag": Rule(1, result=types.part),
    "complex_of": Rule(2, "f", _single, lambda name: f"complex{16 * types.size(name)}"),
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
# Declarations cannot use these for names of their own. They may shadow any that follow.
RESERVED = frozenset(name for name, rule in OPERATIONS.items() if not rule.symbol)
_ONE_ARGUMENT = "exp2 expm1 log1p sin cos tan arcsin arccos arctan sinh cosh"
# The functions that take a polynomial.
ELEMENTARY = frozenset(
    f"{_ONE_ARGUMENT} exp log log2 log10 tanh cbrt pow arctan2 logaddexp erf expit".split()
)
_HELPERS = {
    1: """expm1_near expm1_within normal_power normal_offset unusual_power unusual_offset log_power
        log_offset log1p_near leading arc sin_far cos_far tan_far c_sin c_cos c_tan""",
    2: "scaled scaled_far exp_times magnitude_power less_quarters sin_near arctan_of",
    3: "muladd unusual_result",
}
OPERATIONS |= {
    **dict.fromkeys((*_ONE_ARGUMENT.split(), "deg2rad", "rad2deg"), Rule(1, "f", _inexact)),
    **dict.fromkeys(("erf", "expit"), Rule(1, "f", _special)),
    **dict.fromkeys(("hypot", "arctan2", "logaddexp", "copysign"), Rule(2, "f", _inexact)),
    **dict.fromkeys(("logical_and", "logical_or", "logical_xor"), Rule(2, "b", _boolean)),
    "logical_not": Rule(1, "b", _boolean),
    "trunc": Rule(1, "biuf"),
    "round": Rule(1, "iuf", lambda name: "float16" if name == "bool" else name),
    "signbit": Rule(1, "f", _inexact, _boolean),
    "nan_to_num": Rule(1),
    "isclose": Rule(2, "fc", _quotient, _boolean),
    "bitwise_count": Rule(1, "iu", _numeric, lambda name: "uint8"),
    "conj": Rule(1, "iufc", _numeric),
    # Only the definitions of other functions use these.
    **{f"_{x}": Rule(arity, "f") for arity, names in _HELPERS.items() for x in names.split()},
    "_is_unusual": Rule(1, "f", result=_boolean),
    "_rarely": Rule(3, fixed={0: "bool"}),
}
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
SHORT_POWERS = (-2, 1, 3, 4)
OPERATORS = {name: rule for name, rule in OPERATIONS.items() if rule.symbol}
FUNCTIONS = frozenset(name for name in OPERATIONS.keys() - OPERATORS if name[0] != "_")


class UndefinedError(Exception):
    """An operation is not defined for the type in `args`."""


def is_multiplied_out(name: str, exponent: Any) -> bool:
    """Each product rounds, so float64 can afford only three. Narrower floats can go through it."""
    if name == "float64":
        return exponent in SHORT_POWERS
    return bool(exponent != 0 and abs(exponent) <= 32 and exponent % 1 == 0)


def promote(kinds: Sequence[Kind]) -> str:
    return np.result_type(*(kind if isinstance(kind, str) else kind(0) for kind in kinds)).name


def signature(op: str, kinds: Sequence[Kind]) -> tuple[list[str], str]:
    """The type that each operand is cast to, and that of the result."""
    rule = OPERATIONS[op]
    if rule.widen is _inexact and all(isinstance(kind, str) for kind in kinds):
        kinds = [_inexact(str(kind)) for kind in kinds]  # so int8 with uint8 is float16
    common = rule.widen(promote([kind for n, kind in enumerate(kinds) if n not in rule.fixed]))
    if types.kind(common) not in rule.kinds:
        raise UndefinedError(common)
    if op in COMPARISONS and common == "float64" and all(x in types.INTEGERS for x in kinds):
        return ["uint64" if x == "uint64" else "int64" for x in kinds], "bool"  # compared exactly
    return [rule.fixed.get(n, common) for n in range(rule.arity)], rule.result(common)
