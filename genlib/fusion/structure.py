"""Separates an expression's structure, which picks its kernel, from its arrays and constants."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.arrays.metadata import Metadata
from genlib.arrays.sources import Deferred
from genlib.fusion.forms import RECODE, Kind
from genlib.fusion.integers import Span, span_of_format
from genlib.runtime.format import Format, named

MAX_OPERATIONS = 400
MAX_OPERANDS = 250
STACK = object()
_LARGE = 48  # steps, past which a kernel is quicker to compile, and no slower, with one plain loop

# A step is an array's Format; a constant's, in a tuple; or a Form and the steps that it reads.
Structure = tuple[Any, ...]


class Node(Deferred):
    """`_form` says what `_args` holds.

    - A Form: its operands, which are nodes or, for constants, 0-d arrays.
    - None: an array and its format, a key that is equal for the same data, and what it refers to.
    - STACK: the items.

    A tree also carries its `_leaves`, arrays and constants alike, and a `_key` that only
    trees of the same operations and layouts share. In one that is past the limits, or
    has arrays off the host, a stack, a recoding or a check of values, they are () and None, and
    it has a `_bulk` instead. An integer's `_span` is None where its format says as much.
    """

    __slots__ = ("_args", "_bulk", "_depth", "_form", "_key", "_metadata", "_span")
    _args: tuple[Any, ...]
    _bulk: Any
    _depth: int
    _form: Any
    _key: Any
    _metadata: Metadata | None
    _span: Span | None

    def _is_masked(self) -> bool:
        return bool(self._metadata and self._metadata.is_masked)

    @property
    def _kind(self) -> Kind:
        return self._span or span_of_format(self._format) or self._format

    @property
    def _nominal(self) -> Format:
        is_widened = self._span and self._span.nominal != self._format.codec.value
        return named(self._kind.nominal) if is_widened else self._format


class Unknown:
    """The base of the numbers that stand for a fused function's arguments."""

    sample: Any  # its value in the call that is being traced

    def as_operand(self, to: Format, is_alike: Callable[[Any], bool] | None) -> Any:
        """A placeholder for it. The trace serves only numbers of this type that are alike."""
        raise NotImplementedError


def refuse_placeholder() -> None:
    """The check that marks the arrays that stand for a fused function's arguments."""
    raise TypeError(
        "inside gl.fuse, the arguments have no values yet; return an expression, a tuple of them, "
        "or one reduction of an expression"
    )


def is_large(structure: Structure) -> bool:
    return len(structure) > _LARGE


def too_large() -> ValueError:
    return ValueError(
        f"an expression may have {MAX_OPERATIONS} operations and {MAX_OPERANDS} arrays and "
        "constants; evaluate part of it first, or reduce a gl.stack of the terms"
    )


def flatten(root: Node) -> tuple[Structure, list[Any]]:
    """Each distinct step, in order, and what they read: arrays with their formats, or nodes."""
    if root._form is None:
        return (root._format,), [root._args[0]]
    if root._form is STACK or root._form.op == RECODE:
        return (root._format,), [root]
    steps: list[Any] = []
    operands: list[Any] = []
    _visit(root, {}, steps, operands)
    if len(operands) > MAX_OPERANDS or len(steps) - len(operands) > MAX_OPERATIONS:
        raise too_large()
    return tuple(steps), operands


def _visit(node: Node, numbers: dict[Any, int], steps: list[Any], operands: list[Any]) -> int:
    """Number an operation. Arrays are handled in line, since every evaluation pays for this."""
    step, has_constant = [node._form], False
    for x in node._args:
        if type(x) is np.ndarray:
            # Equal constants merge only within equal operations. Otherwise a loop's constant
            # would change the structure whenever it happened to equal another.
            step.append(x.tobytes())
            has_constant = True
        elif x._form is None or x._form is STACK or x._form.op == RECODE:
            operand, identity, _ = (x, id(x), x) if x._form else x._args
            if identity not in numbers:
                numbers[identity] = len(steps)
                steps.append(_stored_format(x) if x._form is STACK else x._format)
                operands.append(operand)
            step.append(numbers[identity])
        else:
            if id(x) not in numbers:
                numbers[id(x)] = _visit(x, numbers, steps, operands)
            step.append(numbers[id(x)])
    key = merged = tuple(step)
    if key in numbers:
        return numbers[key]
    if has_constant:
        for n, dtype in enumerate(node._form.operands):
            if type(step[n + 1]) is bytes:
                step[n + 1] = len(steps)
                steps.append((dtype,))
                operands.append((node._args[n], dtype))
        merged = tuple(step)
    if len(steps) > MAX_OPERATIONS + MAX_OPERANDS:
        raise too_large()
    steps.append(merged)
    numbers[key] = len(steps) - 1
    return len(steps) - 1


def _stored_format(stack: Node) -> Format:
    """A kernel reads the items as they lie, if they are alike."""
    formats = {item._format for item in stack._args}
    return formats.pop() if len(formats) == 1 else stack._format


def reads_device(root: Node) -> bool:
    """Whether any array is on a device. None is in a stack, nor in a tree that has a key."""
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node._key is None and id(node) not in seen:
            if node._form is None:
                return True
            seen.add(id(node))
            pending += () if node._form is STACK else node._args
    return False


def in_order(root: Node, is_operand: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Each node once, after all that it reads. What an operand reads is left out."""
    nodes, pending = {}, [root]
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and id(node) not in nodes:
            nodes[id(node)] = node
            pending += () if node._form is None or is_operand(node) else node._args
    return sorted(nodes.values(), key=lambda node: node._depth)
