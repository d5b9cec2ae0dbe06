"""Proves that an index stays inside its field or table, by interval arithmetic."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping
from typing import Any

from genlib.spec import types
from genlib.spec.expr import Expr
from genlib.spec.vocabulary import COMPARISONS

Range = tuple[int, int]


def range_of(root: Expr, known: Mapping[str, Range]) -> Range:
    """Bounds on an integer expression, given those of some of its variables."""
    found: dict[Expr, Range] = {}

    def visit(node: Expr) -> Range:
        if node not in found:
            least, greatest = map(int, types.limits(node.type))
            is_integral = all(types.kind(x.type) in "biu" for x in (node, *node.args))
            bounds = _bounds(node, [*map(visit, node.args)], known) if is_integral else None
            fits = bounds is not None and least <= bounds[0] and bounds[1] <= greatest
            found[node] = bounds if bounds and fits else (least, greatest)  # or it may wrap
        return found[node]

    return visit(root)


def _bounds(node: Expr, args: list[Range], known: Mapping[str, Range]) -> Range | None:
    parts: Any = node.op, *args
    match parts:
        case ("name",):
            return known.get(node.detail)
        case ("literal",):
            return int(node.detail), int(node.detail)
        case ("table",):
            return min(node.detail), max(node.detail)
        case ("let" | "cast" | "view" | "lookup" | "slice", *_):
            return args[0]
        case "where", (low, high), chosen, otherwise:
            possible = [chosen] * high + [otherwise] * (1 - low)
            return min(x[0] for x in possible), max(x[1] for x in possible)
        case "clip", x, low, high:
            return min(max(x[0], low[0]), high[0]), min(max(x[1], low[1]), high[1])
        case "neg", (low, high):
            return -high, -low
        case "abs", (low, high):
            return max(low, -high, 0), max(-low, high)
        case op, left, right:
            return _binary(op, left, right)
    return None


def _binary(op: str, left: Range, right: Range) -> Range | None:
    if op in ("minimum", "maximum"):
        low, high = map(min if op == "minimum" else max, left, right)
        return low, high
    is_undefined = (op in ("floordiv", "mod") and right[0] <= 0) or (
        op in ("lshift", "rshift") and not 0 <= right[0] <= right[1] <= 64
    )
    is_exact = left[0] == left[1] and right[0] == right[1]
    if is_undefined:
        return None
    if op in ("add", "sub", "mul", "floordiv", "lshift", "rshift") or (
        is_exact and op in ("mod", "and", "or", "xor", *COMPARISONS)
    ):
        corners = [
            int(getattr(operator, f"__{op}__")(*pair)) for pair in itertools.product(left, right)
        ]
        return min(corners), max(corners)
    if op == "mod":
        return 0, right[1] - 1
    unsigned = [high for low, high in (left, right) if low >= 0]
    if op == "and" and unsigned:
        return 0, min(unsigned)
    if op in ("or", "xor") and len(unsigned) == 2:
        return 0, (1 << max(unsigned).bit_length()) - 1
    return None
