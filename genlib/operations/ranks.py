"""What the order statistics share: their types, and their passes over a slice that is in pieces."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from genlib.operations.protocol import Pass, Task
from genlib.runtime import registry
from genlib.runtime.errors import unsupported
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.folds.reducing import reduced
from genlib.traversals.maps.writing import converted
from genlib.traversals.order.readings import Reading
from genlib.traversals.over import Axes


def real_format(task: Task) -> Format:
    if (dtype := task.sources[0].format).value.kind == "c":
        raise unsupported(task.name, f"{dtype.name}, which has no order", ["every real format"])
    return dtype


def mean_format(dtype: Format) -> Format:
    return named(registry.built_in().reductions["mean"].results(dtype.decoded.name)[0].type)


def applied(function: Callable[..., Any], *sources: Source) -> Source:
    """An expression of sources. Most calls need none, and so never load the code for those."""
    return imported("genlib.fusion.traces").applied(function, *sources)  # type: ignore[no-any-return]


def is_one_slice(task: Task) -> bool:
    size = math.prod(task.whole)
    return type(task.over) is Axes and 0 < size == math.prod(
        task.whole[n] for n in task.over.reduced
    )


def inquiry_passes(inquiry: Any, rounds: int, finish: Callable[[Any], Any]) -> list[Pass]:
    """Each answers the inquiry's next question. Any after its last one do nothing."""
    take = functools.partial(_answer, inquiry)
    passes = [Pass(take, _joined, functools.partial(_advanced, inquiry, None), _asks)] * rounds
    return [
        *passes[:-1],
        passes[0]._replace(conclude=functools.partial(_advanced, inquiry, finish)),
    ]


def added(tables: Sequence[np.ndarray]) -> np.ndarray:
    """Those that are short along their first axis count as if zeros followed."""
    longest = max(tables, key=len)
    stacked = np.zeros((len(tables), *longest.shape), longest.dtype)
    for row, table in zip(stacked, tables, strict=True):
        row[: len(table)] = table
    return reduced("sum", View(stacked, named(stacked.dtype.name)), None, (0,))  # type: ignore[no-any-return]


def as_final(results: np.ndarray, final: Format) -> np.ndarray:
    return converted(View(results, named(results.dtype.name)), final)


def _asks(inquiry: Any) -> bool:
    return inquiry is None or inquiry.question is not None


def _answer(first: Any, piece: Task, start: Shape, inquiry: Any) -> tuple[Any, Any]:
    question, keys = (inquiry or first).question, first.keys
    if question is None:
        return None, None
    reading = Reading.of(piece.whole, piece.operands, keys.to)
    return question, question.answer(reading if reading.size else None, lambda: _count(piece))


def _count(piece: Task) -> int:
    size = math.prod(piece.whole)
    if piece.keep is None:
        return size
    return int(reduced("count_nonzero", piece.keep)) * (size // math.prod(piece.keep.shape))


def _joined(replies: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    question = replies[0][0]
    return question, None if question is None else question.added([x for _, x in replies], added)


def _advanced(first: Any, finish: Any, reply: Any, inquiry: Any) -> Any:
    inquiry = inquiry or first
    inquiry = inquiry.advanced(reply[1]) if _asks(inquiry) else inquiry
    return finish(inquiry.result) if finish else inquiry
