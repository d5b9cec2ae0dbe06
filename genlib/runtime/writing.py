"""The map traversal: writes any source to any view, however the two overlap."""

from __future__ import annotations

import itertools

import numpy as np

from genlib.runtime import plans
from genlib.runtime.errors import warn
from genlib.runtime.misfits import first_misfit, overflow_error
from genlib.runtime.orders import Format
from genlib.runtime.overlap import address_of, coincide, overlaps
from genlib.runtime.planning import routes
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.mapping import plan_map, safe_direction
from genlib.runtime.planning.program import TEMPLATE_LENGTH, Program
from genlib.runtime.planning.staging import Stream
from genlib.runtime.sources import Source, View, fits_template, part, positions


def write(
    target: View, source: Source, overflow: str = "ignore", fresh: bool = False
) -> Program | None:
    """Broadcast `source` into `target`, as if it were copied first. A `fresh` one is new memory.

    Returns the program, if running it was all that there was to do.
    """
    array, to = target
    if source.shape != array.shape:
        check_broadcast(source.shape, array.shape)
    is_special = warn_of_lost_imaginary_part(source.format, to, overflow)
    arrays, direction = [view.array for view in source.views], 0
    if not fresh and any([overlaps(array, each) for each in arrays]):
        routes.conversions(source.format, to, overflow)  # for its refusals
        if overflow == "raise":
            check_fits(source, to)  # while the source is still whole
        if type(source) is View and source.format is to and coincide(array, source.array):
            return None
        source, direction = _clear_of(target, source)
    elif not (is_special or source.stacked):
        program = _plan(array.shape, target, source, overflow, fresh, 0)
        if program and program.run(*arrays, array):
            raise _misfit_error(source, to)
        return program
    if _run(target, source, overflow, fresh, direction):
        raise _misfit_error(source, to)
    return None


def converted(source: Source, to: Format, overflow: str = "ignore") -> View:
    """The values, in new C-ordered memory."""
    result = View.empty(source.shape, to)
    write(result, source, overflow, fresh=True)
    return result


def copy_of(view: View) -> View:
    """A private copy, in which a broadcast axis stays one element long."""
    array, dtype = view
    compact = array[(..., *(slice(None if step else 1) for step in array.strides))]
    return View(np.broadcast_to(converted(View(compact, dtype), dtype).array, array.shape), dtype)


def check_fits(source: Source, to: Format) -> None:
    """Raise OverflowError now, if a later write would do so halfway."""
    if source.format.name != to.name and _has_misfit(source, to):
        raise _misfit_error(source, to)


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


def _clear_of(target: View, source: Source) -> tuple[Source, int]:
    """A source that the target cannot spoil, and the direction to walk it in if that matters."""
    array = target.array
    if type(source) is View and not coincide(array, source.array):
        streams = [Stream(x.strides(array.shape), x.format.itemsize) for x in (source, target)]
        distance = address_of(array) - address_of(source.array)
        if direction := safe_direction(array.shape, streams[0], streams[1], distance):
            return source, direction

    def cleared(view: View) -> View:
        is_safe = not source.stacked and coincide(array, view.array)
        return view if is_safe or not overlaps(array, view.array) else copy_of(view)

    return source.replaced(cleared), 0


def _run(target: View, source: Source, overflow: str, fresh: bool, direction: int = 0) -> int:
    for picks in positions(source.stacked):
        to, values = target.cut(picks), part(source, picks)
        program = _plan(to.shape, to, values, overflow, fresh, direction)
        if program and program.run(*[view.array for view in values.views], to.array):
            return 1
    return 0


def _plan(
    shape: Shape, target: View, source: Source, overflow: str, fresh: bool, direction: int
) -> Program | None:
    """None if there is nothing to write."""
    key = "map", shape, target.layout, source.layout, overflow, fresh, direction
    program: Program | None = plans.recall(key)
    if program is not None:
        return program
    if fits_template(shape, [target]):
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


def _has_misfit(source: Source, to: Format) -> int:
    return _run(View.nowhere(source.shape, to), source, "raise", fresh=True)


def _misfit_error(source: Source, to: Format) -> OverflowError:
    def select(index: tuple[slice, ...]) -> Source:
        return part(source, dict(enumerate(index, -len(source.shape))))

    index = first_misfit(source.shape, lambda index: _has_misfit(select(index), to))
    value = converted(select(index), source.format.decoded).array.flat[0]
    return overflow_error(value, tuple(each.start for each in index), to)
