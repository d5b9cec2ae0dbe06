"""Evaluates declarations plainly, in NumPy: no lanes, no blocks, one element after another."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from genlib.spec import compounds, maths
from genlib.spec.expr import Expr
from genlib.spec.format_tables import FormatSpec
from genlib.spec.parse import Fields
from genlib.spec.states import Finish, qualified
from genlib.spec.vocabulary import OPERATIONS

Values = Mapping[str, Any]


def _extreme(pick: Callable[..., Any], signs: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy leaves the order of signed zeros open; genlib does not."""

    def choose(a: Any, b: Any) -> Any:
        zeros = (a == 0) & (b == 0) & (a.dtype.kind == "f")
        return (
            np.where(zeros, np.where(signs(np.signbit(a), np.signbit(b)), -0.0, 0), pick(a, b))
            if zeros.any()
            else pick(a, b)
        )

    return choose


def _complex_of(real: Any, imag: Any) -> Any:
    joined = np.empty(np.broadcast(real, imag).shape, np.complex128)
    joined.real, joined.imag = real, imag
    return joined


def _power(base: Any, exponent: Any) -> Any:
    if base.dtype.kind == "f":
        return base**exponent
    inverse = np.where(abs(base) == 1, base ** (exponent & 1), 0)
    return np.where(exponent < 0, inverse, base ** np.maximum(exponent, 0))


# Any other operation is NumPy's own.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "pow": _power,
    "minimum": _extreme(np.minimum, np.logical_or),
    "maximum": _extreme(np.maximum, np.logical_and),
    "complex_of": _complex_of,
    "erf": np.vectorize(math.erf, [float]),
    "expit": lambda x: np.exp(-np.logaddexp(0, -x.astype(np.longdouble))),
}


def _looked_up(array: np.ndarray, index: np.ndarray) -> Any:
    """A table has one axis. Anything else has a row for each block."""
    if array.ndim < 2:
        return array.reshape(-1)[index]
    return np.take_along_axis(array, np.atleast_2d(index).astype(np.intp), axis=-1)


def _across(name: str, x: np.ndarray) -> Any:
    """Of each row. A sum is pairwise, as the kernel's is, since it may decide a rounding."""
    x, combine = np.atleast_2d(x), np.add if name == "sum" else _FUNCTIONS[f"{name[-3:]}imum"]
    half, is_odd = divmod(x.shape[1], 2)
    if name == "argmax" or not half:
        return x.argmax(1, keepdims=True) if name == "argmax" else x
    result = _across(name, combine(x[:, :half], x[:, half : 2 * half]).astype(x.dtype))
    return combine(result, x[:, -1:]) if is_odd else result


def cast(x: Any, to: str) -> np.ndarray:
    """`astype`, except that floats saturate into integers and NaN becomes 0."""
    x, target = np.asarray(x), np.dtype(to)
    if x.dtype.kind == "c" and target.kind not in "cb":
        x = x.real
    if x.dtype.kind != "f" or target.kind not in "iu":
        return np.asarray(x.astype(target))
    limits, wide = np.iinfo(target), x.astype(np.float64)
    above = wide >= limits.max + 1
    inside = np.where(np.isnan(wide) | above, 0, np.maximum(wide, limits.min)).astype(target)
    return np.where(above, target.type(limits.max), inside)


def evaluate(root: Expr, values: Values, dtype: FormatSpec | None = None) -> np.ndarray:
    """`dtype` is the format whose decoding the expression may call."""
    known: dict[Expr, np.ndarray] = {}

    def value(node: Expr) -> np.ndarray:
        if node not in known:
            known[node] = cast(compute(node, [value(arg) for arg in node.args]), node.type)
        return known[node]

    def compute(node: Expr, args: list[np.ndarray]) -> Any:
        match node.op:
            case "name":
                return values[node.detail]
            case "literal":
                return np.array(node.detail, node.type)
            case "let" | "cast":
                return args[0]
            case op if compounds.is_compound(node) and op not in maths.DEFINITIONS:
                given = dict(zip(compounds.PARAMETERS, args, strict=False))
                return evaluate(compounds.expand(op, node.args[0].type), given)
            case "table":
                return np.array(node.detail, node.type)
            case "lookup":
                return _looked_up(*args)
            case "slice":
                return args[0][..., slice(*node.detail)]
            case "across":
                return _across(node.detail, args[0])
            case "view":
                return args[0].view(node.type)
            case "call" if dtype is not None:
                return evaluate(dtype.decode, {"raw": args[0]})
        return (_FUNCTIONS.get(node.op) or getattr(np, OPERATIONS[node.op].ufunc or node.op))(*args)

    return value(root)


def reduce_rows(
    finish: Finish, inputs: Sequence[np.ndarray], dtype: FormatSpec, ddof: int, keep: Any = True
) -> tuple[np.ndarray, np.ndarray]:
    """Step through what is kept of each row of 2-D inputs. Gives the results and their alerts."""
    state, (rows, length) = finish.state, inputs[0].shape
    keep = np.broadcast_to(keep, (rows, length))

    def fields(owner: str, parts: Fields, values: Values) -> dict[str, np.ndarray]:
        return {qualified(owner, name): evaluate(x, values, dtype) for name, x in parts.items()}

    owner = "a" if state.lifts else "acc"
    acc = fields(owner, state.identity, {})
    for index in range(length):
        element = {"index": index} | {
            a: x[:, index] for a, x in zip(state.args, inputs, strict=True)
        }
        if state.lifts:
            after = fields(owner, state.merge, acc | fields("b", state.step, element))
        else:
            after = fields(owner, state.step, acc | element)
        acc = {name: np.where(keep[:, index], x, acc[name]) for name, x in after.items()}
    final = {qualified("acc", name): acc[qualified(owner, name)] for name in state.identity}
    known = final | {"count": keep.sum(1), "ddof": ddof}
    alerts = evaluate(finish.alert, known, dtype) if finish.alert else False
    return np.broadcast_to(evaluate(finish.value, known, dtype), rows), np.broadcast_to(
        alerts, rows
    )
