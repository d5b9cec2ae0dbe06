"""Formats: a carrier, and expressions from carrier to value and back."""

from __future__ import annotations

import hashlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from genlib.spec import expr, settings_keys, types
from genlib.spec.block_tables import Packing, check_indices, read_packing, read_tables, stream_of
from genlib.spec.expr import Expr
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.parse import Scope, parse_value
from genlib.spec.tables import Table

GROUPS = {
    "integer": "iu",
    "float": "f",
    "real": "iuf",
    "complex": "c",
    "number": "iufc",
    "all": "biufc",
}
# Any other built-in format is in no group, and yields its name to a project's own.
ORIGINAL_FORMATS = frozenset(
    {
        *types.VALUE_TYPES,
        *types.NARROW_CARRIERS,
        "bfloat16",
        "float8_e4m3fn",
        "float8_e5m2",
        "ibm32",
    }
)


@dataclass(frozen=True)
class FormatSpec:
    """How a number is stored. Templates see this as `dtype`."""

    name: str
    carrier: str
    value: str
    doc: str = field(compare=False)
    decode: Expr  # of `raw`
    encode: Expr | None  # of `x`; None if the format can only be read
    # Only where the format's range is narrower than its value type's:
    bounds: tuple[Expr, Expr] | None
    overflows: Expr | None  # of `x`
    dlpack: int | None  # its DLDataTypeCode, if DLPack has the format and NumPy does not
    # If set, the carrier is only what an element is between that and the rest of the format.
    packing: Packing | None = None
    is_recent: bool = False  # a built-in format that is not among the original ones

    @property
    def has_own_kernels(self) -> bool:
        """Any other format reaches an operation as its value type."""
        return self.packing is None and not self.is_recent

    @property
    def has_tables(self) -> bool:
        return any(x.op == "table" for x in expr.walk(*filter(None, (self.decode, self.encode))))

    @property
    def itemsize(self) -> int:
        return types.size(self.carrier)

    @property
    def kind(self) -> str:
        return types.kind(self.value)

    @property
    def raw(self) -> str:
        """The type of the carrier once loaded."""
        return types.NARROW_CARRIERS.get(self.carrier, self.carrier)

    @property
    def is_coded(self) -> bool:
        """Whether there is more to reading a value than loading it."""
        return self.decode.op != "name"

    @property
    def fingerprint(self) -> str:
        """Equal for two declarations that read and write the same bits."""
        parts = [self.decode, self.encode, self.overflows, *(self.bounds or ())]
        meaning: list[object] = [self.carrier, *(part and expr.digest(part) for part in parts)]
        meaning += self.packing.meaning if self.packing else []
        return hashlib.sha256(repr(meaning).encode()).hexdigest()[:16]

    @property
    def loaded(self) -> Expr:
        """The variable that a kernel loads this format into."""
        return expr.name("raw" if self.is_coded else "x", self.raw)

    def decoded(self, raw: Expr) -> Expr:
        return Expr("call", self.value, (raw,), "_decode") if self.is_coded else raw

    def ready(self, x: Expr) -> Expr:
        """A result that will be cast to this format, in a type from which that cast is the same."""
        given, value = types.kind(x.type), expr.cast(x, self.value)
        if self.kind == "f" and given != "c" and not types.holds(self.value, x.type):
            return expr.cast(x, "float64")  # to be rounded there, once
        if self.kind in "iu" and given in "fc" and self.bounds:  # an integer would wrap
            return expr.apply("clip", value, *self.bounds)
        return value

    def encoded(self, x: Expr) -> Expr:
        plain = self.encode is not None and self.encode.op == "name"
        return x if plain else Expr("call", self.raw, (x,), "_encode")


def read_format(name: str, table: Table, scope: Scope, is_built_in: bool = False) -> FormatSpec:
    is_block = not table.values.keys().isdisjoint(("count", "fields"))
    table.allow(settings_keys.BLOCK_FORMAT if is_block else settings_keys.FORMAT)
    stored = table.require("value" if is_block else "carrier", str)
    raw = types.holder(stored)
    value = table.get("value", str, default=raw)
    with located(table.place):
        _check_name(name, stored)
    with located(table.place_of("value")):
        if value not in types.VALUE_TYPES and "value" in table.values:
            raise unknown("value type", value, types.VALUE_TYPES)
    with located(table.place_of("carrier")):
        if raw not in types.VALUE_TYPES:
            raise unknown("carrier", stored, [*types.VALUE_TYPES, "int24", "uint24", "uint12"])
    tables = read_tables(table, value)
    scope = replace(scope, values=tables, has_arrays=is_block or bool(tables))
    if is_block:
        packing = read_packing(table, value, scope)
        plain = {key: x for key, x in table.values.items() if key not in ("decode", "encode")}
        dtype = _read_elements(name, replace(table, values=plain), value, value, scope)
        dtype = replace(dtype, packing=packing, encode=dtype.encode if packing.encode else None)
    else:
        dtype = _read_elements(name, table, stored, value, scope)
    return replace(dtype, is_recent=is_built_in and name not in ORIGINAL_FORMATS)


