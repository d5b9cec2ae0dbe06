"""Makes a reduction's two kernels from the device functions that its package lists."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from genlib.arrays.dtypes import format_in
from genlib.arrays.places import refusal
from genlib.executors.cuda import kernels
from genlib.executors.cuda.device_values import Values
from genlib.executors.cuda.kernels import Part, make
from genlib.executors.cuda.layouts import Arrangement, power_of_two, power_within
from genlib.runtime.format import named
from genlib.runtime.native.keys import digest
from genlib.runtime.registry import Result
from genlib.traversals.folds.requests import Call

Stride = tuple[int, int, int]  # a count that is a power of two, and the leaps and lanes between

_TURN_BYTES = 64  # that a thread has in flight, to hide the memory's latency
_LONGEST_TURN = 16  # packets
_LEAST_BLOCK = 4  # elements. A smaller one would not pay for its merge.


class FoldParts:
    """Several states are nested in pairs, as `(a, (b, c))`."""

    def __init__(self, call: Call) -> None:
        reduction, self._call = call.request.reduction, call
        self._module = reduction.package.modules["cuda/_reductions.py"]
        self._listed = self._module.loaded.PARTS
        self._state = self._nested("paired", self._state_of)
        self.words: int = self._state.code[-1]
        self.is_indexed = any(result.indexed for result in call.results)
        self._finishes = [self._listed.finishes[call.kernels.name, x.finish] for x in call.results]
        self.alert_reads_elements = any(reads for _, reads in self._finishes)
        # What each result is rounded to.
        self.formats = list(call.finals)
        for number, name in enumerate(reduction.stored):
            self.formats[number] = to = (
                format_in(reduction.package, name) if name else call.finals[number]
            )
            if to.block:
                raise refusal(f"{reduction.name}, whose result is {to},", "cuda")

    def turn(self, layout: Arrangement) -> int:
        """The packets that a thread takes at once."""
        arrays = layout.views[: len(layout.views) - self.is_indexed]
        nbytes = power_of_two(layout.width * sum(view.format.itemsize for view in arrays))
        return min(max(_TURN_BYTES // nbytes, _LEAST_BLOCK), _LONGEST_TURN)

    def first_stage(
        self, inputs: Sequence[Values], layout: Arrangement, leave: Part | None
    ) -> tuple[Part, Any]:
        """The kernel, and its sources. It leaves partial states, unless told how else."""
        to, number, pairs = self._call.kernels.decoded, 0, []
        for values in inputs:
            produce, source = values.source(layout, number)
            produce = kernels.converted(produce, values.format, to)
            pairs.append(
                (make("converted", produce, kernels.generated(to.name, "value_of")), source)
            )
            number += len(values.views)
        if self.is_indexed:
            locate = layout.access(number).locator
            pairs.append((make("indices", locate), layout.place(number, words=0)))
        gather = make("nothing")
        for number, (produce, _) in enumerate(pairs):
            gather = make("appended", gather, produce, number)
        turn = self.turn(layout)
        takes = (
            self._nested("both", functools.partial(self._take, gather, layout.width, packets))
            for packets in (turn, 1)
        )
        kernel = make("first_stage", self._state, *takes, turn, leave or make("kept", self._state))
        return kernel, tuple(source for _, source in pairs)

    def second_stage(self, leave: Part) -> Part:
        return make("second_stage", self._state, leave)

    def delivery(self, landing: Arrangement) -> tuple[Part, Any]:
        """What leaves the results, and its targets."""
        deliveries = []
        for number, result in enumerate(self._call.results):
            produce, given = make("finished", self._finish_of(number)), named(result.type)
            for to in (self.formats[number], landing.views[number].format):
                produce, given = kernels.converted(produce, given, to), to
            write = landing.access(number).function("write")
            deliveries.append(make("delivery", produce, write, number))
        deliver = functools.reduce(functools.partial(make, "deliveries"), deliveries)
        return make("delivered", deliver), tuple(map(landing.place, range(len(deliveries))))

    def _nested(self, maker: str, part_of: Callable[[Result], Part]) -> Part:
        *others, whole = map(part_of, self._call.states.values())
        for other in reversed(others):
            whole = make(maker, other, whole)
        return whole

    def _state_of(self, result: Result) -> Part:
        identity, merge, _, *moves = self._listed.states[self._call.kernels.name, result.state]
        words = sum(-(-field.itemsize // 8) for field in result.fields)
        return Part((identity, merge, *moves, words), self._key(identity, merge, *moves))

    def _take(self, gather: Part, width: int, packets: int, result: Result) -> Part:
        """Takes so many packets into a state: several by its blocks, if it has those."""
        name = self._call.kernels.name, result.state
        merge, step = map(self._part, self._listed.states[name][1:3])
        most, *functions = self._listed.blocks.get(name, [0])
        # The indices of a block's elements must be evenly spaced, so it then keeps to one lane.
        lanes = 1 if result.indexed else min(width, power_within(most))
        leaps = min(packets, power_within(most // lanes))
        if packets == 1 or lanes * leaps < _LEAST_BLOCK:
            return _repeated(make("stepping", step, gather), (width, 0, 1), (packets, 1, 0))
        begin, advance, end = map(self._part, functions)
        advance = _repeated(make("stepping", advance, gather), (lanes, 0, 1), (leaps, 1, 0))
        samples = (divmod(n, lanes) for n in (1, 2))
        block = make("blocked", begin, advance, end, merge, gather, lanes * leaps, *samples)
        return _repeated(block, (width // lanes, 0, lanes), (packets // leaps, leaps, 0))

    def _finish_of(self, number: int) -> Part:
        (function, _), states = self._finishes[number], list(self._call.states)
        finish = self._part(function)
        depth = states.index(self._call.results[number].state)
        for half in [0] * (depth < len(states) - 1) + [1] * depth:
            finish = make("of_half", finish, half)
        return finish

    def _part(self, function: Any) -> Part:
        return Part(function, self._key(function))

    def _key(self, *functions: Any) -> str:
        return digest(self._module.digest, *(function.__name__ for function in functions))


def _repeated(take: Part, *strides: Stride) -> Part:
    for count, leaps, lanes in strides:
        for n in range(count.bit_length() - 1):
            take = make("twice", take, leaps << n, lanes << n)
    return take
