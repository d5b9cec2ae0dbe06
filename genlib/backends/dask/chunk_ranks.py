"""Quantiles and sigma clipping: of whole slices in a chunk, or of one slice in rounds over all."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from genlib.api import quantiles as host
from genlib.api.clipping import Clipping, as_clipped_stats, sigma_clipped_stats
from genlib.api.dispatch import reduce_array
from genlib.api.real_values import RealValues
from genlib.backends.dask.chunk_counts import added
from genlib.backends.dask.chunks import collapsed, map_chunks, merged, meta, unpacked
from genlib.backends.dask.operands import Operands, refuse_out
from genlib.order import long_clipping, long_slices
from genlib.order.quantile_methods import METHODS
from genlib.order.readings import Reading, read_as
from genlib.order.rounds import Digits, Inquiry, Keys, Moments
from genlib.runtime.orders import Format, named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View
from genlib.runtime.writing import converted


def quantiles(
    asked: host.Quantiles, given: RealValues, reduced: Shape, keepdims: bool, out: Any
) -> Any:
    refuse_out(asked.name, out)
    operands, q = Operands.of(asked.name, [given.numbers, given.keep]), asked.q
    leading, dtype = [(extent,) for extent in q.shape], asked.final.value
    if _is_one_scattered_slice(operands, reduced) and q.size:
        keys = Keys.of(given.values.format, read_as(given.values.format), q.size)
        ended = _inquire(operands, functools.partial(_rank, asked), keys, keys.rounds)
        ones = (1,) * len(operands.grid)
        task, grid = functools.partial(_quantiles_found, asked, ones), [*leading, *zip(ones)]
        results = map_chunks(asked.name, task, [ended], dtype, grid, asked.hides)
    else:
        operands = _in_whole_slices(operands, reduced)
        task = functools.partial(_quantiles_of, asked, reduced)
        grid = [*leading, *collapsed(operands.grid, reduced)]
        results = operands.map(asked.name, task, dtype, grid, is_masked=asked.hides)
    return results if keepdims else _squeezed(results, [q.ndim + n for n in reduced])


def clipped_stats(asked: Clipping, given: RealValues, reduced: Shape) -> list[Any]:
    """The mean, median, standard deviation and count."""
    operands = Operands.of("sigma_clipped_stats", [given.numbers, given.keep])
    rank = len(operands.grid)
    if _is_one_scattered_slice(operands, reduced):
        if asked.rule.rounds == math.inf:
            raise ValueError(
                "sigma_clipped_stats: over all of a dask array each round is part of the graph, so "
                "maxiters must be a number"
            )
        keys = Keys.of(given.values.format, read_as(given.values.format, clips=True))
        rounds = keys.clipping_rounds(int(asked.rule.rounds), asked.rule.by_mad)
        ended = _inquire(operands, functools.partial(_clip, asked), keys, rounds)
        task = functools.partial(_clipped_found, asked, (1,) * rank)
        tuples = map_chunks(operands.name, task, [ended], object, [(1,)] * rank)
    else:
        operands = _in_whole_slices(operands, reduced)
        task = functools.partial(_clipped_of, asked, reduced)
        tuples = operands.map(operands.name, task, grid=collapsed(operands.grid, reduced))
    likes = [*[meta(rank, asked.final.value, asked.hides)] * 3, meta(rank, np.int64)]
    return [_squeezed(each, list(reduced)) for each in unpacked(tuples, likes)]


def _is_one_scattered_slice(operands: Operands, reduced: Shape) -> bool:
    size = math.prod(operands.shape)
    is_one = size == math.prod(operands.shape[n] for n in reduced)
    return is_one and math.prod(map(max, operands.grid)) < size


def _in_whole_slices(operands: Operands, reduced: Shape) -> Operands:
    """The other axes are cut finer, if chunks would otherwise pass the size that dask aims at."""
    operands, shape = operands.rechunked({}), operands.shape
    grid = [(shape[n],) if n in reduced else sizes for n, sizes in enumerate(operands.grid)]
    widest = max((x.dtype for x in operands.arrays), key=lambda dtype: dtype.itemsize)
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    is_joined = grid != operands.grid
    if is_joined and math.prod(map(max, grid)) * widest.itemsize > limit:
        wanted = tuple(-1 if n in reduced else "auto" for n in range(len(shape)))
        grid = da.core.normalize_chunks(wanted, shape, dtype=widest, previous_chunks=tuple(grid))
    return operands.rechunked(dict(enumerate(grid)))


def _squeezed(array: Any, axes: list[int]) -> Any:
    return array[tuple(0 if n in axes else slice(None) for n in range(array.ndim))]


def _quantiles_of(
    asked: host.Quantiles, reduced: Shape, values: Any, keep: Any, block_id: Shape
) -> Any:
    function = getattr(host, asked.name.replace("median", "quantile"))
    values = np.ma.array(values) if asked.hides else values
    return function(values, asked.q, reduced, method=asked.method, keepdims=True, where=keep)


def _clipped_of(
    asked: Clipping, reduced: Shape, values: Any, keep: Any, block_id: Shape
) -> tuple[Any, ...]:
    rule = asked.rule
    found = sigma_clipped_stats(
        np.ma.array(values) if asked.hides else values,
        reduced if rule.readmits else None,
        sigma_lower=rule.lower,
        sigma_upper=rule.upper,
        maxiters=None if rule.rounds == math.inf else int(rule.rounds),
        cenfunc=rule.cenfunc,
        stdfunc=rule.stdfunc,
        where=keep,
    )
    fields = [found.mean, found.median, found.std, found.count]
    kept = tuple(1 if n in reduced else extent for n, extent in enumerate(values.shape))
    if found.mean is np.ma.masked:  # which is float64, whatever it stands for
        fields[:3] = [np.ma.array(0, asked.final.value, mask=True)] * 3
    return tuple(each.reshape(kept) for each in fields)


class _Reply(NamedTuple):
    question: Digits | Moments | None
    answer: Any
    inquiry: Inquiry | None  # the first chunk alone hands it on


def _inquire(operands: Operands, steps: Callable[..., Any], keys: Keys, rounds: int) -> Any:
    """An array of no axes that holds the inquiry at its end. Rounds after that do nothing."""
    first, others = Inquiry(steps, keys).advanced(), list[Any]()
    grid = collapsed(operands.grid, range(len(operands.grid)))
    for _ in range(rounds):
        task = _reply if others else functools.partial(_reply, inquiry=first)
        replies = operands.map(f"{operands.name}-counts", task, grid=grid, others=others)
        others = [merged(f"{operands.name}-round", replies, _joined, _advanced)]
    return others[0]


def _reply(values: Any, keep: Any, inquiry: Inquiry, *, block_id: Shape) -> _Reply:
    answer = None
    if inquiry.question is not None:
        given = RealValues.of("a quantile", values, keep)
        reading = Reading.of(given.values.shape, given.sources, inquiry.keys.to)
        wanted = functools.partial(_count, given)
        answer = inquiry.question.answer(reading if reading.size else None, wanted)
    return _Reply(inquiry.question, answer, None if any(block_id) else inquiry)


def _count(given: RealValues) -> int:
    size = math.prod(given.values.shape)
    if given.keep is True:
        return size
    mask = given.sources[1]
    return int(reduce_array("count_nonzero", mask, None, False)) * (size // math.prod(mask.shape))


def _joined(replies: list[_Reply]) -> _Reply:
    question, answers = replies[0].question, [reply.answer for reply in replies]
    answer = None if question is None else question.added(answers, added)
    return _Reply(question, answer, next(filter(None, (x.inquiry for x in replies)), None))


def _advanced(replies: list[_Reply]) -> Inquiry:
    question, answer, inquiry = _joined(replies)
    assert inquiry is not None
    return inquiry if question is None else inquiry.advanced(answer)


def _rank(asked: host.Quantiles, ranks: long_slices.Ranks) -> tuple[np.ndarray, int, int]:
    settings = host.settings_for(asked.name, asked.method, asked.q)
    results = np.empty(asked.q.size, ranks.to.value if METHODS[asked.method].picks else np.float64)
    status = long_slices.quantiles(ranks, settings, results)
    return results, status, ranks.wanted


def _quantiles_found(asked: host.Quantiles, kept: Shape, ended: Inquiry, block_id: Shape) -> Any:
    results, status, wanted = ended.result
    results = _as_final(results, asked.final).reshape(asked.q.shape + kept)
    if asked.hides:
        return np.ma.array(results, mask=not wanted)
    if status and asked.final.value.kind != "f":
        raise host.nothing_to_pick(asked.name)
    if status:
        host.warn_of_empty(asked.name)
    return results


def _clip(asked: Clipping, ranks: long_slices.Ranks) -> tuple[np.ndarray, np.ndarray, int]:
    moments, count = np.empty(3), np.empty(1, np.int64)
    return moments, count, long_clipping.clipped(ranks, asked.rule.settings(), moments, count)


def _clipped_found(asked: Clipping, kept: Shape, ended: Inquiry, block_id: Shape) -> Any:
    moments, count, status = ended.result
    moments = _as_final(moments, asked.final).reshape(3, *kept)
    if asked.hides:
        moments, status = np.ma.array(moments, mask=not count[0]), 0
    return tuple(vars(as_clipped_stats(moments, count.reshape(kept), status)).values())


def _as_final(results: np.ndarray, final: Format) -> np.ndarray:
    return converted(View(results, named(results.dtype.name)), final)
