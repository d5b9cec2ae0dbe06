"""Checks a reduction's options against the shape and formats of its arguments."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.errors import unsupported, warn
from genlib.runtime.format import Format, named
from genlib.runtime.native.protocol import ALERT, EMPTY, MISFIT, STRAY
from genlib.runtime.planning.axes import Shape
from genlib.runtime.registry import Reduction, Result
from genlib.traversals.over import Number, is_nan


class Terms(NamedTuple):
    """What a call asks beyond a plain reduction. Its last sources are the mask, then the labels."""

    is_masked: bool = False
    initial: Number | None = None
    allows_empty: bool = False  # the caller masks the results that have no elements
    groups: int | None = None
    # How far a window reaches back, None for all the way, and ahead.
    reach: tuple[int | None, int] | None = None
    min_count: int = 0
    fill: Number | None = None
    lacks_nan: bool = False  # the results are bound for a format that has none
    fills: bool = False  # whether a result may be missing
    numbering: tuple[int, Shape] | None = None  # as for `Axes`


class Request(NamedTuple):
    reduction: Reduction
    axes: Shape | None = None  # None for all
    keepdims: bool = False
    dtype: Format | None = None
    ddof: float = 0
    terms: Terms | None = None
    caller: str = ""  # the function that errors name, if not the reduction's own
    failure: Any = ValueError  # that a declared `error` raises

    @property
    def name(self) -> str:
        return self.caller or self.reduction.name


class Call(NamedTuple):
    """A request that has been checked against its arguments, wherever they lie."""

    request: Request
    whole: Shape  # of the input
    reduced: Shape
    kernels: Format
    results: list[Result]
    finals: list[Format]  # what each result is returned as
    visible: list[int]  # the input's axes that the results have
    shape: Shape  # of each result
    lacks_fill: bool = False  # whether a result that may be missing has no value to show that
    may_overflow: bool = False  # on the way into `out`

    @property
    def length(self) -> int:
        """The number of elements in each result."""
        return math.prod(self.whole[n] for n in self.reduced)

    @property
    def kept(self) -> Shape:
        """Each result's shape, with the reduced axes kept."""
        return tuple(1 if n in self.reduced else extent for n, extent in enumerate(self.whole))

    @property
    def may_alert(self) -> bool:
        return any(result.alerts for result in self.results)

    @property
    def states(self) -> dict[str, Result]:
        """Each state's name, and a result that is computed from it."""
        return {result.state: result for result in self.results}


def settle(
    request: Request,
    whole: Shape,
    given: Sequence[Format],
    outs: Sequence[tuple[Shape, Format]] = (),
) -> Call:
    reduction, axes, keepdims, dtype, *_ = request
    name, terms = request.name, request.terms or Terms()
    given = given[: len(given) - terms.is_masked - (terms.groups is not None)]
    if dtype is not None and dtype.numpy is None:
        raise unsupported(name, f"dtype={dtype}", ["NumPy's own types as result types"])
    reduced = tuple(range(len(whole))) if axes is None else axes
    kernels = _kernel_format(request, given, dtype or (outs[0][1] if outs else None))
    results = reduction.results(kernels.name)
    finals = [named(dtype.name if dtype else each.type) for each in results]
    left = {} if terms.reach else dict.fromkeys(reduced, 1 if keepdims else -1)
    left |= {} if terms.groups is None else {min(reduced): terms.groups}
    visible = [n for n in range(len(whole)) if left.get(n) != -1]
    shape = tuple(left.get(n, whole[n]) for n in visible)
    lacks_fill = _lacks_fill(terms, results, finals + [to for _, to in outs])
    is_narrow = any(map(may_overflow, finals, (to for _, to in outs)))
    known = request, whole, reduced, kernels, results, finals, visible, shape
    call = Call(*known, lacks_fill, is_narrow)
    if reduction.needs_values and not (call.length or request.terms):
        raise no_values(reduction.name)
    for result, (extents, to) in zip(results, outs, strict=False):
        if extents != shape:
            raise wrong_out(name, extents, shape)
        if result.indexed and np.dtype(result.type).kind in "iu" and to.value.kind not in "iu":
            raise TypeError(f"{name}: out must hold integers, not {to}")
    return call


