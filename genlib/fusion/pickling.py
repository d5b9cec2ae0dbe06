"""Pickles an expression as a flat list of steps, since a deep tree would exhaust the stack.

It is built anew from them, since a copied array may not have the strides that the keys record.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from genlib.arrays.buffer import Buffer
from genlib.arrays.places import place_of
from genlib.arrays.unwrapping import in_memory
from genlib.fusion.builders import combine, leaf_of, stack_of
from genlib.fusion.expression import Expression
from genlib.fusion.formulas import view_of
from genlib.fusion.integers import Span
from genlib.fusion.structure import STACK, Node, in_order
from genlib.runtime.block_views import BlockView
from genlib.runtime.sources import Source, View
from genlib.traversals.maps.writing import converted

Steps = list[tuple[Any, ...]]


def is_stored_whole(source: Source) -> bool:
    """Whether its elements lie in its `array`, as they would in a Buffer."""
    return isinstance(source, View) and (not isinstance(source, BlockView) or source.is_plain)


def copied(source: Any) -> Any:
    """What pickles as a leaf's elements."""
    if place_of(source):
        return in_memory(source)
    if is_stored_whole(source):
        return Buffer._of(source)
    return converted(source, source.format.decoded) if source.format.block else source


def steps_of(root: Expression, stored: Callable[[Any], Any] = copied) -> Steps:
    """`stored` gives what stands for each array."""
    root._check_memory()
    nodes = in_order(root)
    numbers = {id(node): number for number, node in enumerate(nodes)}

    def step(node: Node) -> tuple[Any, ...]:
        if node._form is None:
            data = stored(node._args[2] if node._key is None else view_of(*node._args[0]))
            return "leaf", data, node._metadata and node._metadata._replace(checks=())
        form: Any = node._form
        if form is STACK:
            form = "stack"
        elif node._span:
            form = form, *node._span
        return form, *(numbers.get(id(x), x) for x in node._args)

    return list(map(step, nodes))


def from_steps(steps: Steps) -> Expression:
    nodes: list[Expression] = []
    for form, *given in steps:
        args = [nodes[x] if type(x) is int else x for x in given]
        if form == "leaf":
            nodes.append(leaf_of(*given))
        elif form == "stack":
            nodes.append(stack_of(args))
        elif type(form) is tuple:
            nodes.append(combine(form[0], args, Span(*form[1:])))
        else:
            nodes.append(combine(form, args))
    return nodes[-1]


def leaves_of(root: Expression) -> list[Any]:
    """The sources, and the arrays off the host, that it reads."""
    return [step[1] for step in steps_of(root, lambda x: x) if step[0] == "leaf"]


def with_leaves(root: Expression, change: Callable[[Any], Any]) -> Expression:
    """The same operations on what `change` makes of each of those, and with no metadata."""
    steps = steps_of(root, change)
    return from_steps([("leaf", x[1], None) if x[0] == "leaf" else x for x in steps])
