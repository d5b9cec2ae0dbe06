"""Turns the text of a reduction's parts into typed state, for one format."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Mapping
from typing import Any

from genlib.spec import expr, settings_keys, types, vocabulary
from genlib.spec.expr import Expr
from genlib.spec.format_tables import FormatSpec, result_format
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.parse import Fields, Scope, Written, parse_fields, parse_value
from genlib.spec.states import Block, Finish, State, qualified, references
from genlib.spec.truncation import Truncation, is_floating

MAX_FIELDS = 16
MAX_WINDOW = 1024
# What the parts can read, beside the arguments.
VARIABLES = (
    *("a", "b", "acc", "count", "index", "index_step", "inherited", "part", "raw", "size", "x"),
    *("second", "third", "lowest", "highest", "where"),
)


def overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    replaced = {"step", "lift"} if {"step", "lift"} & set(changes) else set()
    replaced |= {"quick_merge"} if "merge" in changes else set()
    merged = {key: value for key, value in base.items() if key not in replaced} | changes
    block = changes.get("block")
    if isinstance(block, dict) and block and (len(block) == 1 or "size" not in block):
        merged["block"] = base["block"] | block if isinstance(base.get("block"), dict) else block
    return merged


class Builder:
    """Parses one format's parts, each in the scope that it is evaluated in."""

    def __init__(
        self,
        layers: list[dict[str, Any]],
        args: tuple[str, ...],
        dtype: FormatSpec,
        shared: Scope,
        formats: Mapping[str, FormatSpec],
    ) -> None:
        self.layers, self.args, self.dtype, self.formats = layers, args, dtype, formats
        self.parts: dict[str, Any] = {}
        for layer in layers:
            self.parts = overlay(self.parts, layer)
        self.is_integral = dtype.kind in "biu"
        self.floating_fields: set[str] = set()  # that are float64, though the accumulator is not
        aliases = types.aliases(dtype.value)
        with located("accumulator"):
            self.accumulator = Scope(aliases=aliases).type_named(
                self.parts.get("accumulator", "widest")
            )
        ends = (-math.inf, math.inf) if dtype.kind in "fc" else types.limits(dtype.value)
        self.scope = Scope(
            {"lowest": expr.literal(ends[0]), "highest": expr.literal(ends[1]), **shared.values},
            {**aliases, "accumulator": self.accumulator},
            {
                "decode": lambda bits: dtype.decoded(expr.view(bits, dtype.raw)),
                "signed": lambda x: _bits(x, "int"),
                "unsigned": lambda x: _bits(x, "uint"),
            },
            declared=shared.declared,
        )

    def finishes(self) -> tuple[Finish, ...]:
        try:
            state = self.state()
        except Truncation as truncation:
            if "accumulator" in self.parts:
                raise
            return self.in_floats(truncation)
        known = {name: expr.name(name, "float64") for name in ("count", "ddof")}
        scope = self.scope.including(references("acc", state.identity) | known)
        values = self.finish_values(scope)
        with located("result"):
            stored = result_format(self.parts.get("result", ""), self.formats)
            values = {
                k: stored.ready(expr.typed(x)) if stored else expr.cast(x, self.result_type(x))
                for k, x in values.items()
            }
        values = {k: x.args[0] if x.op == "let" else x for k, x in values.items()}
        alert = self.condition("alert", self.parts, scope)
        state = state.pruned([*values.values(), *filter(None, [alert])])
        to = stored.name if stored else ""
        return tuple(Finish(label, state, expr.typed(x), alert, to) for label, x in values.items())

    def in_floats(self, truncation: Truncation) -> tuple[Finish, ...]:
        """With a float64 accumulator. If a part needs integers, as for `&`, only fields widen."""
        if truncation.field in self.floating_fields:  # its identity names its type
            raise truncation
        if not self.floating_fields:
            with contextlib.suppress(SpecError):
                layers = [*self.layers, {"accumulator": "float64"}]
                return Builder(layers, self.args, self.dtype, self.scope, self.formats).finishes()
        self.floating_fields.add(truncation.field)
        return self.finishes()

    def result_type(self, value: Expr) -> str:
        """By default `sum_type`, unless that would cut a fraction or an imaginary part off."""
        own, aliases = expr.typed(value).type, self.scope.aliases
        if "result" in self.parts:
            name = self.parts["result"]
            return own if name == "inferred" else self.scope.type_named(name)
        if types.kind(own) == "c":
            return vocabulary.promote([aliases["mean_type"], complex])
        return aliases["mean_type" if types.kind(own) == "f" else "sum_type"]

    def finish_values(self, scope: Scope) -> Fields:
        texts = [layer["finish"] for layer in self.layers if "finish" in layer]
        if not texts and "acc" not in scope.values:
            raise SpecError("a state with several fields needs a `finish`")
        # A finish may build on the one it replaces, so long as that one fits the present state.
        start = len(texts) - 1
        while start > 0 and "inherited" in str(texts[start]):
            start -= 1
        values = {"": scope.values["acc"]} if "acc" in scope.values else {}
        with located("finish"):
            for text in texts[max(start, 0) :]:
                inherited = {qualified("inherited", label): x for label, x in values.items()}
                values = parse_fields(text, scope.including(inherited))
        return values

    def state(self) -> State:
        parts = self.parts
        if "step" in parts and "lift" in parts:
            raise SpecError("give either `step` or `lift`, not both")
        identity = self.initial(
            "identity", parts, self.scope, self.accumulator, self.floating_fields
        )
        acc, lifts = references("acc", identity), "lift" in parts
        inputs = {
            arg: expr.let(arg, expr.cast(expr.name(arg, self.dtype.value), self.accumulator))
            for arg in self.args
        }
        stepping = self.scope.including({"index": expr.name("index", "int64"), **inputs})
        merging = self.scope.including(references("a", identity) | references("b", identity))
        is_serial = "merge" not in parts
        for key in ("lift", "block", "quick_merge") if is_serial else ():
            if parts.get(key):
                raise SpecError(f"the key 'merge' is missing, which `{key}` needs")
        return State(
            self.args,
            identity,
            self.update("lift", parts, stepping, identity)
            if lifts
            else self.update("step", parts, stepping.including(acc), identity),
            lifts,
            dict(zip(identity, references("b", identity).values(), strict=True))
            if is_serial
            else self.update("merge", parts, merging, identity),
            self.block(identity),
            self.condition("settled", parts, self.scope.including(acc)),
            *self.quick_merge(merging, identity),
            "serial" if is_serial else "ordered" * parts.get("ordered", False),
        )

    def quick_merge(self, scope: Scope, state: Fields) -> tuple[Fields | None, Expr | None]:
        if "quick_merge" not in self.parts:
            return None, None
        if "valid" in state or "" in state:
            raise SpecError("quick_merge needs a state of named fields, none of them called valid")
        fields = self.update(
            "quick_merge", self.parts, scope, {**state, "valid": expr.name("", "bool")}
        )
        return fields, fields.pop("valid")

    def block(self, state: Fields) -> Block | None:
        parts = self.parts.get("block")
        if not parts:
            return None
        with located("block"):
            if parts is True:
                raise SpecError("must be a table")
            for key in parts.keys() - settings_keys.BLOCK:
                raise unknown("key", key, settings_keys.BLOCK)
            size = parts.get("size")
            if type(size) is not int or not 1 <= size <= 4096:
                raise SpecError(f"size must be an integer from 1 to 4096, not {size!r}")
            if (lanes := parts.get("lanes")) not in (None, 4, 8, 16, 32):
                raise SpecError(f"lanes must be 4, 8, 16 or 32, not {lanes!r}")
            working, (loaded, later) = self.scope.aliases["working"], self.carriers()
            values, samples = (
                {
                    name: expr.let(
                        name.replace(".", "_"), expr.cast(self.dtype.decoded(x), working)
                    )
                    for name, x in each.items()
                }
                for each in (loaded, later)
            )
            raw = {"raw": self.dtype.loaded} if self.args == ("x",) else {}
            reading = self.scope.including(values | raw)
            identity = self.initial("identity", parts, reading.including(samples), working)
            part = references("part", identity)
            known = {"size": "float64", "index": "int64", "index_step": "int64"}
            ending = self.scope.including(part | {k: expr.name(k, t) for k, t in known.items()})
            block = Block(
                size,
                identity,
                self.update("step", parts, reading.including(part), identity),
                self.update("finish", parts, ending, state),
                self.condition(
                    "valid", parts, self.scope.including({**part, "size": ending.values["size"]})
                ),
                lanes and int(lanes),
                tuple(x.detail for x in loaded.values()),
                tuple(x.detail for x in later.values()),
                parts.get("window", 0),
            )
            _check_window(block)
            return block

    def carriers(self) -> tuple[Fields, Fields]:
        """What a block loads for each argument; and for their second and third elements."""
        raw, later = self.dtype.raw, ("second", "third")
        if self.args == ("x",):
            return {"x": self.dtype.loaded}, {name: expr.name(name, raw) for name in later}
        return {x: expr.name(f"raw_{n}", raw) for n, x in enumerate(self.args)}, {
            f"{name}.{x}": expr.name(f"{name}_{n}", raw)
            for name in later
            for n, x in enumerate(self.args)
        }

    def initial(
        self,
        key: str,
        parts: dict[str, Any],
        scope: Scope,
        default: str,
        floating: Collection[str] = (),
    ) -> Fields:
        """Fields have the type of their first value, or the default where that is a bare number."""
        source = _source(key, parts)
        with located(key):
            fields = parse_fields(source, scope)
            if len(fields) > MAX_FIELDS:
                raise SpecError(f"a state has at most {MAX_FIELDS} fields, not {len(fields)}")
            defaults = dict.fromkeys(floating, "float64")
            return {
                name: expr.cast(x, x.type or defaults.get(name, default))
                for name, x in fields.items()
            }

    def update(self, key: str, parts: dict[str, Any], scope: Scope, state: Fields) -> Fields:
        source = _source(key, parts)
        with located(key):
            given = parse_fields(source, scope)
            strays = not isinstance(source, str) and given.keys() - state.keys()
            if strays or state.keys() - given.keys():
                raise SpecError(f"gives {_describe(given)}, but the state has {_describe(state)}")
        # A block's finish reads its `size`, which is a float only for convenience.
        for name, field in state.items() if self.is_integral and key != "finish" else ():
            if types.kind(field.type) in "iu" and is_floating(given[name]):
                raise Truncation(key, name, field.type)
        with located(key):
            return {name: expr.cast(given[name], x.type) for name, x in state.items()}

    def condition(self, key: str, parts: dict[str, Any], scope: Scope) -> Expr | None:
        if key not in parts:
            return None
        with located(key):
            return expr.cast(parse_value(str(parts[key]), scope), "bool")


def _check_window(block: Block) -> None:
    if type(block.window) is not int or not 0 <= block.window <= MAX_WINDOW:
        raise SpecError(f"window must be an integer from 0 to {MAX_WINDOW}, not {block.window!r}")
    for name, join in zip(block.step, block.joins, strict=True) if block.window else ():
        own = qualified("part", name)
        if join is None:
            raise SpecError(f"for a window, {own} must stay as it is, or add up by + or |")


def _bits(x: Expr, family: str) -> Expr:
    x = expr.typed(x)
    return expr.view(x, f"{family}{8 * min(8, types.size(x.type))}")


def _source(key: str, parts: dict[str, Any]) -> Written:
    if key not in parts:
        raise SpecError(f"the key {key!r} is missing")
    source = parts[key]
    if not isinstance(source, str | dict):
        raise SpecError(f"{key} must be a string or a table, not {source!r}")
    return source


def _describe(fields: Fields) -> str:
    return "one unnamed value" if "" in fields else f"the fields {', '.join(fields)}"
