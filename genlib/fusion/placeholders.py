"""What a function is given while `fuse` traces it, and what a reduction then gives back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.fusion.builders import build, combine, leaf_of
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import Kind, form_of
from genlib.fusion.structure import Unknown, refuse_placeholder
from genlib.runtime.orders import Format, named
from genlib.runtime.requests import Request
from genlib.spec.vocabulary import COMPARISONS
from genlib.storage.buffer import Buffer
from genlib.storage.formats import resolve
from genlib.storage.labels import Labels

Arguments = Sequence[Any]
NUMBERS = (bool, int, float, complex, np.bool_, np.number)


class Slot(NamedTuple):
    """How a placeholder's value follows from a call's arguments."""

    position: int  # of an array; or -1
    compute: Callable[[Arguments], np.ndarray] | None = None  # of a constant


def placeholder(slot: Slot, rank: int, dtype: Format) -> Expression:
    dtype = dtype.decoded if dtype.block else dtype
    array = np.empty((1,) * rank, dtype.storage)
    leaf = leaf_of(Buffer._over(array, dtype), Labels(checks=(refuse_placeholder,)))
    leaf._args = (slot, dtype), *leaf._args[1:]
    return leaf


def _lifted(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Number, *others: Any) -> Any:
        if any(x is None or isinstance(x, str) for x in others):
            return NotImplemented
        if all(isinstance(x, (Number, *NUMBERS)) for x in others):
            return Number.of(function, (*others, self) if is_reflected else (self, *others))
        return (
            function(lazy(others[0]), self) if is_reflected else _before(function, self, others[0])
        )

    return apply


def _before(function: Callable[..., Any], number: Number, array: Any) -> Expression:
    return build(function.__name__.strip("_"), number, array)


class Number(Unknown):
    """A number that is known only at each call. Arithmetic among such numbers waits until then."""

    def __init__(self, value: Callable[[Arguments], Any], sample: Any, first: Arguments) -> None:
        self._value, self._sample, self._first = value, sample, first
        self._leaves: dict[Format, Expression] = {}

    @classmethod
    def of(cls, function: Callable[..., Any], operands: Sequence[Any]) -> Number:
        getters = [x._value if isinstance(x, Number) else lambda _, x=x: x for x in operands]
        first = next(x._first for x in operands if isinstance(x, Number))

        def value(arguments: Arguments) -> Any:
            return function(*[get(arguments) for get in getters])

        return cls(value, value(first), first)

    def build(self, op: str, operands: Sequence[Any]) -> Expression:
        given = [x if isinstance(x, (Number, *NUMBERS)) else lazy(x) for x in operands]
        kinds = [_kind(x._sample if isinstance(x, Number) else x) for x in given]
        if op in COMPARISONS and any(
            getattr(x, "dtype", np.dtype("f")).kind in "biu" for x in given
        ):
            wide = (
                int
                if any(getattr(x, "dtype", None) == np.uint64 for x in given)
                else named("int64")
            )
            kinds = [wide if kind is int else kind for kind in kinds]  # or it might not fit
        form = form_of(op, *kinds)
        if op == "pow" and form.result.value.kind != "f" and isinstance(given[1], Number):
            given[1] = Number.of(_natural, given[1:])
        pairs = zip(given, form.operands, strict=True)
        return combine(form, [x._as(to) if isinstance(x, Number) else x for x, to in pairs])

    def _as(self, to: Format) -> Expression:
        get, kind, dtype = self._value, type(self._sample), to.value

        def compute(arguments: Arguments) -> np.ndarray:
            number = get(arguments)
            if type(number) is not kind:  # as `2 ** n` is, where n changes its sign
                raise TypeError(f"gl.fuse traced a {kind.__name__} where it now has {number!r}")
            return np.array(number, dtype)

        if to not in self._leaves:
            self._leaves[to] = placeholder(Slot(-1, compute), 0, to)
        return self._leaves[to]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if (
            method == "__call__"
            and not options
            and all(isinstance(x, (Number, *NUMBERS)) for x in args)
        ):
            return Number.of(ufunc, args)
        return lazy(0).__array_ufunc__(ufunc, method, *args, **options)

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Any:
        return lazy(0).__array_function__(function, kinds, args, options)

    def __repr__(self) -> str:
        return "<a number that gl.fuse knows only at each call>"

    def __bool__(self) -> bool:
        raise TypeError(
            "inside gl.fuse, a number is known only at each call, so nothing can branch on it or "
            "convert it; use np.where, and NumPy's ufuncs rather than math's functions"
        )

    def __array__(self, *args: Any, **options: Any) -> Any:
        return bool(self)

    __float__ = __int__ = __index__ = __complex__ = __hash__ = __bool__


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
):
    setattr(Number, f"__r{_name}__", _lifted(getattr(operator, f"__{_name}__"), is_reflected=True))
    setattr(Number, f"__{_name}__", _lifted(getattr(operator, f"__{_name}__")))
for _name in (*COMPARISONS, "neg", "pos", "abs", "invert"):
    setattr(Number, f"__{_name}__", _lifted(getattr(operator, f"__{_name}__")))


def _natural(exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return exponent


def _kind(x: Any) -> Kind:
    if isinstance(x, Expression):
        return x._format
    return type(x) if type(x) in (int, float, complex) else resolve(np.asarray(x).dtype, "fuse")


class Pending:
    """A reduction of traced expressions. `run` takes their values and `out`."""

    def __init__(
        self, arguments: Sequence[Any], run: Callable[..., Any], request: Request | None = None
    ) -> None:
        self.arguments, self.run = arguments, run
        self.request = request  # if it is a plain reduction, whose plan can be kept

    def _refuse(self, *args: Any, **options: Any) -> Any:
        raise TypeError(
            "inside gl.fuse, a reduction must be the last step, and give one result; apply the "
            "rest to what the function returns"
        )

    __array__ = __array_ufunc__ = __iter__ = __bool__ = __float__ = __neg__ = __abs__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _refuse
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __eq__ = __ne__ = _refuse
