"""Functions that are defined once, by simpler ones. `lanes`, CUDA and `verify` expand these."""

from __future__ import annotations

import functools
from dataclasses import replace

from genlib.spec import expr, maths, types
from genlib.spec.expr import Expr, cast
from genlib.spec.parse import Scope, parse_value
from genlib.spec.vocabulary import OPERATIONS

PARAMETERS = ("x", "y", "z")

# For each function, the first entry that lists a prefix of its first operand's code, such as
# "f8". Operands arrive in the types that the vocabulary gives them.
DEFINITIONS: dict[str, dict[str, str]] = {
    "square": {"": "x * x"},
    "abs2": {"c": "square(real(x)) + square(imag(x))", "": "x * x"},
    "reciprocal": {"i u": "where(abs(x) == 1, x, 0)", "": "1 / x"},
    "sign": {
        "u": "x != 0",
        "": "where(x > 0, 1, where(x < 0, -1, where(isnan(x), x, 0)))",
    },
    "clip": {
        "f": """
            raised = where((y > x) | isnan(y), y, x)
            where((z < raised) | isnan(z), z, raised)""",
        "": "minimum(maximum(x, y), z)",
    },
    "fmin": {"f": "minimum(where(isnan(x), y, x), where(isnan(y), x, y))", "": "minimum(x, y)"},
    "fmax": {"f": "maximum(where(isnan(x), y, x), where(isnan(y), x, y))", "": "maximum(x, y)"},
    "isinf": {"f": "abs(x) == inf", "c": "isinf(real(x)) | isinf(imag(x))", "": "isnan(x)"},
    # x - x is zero or NaN. Testing that is cheaper than LLVM's integer classification.
    "isfinite": {"f c": "~isnan(x - x)", "": "~isnan(x)"},
    "abs": {"c": "hypot(real(x), imag(x))"},
    "conj": {"c": "complex_of(real(x), -imag(x))", "": "x"},
    "trunc": {"f": "copysign(floor(abs(x)), x)", "": "x"},
    "round": {"f": "rint(x)", "": "x"},
    "signbit": {"": "view(x, bits) < 0"},
    "copysign": {"": "view(view(abs(x), bits) | view(y, bits) & -1 << SIGN, own)"},
    "nan_to_num": {
        "c": "complex_of(nan_to_num(real(x)), nan_to_num(imag(x)))",
        "f2": "where(isnan(x), 0, clip(x, -65504, 65504))",
        "f": "where(isnan(x), 0, clip(x, -LARGEST, LARGEST))",
        "": "x",
    },
    "isclose": {"": "(abs(x - y) <= 1e-8 + 1e-5 * abs(y)) & isfinite(y) | (x == y)"},
    "logical_and": {"": "x & y"},
    "logical_or": {"": "x | y"},
    "logical_xor": {"": "x ^ y"},
    "logical_not": {"": "~x"},
    # Sums of 2, 4 and 8 bits, and then of the bytes.
    "bitwise_count": {
        "": """
            word = unsigned(abs(x))
            twos = word - (word >> 1 & BYTES * 0x55)
            fours = (twos & BYTES * 0x33) + (twos >> 2 & BYTES * 0x33)
            (fours + (fours >> 4) & BYTES * 0x0F) * BYTES >> SIGN - 7"""
    },
    # Knuth's two-sum.
    "sum_error": {
        "": """
            share = x + y - x
            (x - (x + y - share)) + (y - share)"""
    },
    "difference": {
        "i8 u8": """
            distance = float64(where(x < y, uint64(y) - uint64(x), uint64(x) - uint64(y)))
            where(x < y, -distance, distance)""",
        "c": "complex128(x) - complex128(y)",
        "": "float64(x) - float64(y)",
    },
    # Clamped so that the power of two which undoes it is a normal number.
    "exponent": {
        "c": "exponent(where(abs(real(x)) > abs(imag(x)), real(x), imag(x)))",
        "": """
            normal = where(abs(x) > 2.0**-1022, abs(x), 2.0**-1022)
            bounded = where(normal < 2.0**1022, normal, 2.0**1022)
            int64(view(bounded, uint64) >> 52) - 1023""",
    },
    "mantissa": {
        "c": """
            factor = view(1023 - exponent(x) << 52, float64)
            complex_of(real(x) * factor, imag(x) * factor)""",
        "": "x * view(1023 - exponent(x) << 52, float64)",
    },
    # Three normal factors span the whole range. The smallest goes first, to round only once.
    "ldexp": {
        "c": "complex_of(ldexp(real(x), y), ldexp(imag(x), y))",
        "": """
            first = clip(y, -969, 1023)
            second = clip(y - first, -969, 1023)
            third = clip(y - first - second, -969, 1023)
            small = x * view(third + 1023 << 52, float64)
            small * view(second + 1023 << 52, float64) * view(first + 1023 << 52, float64)""",
    },
    **maths.DEFINITIONS,
}


def definition(op: str, name: str) -> str | None:
    """The text that defines an operation on a type, unless it is a primitive there."""
    code, cases = types.code(name), DEFINITIONS.get(op, {}).items()
    return next((text for codes, text in cases if code.startswith(tuple(codes.split(" ")))), None)


def is_compound(node: Expr) -> bool:
    return node.op in DEFINITIONS and definition(node.op, node.args[0].type) is not None


@functools.cache
def expand(op: str, name: str) -> Expr:
    """A compound function of its `PARAMETERS`, whose first has this type. It may use others."""
    rule = OPERATIONS[op]
    given = [expr.name(x, rule.fixed.get(n, name)) for n, x in enumerate(PARAMETERS[: rule.arity])]
    scope = replace(_scope_for(name), functions=OPERATIONS)
    value = parse_value(definition(op, name) or "", scope.including({x.detail: x for x in given}))
    return cast(value, expr.apply(op, *given).type)


def _scope_for(name: str) -> Scope:
    if name in ("float32", "float64"):
        return maths.scope_for(name).including({"LARGEST": expr.literal(types.limits(name)[1])})
    width = 8 * types.size(name)
    numbers = {"SIGN": width - 1, "BYTES": 2**width // 255}
    aliases = {"own": name, "bits": f"int{width}", "unsigned": f"uint{width}"}
    return Scope({word: expr.literal(x) for word, x in numbers.items()}, aliases)
