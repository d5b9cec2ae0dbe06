"""Copies values between arrays of any formats and layouts, however they overlap."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from genlib.runtime.formats import Format, named
from genlib.runtime.operands import address_of
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.mapping import plan_map, safe_direction
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program, fits_template
from genlib.runtime.planning.staging import Stream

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
    if run and target.flags.writeable and not np.may_share_memory(target, source):
        return key if run(source, target) else DONE
    return key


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
    if given._value.kind == "c" and to._value.kind not in "cb" and overflow != "raise":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
        key = None
    layout = target.shape, target.strides, to, source.shape, source.strides, given, overflow
    program = _plan(*layout, fresh)
    if program is None:
        return
    if key is not None:
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[key] = program.run
    if not fresh and np.may_share_memory(target, source) and overlaps(target, source):
        _transfer_overlapping(target, to, source, given, overflow)
    elif program.run(source, target):
        raise _misfit_error(source, given, to)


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
    if overflow not in routes.OVERFLOW_MODES:
        raise ValueError(f"overflow must be 'ignore', 'raise' or 'saturate', not {overflow!r}")
    if shape == source_shape and fits_template(shape, strides) and source_strides[0] > 0:
        long = (TEMPLATE_LENGTH,)
        template = _plan(long, strides, to, long, source_strides, given, overflow, False, direction)
        return template and template.shortened(shape[0])
    padded = ((1,) * len(shape) + source_shape)[len(source_shape) :]
    extra = source_shape[: max(0, len(source_shape) - len(shape))]
    if any(n != 1 for n in extra) or any(
        n not in (1, m) for n, m in zip(padded, shape, strict=True)
    ):
        raise ValueError(
            f"could not broadcast input array from shape {source_shape} into shape {shape}"
        )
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
    """Kernels only say that something did not fit. Bisection finds the first in C order."""
    index: tuple[Any, ...] = ()
    for extent in source.shape:
        low, high = 0, extent
        while high - low > 1:
            middle = (low + high) // 2
            in_first_half = _has_misfit(source[(*index, slice(low, middle))], given, to)
            low, high = (low, middle) if in_first_half else (middle, high)
        index += (low,)
    value = converted(source[(*index, ...)], given, named(given._codec.value))
    place = f" at index {index[0] if len(index) == 1 else index}" if index else ""
    return OverflowError(f"the value {value[()]}{place} does not fit in {to.name}")
