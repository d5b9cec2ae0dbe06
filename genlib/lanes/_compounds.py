"""The functions that `spec.compounds` defines, emitted as the simpler ones that they stand for."""

from __future__ import annotations

import functools
import operator
from typing import Any

from genlib.lanes import _casts, _functions
from genlib.lanes._branches import unless
from genlib.lanes._numba import Primitive, overload_operator, primitive
from genlib.lanes._operators import integer_power, lanewise, overload
from genlib.lanes._tracing import Traced, trace, untrace
from genlib.lanes._values import Value
from genlib.spec import compounds, expr


def _emit(op: str, *operands: Value) -> Value:
    @functools.cache
    def value(node: expr.Expr) -> Any:
        if node.op == "_rarely":
            mask, rare, usual = node.args
            given = untrace(tuple(map(value, rare.args)))  # outside the branch, as others use them
            return unless(~value(mask), value(usual), lambda: trace(_emit(rare.op, *given)))
        args, to = tuple(map(value, node.args)), getattr(_casts, node.type.replace("bool", "bool_"))
        match node.op:
            case "name":
                return trace(operands[compounds.PARAMETERS.index(node.detail)])
            case "literal":
                return trace(to(node.detail).value.broadcast(width))
            case "let" | "cast":
                return to(*args)
            case "view":
                return _casts.view(*args, to)
            case name if compounds.is_compound(node):
                return trace(_lanewise(name)(*untrace(args)))
        return (getattr(_functions, node.op, None) or getattr(operator, f"__{node.op}__"))(*args)

    width = max(x.width for x in operands)
    result: Traced = value(compounds.expand(op, operands[0].element.name))
    return result.value


def _lanewise(op: str, otherwise: Primitive | None = None) -> Primitive:
    """`otherwise` serves the types for which `op` is a primitive."""

    def emit(*operands: Value) -> Value:
        is_compound = compounds.definition(op, operands[0].element.name) is not None
        return _emit(op, *operands) if is_compound or otherwise is None else otherwise(*operands)

    # These two mix types, or must see a float16 as it is.
    return emit if op in ("ldexp", "nan_to_num") else lanewise(op, emit)


def _compound(op: str, doc: str = "As in NumPy.") -> Primitive:
    emit = _lanewise(op)
    emit.__name__, emit.__doc__ = op, doc
    return primitive(emit)


overload("pow", _lanewise("pow", integer_power))
overload_operator(abs, _lanewise("abs", abs), arity=1)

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
ldexp = _compound("ldexp", "`x * 2**power`, for any int64 `power`.")
erf, expit = (_compound(op, "As in SciPy.") for op in ("erf", "expit"))
exp, exp2, expm1, cbrt = map(_compound, ("exp", "exp2", "expm1", "cbrt"))
log, log2, log10, log1p = map(_compound, ("log", "log2", "log10", "log1p"))
sin, cos, tan, sinh, cosh, tanh = map(_compound, ("sin", "cos", "tan", "sinh", "cosh", "tanh"))
arcsin, arccos, arctan, arctan2 = map(_compound, ("arcsin", "arccos", "arctan", "arctan2"))
hypot, logaddexp, deg2rad, rad2deg = map(_compound, ("hypot", "logaddexp", "deg2rad", "rad2deg"))
trunc, round, copysign, signbit = map(_compound, ("trunc", "round", "copysign", "signbit"))
nan_to_num, isclose, conj = map(_compound, ("nan_to_num", "isclose", "conj"))
logical_and, logical_or = map(_compound, ("logical_and", "logical_or"))
logical_xor, logical_not = map(_compound, ("logical_xor", "logical_not"))
bitwise_count = _compound("bitwise_count")
