"""A Buffer's operators, which build expressions. Expressions read Buffers, so they load late."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.guard import imported


def _forward(name: str) -> Callable[..., Any]:
    def apply(self: Operators, *others: Any) -> Any:
        try:
            return getattr(imported("genlib").lazy(self), f"__{name}__")(*others)
        except UnsupportedDTypeError:
            if name in ("eq", "ne"):  # with None, a string or any other object
                return NotImplemented
            raise

    return apply


def _binary(name: str) -> tuple[Callable[..., Any], ...]:
    def in_place(self: Operators, other: Any) -> Any:
        imported("genlib.api.in_place").update(self, name, other)
        return self

    return _forward(name), _forward(f"r{name}"), in_place


class Operators:
    __slots__ = ()

    __add__, __radd__, __iadd__ = _binary("add")
    __sub__, __rsub__, __isub__ = _binary("sub")
    __mul__, __rmul__, __imul__ = _binary("mul")
    __truediv__, __rtruediv__, __itruediv__ = _binary("truediv")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary("floordiv")
    __mod__, __rmod__, __imod__ = _binary("mod")
    __pow__, __rpow__, __ipow__ = _binary("pow")
    __and__, __rand__, __iand__ = _binary("and")
    __or__, __ror__, __ior__ = _binary("or")
    __xor__, __rxor__, __ixor__ = _binary("xor")
    __lshift__, __rlshift__, __ilshift__ = _binary("lshift")
    __rshift__, __rrshift__, __irshift__ = _binary("rshift")
    __matmul__, __rmatmul__ = map(_forward, ("matmul", "rmatmul"))
    __neg__, __pos__, __invert__, __abs__ = map(_forward, ("neg", "pos", "invert", "abs"))
    __lt__, __le__, __gt__, __ge__ = map(_forward, ("lt", "le", "gt", "ge"))
    __eq__: Any = _forward("eq")
    __ne__: Any = _forward("ne")
    __hash__ = object.__hash__
