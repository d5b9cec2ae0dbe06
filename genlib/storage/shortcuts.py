"""Repeats a call on ndarrays, Buffers or small expressions, without the checks that it passed.

Small arrays feel every line of the full path. A call leaves its plan under a key that can be made
straight from the arguments.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable
from typing import Any

from numpy import ndarray

from genlib.runtime import plans
from genlib.runtime.native.protocol import DISJOINT, IN_PLACE
from genlib.runtime.orders import Format
from genlib.runtime.overlap import is_laid_like
from genlib.runtime.plans import recall
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import check_broadcast, check_fits, write
from genlib.storage.arrays import Deferred, Repeatable, as_values
from genlib.storage.mapped import is_mapped

DONE = object()
_PLAIN = frozenset({type(None), bool, int, float, str})


def key_for(call: Hashable, arrays: list[Any], options: tuple[Any, ...]) -> Hashable:
    """For any number of ndarrays, if the options are so plain that equal ones mean the same."""
    kinds = (*map(type, options),)
    key = [call, options, kinds]
    for array in arrays:
        if type(array) is not ndarray:
            return None
        key += array.shape, array.strides, array.dtype
    if not _PLAIN.issuperset(kinds):
        return None
    if float in kinds:  # -0.0 equals 0.0, and NaN equals nothing
        key[1] = repr(options)
    return tuple(key)


def replay(call: Hashable, target: Any, given: Any) -> Hashable:
    """DONE, if the write was repeated; else the key to `write_under`, or None."""
    if type(target) is not ndarray:
        return None
    key: Hashable
    if is_array := type(given) is ndarray:
        key = (
            call,
            target.shape,
            target.strides,
            target.dtype,
            given.shape,
            given.strides,
            given.dtype,
        )
    elif isinstance(given, Repeatable) and (signature := given._signature()):
        key = call, target.shape, target.strides, target.dtype, signature
    else:
        return None
    try:
        known = recall(key)
    except TypeError:  # an unhashable argument, which the checks will name
        return None
    if known is None or not target.flags.writeable:
        return key
    if is_array:
        return None if known[0](given, target) else DONE
    run, pick = known
    return None if run(*(pick(given._leaves) if pick else given._leaves), target) else DONE


def write_under(
    key: Hashable, given: Any, target: View, source: Source, overflow: str, fresh: bool = False
) -> None:
    """`source` is `given`. It and `target` must start at the addresses that `replay` saw."""
    may_stop = overflow == "raise" and not fresh and source.format.name != target.format.name
    if may_stop and type(target) is View and is_mapped(target.array):  # blocks always check first
        check_broadcast(source.shape, target.shape)
        check_fits(source, target.format)
    program = write(target, source, overflow, fresh)
    if key is not None and program is not None:
        alike = all(not x.ndim or is_laid_like(target.array, x) for x in source.arrays)
        run = program.guarded(IN_PLACE if alike and overflow != "raise" else DISJOINT).run
        run = functools.partial(_unless_mapped, run) if may_stop else run
        remember(key, given, source, run, program.nbytes)


def _unless_mapped(run: Any, *arrays: ndarray) -> Any:
    """A file must not be left half written, so it takes the long way."""
    return (arrays[-1].base is not None and is_mapped(arrays[-1])) or run(*arrays)


def write_array(
    array: ndarray, to: Format, given: Any, overflow: str, fresh: bool, operation: str
) -> None:
    """Write any values to an array of genlib's own making."""
    key = replay((to, overflow, fresh), array, given)
    if key is not DONE:
        write_under(key, given, View(array, to), as_values(given, to, operation), overflow, fresh)


def write_new(target: View, given: Any, overflow: str, fresh: bool, operation: str) -> None:
    """As `write_array`, for a view that may be of blocks."""
    key = replay((target.format, overflow, fresh, target.shape), target.array, given)
    if key is not DONE:
        write_under(key, given, target, as_values(given, target.format, operation), overflow, fresh)


def remember(key: Hashable, given: Any, source: Source, run: Any, nbytes: int) -> None:
    """Keep `run`, and what picks its arrays from an expression's leaves, if not all in order."""
    pick: Any = None
    if isinstance(given, Deferred):
        identities, used = [*map(id, given._leaves)], [*map(id, given._leaves_of(source.arrays))]
        if set(identities) != set(used):
            return  # some were merged that, in another expression with this signature, may differ
        order = [*map(identities.index, used)]
        if order != list(range(len(identities))):
            pick = operator.itemgetter(*order if len(order) > 1 else [slice(1)])
    elif (times := len(source.arrays)) > 1:  # blocks, which a program takes more than once
        run = functools.partial(_repeating, run, times)
    plans.keep(key, (run, pick), nbytes)


def _repeating(run: Any, times: int, first: ndarray, *others: ndarray) -> Any:
    return run(*[first] * times, *others)