def choose_kernel(operation: str, given: Sequence[Format], offered: Collection[str]) -> Format:
    """The format that the operands share, their promoted type, or the smallest that holds all.

    Integers that none holds go to the widest float.
    """
    first = given[0]
    if first.name in offered and all(dtype.name == first.name for dtype in given):
        return first
    promoted = np.result_type(*(dtype.value for dtype in given))
    if promoted.name in offered:
        return named(promoted.name)
    values = [dtype.value for dtype in given]
    kinds = "iu" if any(x.kind in "iu" and x.itemsize == 8 for x in values) else "biufc"
    types = [x.value for x in map(named, offered) if x.numpy is not None and x.value.kind in kinds]
    wider = [to for to in types if all(np.can_cast(x, to) for x in values)]
    if not wider:
        floats = [
            x.value for x in map(named, offered) if x.numpy is not None and x.value.kind == "f"
        ]
        widest = max(floats, key=lambda x: x.itemsize, default=None)
        if widest is not None and all(x.kind in "biu" or np.can_cast(x, widest) for x in values):
            return named(widest.name)
        names = list(dict.fromkeys(dtype.name for dtype in given))
        promotion = f" (together {promoted})" if len(names) > 1 else ""
        raise unsupported(operation, " with ".join(names) + promotion, offered)
    return named(min(wider, key=lambda x: (x.itemsize, kinds.index(x.kind))).name)


def no_values(name: str, advice: str = "") -> ValueError:
    return ValueError(
        f"zero-size array to reduction operation {name}, which has no identity{advice}"
    )


def wrong_out(name: str, given: Shape, wanted: Shape) -> ValueError:
    return ValueError(f"{name}: out has shape {given}, but the result has shape {wanted}")


def alert(call: Call, status: int) -> None:
    """Raise or warn, as what the kernels have reported asks."""
    reduction, terms = call.request.reduction, call.request.terms or Terms()
    if status & STRAY:
        raise stray_label(terms.groups)
    signals = dict(zip(reduction.messages, reduction.signals, strict=True))
    if terms.fills and call.lacks_fill and status >= ALERT:
        raise needs_fill(call.request.name)
    counted = ALERT if terms.allows_empty else ALERT | EMPTY
    heard = {texts: status // (bit // ALERT) & counted for texts, bit in signals.items()}
    if reduction.needs_values and any(bits & EMPTY for bits in heard.values()):
        raise no_values(reduction.name, "; pass `initial`" * bool(reduction.initial))
    for error in (error for (_, error), bits in heard.items() if bits and error):
        raise call.request.failure(error)
    if status & MISFIT:
        raise unfit_result(call.request.name)
    for warning in (warning for (warning, _), bits in heard.items() if bits and warning):
        warn(warning, RuntimeWarning)


def may_overflow(result: Format, out: Format) -> bool:
    """An integer `out` takes only the results that it can hold."""
    if out.value.kind not in "iu" or result.name == out.name:
        return False
    return out.numpy is None or not np.can_cast(result.value, out.value)


def unfit_result(name: str) -> OverflowError:
    return OverflowError(
        f"{name}: a result does not fit in the integers of `out`; pass a wider one"
    )


def needs_fill(name: str) -> ValueError:
    return ValueError(
        f"{name} has too few elements for some results, and their format has no NaN; pass a "
        "fill_value that it holds"
    )


def stray_label(groups: int | None) -> ValueError:
    return ValueError(f"grouped: with size={groups}, every label must be below {groups}")


def _lacks_fill(terms: Terms, results: list[Result], formats: list[Format]) -> bool:
    """`formats` are what the results are returned as, and then any that they are stored in."""
    if not terms.fills or terms.allows_empty or not is_nan(terms.fill):
        return False
    return any(
        terms.lacks_nan or dtype.value.kind in "biu"
        for n, result in enumerate(results)
        if result.alerts or "needs_values" in result.traits or terms.min_count
        if "always" not in result.traits
        for dtype in (named(result.type), *formats[n :: len(results)])
    )


def _kernel_format(request: Request, given: Sequence[Format], wanted: Format | None) -> Format:
    """The input's own format, unless the result asked for is finer than its kernels give."""
    reduction = request.reduction
    given = [*given, named("float64")] if "widens" in reduction.keywords else given
    kernels = choose_kernel(request.name, given, reduction.formats)
    if wanted is None or "dtype" not in reduction.keywords:
        return kernels
    natural, result = np.dtype(reduction.results(kernels.name)[0].type), wanted.value
    if natural.kind in "iu":
        widen = result.kind in "fc"  # the sum must not wrap on its way to a float
    else:
        digits = np.finfo(result).bits if result.kind in "fc" else 64
        widen = digits > np.finfo(natural).bits
    return named(np.promote_types(kernels.value, float).name) if widen else kernels
