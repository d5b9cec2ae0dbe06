"""Refuses an expression that is too large as it is built, before its size can double again."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from genlib.fusion.forms import RECODE
from genlib.fusion.structure import MAX_OPERANDS, STACK, Node, flatten
from genlib.runtime.sources import MAX_PIECES, Source, Stacked, too_many_pieces

MAX_AXES = 64  # as in NumPy
# A stack, or a cast to a packed format, is computed anew by each kernel that reads it.
MAX_NESTED_OPERANDS = 10_000
MAX_NESTING = 100  # of those, which planning follows by recursion


class Bulk(NamedTuple):
    """What lies under a node."""

    operands: int = 1  # arrays and constants, at most. A stack counts as its largest item.
    stacked: Stacked = Source.stacked
    nesting: int = 0
    is_checked: bool = False  # whether `value_checks` has anything to check


def bulk_of(node: Node) -> Bulk:
    if node._key is not None:
        return Bulk(len(node._leaves))
    return Bulk() if node._form is None else node._bulk


def measured(node: Node) -> Bulk:
    """Of a new node, from its operands'."""
    args = node._args
    if node._form is STACK:  # of many items, most are alike
        args = (*{x._key or id(x): x for x in args}.values(),)
    parts = [bulk_of(x) if isinstance(x, Node) else Bulk() for x in args]
    stacked = _longest(pair for x in parts for pair in x.stacked.items())
    if node._form is STACK:
        if len(node._shape) > MAX_AXES:
            raise ValueError(f"stack: an expression may have {MAX_AXES} axes")
        stacked[-len(node._shape)] = len(node._args)
        operands = max(x.operands for x in parts)
    else:
        operands = sum(x.operands for x in parts)
        if operands > MAX_OPERANDS and len(parts) > 1:  # but what is shared counts once
            read = flatten(node)[1]
            operands = sum(bulk_of(x).operands if isinstance(x, Node) else 1 for x in read)
    nesting = max(x.nesting for x in parts) + (node._form is STACK or node._form.op == RECODE)
    if operands > MAX_NESTED_OPERANDS or nesting > MAX_NESTING:
        raise ValueError(
            f"an expression may have stacks and casts to packed formats {MAX_NESTING} deep, with "
            f"{MAX_NESTED_OPERANDS} arrays and constants in them; evaluate part of it first"
        )
    if math.prod(stacked.values()) > MAX_PIECES:
        raise too_many_pieces()
    is_checked = node._form is not STACK and bool(node._form.check)
    return Bulk(operands, stacked, nesting, is_checked or any(x.is_checked for x in parts))


def _longest(extents: Iterable[tuple[int, int]]) -> dict[int, int]:
    return dict(sorted(set(extents)))
