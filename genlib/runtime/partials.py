"""Reductions of data that comes in pieces: each gives a partial state, and those are merged."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from genlib.runtime import registry
from genlib.runtime.applying import Layout
from genlib.runtime.formats import Format, named
from genlib.runtime.planning.axes import Axis, Shape, packed_strides
from genlib.runtime.planning.folding import Numbering, TwoPasses, plan_fold
from genlib.runtime.planning.program import CONSTANTS, Nest, Place, Program, Step, assemble
from genlib.runtime.planning.staging import Stream
from genlib.runtime.reducing import alert
from genlib.runtime.reduction_plans import Request, fold_of, input_streams
from genlib.runtime.transfer import converted
from genlib.storage.arrays import Operand


class Partial(NamedTuple):
    """The states of some results, part of the way through."""

    shape: Shape  # the input's, with each reduced axis of length 1
    length: int  # elements taken into each result
    states: np.ndarray  # a row of bytes for each field of each state, which holds it in C order


class Piecewise(NamedTuple):
    """A reduction over some axes, by the kernels of the format that the whole would use."""

    request: Request
    reduced: Shape
    kernels: str

    def take(self, operands: Sequence[Operand], numbering: Numbering | None = None) -> Partial:
        """Reduce one piece. `numbering` places it in the whole, for a state that has an index."""
        whole = np.broadcast_shapes(*(array.shape for array, _ in operands))
        shape = tuple(1 if n in self.reduced else extent for n, extent in enumerate(whole))
        partial = self._blank(shape, math.prod(whole[n] for n in self.reduced))
        if 0 not in shape:
            layouts = [(array.shape, array.strides, given) for array, given in operands]
            program = _plan_piece(self, whole, numbering, *layouts)
            program.run(*(array for array, _ in operands), *partial.states)
        return partial

    def merge(self, partials: Sequence[Partial]) -> Partial:
        merged = self._blank(partials[0].shape, sum(partial.length for partial in partials))
        self._combine(partials, [*merged.states], is_partial=True)
        return merged

    def finish(self, partials: Sequence[Partial]) -> list[np.ndarray]:
        """Merge the last partial states into the results, whose reduced axes are kept."""
        results, dtype = self.request.reduction.results(self.kernels), self.request.dtype
        arrays = [np.empty(partials[0].shape, result.type) for result in results]
        if self._combine(partials, arrays, is_partial=False):
            alert(self.request.reduction)
        if dtype is not None:
            return [converted(arrays[0], named(results[0].type), named(dtype.name))]
        return arrays

    @property
    def states(self) -> dict[str, registry.Result]:
        return {result.state: result for result in self.request.reduction.results(self.kernels)}

    def _blank(self, shape: Shape, length: int) -> Partial:
        sizes = [field.itemsize for state in self.states.values() for field in state.fields]
        return Partial(shape, length, np.zeros((len(sizes), math.prod(shape) * max(sizes)), "u1"))

    def _combine(
        self, partials: Sequence[Partial], targets: list[np.ndarray], is_partial: bool
    ) -> int:
        columns, stacked = math.prod(partials[0].shape), np.stack([p.states for p in partials])
        if not columns:
            return 0
        between, pitch, _ = stacked.strides
        starts, row = {}, 0
        for name, state in self.states.items():
            starts[name], row = row * pitch, row + len(state.fields)
        fold = fold_of(self.request.reduction, named(self.kernels))._replace(is_partial=is_partial)
        places = (Place(n + 1, 0, 0, 0) for n in range(len(targets)))
        steps = []
        for kernel, state_name, sizes in fold.endings():
            operands = [Place(0, starts[state_name], between, pitch)]
            operands += [*(next(places) for _ in sizes), CONSTANTS]
            steps.append(Step(fold.kernel(kernel, False), operands, len(partials), columns))
        nest = Nest([Axis(1, ()), Axis(columns, ())], 0, 1, 1, columns)
        constants = sum(partial.length for partial in partials), self.request.ddof
        return assemble(nest, steps, constants=constants).run(stacked, *targets)


@functools.lru_cache(maxsize=256)
def _plan_piece(
    whole: Piecewise, shape: Shape, numbering: Numbering | None, *layouts: Layout
) -> Program | TwoPasses:
    first: Format = layouts[0][2]
    kernels = first if first.name == whole.kernels else named(whole.kernels)
    kept = tuple(1 if n in whole.reduced else extent for n, extent in enumerate(shape))
    steps = [0 if n in whole.reduced else step for n, step in enumerate(packed_strides(kept, 1))]
    outputs = [
        Stream(tuple(step * field.itemsize for step in steps), field.itemsize)
        for state in whole.states.values()
        for field in state.fields
    ]
    fold = fold_of(whole.request.reduction, kernels)._replace(is_partial=True, numbering=numbering)
    return plan_fold(shape, whole.reduced, input_streams(layouts, shape, kernels), outputs, fold)
