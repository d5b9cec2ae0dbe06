"""Finds a floating value on its way into an integer of a reduction's state."""

from __future__ import annotations

import functools

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.mistakes import SpecError

_ROUNDINGS = ("floor", "ceil", "rint", "round", "trunc", "sign")
_ARITHMETIC = ("add", "sub", "mul", "neg", "abs", "square", "floordiv", "mod")
_KEEP_WHOLE = (*_ARITHMETIC, "cast", "let", "where", "minimum", "maximum", "clip")


class Truncation(SpecError):
    def __init__(self, key: str, field: str, integer: str) -> None:
        super().__init__(
            f"{key}: {field or 'the state'} is {integer}, which would cut the fraction off a "
            f"floating value; make it a float, or write {integer}(...) around the value"
        )
        self.field = field


def is_floating(value: Expr) -> bool:
    """But not if it has been rounded, or is a float only because uint64 met a signed integer."""
    value = expr.typed(value)
    floats = [x for x in expr.walk(value) if types.kind(x.type) in "fc"]
    integers = {x.type for node in floats for x in node.args if types.kind(x.type) in "iu"}
    is_mixed = "uint64" in integers and any(types.kind(x) == "i" for x in integers)
    is_meant_whole = is_mixed or any(x.op in _ROUNDINGS for x in floats)
    return types.kind(value.type) in "fc" and not (is_meant_whole and _is_whole(value))


@functools.lru_cache(maxsize=4096)
def _is_whole(value: Expr) -> bool:
    if types.kind(value.type) in "biu" or value.op in _ROUNDINGS:
        return True
    if value.op == "literal":
        return type(value.detail) is int
    return value.op in _KEEP_WHOLE and all(map(_is_whole, value.args))
