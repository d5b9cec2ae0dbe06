"""Vectors as a traced function sees them: plain Python over these emits the instructions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from genlib.lanes._elements import FLOAT64, Element
from genlib.lanes._values import Value, builder, constant, constants, index, scalar

# The cast functions double as type names: `load(address, float32, 8)`.
ELEMENT_OF: dict[Callable[..., Any], Element] = {}
# The instructions for addresses and counts.
_INDEXING = {"add": "add nsw", "mul": "mul nsw", "rshift": "ashr", "and": "and_"}


class Traced:
    """A vector, whose operators mean what they do in compiled code; or an address or count."""

    __array_ufunc__ = None  # so that an ndarray's operators defer to these

    def __init__(self, value: Value) -> None:
        self.value, self.element = value, value.element

    def __bool__(self) -> bool:
        raise TypeError("a traced function cannot branch on a value; use where")

    @classmethod
    def define(cls, operator: Callable[..., Any], emit: Callable[..., Value]) -> None:
        name = operator.__name__.rstrip("_")

        def apply(*given: Any) -> Traced:
            operands = untrace(given)
            if name in _INDEXING and all(getattr(x, "scalar", True) for x in operands):
                instruction, *flags = _INDEXING[name].split()
                emit_scalar = getattr(builder(), instruction)
                number = emit_scalar(*map(index, operands), flags=flags)
                return cls(replace(scalar(number), scalar=True))
            return cls(emit(*operands))

        setattr(cls, f"__{name}__", apply)
        setattr(cls, f"__r{name}__", lambda self, other: apply(other, self))


def trace(x: Any) -> Any:
    if isinstance(x, tuple):
        return getattr(x, "_make", tuple)(map(trace, x))
    return Traced(x) if isinstance(x, Value) else x


def untrace(x: Any) -> Any:
    """As emitters get it from Numba: integers and strings stay literal, and floats do not."""
    if isinstance(x, tuple):
        return getattr(x, "_make", tuple)(map(untrace, x))
    if isinstance(x, float):
        return replace(constant(x, FLOAT64, 1), scalar=True)
    if isinstance(x, np.ndarray):  # a constant for each lane. One lane stands for equal ones.
        lanes = x[:1] if (x == x[0]).all() else x
        return constants(lanes.tolist(), Element(x.dtype.kind, x.itemsize))
    return x.value if isinstance(x, Traced) else ELEMENT_OF.get(x, x)
