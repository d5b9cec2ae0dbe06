"""Any reduction by groups or blocks, over a moving window, or as running results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from genlib.api.job import Axis, Job
from genlib.api.public import public
from genlib.arrays.hints import Values
from genlib.operations.options import as_edges, as_number, at_least, unit_of
from genlib.operations.summaries import RunningSum
from genlib.runtime.guard import imported
from genlib.traversals.groups import Groups
from genlib.traversals.over import Axes, Missing, Over
from genlib.traversals.patches import Patches
from genlib.traversals.windows import FlatPrefixes, Prefixes, Windows

Function = Callable[..., Any]


class _Default(int):
    """A number that the caller did not pass, which an operation's own parameter must not get."""


_ZERO = _Default()


@public
def grouped(
    op: Function,
    *args: Any,
    by: Any,
    axis: Axis = None,
    size: int | None = None,
    groups: Any = None,
    fill_value: Any = None,
    min_count: int = 0,
    **options: Any,
) -> Job[Values]:
    """`op` of the elements with each label. The groups take the place of the first reduced axis.

    `by` has the shape of the reduced axes. Whole numbers in it are positions, and a negative one is
    skipped; `size` defaults to the largest plus one. Text and dates are numbered in sorted order,
    and a categorical by its categories. NaN, NaT and nulls are skipped. `groups` lists the only
    labels that are wanted, in the result's order.

    A group with no result, or with fewer than `min_count` elements, gives `fill_value`, or else
    NaN. `options` are the keywords of `op`.

    >>> gl.grouped(gl.mean, [4, 6, 1, 9], by=[0, 0, 2, -1])
    array([ 5., nan,  1.])
    >>> gl.grouped(gl.median, [4, 6, 1], by=["west", "west", "east"])
    array([1., 5.])
    """
    (groups,) = _unless_its_own(op, options, groups=(groups, None))
    job, missing = _job_of("grouped", op, args, options), _missing("grouped", min_count, fill_value)
    size = None if size is None else at_least("grouped", "size", size, 0)
    return job._replace(over=Groups(axis, job.over.keepdims, size, missing, groups), by=by)


@public
def rolling(
    op: Function,
    *args: Any,
    window: int | tuple[int, ...],
    axis: Axis = None,
    center: bool = False,
    mode: str | None = None,
    cval: Any = _ZERO,
    min_count: int = 0,
    fill_value: Any = None,
    **options: Any,
) -> Job[Values]:
    """`op` of the `window` elements that end at each one, or are centred on it.

    `window` may have a side for each of several axes, which default to the last. It is cut short at
    the edges, unless `mode` is SciPy's "reflect", "mirror", "nearest", "wrap" or "constant".
    A reduction's time does not depend on its size, and a value that has left it leaves no trace.
    `min_count`, `fill_value` and `options` are as for `grouped`.

    >>> gl.rolling(gl.sum, [1e20, 1, 2, 3], window=2)[2:]
    array([3., 5.])
    """
    mode, cval = _unless_its_own(op, options, mode=(mode, None), cval=(cval, _ZERO))
    job, missing = _job_of("rolling", op, args, options), _missing("rolling", min_count, fill_value)
    shape = axis, _sides("rolling", window), bool(center), missing
    if mode is None and all(len(x) == 1 for x in shape[:2] if isinstance(x, tuple | list)):
        return _along("rolling", job, Windows(*shape))
    return _along("rolling", job, Patches(*shape, as_edges("rolling", mode, cval)))


@public
def coarsen(
    op: Function,
    *args: Any,
    window: int | tuple[int, ...],
    axis: Axis = None,
    fill_value: Any = None,
    min_count: int = 0,
    **options: Any,
) -> Job[Values]:
    """`op` of each block of the shape `window`. The last along each axis is cut short.

    `axis` defaults to the last axes, one for each side. The rest is as for `grouped`.

    >>> gl.coarsen(gl.sum, np.ones((3, 4), "u1"), window=(2, 2))
    array([[4, 4],
           [2, 2]], dtype=uint64)
    """
    job, missing = _job_of("coarsen", op, args, options), _missing("coarsen", min_count, fill_value)
    blocks = imported("genlib.traversals.blocks").Blocks(axis, _sides("coarsen", window), missing)
    return _along("coarsen", job, blocks)


