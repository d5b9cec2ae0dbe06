"""`np.round` of an expression, to any number of decimals, with no overflow on the way."""

from __future__ import annotations

import numpy as np

from genlib.fusion.builders import build
from genlib.fusion.expression import Expression

_DOUBLE_DECADES = 308


def rounded(values: Expression, decimals: int) -> Expression:
    if not decimals or (decimals > 0 and values.dtype.kind in "iu"):
        return build("round", values)
    if values.dtype.kind in "iu":
        return _to_a_multiple(values, 10 ** min(-decimals, 20))
    dtype = build("rint", values).dtype
    # By scaling, as NumPy does. A factor that the type cannot hold takes float64, or two of them.
    has_room = abs(decimals) <= np.log10(np.finfo(dtype).max)
    own = values.astype(dtype if has_room else np.float64)
    first, rest = min(abs(decimals), _DOUBLE_DECADES), max(abs(decimals) - _DOUBLE_DECADES, 0)
    factors = [10.0**first, 10.0 ** min(rest, _DOUBLE_DECADES)][: 1 + bool(rest)]
    scale, undo = ("mul", "truediv") if decimals > 0 else ("truediv", "mul")
    scaled = own
    for factor in factors:
        scaled = build(scale, scaled, factor)
    result = build("rint", scaled)
    for factor in factors:
        result = build(undo, result, factor)
    # What overflows only on the way has no digits that far down.
    has_digits = build("isfinite", result) | (abs(scaled) < 2.0 ** np.finfo(own.dtype).nmant)
    return build("where", has_digits, result, own).astype(dtype)


def _to_a_multiple(integers: Expression, unit: int) -> Expression:
    """Exactly, with ties to even."""
    half = unit // 2
    if half >= integers._kind.magnitude or unit > max(2**63, integers._kind.high):
        return integers & 0
    rest = integers % unit
    goes_up: Expression = (rest > half) | (rest == half) & (integers // unit & 1 == 1)
    return integers - rest + goes_up.astype(integers._nominal) * unit
