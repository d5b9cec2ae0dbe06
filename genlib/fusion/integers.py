"""Types an operation so that its integer arithmetic is exact, in types as narrow as can be.

An integer operand is known by its span, which follows from formats, never from an array's values.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.fusion.forms import Form, Kind, form_of, typed_as
from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.spec import types
from genlib.spec.vocabulary import COMPARISONS

# Right modulo 2**bits, so their first operands may wrap on the way into the result's type.
_MODULAR = {"add": 2, "sub": 2, "mul": 2, "neg": 1, "square": 1, "lshift": 1, "pow": 1}
_COUNTED = ("lshift", "pow")  # whose second operand decides the result's width
_PAST_ANY_WIDTH = 65
_HALF_EXACT, _SINGLE_EXACT = 2**11, 2**24


class Span(NamedTuple):
    """The least and greatest value that an operand can have, and its type in NumPy."""

    low: int
    high: int
    nominal: Any  # a value type's name; or `int`, for a Python integer

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def fits(self, name: str) -> bool:
        low, high = types.limits(name)
        return low <= self.low and self.high <= high

    @property
    def is_widened(self) -> bool:
        return self.nominal is not int and not self.fits(self.nominal)


@functools.cache
def span_of_format(dtype: Format) -> Span | None:
    """The name of a built-in format, such as int24 or uint12p, gives its bits."""
    if dtype.value.kind not in "biu":
        return None
    stem = dtype.codec.name.removesuffix("p")
    is_built_in = dtype.codec.package is registry.built_in()
    is_plain = is_built_in and types.holder(stem) == dtype.codec.value
    low, high = types.limits(stem if is_plain else dtype.codec.value)
    return Span(int(low), int(high), dtype.codec.value)


def span_of_number(number: int, op: str, position: int) -> Span:
    """It stands for all of its size, so that another constant seldom needs another kernel."""
    if op in _COUNTED and position:
        return Span(number, number, int)
    needed = (~number if number < 0 else number).bit_length()
    sizes = (7, 15, 31, 63) if number < 0 else (7, 8, 15, 16, 31, 32, 63, 64)
    bits = next((each for each in sizes if each >= needed), _PAST_ANY_WIDTH)
    return Span(-(1 << bits), 0, int) if number < 0 else Span(0, (1 << bits) - 1, int)


def span_after_cast(given: Span | None, to: Format) -> Span | None:
    whole = span_of_format(to)
    is_kept = given and whole and whole.low <= given.low and given.high <= whole.high
    return Span(given.low, given.high, whole.nominal) if is_kept else whole  # type: ignore[union-attr]


def union(spans: Sequence[Span], nominal: str) -> Span:
    return Span(min(x.low for x in spans), max(x.high for x in spans), nominal)


def holder(span: Span) -> str:
    """The narrowest type for a span, of NumPy's sign if that will do; or else one of 64 bits."""
    nominal: str = span.nominal
    if span.fits(nominal):
        return nominal
    wide = [x for x in types.INTEGERS if types.size(x) >= types.size(nominal) and span.fits(x)]
    if wide:
        return min(wide, key=lambda x: (types.size(x), types.kind(x) != types.kind(nominal)))
    is_unsigned = nominal == "uint64" or (types.kind(nominal) == "u" and span.low >= 0)
    return "uint64" if is_unsigned else "int64"


@functools.lru_cache(maxsize=4096)
def typed(op: str, *kinds: Kind) -> tuple[Form, Span | None]:
    """The operation's form, and its result's span. An integer's kind is its Span."""
    plain = form_of(op, *map(_nominal_kind, kinds))
    skipped = op == "where"  # a condition
    common = plain.operands[skipped]
    if common.value.kind in "fc":
        return _beside_floats(plain, kinds, skipped), None
    if common.value.kind == "b":
        return plain, None
    spans = kinds[skipped:]
    if plain.result.value.kind == "b" or op == "bitwise_count":
        return typed_as(op, _holders(op, spans, common.name), plain.result.name), None

    result = Span(*_bounds(op, spans), common.name)
    held = [x for n, x in enumerate(spans) if n >= _MODULAR.get(op, 0) or x.nominal is int]
    name = holder(result if op == "abs" else union([result, *held], common.name))
    operands = [holder(spans[0])] if op == "abs" else ["bool"] * skipped + [name] * len(spans)
    if not result.fits(name):  # it may wrap
        result = Span(*map(int, types.limits(name)), common.name)  # type: ignore[call-arg]
    return typed_as(op, operands, name), result


def _nominal_kind(kind: Kind) -> Kind:
    if type(kind) is not Span:
        return kind
    return int if kind.nominal is int else named(kind.nominal)


def _holders(op: str, spans: Sequence[Span], nominal: str) -> list[str]:
    """One type for all. Where there is none, a comparison takes one of each sign."""
    whole = union(spans, nominal)
    if op in COMPARISONS and not whole.fits(holder(whole)):
        return ["int64" if x.low < 0 else "uint64" for x in spans]
    return [holder(whole)] * len(spans)


def _beside_floats(plain: Form, kinds: Sequence[Kind], skipped: int) -> Form:
    """The result has NumPy's type, but a widened integer never passes through one too small."""
    widened = [x for x in kinds[skipped:] if type(x) is Span and x.is_widened]
    largest, common = max((x.magnitude for x in widened), default=0), plain.operands[skipped].name
    if plain.op in COMPARISONS and largest > _SINGLE_EXACT:
        finer = np.promote_types(common, np.float64).name
    elif common == "float16" and largest > _HALF_EXACT:
        finer = "float32"
    else:
        return plain
    has_float = any(isinstance(x, Format) for x in kinds[skipped:])
    result = plain.result.name if has_float or plain.result.name == "bool" else finer
    return typed_as(plain.op, ["bool"] * skipped + [finer] * len(kinds[skipped:]), result)


def _bounds(op: str, spans: Sequence[Span]) -> tuple[int, int]:
    first, last = spans[0], spans[-1]
    ends = first.low, first.high
    counts = [min(max(x, 0), _PAST_ANY_WIDTH) for x in (last.low, last.high)]
    match op:
        case "add" | "sub" | "mul":
            found = list(
                itertools.starmap(getattr(operator, op), itertools.product(ends, last[:2]))
            )
        case "neg":
            found = [-x for x in ends]
        case "abs":
            found = [0, first.magnitude]
        case "square":
            found = [0, first.magnitude**2]
        case "lshift":
            found = [0, *(x << counts[1] for x in ends)]
        case "pow":
            exponents = {counts[1], max(counts[0], counts[1] - 1)}  # an even and an odd one
            found = [0, 1, *(x**n for x in ends for n in exponents)]
        case "floordiv":
            found = [0, *ends, *(-x for x in ends if last.low < 0)]
        case _:  # no other result needs more bits than an operand has
            bits = max(max(x.high, ~x.low, 1).bit_length() for x in spans)
            found = [(1 << bits) - 1, -(1 << bits) * any(x.low < 0 for x in spans)]
    return min(found), max(found)
