"""The elementary functions of float32 and float64, each defined once in the vocabulary.

Each reduces its argument, evaluates a polynomial and rebuilds the result. `_muladd` is fused where
the CPU can, and nothing relies on that: a product that must be exact has short factors.
`_rarely(mask, f(...), usual)` is a `where` that calls `f` only if some lane needs it.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from genlib.spec import expr
from genlib.spec.coefficients import POLYNOMIALS, SPLITS
from genlib.spec.expr import Expr
from genlib.spec.parse import Scope

Family = dict[str, str | dict[str, str]]

_EXPONENTIALS: Family = {
    # Adding ROUNDER leaves the nearest integer in the low bits. `y` is such a sum.
    "_scaled": """
        shifted = view(view(x, bits) + (view(y, bits) << FRACTION), own)
        _rarely(~(abs(y - ROUNDER) < BIAS - 2), _scaled_far(x, y - ROUNDER), shifted)""",
    "_scaled_far": """
        half = y * 0.5 + ROUNDER
        first = view(view(half, bits) + BIAS << FRACTION, own)
        second = view(view(y - (half - ROUNDER) + ROUNDER, bits) + BIAS << FRACTION, own)
        where(y > BIAS + 2, inf, where(y < -BIAS - FRACTION - 3, 0, x * first * second))""",
    "_expm1_near": "_muladd(x * x, exp_series(x), x)",
    # exp(x) * 2**y.
    "_exp_times": """
        marked = _muladd(x, LOG2_E, ROUNDER)
        steps = marked - ROUNDER
        rest = _muladd(steps, -LN2_1, _muladd(steps, -LN2_0, x))
        _scaled(_expm1_near(rest) + 1, marked + y)""",
    # For an `x` whose exponential is a normal number.
    "_expm1_within": """
        marked = _muladd(x, LOG2_E, ROUNDER)
        steps = marked - ROUNDER
        rest = _muladd(steps, -LN2_1, _muladd(steps, -LN2_0, x))
        scale = view(view(marked, bits) + BIAS << FRACTION, own)
        _muladd(scale, _expm1_near(rest), scale - 1)""",
    "exp": "_exp_times(x, -0.0)",
    "exp2": """
        marked = x + ROUNDER
        _scaled(_expm1_near((x - (marked - ROUNDER)) * LN2) + 1, marked)""",
    "expm1": "_rarely(x > 80, exp(x), copysign(_expm1_within(where(x < -40, -40, x)), x))",
    "sinh": """
        grown = _expm1_within(abs(x))
        near = (grown + grown / (grown + 1)) / 2
        copysign(_rarely(abs(x) > 80, _exp_times(abs(x), -1), near), x)""",
    "cosh": """
        half = _exp_times(abs(x), -1)
        half + 0.25 / half""",
    "tanh": """
        grown = _expm1_within(2 * where(abs(x) > 20, 20, abs(x)))
        copysign(grown / (grown + 2), x)""",
    "expit": """
        small = exp(-abs(x))
        where(x < 0, small, 1) / (1 + small)""",
    # The logarithm may cancel `larger`, so its exact part is added first.
    "logaddexp": """
        larger = where(x > y, x, y)
        smaller = where(x > y, y, x)
        share = exp(where(x == y, 0, smaller - larger))
        lost = (share * sum_error(smaller, -larger) + sum_error(1, share)) / (share + 1)
        power = _normal_power(share + 1)
        offset = _normal_offset(share + 1)
        ratio = offset / (offset + 2)
        z = ratio * ratio
        small = _muladd(power, LN2_1, where(isnan(lost), 0, lost))
        rest = _muladd(ratio, _muladd(z, log_series(z), -offset), small)
        where(isnan(share), share, larger + _muladd(power, LN2_0, offset) + rest)""",
    "erf": """
        size = where(abs(x) > 6, 6, abs(x))
        near = _muladd(size, erf_series(size * size), size)
        far = 1 - exp(-(size * size)) * erfc_series((size - 2) / (size + 2))
        copysign(where(size < 1, near, far), x)""",
}

_LOGARITHMS: Family = {
    # x = (1 + offset) * 2**power, with 1 + offset within a factor of sqrt(2) from 1. The offset is
    # always finite, so a power that is infinite or NaN gives the special results by itself.
    "_is_unusual": "view(x, unsigned) - (1 << FRACTION) >= 2 * BIAS << FRACTION",
    "_normal_power": "own(int32(view(x, bits) - ROOT_HALF >> FRACTION))",
    "_normal_offset": """
        fraction = view(x, bits) - ROOT_HALF & (1 << FRACTION) - 1
        view(fraction + ROOT_HALF, own) - 1""",
    "_unusual_power": """
        special = where(x == 0, -inf, where(x > 0, x, nan))
        where((x > 0) & (x < 1), _normal_power(x * 2.0**64) - 64, special)""",
    "_unusual_offset": "_normal_offset(x * 2.0**64)",
    "_log_power": "_rarely(_is_unusual(x), _unusual_power(x), _normal_power(x))",
    "_log_offset": "_rarely(_is_unusual(x), _unusual_offset(x), _normal_offset(x))",
    # 2 * artanh(ratio), arranged so that the division's error stays in a small term.
    "_log1p_near": """
        ratio = x / (x + 2)
        z = ratio * ratio
        _muladd(ratio, _muladd(z, log_series(z), -x), x)""",
    "log": "_muladd(_log_power(x), LN2, _log1p_near(_log_offset(x)))",
    "log2": "_muladd(_log1p_near(_log_offset(x)), LOG2_E, _log_power(x))",
    "log10": """
        small = _muladd(_log_power(x), LOG10_2_1, _log1p_near(_log_offset(x)) * LOG10_E)
        _muladd(_log_power(x), LOG10_2_0, small)""",
    "log1p": """
        lost = (x - (x + 1 - 1)) / (x + 1)
        copysign(log(x + 1) + where(isnan(lost), 0, lost), x)""",
    "cbrt": """
        guess = exp2(log2(abs(x)) * (1 / 3))
        excess = (guess - abs(x) / (guess * guess)) * (1 / 3)
        copysign(guess - where(isnan(excess), 0, excess), x)""",
}

_POWERS: Family = {
    "pow": """
        size = _magnitude_power(abs(x), where(abs(y) > 2.0**70, copysign(2.0**70, y), y))
        _rarely(_is_unusual(x) | isnan(y), _unusual_result(x, y, size), size)""",
    "_unusual_result": """
        is_whole = floor(y) == y
        signed = where(is_whole & (floor(y / 2) * 2 != y), copysign(z, x), z)
        where((x == 1) | (y == 0), 1, where((x < 0) & (x > -inf) & ~is_whole, nan, signed))""",
    "_magnitude_power": {
        "f4": "exp2(float64(y) * log2(float64(x)))",
        # The logarithm is carried to 64 bits, since an exponent of 700 multiplies its error. Three
        # factors of 17 bits have an exact product.
        "f8": """
            power = _log_power(x)
            offset = _log_offset(x)
            inverse = 1 / (offset + 2)
            ratio = _leading(offset * inverse)
            divisor = _leading(offset + 2)
            slip = (offset - ratio * divisor - ratio * (offset - (divisor - 2))) * inverse
            z = ratio * ratio
            cube = z * ratio
            cubic = _leading(cube * (2 / 3))
            tail = _muladd(cube * z, long_log_series(z), (cube - 1.5 * cubic) * (2 / 3))
            step = slip / (1 - _muladd(ratio, slip, z))
            small = _muladd(power, LN2_1, _muladd(step, _muladd(step * step, 2 / 3, 2), tail))
            first = power * LN2_0 + 2 * ratio
            errors = sum_error(power * LN2_0, 2 * ratio) + sum_error(first, cubic)
            high = _leading(first + cubic + small)
            low = (first + cubic - high) + (small + errors)
            exact = _leading(y) * high
            other = _muladd(y - _leading(y), high, y * low)
            marked = _muladd(exact + other, LOG2_E, ROUNDER)
            steps = marked - ROUNDER
            rest = _muladd(steps, -LN2_0, exact) + _muladd(steps, -LN2_1, other)
            limit = where(power * y > 0, inf, where(power * y < 0, 0, nan))
            where(abs(power) < inf, _scaled(_expm1_near(rest) + 1, marked), limit)""",
    },
    "_leading": "view(view(x, bits) & -(1 << FRACTION - 16), own)",
    "hypot": {
        "f4": "where(isinf(x) | isinf(y), inf, sqrt(square(float64(x)) + square(float64(y))))",
        "f8": """
            larger = where(abs(x) > abs(y), abs(x), abs(y))
            scale = where(larger > 2.0**500, 2.0**-600, where(larger < 2.0**-500, 2.0**600, 1.0))
            undone = where(larger > 2.0**500, 2.0**600, where(larger < 2.0**-500, 2.0**-600, 1.0))
            length = sqrt(_muladd(x * scale, x * scale, square(y * scale))) * undone
            where(isinf(x) | isinf(y), inf, length)""",
    },
}

_ANGLES: Family = {
    # x less y quarter turns, for any `x` within REACH. Only the last two steps round.
    "_less_quarters": """
        exact = _muladd(y, -QUARTER_1, _muladd(y, -QUARTER_0, x))
        _muladd(y, -QUARTER_3, _muladd(y, -QUARTER_2, exact))""",
    # The sine of an angle within a quarter turn, negated if the low bit of `y` is set.
    "_sin_near": """
        angle = view(view(x, bits) ^ view(y, bits) << SIGN, own)
        z = x * x
        _muladd(angle * z, sin_series(z), angle)""",
    "sin": """
        marked = _muladd(x, 1 / pi, ROUNDER)
        near = _sin_near(_less_quarters(x, 2 * (marked - ROUNDER)), marked)
        _rarely(abs(x) > REACH, _sin_far(x), where(x == 0, x, near))""",
    "cos": """
        marked = _muladd(x, 1 / pi, 0.5) + ROUNDER
        near = _sin_near(_less_quarters(x, _muladd(marked - ROUNDER, 2, -1)), marked)
        _rarely(abs(x) > REACH, _cos_far(x), near)""",
    "tan": """
        marked = _muladd(x, 2 / pi, ROUNDER)
        steps = marked - ROUNDER
        exact = _muladd(steps, -QUARTER_1, _muladd(steps, -QUARTER_0, x))
        angle = exact - steps * QUARTER_2
        slip = _muladd(steps, -QUARTER_3, exact - angle - steps * QUARTER_2)
        z = square(angle + slip)
        ratio = angle + _muladd((angle + slip) * z, tan_series(z), slip)
        near = where(view(marked, bits) & 1 != 0, -1 / ratio, where(x == 0, x, ratio))
        _rarely(abs(x) > REACH, _tan_far(x), near)""",
    **{
        f"_{name}_far": {"f4": f"{name}(float64(x))", "f8": f"_c_{name}(x)"}
        for name in ("sin", "cos", "tan")
    },
    # The arcsine of a magnitude up to a half; past that, half of its arccosine.
    "_arc": """
        z = where(x > 0.5, _muladd(x, -0.5, 0.5), x * x)
        root = where(x > 0.5, sqrt(z), x)
        _muladd(root * z, arcsin_series(z), root)""",
    "arcsin": """
        arc = _arc(abs(x))
        copysign(where(abs(x) > 0.5, _muladd(arc, -2, HALF_PI_0) + HALF_PI_1, arc), x)""",
    "arccos": """
        arc = _arc(abs(x))
        outer = where(x > 0, arc, HALF_PI_0 - (arc - HALF_PI_1))
        where(abs(x) > 0.5, 2 * outer, HALF_PI_0 - (copysign(arc, x) - HALF_PI_1))""",
    # Of a ratio up to 1; or of its inverse, where `y` is negative.
    "_arctan_of": """
        angle = _muladd(x * x * x, arctan_series(x * x), x)
        where(y < 0, HALF_PI_0 - (angle - HALF_PI_1), angle)""",
    "arctan": "copysign(_arctan_of(where(abs(x) > 1, 1 / abs(x), abs(x)), 1 - abs(x)), x)",
    "arctan2": """
        is_steep = abs(x) > abs(y)
        ratio = where(is_steep, abs(y), abs(x)) / where(is_steep, abs(x), abs(y))
        angle = _arctan_of(where(abs(x) == abs(y), own(x != 0), ratio), abs(y) - abs(x))
        copysign(where(signbit(y), 2 * HALF_PI_0 - (angle - 2 * HALF_PI_1), angle), x)""",
    "deg2rad": "x * (pi / 180)",
    "rad2deg": "x * (180 / pi)",
}

DEFINITIONS: dict[str, dict[str, str]] = {
    name: {"f": cases} if isinstance(cases, str) else cases
    for name, cases in (_EXPONENTIALS | _LOGARITHMS | _POWERS | _ANGLES).items()
}
# The angles up to which the multiples of the parts of a quarter turn are exact.
_REACH = {"float32": 6000, "float64": 6_000_000}


@functools.cache
def scope_for(own: str) -> Scope:
    """What the definitions may name, for one float type."""
    info = np.finfo(own)
    bits, fraction = f"int{info.bits}", int(info.nmant)
    numbers = {
        "FRACTION": fraction,
        "BIAS": int(info.maxexp) - 1,
        "SIGN": info.bits - 1,
        "ROUNDER": 1.5 * 2**fraction,
        "ROOT_HALF": int(np.array(math.sqrt(0.5), own).view(bits)),
        "REACH": _REACH[own],
        "LN2": 0.6931471805599453,
        "LOG2_E": 1.4426950408889634,
        "LOG10_E": 0.4342944819032518,
        **{f"{name}_{n}": x for name, parts in SPLITS[own].items() for n, x in enumerate(parts)},
    }
    return Scope(
        {name: expr.literal(number) for name, number in numbers.items()},
        {"own": own, "bits": bits, "unsigned": f"u{bits}"},
        {
            f"{name}_series": functools.partial(_polynomial, x)
            for name, x in POLYNOMIALS[own].items()
        },
    )


def _polynomial(coefficients: tuple[float, ...], x: Expr) -> Expr:
    """By Horner's rule. A long one runs as two chains, in the even and the odd powers."""
    if len(coefficients) > 8:
        square = expr.apply("mul", x, x)
        odd, even = (_horner(coefficients[n::2], square) for n in (1, 2))
        return _horner((coefficients[0], expr.apply("_muladd", even, x, odd)), x)
    return _horner(coefficients, x)


def _horner(terms: tuple[float | Expr, ...], x: Expr) -> Expr:
    total = terms[-1]
    for term in terms[-2::-1]:
        total = expr.apply("_muladd", total, x, term)
    assert isinstance(total, Expr)
    return total
