"""Functions that are defined once, by simpler ones. `lanes`, CUDA and `verify` all expand these."""

from __future__ import annotations

import functools

from genlib.spec import types
from genlib.spec.expr import Expr, cast
from genlib.spec.parse import Scope, parse_value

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
}


@functools.lru_cache(maxsize=1024)
def expand(node: Expr) -> Expr:
    """What a compound function of its operands stands for, which may use other compounds."""
    code, cases = types.code(node.args[0].type), DEFINITIONS[node.op].items()
    text = next(text for codes, text in cases if code.startswith(tuple(codes.split(" "))))
    scope = Scope(dict(zip(PARAMETERS, node.args, strict=False)))
    return cast(parse_value(text, scope), node.type)
