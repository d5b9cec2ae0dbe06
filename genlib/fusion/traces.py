"""What tracing a function leaves: its expressions, with a slot for each argument that they read."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from genlib.fusion.expression import Expression, node_of
from genlib.fusion.forms import RECODE, is_quantised, results_of
from genlib.fusion.formulas import apart, formula_for, view_of
from genlib.fusion.placeholders import Arguments, Slot, placeholder
from genlib.fusion.structure import STACK, Node, flatten
from genlib.runtime.format import Format
from genlib.runtime.sources import Computed, Formula, Source, Stack, View, shape_of


class Binding:
    """One call's arguments, as sources. It notes where each array that it hands out came from."""

    def __init__(self, arguments: Arguments, sources: dict[int, Source]) -> None:
        self._arguments, self._sources = arguments, sources
        self.is_repeatable = True  # unless some values were computed in making the sources
        self._getters: dict[int, Callable[[Arguments], Any]] = {}

    def source(self, node: Node) -> Source:
        if node._form is None:
            return self._operand(*node._args[0])
        if node._form is STACK:
            items = [self.source(item) for item in node._args]
            if any(item.shape != items[0].shape for item in items):
                raise ValueError(f"stack: the items have the shapes {[x.shape for x in items]}")
            return Stack((len(items), *items[0].shape), node._format, items)
        if node._form.op == RECODE:
            self.is_repeatable &= not is_quantised(node._format)
            return apart(node, self.source)
        formula, operands = self._flattened(node)
        sources = [self._operand(*x) if type(x) is tuple else self.source(x) for x in operands]
        return Computed(shape_of(sources), formula, sources)

    def together(self, nodes: Sequence[Expression]) -> Source:
        form = results_of(*(node._format.decoded for node in nodes))
        return self.source(node_of((form, (), form.result, 0, None, None), tuple(nodes)))

    def picker(self, arrays: Sequence[np.ndarray]) -> Callable[[Arguments], Sequence[np.ndarray]]:
        """What gives these arrays again, from another call's ndarrays and numbers."""
        getters = [self._getters.get(id(x)) or (lambda _, x=x: x) for x in arrays]  # type: ignore[misc]
        return lambda arguments: [get(arguments) for get in getters]

    def _operand(self, array: Any, dtype: Format) -> Source:
        if not isinstance(array, Slot):
            return view_of(array, dtype)
        if array.compute is None:
            source = self._sources[array.position]
            self._getters[id(source.arrays[0])] = operator.itemgetter(array.position)
            return source
        constant = array.compute(self._arguments)
        self._getters[id(constant)] = array.compute
        return View(constant, dtype)

    @staticmethod
    def _flattened(node: Node) -> tuple[Formula, list[Any]]:
        """A number's placeholder is an array to the tree, but a constant to the kernel."""
        structure, operands = flatten(node)
        steps, left = list(structure), iter(operands)
        for n, step in enumerate(structure):
            if isinstance(step, Format) or len(step) == 1:
                operand = next(left)
                if type(operand) is tuple and isinstance(operand[0], Slot) and operand[0].compute:
                    steps[n] = (step,)
        return formula_for(tuple(steps)), operands


def applied(function: Callable[..., Any], *sources: Source) -> Source:
    """What `function`, which builds an expression, makes of some sources."""
    stand_ins = (placeholder(Slot(n), len(x.shape), x.format) for n, x in enumerate(sources))
    return Binding((), dict(enumerate(sources))).source(function(*stand_ins))
