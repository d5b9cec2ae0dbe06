"""A template's function of rows. Each argument is an address that can also be indexed."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing.templates import Signature, signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from genlib import lanes
from genlib.compiler.inlining import inline
from genlib.compiler.tiles import itemsize, tiles
from genlib.compiler.words import peek, poke, stack_bytes
from genlib.lanes._numba import Address, register_typing, traced
from genlib.runtime.native.protocol import STRAY
from genlib.spec.types import VALUE_TYPES

_SPARE = 8  # after the word that tells of a bad index lies an element, which stands in for that one


class Row(Address):
    """Its words are the address, the length, and where to report an index outside it."""

    def __init__(self, element: str) -> None:
        self.element = element
        super().__init__(f"row of {element}")

    def can_convert_to(self, context: Any, other: types.Type) -> Conversion | None:
        found = context.can_convert(types.int64, other)
        return found and max(found, Conversion.safe)

    def unify(self, context: Any, other: types.Type) -> Any:
        return context.unify_pairs(types.int64, types.int64 if isinstance(other, Row) else other)


_WORDS = types.UniTuple(types.int64, 3)


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(ir.IntType(64), len(_WORDS)))


@lower_cast(Row, types.Number)
def _as_number(context: Any, build: Any, row: Row, to: types.Type, words: Any) -> Any:
    return context.cast(build, build.extract_value(words, 0), types.int64, to)


@inline
def _place(words: Any, index: int, size: int) -> int:
    address, length, report = words
    index = index + length if index < 0 else index
    if 0 <= index < length:
        return int(address + index * size)
    poke(report, STRAY)
    return int(report + _SPARE)


def _accessors(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """They take a row's words. Numba has no float16, so that is read as float32."""
    element = getattr(lanes, "bool_" if name == "bool" else name)
    size, held = itemsize(element), lanes.float32 if name == "float16" else element

    def get(words: Any, index: int) -> Any:
        return lanes.first(held(lanes.load(_place(words, index, size), element, 1)))

    def put(words: Any, index: int, x: Any) -> None:
        lanes.store(_place(words, index, size), element, element(lanes.first(x)))

    return inline(get), inline(put)


def _delegate(function: Any, choose: Callable[[Row], Any], arity: int) -> None:
    """Give `function` of a row the meaning that another has of its words."""

    def resolved(context: Any, args: tuple[types.Type, ...]) -> tuple[Any, Signature]:
        callee = context.resolve_value_type(choose(args[0]))
        return callee, callee.get_call_type(context, (_WORDS, *args[1:]), {})

    def typed(args: tuple[types.Type, ...]) -> Signature | None:
        if len(args) != arity or not isinstance(args[0], Row):
            return None
        if arity > 1 and not isinstance(args[1], types.Integer):
            return None
        args = args[0], *[types.int64][: arity - 1], *map(types.unliteral, args[2:])
        return signature(resolved(cpu_target.typing_context, args)[1].return_type, *args)

    def call(context: Any, build: Any, sig: Signature, args: Any) -> Any:
        return context.get_function(*resolved(context.typing_context, sig.args))(build, args)

    register_typing(function, typed)
    lower_builtin(function, Row, *[types.Any] * (arity - 1))(call)


@inline
def _length(words: Any) -> Any:
    return words[1]


# Numba would miss what was registered in the middle of a compilation.
_ACCESSORS = {name: _accessors(name) for name in VALUE_TYPES}
_delegate(operator.getitem, lambda row: _ACCESSORS[row.element][0], 2)
_delegate(operator.setitem, lambda row: _ACCESSORS[row.element][1], 3)
_delegate(len, lambda row: _length, 1)


def each_row(function: Callable[..., None]) -> Callable[..., int]:
    """Make a kernel of a function that takes a row of each operand, and their length.

    The generated module then sets `layout`: the types that it reads and writes, and what it gives.
    """
    body, count = inline(function), function.__code__.co_argcount - 1

    @traced
    def words_of(operands: Any, row: Any, length: Any, one: Any, report: Any) -> Any:
        lengths = *[length] * (count - 1), length if vars(sweep)["layout"][2] == "row" else one
        pairs = zip(tiles(operands, count), lengths, strict=True)
        return *((x.address + row * x.row_stride, n, report) for x, n in pairs), length

    def as_rows(words: Any) -> Any:
        raise NotImplementedError  # only compiled code calls it

    def typed(args: tuple[types.Type, ...]) -> Signature:
        reads, writes, _ = vars(sweep)["layout"]
        rows = [*[Row(reads)] * (count - 1), Row(writes), types.int64]
        return signature(types.Tuple(rows), *args)

    register_typing(as_rows, typed)
    lower_builtin(as_rows, types.Any)(lambda context, build, sig, args: args[0])

    @inline
    def sweep(operands: int, rows: int, columns: int, flags: int, order: str) -> Any:
        report = stack_bytes(32)
        for row in range(rows):
            body(*as_rows(words_of(operands, row, columns, min(columns, 1), report)))
        return peek(report)

    return sweep
