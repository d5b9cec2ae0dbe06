"""The functions that `spec.compounds` defines, emitted as the simpler ones that they stand for."""

from __future__ import annotations

import functools
import operator
from typing import Any

from genlib.lanes import _casts, _functions
from genlib.lanes._numba import Primitive, primitive
from genlib.lanes._operators import lanewise
from genlib.lanes._tracing import Traced, trace
from genlib.lanes._values import Value
from genlib.spec import compounds, expr


def _emit(op: str, *operands: Value) -> Value:
    @functools.cache
    def value(node: expr.Expr) -> Any:
        if node.op in compounds.DEFINITIONS:
            return value(compounds.expand(node))
        args, to = map(value, node.args), getattr(_casts, node.type.replace("bool", "bool_"))
        match node.op:
            case "name":
                return trace(operands[int(node.detail)])
            case "literal":
                return to(node.detail)
            case "let" | "cast":
                return to(*args)
            case "view":
                return _casts.view(*args, to)
        return (getattr(_functions, node.op, None) or getattr(operator, f"__{node.op}__"))(*args)

    names = (expr.name(str(n), x.element.name) for n, x in enumerate(operands))
    result: Traced = value(expr.apply(op, *names))
    return result.value


def _compound(op: str, doc: str) -> Primitive:
    emit = lanewise(op, functools.partial(_emit, op))
    emit.__doc__ = doc
    return primitive(emit)


abs2 = _compound("abs2", "The squared magnitude, which is real.")
clip = _compound("clip", "`x` held within two bounds. NaN in any operand gives NaN.")
difference = _compound("difference", "`a - b` in doubles, without wrapping or rounding first.")
exponent = _compound("exponent", "The int64 `e` for which `x == mantissa(x) * 2**e`.")
fmax = _compound("fmax", "As `maximum`, but NaN loses.")
fmin = _compound("fmin", "As `minimum`, but NaN loses.")
isfinite = _compound("isfinite", "Whether no part of `x` is infinite or NaN.")
isinf = _compound("isinf", "Whether `x`, or either part of it, is infinite.")
mantissa = _compound("mantissa", "A finite `x`, if not 0, scaled by 2**n into [2**-52, 4).")
reciprocal = _compound("reciprocal", "`1 / x`. For integers, 0 unless `x` is 1 or -1.")
sign = _compound("sign", "-1, 0, 1 or NaN.")
square = _compound("square", "`x * x`.")
sum_error = _compound("sum_error", "What rounding took from a finite `a + b`, exactly.")


@primitive
def ldexp(x: Value, power: Value) -> Value:
    """`x * 2**power`, for any int64 `power`."""
    return _emit("ldexp", x, power)
