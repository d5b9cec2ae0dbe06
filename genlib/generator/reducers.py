"""Decides which reduction kernels a format's module holds, and names them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from genlib.spec import types
from genlib.spec.expr import Expr, variables, walk
from genlib.spec.format_tables import FormatSpec
from genlib.spec.reduction_tables import ReductionSpec
from genlib.spec.states import Finish, State

_STEPS_PER_BYTE = 2  # operations that a GPU has time for, as it reads its memory


@dataclass(frozen=True)
class StateKernels:
    name: str
    state: State
    lanes: int

    @property
    def kind(self) -> str:
        """The name of the named tuple that holds the fields."""
        return f"_{self.name.title().replace('_', '')}State"

    @property
    def part_kind(self) -> str:
        """And of the one that holds a block's."""
        return f"{self.kind.removesuffix('State')}Part"

    @property
    def slots(self) -> dict[str, tuple[str, list[str]]]:
        """For CUDA: each field's type, and the 64-bit words that a saved state keeps it in."""
        later = (f"words[at + {n} * pitch]" for n in itertools.count(2))
        words = itertools.chain(["words[at]", "words[at + pitch]"], later)
        return {
            name: (field.type, list(itertools.islice(words, -(-types.size(field.type) // 8))))
            for name, field in self.state.identity.items()
        }


@dataclass(frozen=True)
class FinishKernel:
    name: str
    source: StateKernels
    value: Expr
    alert: Expr | None

    @property
    def entry(self) -> tuple[object, ...]:
        """This result as the manifest lists it."""
        state, read = self.source.state, variables(*filter(None, (self.value, self.alert)))
        codes = " ".join(types.code(field.type) for field in state.identity.values())
        flags = state.indexed, bool(self.alert), "count" in read
        window = (state.window, state.block.lane_bytes) if state.block and state.window else ()
        return self.name, self.value.type, self.source.name, codes, *map(int, flags), *window

    @property
    def alert_reads_elements(self) -> bool:
        """For CUDA. If it does not, as when it only counts them, a call's layout decides it."""
        if not (self.alert and variables(self.alert) - {"count", "ddof"}):
            return False
        read = replace(self.source.state, settled=None, quick_valid=None).pruned([self.alert])
        return not variables(*read.step.values()).isdisjoint(read.args)


class ReduceModule:
    """Reductions that come to the same thing share kernels, named after the first of them."""

    def __init__(self, dtype: FormatSpec, reductions: Iterable[ReductionSpec]) -> None:
        self.dtype = dtype
        self.states: list[StateKernels] = []
        self.finishes: list[FinishKernel] = []
        # Those with fewer results go first, so that a summary borrows its members' names.
        offered = [r for r in reductions if dtype.name in r.finishes]
        self.reductions = sorted(offered, key=lambda r: (len(r.labels), not r.combiners))
        self.results = {
            r.name: [self._finish(r.name, finish) for finish in r.finishes[dtype.name]]
            for r in self.reductions
        }

    def uses_block_on_device(self, state: State) -> bool:
        """Not if the step keeps up with memory, since it may be the more accurate of the two.

        Nor if the block reads a coded format's carrier, since device functions are given values.
        """
        if not (block := state.block):
            return False
        work = [*state.step.values(), *(state.merge.values() if state.lifts else ())]
        steps = sum(bool(node.args) and node.op != "let" for node in walk(*work))
        carriers = {*block.loaded, *block.later} if self.dtype.is_coded else set()
        reads_carrier = any(
            node.op != "call" and x.op == "name" and x.detail in carriers
            for node in walk(Expr("", "", block.parts))
            for x in node.args
        )
        return steps > _STEPS_PER_BYTE * self.dtype.itemsize * len(state.args) and not reads_carrier

    def _state(self, name: str, state: State) -> StateKernels:
        for known in self.states:
            if known.state == state:
                return known
        name = _unused(name, [known.name for known in self.states])
        self.states.append(StateKernels(name, state, state.lanes(self.dtype.itemsize)))
        return self.states[-1]

    def _finish(self, reduction: str, finish: Finish) -> FinishKernel:
        source = self._state(reduction, finish.state)
        for known in self.finishes:
            if known == FinishKernel(known.name, source, finish.value, finish.alert):
                return known
        name = f"{reduction}_{finish.label}" if finish.label else reduction
        name = _unused(name, [known.name for known in self.finishes])
        self.finishes.append(FinishKernel(name, source, finish.value, finish.alert))
        return self.finishes[-1]


def _unused(name: str, taken: list[str]) -> str:
    # Compared as the class names that they turn into.
    flattened = {other.title().replace("_", "") for other in taken}
    while name.title().replace("_", "") in flattened:
        name += "2"
    return name
