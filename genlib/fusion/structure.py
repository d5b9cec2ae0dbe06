"""Separates an expression's structure, which picks its kernel, from its arrays and constants."""

from __future__ import annotations

from typing import Any

from genlib.runtime.formats import Format
from genlib.runtime.operands import Deferred, Operand
from genlib.runtime.planning.axes import Shape

MAX_OPERATIONS = 400
MAX_OPERANDS = 250

# A step is an array's Format; a constant's, in a tuple; or a Form and the steps that it reads.
Structure = tuple[Any, ...]


class Node(Deferred):
    """`_form` says what `_args` holds.

    - A Form: its operands, which are nodes or, for constants, 0-d arrays.
    - None: an array, its format, and the object that it came from.
    - "stack": the items. Operations are pushed into them, so no operation holds a stack.
    """

    __slots__ = ("_args", "_depth", "_form")

    def __init__(
        self, form: Any, args: tuple[Any, ...], shape: Shape, dtype: Format, depth: int
    ) -> None:
        self._form, self._args, self._shape = form, args, shape
        self._format, self._depth = dtype, depth

    @property
    def _is_stack(self) -> bool:
        return bool(self._form == "stack")


def too_large() -> ValueError:
    return ValueError(
        f"an expression may have {MAX_OPERATIONS} operations and {MAX_OPERANDS} arrays and "
        "constants; evaluate part of it first, or reduce a gl.stack of the terms"
    )


def flatten(root: Node) -> tuple[Structure, list[Operand]]:
    """The steps in order, each distinct one once, and the operands that they read."""
    steps: list[Any] = []
    operands: list[Operand] = []
    _visit(root, {}, steps, operands)
    if len(operands) > MAX_OPERANDS or len(steps) - len(operands) > MAX_OPERATIONS:
        raise too_large()
    return tuple(steps), operands


def _visit(node: Node, numbers: dict[Any, int], steps: list[Any], operands: list[Operand]) -> int:
    form = node._form
    if form is None:
        array, dtype, origin = node._args
        key: Any = id(origin), node._shape, dtype
        if key not in numbers:
            numbers[key] = len(steps)
            steps.append(dtype)
            operands.append((array, dtype))
        return numbers[key]
    if id(node) in numbers:
        return numbers[id(node)]
    if len(steps) > MAX_OPERATIONS + MAX_OPERANDS:
        raise too_large()
    step, has_constant = [form], False
    for x in node._args:
        if isinstance(x, Node):
            step.append(_visit(x, numbers, steps, operands))
        else:
            # Equal constants merge only within equal operations. Otherwise a loop's constant
            # would change the structure whenever it happened to equal another.
            step.append(x.tobytes())
            has_constant = True
    key = tuple(step)
    if key not in numbers:
        for n, x in enumerate(node._args) if has_constant else ():
            if not isinstance(x, Node):
                step[n + 1] = len(steps)
                steps.append((form.operands[n],))
                operands.append((x, form.operands[n]))
        numbers[key] = len(steps)
        steps.append(tuple(step))
    numbers[id(node)] = numbers[key]
    return numbers[key]