@public
def cumulative(
    op: Function,
    *args: Any,
    axis: int | str = -1,
    min_count: int = 0,
    fill_value: Any = None,
    **options: Any,
) -> Job[Values]:
    """`op` of each element and all before it. The other arguments are as for `grouped`.

    >>> gl.cumulative(gl.argmax, [3, 1, 4, 1])
    array([0, 0, 2, 2])
    """
    over = Prefixes(axis, _missing("cumulative", min_count, fill_value))
    return _along("cumulative", _job_of("cumulative", op, args, options), over)


@public
def cumsum(
    a: Any, axis: int | str | None = None, *, dtype: Any = None, out: Any = None
) -> Job[Values]:
    """Running sums, each as accurate as `sum`. With no axis, they run over `a` in C order.

    >>> gl.cumsum(np.array([[200, 200], [200, 200]], "u1"))
    array([200, 400, 600, 800], dtype=uint64)
    """
    return _running_sum("sum", a, axis, dtype, out)


@public
def nancumsum(
    a: Any, axis: int | str | None = None, *, dtype: Any = None, out: Any = None
) -> Job[Values]:
    """As `cumsum`, skipping NaN.

    >>> gl.nancumsum([1, np.nan, 2])
    array([1., 1., 3.])
    """
    return _running_sum("nansum", a, axis, dtype, out)


def _running_sum(name: str, a: Any, axis: int | str | None, dtype: Any, out: Any) -> Job[Any]:
    over = FlatPrefixes() if axis is None else Prefixes(axis, Missing())
    return Job(RunningSum(name, dtype=dtype), {"a": a}, over, out=out)


def _sides(name: str, window: Any) -> tuple[int, ...] | int:
    if isinstance(window, tuple | list):
        return tuple(at_least(name, "window", side, 1) for side in window)
    return at_least(name, "window", window, 1)


def _unless_its_own(op: Any, options: dict[str, Any], **given: tuple[Any, Any]) -> list[Any]:
    """Each keyword's value; or its default, if `op` has such a parameter and so is handed it."""
    code = getattr(getattr(getattr(op, "func", op), "_describe", None), "__code__", None)
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()
    options |= {name: x for name, (x, default) in given.items() if name in own and x is not default}
    return [default if name in own else x for name, (x, default) in given.items()]


def _missing(name: str, min_count: Any, fill_value: Any) -> Missing:
    fill, unit = (check(name, "fill_value", fill_value) for check in (as_number, unit_of))
    return Missing(at_least(name, "min_count", min_count, 0), fill, unit)


def _job_of(name: str, op: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Job[Any]:
    """What `op` would do over all axes. Its own `axis` has no place among the arguments."""
    if isinstance(op, functools.partial):
        return _job_of(name, op.func, (*op.args, *args), op.keywords | options)
    describe = getattr(op, "_describe", None)
    if describe is None or describe is not op.__wrapped__:
        raise TypeError(
            f"{name} takes one of genlib's reductions or order statistics, such as gl.mean, or "
            f"one that you have declared, not {op!r}"
        )
    code, own = describe.__code__, describe.__name__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if "axis" not in names or "where" not in names:
        raise _not_offered(name, own)
    positional = [x for x in names[: code.co_argcount] if x != "axis"]
    for keyword in options.keys() - {*names} | options.keys() & {*positional[: len(args)], "axis"}:
        raise TypeError(f"{name} of {own} got an unexpected keyword argument {keyword!r}")
    required = positional[: code.co_argcount - len(describe.__defaults__ or ())]
    for lacking in (x for x in required[len(args) :] if x not in options):
        raise TypeError(f"{name} of {own} needs the argument {lacking!r}")
    if len(args) > len(positional):
        raise TypeError(f"{name} of {own} takes {', '.join(positional)} by position, and no more")
    job: Job[Any] = describe(**dict(zip(positional, args, strict=False)), **options)
    if type(job.over) is not Axes:
        raise _not_offered(name, own)
    return job


def _not_offered(name: str, own: str) -> TypeError:
    return TypeError(f"{name} of {own} is not offered; it takes reductions and order statistics")


def _along(name: str, job: Job[Any], over: Over) -> Job[Any]:
    if job.over.keepdims:
        raise TypeError(f"{name} takes no keepdims")
    return job._replace(over=over)
