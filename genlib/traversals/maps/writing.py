"""The map traversal: writes any source to any view, however the two overlap."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from genlib.runtime import plans
from genlib.runtime.errors import warn
from genlib.runtime.format import Format
from genlib.runtime.guard import imported
from genlib.runtime.overlap import address_of, coincide, holds_blocks, overlaps
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View, fits_template, piece_shape, pieces
from genlib.traversals.maps.misfits import first_misfit, overflow_error
from genlib.traversals.maps.planner import plan_map, safe_direction


def write(
    target: View, source: Source, overflow: str = "ignore", fresh: bool = False
) -> Program | None:
    """Broadcast `source` into `target`, as if it were copied first. A `fresh` one is new memory.

    Returns the program, if running it was all that there was to do.
    """
    array, to, direction = target.array, target.format, 0
    if source.shape != target.shape:
        check_broadcast(source.shape, target.shape)
    if type(target) is not View:
        return _pack(target, source, overflow, fresh)  # type: ignore[no-any-return]
    is_special = source.format.value.kind == "c" and warn_of_lost_imaginary_part(
        source.format, to, overflow
    )
    for each in () if fresh else source.arrays:
        if np.may_share_memory(array, each):
            if overflow == "raise":
                check_fits(source, to)  # while the source is still whole
            if source.format is to and type(source) is View and coincide(array, each):
                routes.conversions(to, to, overflow)  # for its refusals
                return None
            cleared, direction = _clear_of(target, source)
            is_special, source = is_special or bool(direction) or cleared is not source, cleared
            break
    if source.stacked:
        shape = piece_shape(target.shape, source.stacked)
        for values, part in pieces([source, target], source.stacked):
            program = _plan(shape, part, values, overflow, fresh)
            if program and program.run(*values.arrays, part.array):
                raise _misfit_error(source, to)
        return None
    program = _plan(target.shape, target, source, overflow, fresh, direction)
    if program and program.run(*source.arrays, array):
        raise _misfit_error(source, to)
    return None if is_special else program


def converted(source: Source, to: Format, overflow: str = "ignore") -> np.ndarray:
    """The values, in a new C-ordered array."""
    array = np.empty(source.shape, to.storage)
    write(View(array, to), source, overflow, True)
    return array


def values_in(source: Source, whole: Shape, box: tuple[slice, ...]) -> np.ndarray:
    """Those in one box of what it broadcasts to, as its value type."""
    shape = [len(range(extent)[each]) for extent, each in zip(whole, box, strict=True)]
    return np.broadcast_to(converted(source.part(box), source.format.decoded), shape)


def copy_of(view: View) -> View:
    """A private copy, in which a broadcast axis stays one element long."""
    compact = view.array[(..., *(slice(None if step else 1) for step in view.array.strides))]
    copy = converted(View(compact, view.format), view.format)
    return View(np.broadcast_to(copy, view.shape), view.format)


def check_fits(source: Source, to: Format) -> None:
    """Raise OverflowError now, if a later write would do so halfway."""
    if source.format.name != to.name:
        write(View.nowhere(source.shape, to), source, "raise", fresh=True)


def check_broadcast(source: Shape, target: Shape) -> None:
    """As in `np.copyto`, the source may have extra leading axes of length 1."""
    for extent, wanted in itertools.zip_longest(source[::-1], target[::-1], fillvalue=1):
        if extent not in (1, wanted):
            raise ValueError(
                f"could not broadcast input array from shape {source} into shape {target}"
            )


def warn_of_lost_imaginary_part(given: Format, to: Format, overflow: str = "ignore") -> bool:
    is_lost = given.value.kind == "c" and to.value.kind not in "cb" and overflow != "raise"
    if is_lost:
        message = "Casting complex values to real discards the imaginary part"
        warn(message, np.exceptions.ComplexWarning)
    return is_lost


def _pack(target: Any, source: Source, overflow: str, fresh: bool) -> Any:
    """Into blocks. After an OverflowError, a target that is not `fresh` is unchanged."""
    to = target.format
    if _is_verbatim(target, source):
        write(target.as_bytes(), source.as_bytes())  # type: ignore[attr-defined]
        return None
    given = source.format if target.block.is_stream else source.format.decoded
    routes.conversions(given, to, overflow)  # for its refusals
    is_special = warn_of_lost_imaginary_part(source.format, to, overflow)
    if 0 in target.shape:
        return None
    if -1 in source.stacked or any(overlaps(target.array, x) for x in source.arrays):
        source = View(converted(source, source.format.decoded), source.format.decoded)
        is_special = True
    if source.stacked and overflow == "raise":
        check_fits(source, to)
    shape = piece_shape(target.shape, source.stacked)
    for values, part in pieces([source, target], source.stacked):
        key = "pack", shape, part.layout, part.is_padded, values.layout, overflow, fresh
        program = plans.cached(
            key,
            imported("genlib.traversals.maps.packing").plan_packing,
            shape,
            part,
            values,
            overflow,
            fresh,
        )
        if program.run(*values.arrays, part.array):
            check_fits(source, to)  # which names the value
    return None if is_special or source.stacked else program


def _is_verbatim(target: Any, source: Any) -> bool:
    """Encoding a block's values again need not give the same block, and may not be possible."""
    is_alike = type(source) is type(target) and source.is_plain and source.format is target.format
    length = target.shape[-1]
    return is_alike and source.shape[-1] == length and not length % target.block.count


