"""Operands whose format allows values that an operation must refuse. A pass looks for those."""

from __future__ import annotations

from typing import Any

from genlib.fusion.limits import bulk_of
from genlib.fusion.structure import STACK, Node, in_order
from genlib.runtime.guard import imported

EXPONENT, SCALED = "exponent", "scaled"


def check_values(root: Node) -> None:
    """Each check has the form of a `clip`, which must have nothing to do."""
    for node in in_order(root) if bulk_of(root).is_checked else ():
        if node._form not in (None, STACK) and node._form.check and 0 not in node._shape:
            values, low, high = node._args
            for extreme in imported("genlib").minmax(_unchecked(values)):
                if not low <= extreme <= high:
                    raise _refusal(node._form.check, extreme, low, high)


def _unchecked(node: Node) -> Node:
    """The checks under it have been made already."""
    if not bulk_of(node).is_checked:
        return node
    twin = object.__new__(type(node))
    for slot in (slot for kind in Node.__mro__ for slot in getattr(kind, "__slots__", ())):
        setattr(twin, slot, getattr(node, slot))
    twin._bulk = node._bulk._replace(is_checked=False)
    return twin


def negative_exponent() -> ValueError:
    return ValueError("Integers to negative integer powers are not allowed.")


def _refusal(check: str, value: Any, low: Any, high: Any) -> Exception:
    if check == EXPONENT:
        return negative_exponent()
    if check != SCALED:
        return ValueError(
            f"stats: with `where`, the extremes of a dask array are float64, which cannot hold "
            f"{value}; use gl.min and gl.max"
        )
    return OverflowError(
        f"scaled: the stored value {value} gives a result that `dtype` cannot hold; only those "
        f"from {low} to {high} fit"
    )
