"""Copies between formats: casts, codecs and byte swaps."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from genlib.arrays import casting
from genlib.arrays.buffer import present
from genlib.arrays.dtypes import verbatim
from genlib.arrays.mapped import is_mapped
from genlib.arrays.memory import packed_view, stored_bytes, vector_over
from genlib.arrays.sources import as_bytes, as_values
from genlib.operations.protocol import Operation, ResultType, Task
from genlib.runtime.format import Format, named, swapped
from genlib.runtime.planning.program import Program
from genlib.runtime.planning.routes import conversions
from genlib.runtime.repeats import Outcome, Repeat, guarded_run
from genlib.runtime.sources import Source, View
from genlib.traversals.byte_streams import Unpacking
from genlib.traversals.maps.writing import (
    check_broadcast,
    check_fits,
    converted,
    warn_of_lost_imaginary_part,
    write,
)
from genlib.traversals.over import Elements


class Cast(Operation):
    """Into a new array."""

    name, loops = "a cast", (Elements,)

    def __init__(self, to: Any, overflow: str = "ignore") -> None:
        self.to, self.overflow = to, overflow

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        ((name, given),) = arguments.items()
        source = as_values(given, self.to, name)
        casting.check_python_integers(given, source, self.to, self.overflow)
        return [source]

    def results(self, task: Task) -> list[ResultType]:
        conversions(task.sources[0].format, self.to, self.overflow)  # for its refusals
        warn_of_lost_imaginary_part(task.sources[0].format, self.to, self.overflow)
        return [ResultType(self.to)]

    def on_host(self, task: Task) -> Outcome:
        (source,), to = task.sources, self.to
        target = packed_view(source.shape, to, task.name)
        as_buffer = functools.partial(_as_buffer, source.shape, to) if to.numpy is None else None
        return self._written(task, target, source, present(target), as_buffer)

    def _written(
        self,
        task: Task,
        target: View,
        source: Source,
        result: Any,
        finish: Callable[[np.ndarray], Any] | None = None,
    ) -> Outcome:
        """`result` is the target as the user gets it. `finish` makes that of another array."""
        is_fresh, overflow = not task.outs, self.overflow
        may_stop = overflow == "raise" and not is_fresh and source.format.name != target.format.name
        if (
            may_stop and type(target) is View and is_mapped(target.array)
        ):  # blocks always check first
            check_broadcast(source.shape, target.shape)
            check_fits(source, target.format)
        program, repeat = write(target, source, overflow, is_fresh), None
        if program is not None:
            like = View(result, target.format) if type(result) is np.ndarray else target
            repeat = repeat_of(program, source, like, is_fresh, overflow != "raise", finish)
        if repeat and may_stop:
            repeat = repeat._replace(run=functools.partial(_unless_mapped, repeat.run))
        return Outcome(result if is_fresh else None, repeat)


class Assign(Cast):
    assigns, out_name = True, "the destination"

    def __init__(self, rule: casting.Casting, overflow: str) -> None:
        self.rule, self.overflow = rule, overflow

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        (given,) = arguments.values()
        return [casting.assigned(given, outs[0].format, self.rule, self.overflow)]

    def on_host(self, task: Task) -> Outcome:
        return self._written(task, task.outs[0], task.sources[0], None)


class Decode(Cast):
    """`to` is a dtype, or None."""

    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        ((name, data),) = arguments.items()
        return [data if isinstance(data, Source) else View(as_bytes(data, name), named("uint8"))]

    def results(self, task: Task) -> list[ResultType]:
        assert isinstance(task.over, Unpacking)
        return [ResultType(casting.decoded_format(task.over.format, self.to))]

    def on_host(self, task: Task) -> Outcome:
        over, (raw,) = task.over, task.sources
        assert isinstance(over, Unpacking) and isinstance(raw, View)
        vector = vector_over(raw.array, over.format, over.count, over.offset, task.name)
        (target,) = task.outs or [
            packed_view(vector.shape, self.results(task)[0].format, task.name)
        ]
        casting.check_decode_target(target.shape, target.format, self.to, *vector.shape)
        return self._written(task, target, vector, target.array)


class Encode(Cast):
    def sources(self, arguments: Mapping[str, Any], outs: Sequence[Any]) -> list[Source]:
        return [as_values(given, self.to, name) for name, given in arguments.items()]

    def target(self, name: str, out: Any) -> View:
        return View(as_bytes(out, name, writable="out"), named("uint8"))

    def on_host(self, task: Task) -> Outcome:
        shape = task.whole or (1,)
        if task.outs:
            casting.check_encode_target(len(raw := task.outs[0].array), shape, self.to)
        else:
            raw = np.empty(stored_bytes(shape, self.to, task.name), np.uint8)
        return self._written(
            task, packed_view(shape, self.to, task.name, raw), task.sources[0], raw
        )


class Byteswap(Operation):
    """`dtype` is that of an argument that NumPy holds, whose result then has it too."""

    name, loops, out_name = "byteswap", (Elements,), "the array"

    def __init__(self, dtype: np.dtype[Any] | None) -> None:
        self.dtype = dtype

    def results(self, task: Task) -> list[ResultType]:
        if (given := task.sources[0].format).block and self.dtype is None:
            raise TypeError(f"byteswap: the elements of {given} share bytes; use gl.astype")
        return [ResultType(given if self.dtype is not None else given.decoded, dtype=self.dtype)]

    def on_host(self, task: Task) -> Outcome:
        (view,) = task.sources
        if not isinstance(view, View):
            view = View(converted(view, view.format.decoded), view.format.decoded)
        self.results(task._replace(sources=[view]))  # for its refusal
        array = task.outs[0].array if task.outs else np.empty_like(view.array, order="A")
        finish = None if self.dtype is not None else functools.partial(_in_format, view.format)
        dtype = verbatim(view.format)
        source, target = View(view.array, dtype), View(array, swapped(dtype))
        return Cast(dtype)._written(
            task, target, source, finish(array) if finish else array, finish
        )


def repeat_of(
    program: Program,
    source: Source,
    target: View,
    is_fresh: bool,
    may_coincide: bool = True,
    finish: Callable[[np.ndarray], Any] | None = None,
) -> Repeat:
    """Of a write. For a fresh target, it makes another like it."""
    if not is_fresh:
        run = guarded_run(program, source.arrays, target.array, may_coincide)
        return Repeat(run, [*source.arrays, target.array], program.nbytes, writes=True)
    run, shape, dtype = program.run, target.array.shape, target.array.dtype
    order: Any = "C" if target.array.flags.c_contiguous else "F"

    def anew(*arrays: np.ndarray) -> Any:
        result = np.empty(shape, dtype, order)
        return None if run(*arrays, result) else finish(result) if finish else result

    return Repeat(anew, source.arrays, program.nbytes)


def _as_buffer(shape: tuple[int, ...], to: Format, array: np.ndarray) -> Any:
    return present(packed_view(shape, to, "astype", array))


def _in_format(dtype: Format, array: np.ndarray) -> Any:
    return present(View(array, dtype))


def _unless_mapped(run: Callable[..., int], *arrays: np.ndarray) -> Any:
    """A file must not be left half written, so it takes the long way."""
    return (arrays[-1].base is not None and is_mapped(arrays[-1])) or run(*arrays)
