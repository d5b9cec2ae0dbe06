"""Copies values between arrays of any formats and layouts, however they overlap."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from genlib.runtime.errors import warn
from genlib.runtime.formats import Format, named
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.mapping import plan_map, safe_direction
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program, fits_template
from genlib.runtime.planning.staging import Stream
from genlib.storage.arrays import address_of

# Deciding overlap exactly is NP-complete. Past this effort, assume the worst.
_OVERLAP_EFFORT = 10_000
_MAX_REMEMBERED = 1024

DONE = object()
_remembered: dict[Hashable, Callable[..., int]] = {}


def replay(call: Hashable, target: Any, source: Any) -> Hashable | None:
    """Repeat a remembered call on two ndarrays, skipping the checks that it has passed before.

    Returns DONE; or else the key under which `transfer` can remember it, if there is one.
    """
    if type(target) is not np.ndarray or type(source) is not np.ndarray:
        return None
    key = (
        call,
        target.shape,
        target.strides,
        target.dtype,
        source.shape,
        source.strides,
        source.dtype,
    )
    try:
        run = _remembered.get(key)
    except TypeError:  # an unhashable argument, which the checks will name
        return None
    if run is None or not target.flags.writeable:
        return key
    return None if run(source, target) else DONE


def transfer(
    target: np.ndarray,
    to: Format,
    source: np.ndarray,
    given: Format,
    overflow: str = "ignore",
    fresh: bool = False,
    key: Hashable | None = None,
) -> None:
    """Broadcast `source` into `target`. A `fresh` target was just allocated.

    With a `key` from `replay`, both must start at the addresses of the arrays given to that.
    """
    if given._value.kind == "c" and warn_of_lost_imaginary_part(given, to, overflow):
        key = None
    layout = target.shape, target.strides, to, source.shape, source.strides, given, overflow
    program = _plan(*layout, fresh)
    if program is None:
        return
    if key is not None:
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[key] = program.guarded().run
    if not fresh and np.may_share_memory(target, source) and overlaps(target, source):
        _transfer_overlapping(target, to, source, given, overflow)
    elif program.run(source, target):
        raise _misfit_error(source, given, to)


def warn_of_lost_imaginary_part(given: Format, to: Format, overflow: str = "ignore") -> bool:
    is_lost = given._value.kind == "c" and to._value.kind not in "cb" and overflow != "raise"
    if is_lost:
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning)
    return is_lost


def check_broadcast(source: Shape, target: Shape) -> None:
    """As in `np.copyto`, the source may have extra leading axes of length 1."""
    for extent, wanted in itertools.zip_longest(source[::-1], target[::-1], fillvalue=1):
        if extent not in (1, wanted):
            raise ValueError(
                f"could not broadcast input array from shape {source} into shape {target}"
            )


def converted(
    source: np.ndarray, given: Format, to: Format, overflow: str = "ignore"
) -> np.ndarray:
    """A new C-ordered array."""
    result = np.empty(source.shape, to._storage)
    transfer(result, to, source, given, overflow, fresh=True)
    return result


def check_fits(source: np.ndarray, given: Format, to: Format) -> None:
    """Raise OverflowError now, if a later transfer would do so halfway."""
    if given.name != to.name and _has_misfit(source, given, to):
        raise _misfit_error(source, given, to)


def copy_of(source: np.ndarray, given: Format) -> np.ndarray:
    """A private copy, in which a broadcast axis stays one element long."""
    compact = source[(..., *(slice(None if step else 1) for step in source.strides))]
    return np.broadcast_to(converted(compact, given, given), source.shape)


def overlaps(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def coincide(target: np.ndarray, source: np.ndarray) -> bool:
    """Whether each element of `source` lies exactly where its result will."""
    strides = [broadcast_strides(a.shape, a.strides, target.shape) for a in (target, source)]
    same_layout = strides[0] == strides[1] and target.itemsize == source.itemsize
    return same_layout and address_of(target) == address_of(source)


def _transfer_overlapping(
    target: np.ndarray, to: Format, source: np.ndarray, given: Format, overflow: str
) -> None:
    in_place = coincide(target, source)
    if in_place and to is given:
        return
    if overflow == "raise":
        check_fits(source, given, to)  # while the source is still whole
    direction = 0
    if not in_place:
        strides = broadcast_strides(source.shape, source.strides, target.shape)
        streams = Stream(strides, given.itemsize), Stream(target.strides, to.itemsize)
        direction = safe_direction(target.shape, *streams, address_of(target) - address_of(source))
        if not direction:
            source = copy_of(source, given)
    layout = target.shape, target.strides, to, source.shape, source.strides, given, overflow
    if program := _plan(*layout, False, direction):
        program.run(source, target)


@functools.lru_cache(maxsize=1024)
def _plan(
    shape: Shape,
    strides: Shape,
    to: Format,
    source_shape: Shape,
    source_strides: Shape,
    given: Format,
    overflow: str,
    fresh: bool,
    direction: int = 0,
) -> Program | None:
    """None if there is nothing to copy."""
    if shape == source_shape and fits_template(shape, strides) and source_strides[0] > 0:
        long = (TEMPLATE_LENGTH,)
        template = _plan(long, strides, to, long, source_strides, given, overflow, False, direction)
        return template and template.shortened(shape[0])
    check_broadcast(source_shape, shape)
    stages = routes.route(given, to, overflow)
    copies = not stages
    if direction:  # each tile is read whole, into scratch, before any of it is written
        stages = [routes.copier(given), *stages, *[routes.copier(given)] * copies]
    *before, kernel = stages or [routes.copier(given)]
    if 0 in shape:
        return None
    source = Stream(broadcast_strides(source_shape, source_strides, shape), given.itemsize, before)
    target = Stream(strides, to.itemsize)
    return plan_map(
        shape, [source], kernel, target, copies=copies, fresh_output=fresh, direction=direction
    )


def _has_misfit(source: np.ndarray, given: Format, to: Format) -> bool:
    nowhere = (0,) * source.ndim
    program = _plan(source.shape, nowhere, to, source.shape, source.strides, given, "raise", True)
    return bool(program and program.run(source, np.empty(1, to._storage)))


def _misfit_error(source: np.ndarray, given: Format, to: Format) -> OverflowError:
    index = first_index(source.shape, lambda part: _has_misfit(source[part], given, to))
    value = converted(source[(*index, ...)], given, named(given._codec.value))
    return overflow_error(value[()], index, to)


def first_index(shape: Shape, fails: Callable[[tuple[Any, ...]], bool]) -> tuple[Any, ...]:
    """Kernels only say that something did not fit. Bisection finds the first in C order."""
    index: Shape = ()
    for extent in shape:
        low, high = 0, extent
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if fails((*index, slice(low, middle))) else (middle, high)
        index += (low,)
    return index


def overflow_error(value: object, index: Shape, to: Format) -> OverflowError:
    place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
    error = OverflowError(f"the value {value}{place} does not fit in {to.name}")
    vars(error)["_misfit"] = value, index, to
    return error


@contextlib.contextmanager
def misfits_counted_from(origin: Shape) -> Iterator[None]:
    """Inside, arrays are pieces of a larger one, whose indices an OverflowError should give."""
    try:
        yield
    except OverflowError as error:
        if "_misfit" not in vars(error):
            raise
        value, index, to = vars(error)["_misfit"]
        raise overflow_error(value, tuple(map(operator.add, index, origin)), to) from None
