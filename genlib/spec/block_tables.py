"""Blocks: elements that are stored together, as named fields. A stream of bits is one too."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.parse import Scope, parse_fields, parse_value
from genlib.spec.ranges import Range, range_of
from genlib.spec.tables import Table, check_identifier

MAX_COUNT = 1024
MAX_BYTES = 4096
MAX_ENTRIES = 256  # of a table
_SPAN = 256  # elements that a kernel takes at once, unless a block has more
_FIELD = re.compile(r"\s*(\w+)\s*(?:\[\s*([0-9]{1,9})\s*\]\s*)?")
_INDEX = expr.name("i", "int32")


@dataclass(frozen=True)
class Field:
    name: str
    type: str  # that its items are read as
    bits: int  # of each item
    length: int | None  # None for one item, which takes no index
    start: int  # bits into the block

    @property
    def variable(self) -> Expr:
        return expr.name(f"block.{self.name}", self.type)

    @property
    def end(self) -> int:
        return self.start + self.bits * (self.length or 1)

    @property
    def span(self) -> int:
        """The most bytes that an item touches."""
        return max(-(-(at % 8 + self.bits) // 8) for at in range(self.start, self.end, self.bits))


@dataclass(frozen=True)
class Packing:
    """How `count` values of a format's carrier are stored together."""

    count: int
    fields: tuple[Field, ...]
    decode: Expr  # element `i`, of `block`
    encode: dict[str, Expr] | None  # each field, of `x`, which is all of the elements
    is_stream: bool = False  # whether a row may end in part of a block

    @property
    def size(self) -> int:
        return self.fields[-1].end // 8

    @property
    def lanes(self) -> int:
        return max(16, 64 // types.size(self.decode.type))

    @property
    def blocks(self) -> int:
        """How many a kernel takes at once, so as to fill its vectors."""
        return max(1, min(math.lcm(self.count, self.lanes), _SPAN) // self.count)

    @property
    def encodes_together(self) -> bool:
        """Whether the encoder treats every element alike, and so can take several blocks."""
        nodes = expr.walk(*(self.encode or {}).values())
        is_lanewise = not any(node.op in ("slice", "across") or _picks(node) for node in nodes)
        return is_lanewise and all((x.length or 1) == self.count for x in self.fields)

    @property
    def meaning(self) -> list[object]:
        layout = [(x.type, x.bits, x.length, x.name) for x in self.fields]
        coders = [self.decode, *(self.encode or {}).values()]
        return [self.count, self.is_stream, layout, *map(expr.digest, coders)]


def stream_of(carrier: str) -> Packing:
    """The fewest elements that fill whole bytes."""
    holder, bits = types.holder(carrier), types.bits(carrier)
    count = 8 // math.gcd(bits, 8)
    raw = Field("raw", holder, bits, count, 0)
    encode = {raw.name: expr.name("x", holder)}
    return Packing(count, (raw,), Expr("lookup", holder, (raw.variable, _INDEX)), encode, True)


def read_tables(table: Table, value: str) -> dict[str, Expr]:
    found = {}
    for name, entries in table.get("tables", dict, default={}).items():
        with located(f"{table.place_of('tables', name)}: tables: {name}"):
            is_numbers = isinstance(entries, list) and {*map(type, entries)} <= {int, float}
            if not (is_numbers and 0 < len(entries) <= MAX_ENTRIES):
                raise SpecError(f"must list from 1 to {MAX_ENTRIES} numbers")
            to = "int32" if all(type(x) is int and -(2**31) <= x < 2**31 for x in entries) else ""
            to = to or ("int64" if float not in map(type, entries) else _float_for(value))
            numbers = tuple(expr.cast(expr.literal(x), to).detail for x in entries)
            found[check_identifier(name)] = expr.let(name, Expr("table", to, detail=numbers))
    return found


def read_packing(table: Table, value: str, scope: Scope) -> Packing:
    count, declared = table.require("count", int), table.require("fields", dict)
    texts = table.require("decode", str), table.get("encode", str, dict)
    with located(table.at("count")):
        if not 1 <= count <= MAX_COUNT:
            raise SpecError(f"a block has from 1 to {MAX_COUNT} elements, not {count}")
    with table.locating(), located("fields"):
        fields = _fields(declared)
        for name in declared.keys() & {"i", "x", *scope.values}:
            raise SpecError(f"{name!r} already has a meaning; choose another name")
    with table.locating(), located("decode"):
        variables = {"i": _INDEX, **{field.name: field.variable for field in fields}}
        decode = expr.cast(parse_value(texts[0], scope.including(variables)), value)
        if not expr.variables(decode) - {"i"}:
            raise SpecError("the expression reads no field")
        check_indices([decode], fields, count)
    with table.locating(), located("encode"):
        encode = None if texts[1] is None else _encoder(texts[1], fields, count, value, scope)
    return Packing(count, fields, decode, encode)


def check_indices(
    roots: Iterable[Expr],
    fields: Iterable[Field] = (),
    count: int = 1,
    known: Mapping[str, Range] | None = None,
) -> None:
    """Arrays, and only they, must be indexed; and no index may leave its array, for any `i`."""
    lengths = {field.variable: field.length for field in fields}
    ranges = {x.variable.detail: _limits(x) for x in fields if types.kind(x.type) in "iu"}

    def length(node: Expr) -> int | None:
        is_table = node.op == "let" and node.args[0].op == "table"
        return len(node.args[0].detail) if is_table else lengths.get(node)

    for node in expr.walk(Expr("", "", tuple(roots))):
        for operand in node.args[node.op == "lookup" :]:
            if length(operand):
                raise SpecError(f"{_name(operand)} has several items, so it needs an index")
        if node.op == "slice" or (node.op == "lookup" and not length(node.args[0])):
            raise SpecError("only a table, or a field with a length, takes an index, and no slice")
        for i in range(count if node.op == "lookup" else 0):
            bounds = range_of(node.args[1], {**ranges, **(known or {}), "i": (i, i)})
            _check_inside(_name(node.args[0]), length(node.args[0]) or 0, bounds)


def _check_inside(name: str, length: int, bounds: Range) -> None:
    for end in bounds:
        if not 0 <= end < length:
            raise SpecError(f"the index of {name} could be {end}, but it has {length} items")


def _name(array: Expr) -> str:
    return array.detail.removeprefix("block.") if array.op in ("name", "let") else "an array"


def _limits(field: Field) -> Range:
    low, high = types.limits(f"{field.type.rstrip('0123456789')}{field.bits}")
    return int(low), int(high)


def _float_for(value: str) -> str:
    return "float32" if value in ("float16", "float32", "complex64") else "float64"


def _fields(declared: dict[str, Any]) -> tuple[Field, ...]:
    fields, start = [], 0
    for name, text in declared.items():
        with located(name):
            found = isinstance(text, str) and _FIELD.fullmatch(text)
            if not found or int(found[2] or 1) == 0:
                raise SpecError(f'must be a type, such as "float16" or "uint8[16]", not {text!r}')
            stored, length = found[1], found[2] and int(found[2])
            if (holder := types.holder(stored)) not in types.VALUE_TYPES or holder[0] in "bc":
                reals = [x for x in types.VALUE_TYPES if types.kind(x) in "iuf"]
                raise unknown("type", stored, [*reals, "uint4", "uint12"])
            if start % 8 and not types.bits(stored) % 8:
                raise SpecError(f"a {stored} must start on a byte, not at bit {start}")
            fields.append(
                Field(check_identifier(name), holder, types.bits(stored), length or None, start)
            )
            start = fields[-1].end
    if start % 8 or not 0 < start <= 8 * MAX_BYTES:
        raise SpecError(f"they must fill from 1 to {MAX_BYTES} whole bytes, not {start} bits")
    return tuple(fields)


def _encoder(
    source: Any, fields: tuple[Field, ...], count: int, value: str, scope: Scope
) -> dict[str, Expr]:
    reductions = {
        "sum": lambda x: _across(
            "sum", expr.cast(x, types.aliases(expr.typed(x).type)["sum_type"])
        ),
        **{name: lambda x, name=name: _across(name, x) for name in ("min", "max", "argmax")},
    }
    scope = scope.including({"x": expr.name("x", value)}, reductions)
    given, encode = parse_fields(source, scope), {}
    for field in fields:
        if field.name not in given:
            raise SpecError(f"must assign every field, but {field.name} is missing")
        encode[field.name] = expr.cast(given[field.name], field.type)
    lengths = _Lengths(count)
    for field in fields:
        if (length := lengths[encode[field.name]]) not in (1, field.length):
            raise SpecError(f"{field.name} has {field.length or 1} items, but is given {length}")
    return encode


def _across(name: str, x: Expr) -> Expr:
    x = expr.typed(x)
    if types.kind(x.type) == "c":
        raise SpecError(f"{name} is not defined for {x.type}")
    return Expr("across", "int32" if name == "argmax" else x.type, (x,), name)


def _picks(node: Expr) -> bool:
    """Whether it indexes something other than a table."""
    return node.op == "lookup" and [x.op for x in node.args[0].args] != ["table"]


class _Lengths(dict[Expr, int]):
    """How many items each part of an encoder has. Finding that out checks its indices."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __missing__(self, node: Expr) -> int:
        self[node] = length = self._length(node, [self[x] for x in node.args])
        return length

    def _length(self, node: Expr, given: list[int]) -> int:
        for operand in node.args[node.op == "lookup" :]:
            if [x.op for x in operand.args] == ["table"]:
                raise SpecError(f"{_name(operand)} is a table, so it needs an index")
        match node.op:
            case "name":
                return self._count
            case "table":
                return len(node.detail)
            case "across":
                return 1
            case "slice":
                if not (length := len(range(given[0])[slice(*node.detail)])):
                    raise SpecError(f"a slice of {_name(node.args[0])} is empty")
                return length
            case "lookup":
                index = node.args[1]
                while index.op == "let":
                    index = index.args[0]
                is_position = index.op == "across" and index.detail == "argmax"
                bounds = (0, self[index.args[0]] - 1) if is_position else range_of(index, {})
                _check_inside(_name(node.args[0]), given[0], bounds)
                return given[1]
        if len({*given} - {1}) > 1:
            raise SpecError(
                f"cannot combine {' and '.join(map(str, sorted({*given} - {1})))} items"
            )
        return max(given, default=1)
