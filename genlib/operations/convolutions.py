"""Weighted sums of the elements near each one."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.operations.protocol import Operation, ResultType, Task
from genlib.operations.ranks import applied
from genlib.runtime.format import Format, named
from genlib.runtime.repeats import Outcome, Repeat
from genlib.runtime.sources import View
from genlib.traversals.filters.convolving import Convolving, Factor
from genlib.traversals.filters.running import Filtering
from genlib.traversals.patches import Patches

_SINGLE = np.finfo(np.float32)


class Convolve(Operation):
    """Its weights have odd sides, and lie in the order of the elements that they meet."""

    loops = (Patches,)

    def __init__(
        self,
        name: str,
        weights: np.ndarray | Sequence[np.ndarray],
        skipna: Any,
        dtype: Any,
        given: Any = None,
    ) -> None:
        """There is one array of `weights`; or a row for each axis, or one row for all of them.

        `given` is the argument that they were made from, which may hold others in a repeated call.
        """
        self.name, self.weights_of_axes, self.given = name, weights, given
        self.skipna, self.dtype = bool(skipna), None if dtype is None else resolve(dtype, name)

    def results(self, task: Task) -> list[ResultType]:
        value = task.sources[0].format.value
        natural = named(np.result_type(value, np.float32).name)
        for to in filter(None, (self.dtype, *(x.format for x in task.outs))):
            is_lacking = to.numpy is None and to is self.dtype
            if is_lacking or not np.can_cast(natural.value, to.value, "same_kind"):
                raise TypeError(
                    f"{task.name}: the result is {natural.name}, so it cannot be {to.name}; "
                    "cast it afterwards, with np.rint for integers"
                )
        if self._leaves_some_out(task):
            for weights in self._factors(task):
                if abs(math.fsum(weights.flat)) <= 2**-50 * abs(weights).sum():
                    raise ValueError(
                        f"{task.name}: the weights sum to zero, so nothing can make up for what "
                        "`where`, a mask, `skipna` or mode=None leaves out; fill that in first"
                    )
        return [ResultType(self.dtype.decoded if self.dtype else natural)]

    def on_host(self, task: Task) -> Outcome:
        final, over = self.results(task)[0].format, task.over
        assert isinstance(over, Patches)
        if task.sources[0].format.value.kind == "c":
            return Outcome(self._by_parts(task, final))
        final = final if self.dtype or not task.outs else _finer(final, task.outs[0].format)
        factors, is_masked = self._factors(task), over.is_masked(task.keep)
        sizes = np.concatenate([abs(x[x != 0]) for x in factors])
        is_wide = ((sizes < _SINGLE.tiny) | (sizes > _SINGLE.max)).any()
        is_wide |= np.result_type(task.sources[0].format.value, final.value, "f4").char in "dD"
        work = Convolving(
            named("float64" if is_wide else "float32"),
            final,
            tuple(
                Factor(x.shape, x.tobytes())
                for x in (_folded(x, over, task.whole) for x in factors)
            ),
            is_masked,
            self._skips_nan(task),
            math.prod(math.fsum(x.flat) for x in factors) if self._leaves_some_out(task) else 1,
        )
        results, repeat = Filtering(task.name, work, over, task.sources, task.keep).outcome(
            task.outs
        )
        if repeat and type(self.given) is np.ndarray:
            run = functools.partial(_if_unchanged, repeat.run, self.given.tobytes())
            repeat = Repeat(run, [self.given, *repeat.arrays], repeat.nbytes + self.given.nbytes)
        return Outcome(results, repeat)

    def _factors(self, task: Task) -> list[np.ndarray]:
        """Each has every axis."""
        axes, rank, weights = task.over.reduced, len(task.whole), self.weights_of_axes
        if isinstance(weights, np.ndarray):
            placed = [(weights, axes)]
        else:
            placed = [(x, (n,)) for x, n in zip([*weights] * len(axes), axes, strict=False)]
            placed = [each for each in placed if each[0].tolist() != [1]] or placed[:1]
        spread = ((x.reshape(x.shape + (1,) * (rank - x.ndim)), own) for x, own in placed)
        return [np.moveaxis(x, range(len(own)), own) for x, own in spread]

    def _skips_nan(self, task: Task) -> bool:
        return self.skipna and task.sources[0].format.value.kind in "fc"

    def _leaves_some_out(self, task: Task) -> bool:
        return self.skipna or task.over.is_masked(task.keep)

    def _by_parts(self, task: Task, final: Format) -> np.ndarray:
        """The weights are real, so the two parts of a complex number never meet."""
        (values,), over, keep = task.sources, task.over, task.keep
        assert isinstance(over, Patches)
        if self.skipna:
            is_known = applied(lambda x: x == x, values)
            keep = applied(np.logical_and, keep, is_known) if keep else is_known
        results = np.empty(task.shape, final.value)
        outside = np.frombuffer(over.edges.fill(task.name, values.format), values.format.value)
        for part in (np.real, np.imag):
            edges = over.edges._replace(cval=(part(outside).dtype.str, part(outside).tobytes()))
            out = View(part(results), named(part(results).dtype.name))
            own = Convolve(self.name, self.weights_of_axes, self.skipna, out.format)
            sources = [applied(part, values)]
            own.on_host(Task(task.name, own, over.changed(edges=edges), sources, keep, outs=[out]))
        return results


def _finer(natural: Format, out: Format) -> Format:
    return named("float64") if out.value.char in "dD" else natural


def _folded(weights: np.ndarray, over: Patches, whole: tuple[int, ...]) -> np.ndarray:
    """Weights that reach past the far edge join those that meet the same elements."""
    for axis, (reach, _) in over.reaches.items():
        if (radius := weights.shape[axis] // 2) > reach:
            offsets, extent = np.arange(-radius, radius + 1), whole[axis]
            periods = {"wrap": extent, "reflect": 2 * extent, "mirror": 2 * extent - 2}
            period = periods.get(over.edges.mode or "")
            places = (offsets + reach) % period if period else offsets.clip(-reach, reach) + reach
            lines = np.moveaxis(weights, axis, 0)
            sums = np.zeros((2 * reach + 1, *lines.shape[1:]), np.longdouble)
            np.add.at(sums, places, lines)
            weights = np.moveaxis(sums.astype(np.float64), 0, axis)
    return weights


def _if_unchanged(run: Any, known: bytes, weights: np.ndarray, *arrays: np.ndarray) -> Any:
    return run(*arrays) if weights.tobytes() == known else None
