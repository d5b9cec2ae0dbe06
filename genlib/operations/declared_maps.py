"""A user's elementwise operations and functions of rows."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.arrays.buffer import present
from genlib.arrays.dtypes import format_in
from genlib.arrays.memory import packed_view
from genlib.arrays.sources import Deferred
from genlib.operations.casts import repeat_of
from genlib.operations.declared_casts import stored_type
from genlib.operations.options import as_parameters
from genlib.operations.protocol import Operation, ResultType, Task
from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.overlap import overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import Computed, Formula, View
from genlib.traversals.folds.requests import choose_kernel, no_values, wrong_out
from genlib.traversals.maps.tuples import write_tuple
from genlib.traversals.maps.writing import write
from genlib.traversals.over import Elements, Over
from genlib.traversals.rows import RowKernel, Rows, write_rows


class Apply(Operation):
    loops: tuple[type[Over], ...] = (Elements,)
    keeps_kind = True

    def __init__(self, declared: registry.Elementwise, params: Sequence[Any]) -> None:
        self.declared, self.name, self.formats = declared, declared.name, declared.results
        self.params = as_parameters(self.name, declared.params, params)
        self.count = len(next(iter(declared.results.values())).split()) * declared.is_tuple

    def results(self, task: Task) -> list[ResultType]:
        _, written, finals = self._kernel(task)
        return [
            ResultType(x) if x is to else stored_type(to)
            for x, to in zip(written, finals, strict=True)
        ]

    def on_host(self, task: Task) -> Outcome:
        (formula, written, finals), shape = self._kernel(task), task.whole
        if task.outs:
            check_outs(task, np.broadcast_shapes(shape, task.outs[0].shape), finals)
        targets = task.outs or [packed_view(shape or (1,), to, task.name) for to in finals]
        constants = [View(x, named(x.dtype.name)) for x in map(np.array, self.params)]
        source, repeat = Computed(targets[0].shape, formula, [*task.sources, *constants]), None
        # A result is rounded to its own format first, which takes a temporary if `out` has another.
        landings = [
            x if own is to or x.format.name == to.name else packed_view(source.shape, to, task.name)
            for x, own, to in zip(targets, written, finals, strict=True)
        ]
        if len(written) > 1:
            write_tuple(landings, source, written)
        elif program := write(landings[0], source, fresh=not task.outs):
            is_plain = shape and not (self.declared.stored or self.count)
            repeat = repeat_of(program, source, targets[0], not task.outs) if is_plain else None
        for target, landing in zip(targets, landings, strict=True):
            if landing is not target:
                write(target, landing)
        if task.outs:
            return Outcome(None, repeat)
        results = tuple(present(x) if shape else present(x)[0] for x in targets)
        return Outcome(results if self.count else results[0], repeat)

    def _kernel(self, task: Task) -> tuple[Formula, list[Format], list[Format]]:
        """With what it writes, and what each of those is cast to."""
        package, stored = self.declared.package, self.declared.stored
        formula, written = _formula(package, self.name, *[x.format for x in task.sources])
        pairs = zip(stored or [""] * len(written), written, strict=True)
        return formula, written, [format_in(package, to) if to else own for to, own in pairs]


class Join(Apply):
    joins = True

    def __init__(self, declared: registry.Elementwise, params: Sequence[Any]) -> None:
        super().__init__(declared, [getattr(x, "sample", x) for x in params])
        pairs = zip(params, self.params, strict=True)
        self.given = [x if hasattr(x, "sample") else number for x, number in pairs]

    def joined(self, *arguments: Any) -> Any:
        return imported("genlib.fusion.declared").joined(self.declared, arguments, self.given)


def can_join(*given: Any) -> bool:
    """Whether any is an expression, or a number that is known only at each call."""
    return any(isinstance(x, Deferred) or hasattr(x, "as_operand") for x in given)


class ApplyToRows(Operation):
    loops = (Rows,)

    def __init__(self, declared: registry.Elementwise, params: Sequence[Any]) -> None:
        self.declared, self.name, self.formats = declared, declared.name, declared.results
        self.words = registry.as_words(as_parameters(self.name, declared.params, params))

    def results(self, task: Task) -> list[ResultType]:
        if task.whole[task.over.reduced[0]] == 0 and 0 not in task.shape:
            raise no_values(task.name)
        return [ResultType(named(self.declared.results[self._reads(task).name]))]

    def on_host(self, task: Task) -> Outcome:
        reads, writes, shape = self._reads(task), self.results(task)[0].format, task.shape
        check_outs(task, shape, [writes][: len(task.outs)])
        inputs = [x for source in task.sources for x in source.arrays]
        clear = (x for x in task.outs if not any(overlaps(x.array, each) for each in inputs))
        landing = next((x for x in clear if type(x) is View), None)
        landing = landing or packed_view(shape, writes, task.name)
        if 0 not in shape:
            code = self.declared.module(reads.name).kernel("map", self.name, reads.order)
            rows = View(np.expand_dims(landing.array, task.over.lost), landing.format)
            kernel = RowKernel(code, reads, writes, self.words)
            write_rows(rows, task.sources, kernel, task.whole, *task.over.reduced)
        for target in (x for x in task.outs if x is not landing):
            write(target, landing)
        return Outcome(None if task.outs else landing.array[()])

    def _reads(self, task: Task) -> Format:
        given = [x.format.decoded for x in task.sources]
        return choose_kernel(task.name, given, self.declared.results)


def check_outs(task: Task, shape: Shape, finals: list[Format]) -> None:
    name = task.name
    for n, (target, final) in enumerate(zip(task.outs, finals, strict=True)):
        if target.shape != shape:
            raise wrong_out(name, target.shape, task.shape)
        if not np.can_cast(final.value, target.format.value, "same_kind"):
            raise TypeError(
                f"{name}: cannot cast the result from {final} to {target.format} under 'same_kind'"
            )
        if any(overlaps(target.array, other.array) for other in task.outs[:n]):
            raise ValueError(f"{name}: the arrays of `out` overlap")


@functools.lru_cache(maxsize=1024)
def _formula(package: registry.Package, name: str, *given: Format) -> tuple[Formula, list[Format]]:
    declared = package.elementwise[name]
    dtype = choose_kernel(name, given, declared.results)
    written = [named(each) for each in declared.results[dtype.name].split()]
    inputs = (dtype,) * len(given) + (None,) * len(declared.params)
    module = declared.module(dtype.name)
    return Formula(module, "map", name, dtype.order, inputs, written[0]), written
