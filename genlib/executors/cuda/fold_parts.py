"""Makes a reduction's two kernels from the device functions that its package lists."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from genlib.arrays.dtypes import format_in
from genlib.arrays.places import refusal
from genlib.executors.cuda import kernels
from genlib.executors.cuda.device_values import Values
from genlib.executors.cuda.kernels import Part, make
from genlib.executors.cuda.layouts import Arrangement
from genlib.runtime.format import named
from genlib.runtime.native.keys import digest
from genlib.runtime.registry import Result
from genlib.traversals.folds.requests import Call


class FoldParts:
    """Several states are nested in pairs, as `(a, (b, c))`."""

    def __init__(self, call: Call) -> None:
        reduction, self._call = call.request.reduction, call
        self._module = reduction.package.modules["cuda/_reductions.py"]
        self._listed = self._module.loaded.PARTS
        *others, self._state = map(self._state_of, call.states.values())
        for other in reversed(others):
            self._state = make("paired", other, self._state)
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

    def first_stage(self, inputs: Sequence[Values], layout: Arrangement) -> tuple[Part, Any]:
        """The kernel, and its sources."""
        to, number, pairs = self._call.kernels.decoded, 0, []
        for values in inputs:
            produce, source = values.source(layout, number)
            produce = kernels.converted(produce, values.format, to)
            pairs.append(
                (make("converted", produce, kernels.generated(to.name, "value_of")), source)
            )
            number += len(values.views)
        if self.is_indexed:
            pairs.append((make("indices"), layout.place(number, words=0)))
        gather = make("nothing")
        for number, (produce, _) in enumerate(pairs):
            gather = make("appended", gather, produce, number)
        kernel = make("first_stage", self._state, gather, layout.width)
        return kernel, tuple(source for _, source in pairs)

    def second_stage(self, landing: Arrangement) -> tuple[Part, Any]:
        """The kernel, and its targets."""
        deliveries = []
        for number, result in enumerate(self._call.results):
            produce, given = make("finished", self._finish_of(number)), named(result.type)
            for to in (self.formats[number], landing.views[number].format):
                produce, given = kernels.converted(produce, given, to), to
            write = landing.access(number).function("write")
            deliveries.append(make("delivery", produce, write, number))
        deliver = functools.reduce(functools.partial(make, "deliveries"), deliveries)
        places = tuple(map(landing.place, range(len(deliveries))))
        return make("second_stage", self._state, deliver), places

    def _state_of(self, result: Result) -> Part:
        functions = self._listed.states[self._call.kernels.name, result.state]
        words = sum(-(-field.itemsize // 8) for field in result.fields)
        return Part((*functions, words), self._key(*functions))

    def _finish_of(self, number: int) -> Part:
        (function, _), states = self._finishes[number], list(self._call.states)
        finish = Part(function, self._key(function))
        depth = states.index(self._call.results[number].state)
        for half in [0] * (depth < len(states) - 1) + [1] * depth:
            finish = make("of_half", finish, half)
        return finish

    def _key(self, *functions: Any) -> str:
        return digest(self._module.digest, *(function.__name__ for function in functions))
