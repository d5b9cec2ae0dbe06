"""Repeats a call on ndarrays or a small expression, skipping the checks that it has passed before.

Small arrays feel every line of the full path. A call leaves its plan under a key that can be made
straight from the arguments.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable
from typing import Any

import numpy as np

from genlib.runtime import plans
from genlib.runtime.plans import recall
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import write
from genlib.storage.arrays import Deferred

DONE = object()


def replay(call: Hashable, target: Any, given: Any) -> Hashable:
    """DONE, if the write was repeated; else the key to `write_under`, or None."""
    if type(target) is not np.ndarray:
        return None
    key: Hashable
    arrays: tuple[np.ndarray, ...]
    if type(given) is np.ndarray:
        key = (
            call,
            target.shape,
            target.strides,
            target.dtype,
            given.shape,
            given.strides,
            given.dtype,
        )
        arrays = (given,)
    elif isinstance(given, Deferred) and (signature := given._signature()):
        key, arrays = (call, target.shape, target.strides, target.dtype, signature), given._leaves
    else:
        return None
    try:
        known = recall(key)
    except TypeError:  # an unhashable argument, which the checks will name
        return None
    if known is None or not target.flags.writeable:
        return key
    run, pick = known
    return None if run(*(pick(arrays) if pick else arrays), target) else DONE


def write_under(
    key: Hashable, given: Any, target: View, source: Source, overflow: str, fresh: bool = False
) -> None:
    """`source` is `given`. It and `target` must start at the addresses that `replay` saw."""
    program = write(target, source, overflow, fresh)
    if key is not None and program is not None:
        remember(key, given, source, program.guarded().run, program.nbytes)


def write_expression(target: View, given: Deferred, overflow: str, fresh: bool) -> None:
    key = replay((target.format, overflow, fresh), target.array, given)
    if key is not DONE:
        write_under(key, given, target, given._source(), overflow, fresh)


def remember(key: Hashable, given: Any, source: Source, run: Any, nbytes: int) -> None:
    """Keep `run`, and what picks its arrays from an expression's leaves, if not all in order."""
    pick: Any = None
    if isinstance(given, Deferred):
        identities, views = [*map(id, given._leaves)], source.views
        if len(set(identities)) != len(views):
            return  # some were merged that, in another expression with this signature, may differ
        order = [identities.index(id(view.array)) for view in views]
        if order != list(range(len(identities))):
            pick = operator.itemgetter(*order if len(order) > 1 else [slice(1)])
    plans.keep(key, (run, pick), nbytes)
