"""Makes a public function of one that describes a job, with the short cut for a repeated call.

Small arrays feel every line of the long way. So a call leaves its program under a key that can be
made straight from the arguments: their layouts, and the values of plain options.
"""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from types import FunctionType
from typing import Any, ParamSpec

import numpy as np
from numpy import ndarray

from genlib.api.job import Job, Result
from genlib.api.run import run
from genlib.arrays.dtypes import DType
from genlib.arrays.sources import Repeatable
from genlib.runtime.format import Format
from genlib.runtime.overlap import address_of
from genlib.runtime.plans import keep, recall
from genlib.runtime.repeats import Repeat

Arguments = ParamSpec("Arguments")

# Of these, equal values mean the same.
_PLAIN = frozenset({bool, type, FunctionType, Format, DType})
_INTEGERS, _NUMBERS = {int}, {bool, int, float}
_SCALARS = {*_PLAIN, *_NUMBERS, str, type(None)}
_LONGEST_ROW = 32
_NONE: tuple[Any, ...] = ()

is_fusing = ContextVar("is_fusing", default=False)  # while a fused function's own body runs


def public(
    describe: Callable[Arguments, Job[Result]], may_join: bool = False
) -> Callable[Arguments, Result]:
    """One that `may_join` a fused function's pass gives an expression there."""
    name, head = describe.__name__, (describe, *_NONE)

    @functools.wraps(describe)
    def call(*args: Any, **options: Any) -> Any:
        given, key, leaves = args, head, _NONE
        if options:
            given, key = (*args, *options.values()), (describe, *options)
        for x in given:
            kind = type(x)
            if kind is ndarray:
                key += x.shape, x.strides, x.dtype
                leaves += (x,)
            elif kind is int or kind is str or x is None:
                key += (x,)
            elif kind in _PLAIN:
                key += kind, x
            elif may_join and is_fusing.get():
                return run(name, describe(*args, **options)).results
            elif isinstance(x, Repeatable) and (part := x._signature()):
                key += kind, part
                leaves += x._leaves
            elif part := _part_of_key(x):
                key += kind, part[0]
                leaves += part[1:]
            else:
                return run(name, describe(*args, **options)).results
        if known := recall(key):
            again, pick, writes, returned = known
            if pick:
                leaves = pick(leaves)
            if writes:
                if leaves[-1].flags.writeable and not again(*leaves):
                    return None if returned is None else given[returned]
            elif (result := again(leaves[0]) if len(leaves) == 1 else again(*leaves)) is not None:
                return result
        return _run_and_keep(name, describe, key, given, [*options])

    vars(call)["_describe"] = describe
    return call


def _part_of_key(given: Any) -> tuple[Any, ...]:
    """For the rarer kinds of argument, with any leaf; or nothing, if it must go the long way."""
    kind = type(given)
    if kind is float:  # -0.0 equals 0.0, and NaN equals nothing
        return (given if given and given == given else repr(given),)
    if (kind is tuple or kind is list) and len(given) <= _LONGEST_ROW:
        if (kinds := set(map(type, given))) == _INTEGERS:
            return (tuple(given),)
        return (repr(given),) if kinds <= _NUMBERS else ()
    if kind is bytes:
        return len(given), np.frombuffer(given, np.uint8)
    if isinstance(given, np.number | np.bool_):
        return (given.tobytes(),)
    return (given,) if isinstance(given, np.dtype) else ()


def _run_and_keep(
    name: str, describe: Any, key: Hashable, given: Sequence[Any], keywords: list[str]
) -> Any:
    # Views of their own, since two arguments may be one array now and differ next time.
    own = [x.view() if type(x) is ndarray else x for x in given]
    split = len(own) - len(keywords)
    job = describe(*own[:split], **dict(zip(keywords, own[split:], strict=True)))
    results, repeat = run(name, job)
    returned = next((n for n, x in enumerate(own) if x is results and x is not None), None)
    if repeat and (pick := _picker(own, repeat)) is not NotImplemented:
        keep(key, (repeat.run, pick, repeat.writes, returned), repeat.nbytes)
    return results if returned is None else given[returned]


def _picker(given: Sequence[Any], repeat: Repeat) -> Any:
    """What makes the program's arrays of a call's leaves, or None if they are just those.

    It is NotImplemented unless each leaf is read in place, and all else is a constant.
    """
    leaves = [x for x in given if type(x) not in _SCALARS]
    if [*map(id, leaves)] == [*map(id, repeat.arrays)]:
        return None
    leaves.clear()
    places: dict[int, set[int]] = {}
    for x in given:
        x = np.frombuffer(x, np.uint8) if type(x) is bytes else x
        if type(x) is ndarray:
            places[id(x)] = {len(leaves)}
            leaves.append(x)
        elif isinstance(x, Repeatable):
            for identity, n in x._positions().items():
                places.setdefault(identity, set()).add(len(leaves) + n)
            leaves += x._leaves
    wanted, order, constants = set[int]().union(*places.values()), list[int](), list[ndarray]()
    for array in repeat.arrays:
        found = places.get(id(array)) or {
            n for n in wanted if address_of(leaves[n]) == address_of(array)
        }
        if not (found or array.ndim):
            found = {len(leaves) + len(constants)}
            constants.append(array)
        if len(found) != 1:
            return NotImplemented
        order += found
    if not wanted <= set(order):
        return NotImplemented
    if order == list(range(len(leaves))):
        return None
    pick = operator.itemgetter(*order if len(order) > 1 else [slice(order[0], order[0] + 1)])
    return (lambda leaves: pick((*leaves, *constants))) if constants else pick
