"""What a function is given while `fuse` traces it, and what a reduction then gives back."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.arrays.metadata import Metadata
from genlib.fusion.builders import build, leaf_of, with_span
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.integers import Span, span_of_format
from genlib.fusion.structure import Unknown, refuse_placeholder
from genlib.runtime.format import Format
from genlib.runtime.repeats import Outcome
from genlib.spec.vocabulary import COMPARISONS

Arguments = Sequence[Any]
NUMBERS = (bool, int, float, complex, np.bool_, np.number)


class Slot(NamedTuple):
    """How a placeholder's value follows from a call's arguments."""

    position: int  # of an array; or -1
    compute: Callable[[Arguments], np.ndarray] | None = None  # of a constant


class StaleTrace(Exception):
    """A number is not of the type or size that it was traced with. Nothing has been written."""


def placeholder(slot: Slot, rank: int, dtype: Format, span: Span | None = None) -> Expression:
    if dtype.block:
        dtype, span = dtype.decoded, span or span_of_format(dtype)
    array = np.empty((1,) * rank, dtype.storage)
    leaf = leaf_of(Buffer._over(array, dtype), Metadata(checks=(refuse_placeholder,)))
    leaf._args = (slot, dtype), *leaf._args[1:]
    return with_span(leaf, span)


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
        self._value, self.sample, self._first = value, sample, first
        self._leaves: dict[Format, Expression] = {}

    @classmethod
    def of(cls, function: Callable[..., Any], operands: Sequence[Any]) -> Number:
        getters = [x._value if isinstance(x, Number) else lambda _, x=x: x for x in operands]
        first = next(x._first for x in operands if isinstance(x, Number))

        def value(arguments: Arguments) -> Any:
            return function(*[get(arguments) for get in getters])

        return cls(value, value(first), first)

    def as_operand(self, to: Format, is_alike: Callable[[Any], bool] | None) -> Expression:
        get, kind, dtype = self._value, type(self.sample), to.value

        def compute(arguments: Arguments) -> np.ndarray:
            number = get(arguments)  # whose type can change, as that of `2 ** n` does
            if type(number) is not kind or (is_alike and not is_alike(number)):
                raise StaleTrace
            return np.array(number, dtype)

        if is_alike or to not in self._leaves:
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


class Pending:
    """A call on traced expressions. `run` takes the operands' sources, and then `out`."""

    def __init__(self, operands: Sequence[Any], run: Callable[..., Outcome]) -> None:
        self.operands, self.run = operands, run

    def _refuse(self, *args: Any, **options: Any) -> Any:
        raise TypeError(
            "inside gl.fuse, a reduction must be the last step, and be returned as it is; apply "
            "the rest to what the function returns"
        )

    __array__ = __array_ufunc__ = __iter__ = __bool__ = __float__ = __neg__ = __abs__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _refuse
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __eq__ = __ne__ = __getitem__ = _refuse