def _read_elements(name: str, table: Table, stored: str, value: str, scope: Scope) -> FormatSpec:
    raw, is_stream = types.holder(stored), bool(types.bits(stored) % 8)
    texts = {key: table.get(key, str) for key in ("decode", "encode", "overflows")}
    declared = [table.get(key, int, float) for key in ("min", "max")]
    doc, dlpack = table.get("doc", str, default=""), table.get("dlpack", int)
    x, word = expr.name("x", value), expr.name("raw", raw)

    def parse(key: str, text: str, variable: str, given: Expr, result: str) -> Expr:
        with table.locating(), located(key):
            parsed = expr.cast(parse_value(text, scope.including({variable: given})), result)
            is_word = variable == "raw" and types.kind(raw) in "iu"
            low, high = types.limits(stored)
            check_indices([parsed], known={"raw": (int(low), int(high))} if is_word else {})
            if given.op == "name" and key != "overflows" and not expr.variables(parsed):
                raise SpecError("the expression ignores its input")
            return parsed

    def decode(given: Expr) -> Expr:
        return parse("decode", texts["decode"] or "raw", "raw", given, value)

    decoder = decode(word)
    encode = texts["encode"] or ("" if texts["decode"] else "x")
    encoder = parse("encode", encode, "x", x, raw) if encode else None
    bounds = overflows = None
    is_real = types.kind(value) in "iuf" and types.kind(stored) != "c"
    if is_real and (stored != value or texts["decode"] or declared != [None, None]):
        ends = [decode(expr.cast(expr.literal(end), raw)) for end in types.limits(stored)]
        with located(table.place_of("min")):
            bounds = _bounds(declared, ends, value)
        overflows = _outside(x, bounds, keeps_nonfinite=types.kind(stored) == "f")
    if texts["overflows"]:
        overflows = parse("overflows", texts["overflows"], "x", x, "bool")
    if dlpack is not None and (not 0 <= dlpack < 256 or stored not in types.INTEGERS):
        raise SpecError(
            f"{table.at('dlpack')} must be from 0 to 255, with a carrier of NumPy's integers"
        )
    if not is_stream:
        return FormatSpec(name, stored, value, doc, decoder, encoder, bounds, overflows, dlpack)
    packing, encoder = stream_of(stored), encoder and _wrapped(encoder, stored)
    return FormatSpec(name, raw, value, doc, decoder, encoder, bounds, overflows, None, packing)


def _wrapped(word: Expr, stored: str) -> Expr:
    """As it reads back from so few bits."""
    if types.kind(stored) == "u":
        return expr.apply("and", word, types.limits(stored)[1])
    spare = types.bits(word.type) - types.bits(stored)
    return expr.apply("rshift", expr.apply("lshift", word, spare), spare)


def _check_name(name: str, carrier: str) -> None:
    if name != name.lower():
        raise SpecError("write a format's name in lower case")
    if name in GROUPS:
        raise SpecError(f"{name!r} is the name of a group of formats")
    try:
        with warnings.catch_warnings(action="ignore"):
            is_numpys = np.dtype(name).type.__module__ == "numpy"
    except TypeError:
        return
    if is_numpys and name != carrier:
        raise SpecError(f"NumPy already has a type called {name!r}")


def _bounds(declared: list[float | None], ends: list[Expr], value: str) -> tuple[Expr, Expr]:
    def bound(given: float | None, pick: str, end: Expr) -> Expr:
        if given is not None:
            return expr.cast(expr.literal(given), value)
        return end if end.op == "literal" else expr.apply(pick, *ends)

    low, high = declared
    if any(math.isnan(n) for n in declared if n is not None):
        raise SpecError("min and max cannot be NaN")
    if low is not None and high is not None and low > high:
        raise SpecError(f"min, {low}, is above max, {high}")
    return bound(low, "minimum", ends[0]), bound(high, "maximum", ends[1])


def _outside(x: Expr, bounds: tuple[Expr, Expr], keeps_nonfinite: bool) -> Expr:
    inside = expr.apply("and", expr.apply("ge", x, bounds[0]), expr.apply("le", x, bounds[1]))
    outside = expr.apply("invert", inside)
    return expr.apply("and", outside, expr.apply("isfinite", x)) if keeps_nonfinite else outside


def result_format(name: str, formats: Mapping[str, FormatSpec]) -> FormatSpec | None:
    """The format that a `result` names, unless it names a type."""
    plain = ["", "inferred", "accumulator", *types.VALUE_TYPES, *types.aliases("int8")]
    if name not in plain and name not in formats:
        raise unknown("type", name, {*plain[3:], *(x.name for x in formats.values() if x.encode)})
    if name not in plain and formats[name].encode is None:
        raise SpecError(f"{name} cannot be written, since it declares no `encode`")
    return None if name in plain else formats[name]


def members(group: str, formats: Mapping[str, FormatSpec]) -> set[str]:
    return {f.name for f in formats.values() if f.kind in GROUPS[group] and f.has_own_kernels}


def select(
    table: Table, formats: Mapping[str, FormatSpec], as_listed: bool = False
) -> tuple[FormatSpec, ...]:
    """The formats whose kernels serve a table's `dtypes`, in their order of declaration."""
    chosen = set()
    for given in table.strings("dtypes"):
        name = given.lower()
        if name in GROUPS:
            chosen |= members(name, formats)
        elif name in formats:
            chosen.add(name if as_listed or formats[name].has_own_kernels else formats[name].value)
        else:
            with located(table.place_of("dtypes")):
                raise unknown("dtype", given, [*GROUPS, *formats])
    return tuple(f for f in formats.values() if f.name in chosen)
