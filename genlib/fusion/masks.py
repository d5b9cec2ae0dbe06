"""Masks in expressions. A node pairs values with one, so to a view it is just another array."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from genlib.fusion.builders import combine, stack_of
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.forms import MASKED
from genlib.fusion.structure import STACK, in_order

Split = tuple[Any, list[Expression]]  # values, and every mask that they have


def split(root: Expression) -> tuple[Expression, Expression]:
    """The values without their masks, and which are missing: those where any operand's is."""
    done: dict[int, Split] = {}
    for node in in_order(root, lambda node: not node._is_masked()):
        if node._is_masked():
            done[id(node)] = _split(node, [done.get(id(x), (x, [])) for x in node._args])
    values, masks = done[id(root)]
    return values, _either(masks)


def _split(node: Any, operands: list[Split]) -> Split:
    values = [x for x, _ in operands]
    if node._form is STACK:
        nowhere = lazy(np.broadcast_to(False, node._shape[1:]))
        return stack_of(values), [stack_of([_either([nowhere, *x]) for _, x in operands])]
    masks = {id(x): x for _, own in operands for x in own}
    if node._form.op == MASKED:
        return values[0], [*masks.values(), values[1]]
    return combine(node._form, values, node._span), [*masks.values()]


def _either(masks: list[Expression]) -> Expression:
    return functools.reduce(operator.or_, masks)
