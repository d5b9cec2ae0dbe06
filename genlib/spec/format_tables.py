"""Formats: a carrier, and expressions from carrier to value and back."""

from __future__ import annotations

import hashlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from genlib.spec import expr, types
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
_KEYS = ("doc", "carrier", "value", "decode", "encode", "min", "max", "overflows", "dlpack")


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
        meaning = [self.carrier, *(part and expr.digest(part) for part in parts)]
        return hashlib.sha256(repr(meaning).encode()).hexdigest()[:16]

    @property
    def loaded(self) -> Expr:
        """The variable that a kernel loads this format into."""
        return expr.name("raw" if self.is_coded else "x", self.raw)

    def decoded(self, raw: Expr) -> Expr:
        return Expr("call", self.value, (raw,), "_decode") if self.is_coded else raw

    def encoded(self, x: Expr) -> Expr:
        plain = self.encode is not None and self.encode.op == "name"
        return x if plain else Expr("call", self.raw, (x,), "_encode")


def read_format(name: str, table: Table) -> FormatSpec:
    table.allow(_KEYS)
    carrier = table.require("carrier", str)
    raw = types.NARROW_CARRIERS.get(carrier, carrier)
    value = table.get("value", str, default=raw)
    texts = {key: table.get(key, str) for key in ("decode", "encode", "overflows")}
    declared = [table.get(key, int, float) for key in ("min", "max")]
    doc = table.get("doc", str, default="")
    dlpack = table.get("dlpack", int)
    with located(table.place):
        _check_name(name, carrier)
        if dlpack is not None and (not 0 <= dlpack < 256 or carrier not in types.INTEGERS):
            raise SpecError("dlpack must be from 0 to 255, with a carrier of NumPy's integers")
        if raw not in types.VALUE_TYPES:
            raise unknown("carrier", carrier, [*types.VALUE_TYPES, *types.NARROW_CARRIERS])
        if value not in types.VALUE_TYPES:
            raise unknown("value type", value, types.VALUE_TYPES)

        def parse(key: str, text: str, variable: str, given: Expr, result: str) -> Expr:
            with located(key):
                return expr.cast(parse_value(text, Scope({variable: given})), result)

        def decode(given: Expr) -> Expr:
            return parse("decode", texts["decode"] or "raw", "raw", given, value)

        x = expr.name("x", value)
        decoder = decode(expr.name("raw", raw))
        encode = texts["encode"] or ("" if texts["decode"] else "x")
        encoder = parse("encode", encode, "x", x, raw) if encode else None
        for key, coder in (("decode", decoder), ("encode", encoder)):
            if coder is not None and not expr.variables(coder):
                raise SpecError(f"{key}: the expression ignores its input")
        bounds = overflows = None
        is_real = types.kind(value) in "iuf" and types.kind(carrier) != "c"
        if is_real and (carrier != value or texts["decode"] or declared != [None, None]):
            ends = [decode(expr.cast(expr.literal(end), raw)) for end in types.limits(carrier)]
            bounds = _bounds(declared, ends, value)
            overflows = _outside(x, bounds, keeps_nonfinite=types.kind(carrier) == "f")
        if texts["overflows"]:
            overflows = parse("overflows", texts["overflows"], "x", x, "bool")
    return FormatSpec(name, carrier, value, doc, decoder, encoder, bounds, overflows, dlpack)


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


def select(table: Table, formats: Mapping[str, FormatSpec]) -> tuple[FormatSpec, ...]:
    """The formats that a table's `dtypes` names, in their order of declaration."""
    chosen = set()
    for given in table.strings("dtypes"):
        name = given.lower()
        if name in GROUPS:
            chosen |= {f.name for f in formats.values() if f.kind in GROUPS[name]}
        elif name in formats:
            chosen.add(name)
        else:
            with located(table.place):
                raise unknown("dtype", given, [*GROUPS, *formats])
    return tuple(f for f in formats.values() if f.name in chosen)
