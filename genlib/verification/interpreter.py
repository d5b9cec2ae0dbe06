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
_STEPPED = 1 << 12  # elements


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
            case "param":
                return values[node.detail[1]]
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


class Reducer:
    """One result of a reduction. A state has an array for each field, with an item for each row."""

    def __init__(self, finish: Finish, dtype: FormatSpec, params: Values) -> None:
        self._finish, self._state, self._dtype = finish, finish.state, dtype
        self._params, self.order = {"ddof": 0, **params}, finish.state.order
        self.window = finish.state.window

    def identity(self) -> Values:
        return self._fields(self._state.identity, {})

    def merge(self, a: Values, b: Values) -> Values:
        return self._fields(self._state.merge, _owned("a", a) | _owned("b", b))

    def step(self, acc: Values, elements: Sequence[np.ndarray], index: Any) -> Values:
        state = self._state
        given = {"index": index, **dict(zip(state.args, elements, strict=True))}
        if state.lifts:
            return self.merge(acc, self._fields(state.step, given))
        return self._fields(state.step, _owned("acc", acc) | given)

    def state_of(self, rows: Sequence[np.ndarray], first: int) -> Values:
        acc = self.identity()
        for n in range(rows[0].shape[1]):
            acc = self.step(acc, [x[:, n] for x in rows], first + n)
        return acc

    def result(self, acc: Values, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And whether each has an alert."""
        finish, known = self._finish, {**self._params, **_owned("acc", acc), "count": count}
        alerts = evaluate(finish.alert, known, self._dtype) if finish.alert else False
        value = evaluate(finish.value, known, self._dtype)
        return np.broadcast_to(value, count.shape), np.broadcast_to(alerts, count.shape)

    def of_rows(
        self, inputs: Sequence[np.ndarray], keep: Any = True, first: Any = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Step through what is kept of each row. A very long one is merged in pairs instead.

        `first` is the index of each row's first element.
        """
        if inputs[0].shape[1] > _STEPPED and self.order != "serial":
            return self._by_pairs(inputs)
        acc, keep = self.identity(), np.broadcast_to(keep, inputs[0].shape)
        for index in range(keep.shape[1]):
            after = self.step(acc, [x[:, index] for x in inputs], first + index)
            acc = {name: np.where(keep[:, index], x, acc[name]) for name, x in after.items()}
        return self.result(acc, keep.sum(1))

    def _by_pairs(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        (rows, length), none = inputs[0].shape, self.identity()
        alone = self.step(none, inputs, np.arange(length))
        acc: Values = {name: np.broadcast_to(x, (rows, length)) for name, x in alone.items()}
        for _ in range((length - 1).bit_length()):
            even = {
                k: np.hstack([x, np.full((rows, x.shape[1] % 2), none[k])]) for k, x in acc.items()
            }
            a, b = ({name: x[:, n::2] for name, x in even.items()} for n in (0, 1))
            acc = {name: np.broadcast_to(x, a[name].shape) for name, x in self.merge(a, b).items()}
        return self.result({name: x[:, 0] for name, x in acc.items()}, np.full(rows, length))

    def _fields(self, parts: Fields, values: Values) -> Values:
        known = {**self._params, **values}
        return {name: evaluate(x, known, self._dtype) for name, x in parts.items()}


def _owned(owner: str, state: Values) -> dict[str, Any]:
    return {qualified(owner, name): x for name, x in state.items()}