def _clear_of(target: View, source: Source) -> tuple[Source, int]:
    """A source that the target cannot spoil, and the direction to walk it in if that matters."""
    array = target.array
    clashing = {
        id(each)
        for each in source.arrays
        if overlaps(array, each) and (source.stacked or not coincide(array, each))
    }
    if not clashing:
        return source, 0
    if any(id(each) in clashing and holds_blocks(each) for each in source.arrays):
        return View(converted(source, source.format.decoded), source.format.decoded), 0
    if type(source) is View:
        read, written = (
            Stream(x.strides(array.shape), x.format.itemsize) for x in (source, target)
        )
        distance = address_of(array) - address_of(source.array)
        if direction := safe_direction(array.shape, read, written, distance):
            return source, direction
    return source.replaced(lambda view: copy_of(view) if id(view.array) in clashing else view), 0


def _plan(
    shape: Shape, target: View, source: Source, overflow: str, fresh: bool, direction: int = 0
) -> Program | None:
    """None if there is nothing to write."""
    key = "map", shape, target.layout, source.layout, overflow, fresh, direction
    program: Program | None = plans.recall(key)
    if program is not None:
        return program
    if fits_template(shape, target.arrays):
        template = _plan((TEMPLATE_LENGTH,), target, source, overflow, False, direction)
        program = template and template.shortened(shape[0])
    else:
        program = _new_plan(shape, target, source, overflow, fresh, direction)
    return program and plans.keep(key, program, program.nbytes)


def _new_plan(
    shape: Shape, target: View, source: Source, overflow: str, fresh: bool, direction: int
) -> Program | None:
    routes.conversions(source.format, target.format, overflow)  # for its refusals
    if 0 in shape:
        return None
    values = source.stream(shape, target.format, overflow)
    copies = not values.stages
    # With a direction, each tile is read whole, into scratch, before any of it is written.
    copiers = [routes.copier(source.format) for _ in range(copies + bool(direction))]
    values = values._replace(stages=[*copiers, *values.stages])
    output = Stream(target.strides(shape), target.format.itemsize)
    return plan_map(shape, values, output, copies=copies, fresh=fresh, direction=direction)


def _misfit_error(source: Source, to: Format) -> OverflowError:
    shape, found = piece_shape(source.shape, source.stacked), []

    def run(piece: Source, index: Any, dtype: Format, overflow: str) -> tuple[int, Any]:
        """Evaluates part of a piece, with every result landing on one element."""
        cut = piece.replaced(lambda x: View(np.broadcast_to(x.array, shape)[*index, ...], x.format))
        cell = View.nowhere(np.broadcast_to(0, shape)[*index, ...].shape, dtype)
        program = _plan(cell.shape, cell, cut, overflow, True)
        return program.run(*cut.arrays, cell.array) if program else 0, cell.array.flat[0]

    origins = np.ndindex(*(n // k for n, k in zip(source.shape, shape, strict=True)))
    for origin, (piece,) in zip(origins, pieces([source], source.stacked), strict=True):
        if run(piece, (), to, "raise")[0]:
            index = first_misfit(shape, lambda index: run(piece, index, to, "raise")[0])  # noqa: B023
            place = tuple(at + each.start for at, each in zip(origin, index, strict=True))
            found.append((place, run(piece, index, source.format.decoded, "ignore")[1]))
    place, value = min(found)
    return overflow_error(value, place, to)
