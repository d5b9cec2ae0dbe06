"""`[reduction.*]` tables: which parts apply to each format, through `like` and cases."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from genlib.spec import expr, types
from genlib.spec.elementwise_tables import read_args, read_reference
from genlib.spec.format_tables import FormatSpec, select
from genlib.spec.maps import KERNEL_ORDER, Map, Port
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.parse import Scope, parse_value
from genlib.spec.parts import Builder, overlay
from genlib.spec.states import Finish, State
from genlib.spec.tables import Table

# What `like` inherits and a case may replace.
_PARTS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("identity", "step", "lift", "merge", "quick_merge", "finish"), (str, dict)),
    **dict.fromkeys(("accumulator", "result", "settled", "alert"), (str,)),
    "block": (dict, bool),
}
_OWN = ("doc", "dtypes", "args", "reference", "combine", "needs_values", "warning", "error")
# Only for genlib's own reductions, whose public functions are written by hand.
_BUILT_IN_KEYS = ("keywords", "on_gpu", "traits", "initial")


@dataclass(frozen=True)
class Combiner:
    """The step behind the Methods triple: two results into one, and a row into many."""

    value: expr.Expr  # of `a` and `b`
    into: Map


@dataclass(frozen=True)
class ReductionSpec:
    name: str
    place: str
    doc: str
    args: tuple[str, ...]
    reference: str
    needs_values: bool
    on_gpu: bool
    keywords: tuple[str, ...]  # that a call takes, beside `axis` and `keepdims`
    # What the caller is told when `alert` holds for a result.
    warning: str
    error: str
    initial: str  # the operation that takes in an initial value, if a call may give one
    finishes: dict[str, tuple[Finish, ...]]  # by format name
    combiners: dict[str, Combiner]  # by format name; empty without `combine`

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the results; one empty name if there is a single result."""
        return tuple(finish.label for finish in next(iter(self.finishes.values())))


def read_reductions(
    tables: Mapping[str, Table], formats: Mapping[str, FormatSpec], is_built_in: bool
) -> dict[str, ReductionSpec]:
    reader = _Reader(tables, formats)
    return {name: reader.reduction(name, _BUILT_IN_KEYS * is_built_in) for name in tables}


def read_state(
    tables: Mapping[str, Table], formats: Mapping[str, FormatSpec], name: str, dtype: FormatSpec
) -> State:
    """The state of a reduction's first result for one format, without reading all the others."""
    return _Reader(tables, formats).finishes(name, read_args(tables[name]), dtype)[0].state


@dataclass(frozen=True)
class _Reader:
    tables: Mapping[str, Table]
    formats: Mapping[str, FormatSpec]

    def reduction(self, name: str, extra_keys: tuple[str, ...]) -> ReductionSpec:
        table = self.tables[name]
        parts = ["of"] if "of" in table.values else [*_PARTS, "like", "case"]
        table.allow([*_OWN, *extra_keys, *parts])
        args, dtypes = read_args(table), select(table, self.formats)
        texts = {
            key: table.get(key, str, default="")
            for key in ("doc", "warning", "error", "combine", "initial")
        }
        finishes = {dtype.name: self.finishes(name, args, dtype) for dtype in dtypes}
        combiners = {}
        if combine := texts.pop("combine"):
            with located(f"{table.place}: combine"):
                if len(args) > 1 or any(f[0].label for f in finishes.values()):
                    raise SpecError("needs a reduction with one argument and one result")
                for dtype in dtypes:
                    result = finishes[dtype.name][0].value.type
                    combiners[dtype.name] = _combiner(name, combine, dtype, result)
        every = [finish for each in finishes.values() for finish in each]
        keywords = {*table.strings("keywords", ())}
        keywords |= {"ddof"} & expr.variables(*(finish.value for finish in every))
        keywords |= set() if every[0].label else {"out"}
        return ReductionSpec(
            name,
            table.place,
            args=args,
            reference=read_reference(table),
            needs_values=table.get("needs_values", bool, default=False),
            on_gpu=table.get("on_gpu", bool, default=False),
            keywords=tuple(sorted(keywords)),
            finishes=finishes,
            combiners=combiners,
            **texts,
        )

    def finishes(self, name: str, args: tuple[str, ...], dtype: FormatSpec) -> tuple[Finish, ...]:
        table = self.tables[name]
        members = table.strings("of", default=(name,))
        found: list[Finish] = []
        for member in members:
            layers = self.layers(self.known(member, table), dtype, ())
            with located(f"{self.tables[member].place} for {dtype.name}"):
                built = Builder(layers, args, dtype).finishes()
            own, composed = self.tables[member], "of" in table.values
            for finish in built:
                # A member loses its alert, which is taken to have been about having no elements.
                needs = own.get("needs_values", bool) or (composed and finish.alert)
                traits = frozenset({*own.strings("traits", ()), *["needs_values"] * bool(needs)})
                if composed:
                    finish = replace(finish, label=finish.label or member, alert=None)
                found.append(replace(finish, traits=traits))
        return tuple(found)

    def known(self, name: str, table: Table) -> str:
        with located(table.place):
            if name not in self.tables:
                raise unknown("reduction", name, self.tables)
        return name

    def layers(self, name: str, dtype: FormatSpec, heirs: tuple[str, ...]) -> list[dict[str, Any]]:
        """The parts that apply to a format: those of each ancestor in turn, then its own."""
        table = self.tables[name]
        if name in heirs:
            raise SpecError(f"{table.place}: `like` leads back here: {' -> '.join(heirs)}")
        parent = None
        parts: dict[str, Any] = {}
        for source in (table, *self.cases(table, dtype)):
            parent = source.get("like", str, default=parent)
            given = {key: source.get(key, *_PARTS[key]) for key in _PARTS if key in source.values}
            parts = overlay(parts, given)
        if parent is None:
            return [parts]
        return [*self.layers(self.known(parent, table), dtype, (*heirs, name)), parts]

    def cases(self, table: Table, dtype: FormatSpec) -> Iterator[Table]:
        for values in table.get("case", list, default=[]):
            if not isinstance(values, dict):
                raise SpecError(f"{table.place}: write each case as [[{table.heading}.case]]")
            case = Table(values, table.file, f"{table.heading}.case")
            case.allow([*_PARTS, "like", "dtypes", "values"])
            if "values" in values:
                value_types = case.strings("values")
                with located(case.place):
                    applies = dtype.value in [Scope().type_named(name) for name in value_types]
            else:
                applies = dtype in select(case, self.formats)
            if applies:
                yield case


def _combiner(name: str, text: str, dtype: FormatSpec, result: str) -> Combiner:
    a, b = expr.name("a", result), expr.name("b", result)
    scope = Scope({"a": a, "b": b}, types.aliases(dtype.value))
    x = expr.cast(dtype.decoded(dtype.loaded), result)
    inputs = (Port(result, variable="acc"), Port(dtype.carrier, KERNEL_ORDER, dtype.loaded.detail))
    body = expr.Expr("call", result, (expr.name("acc", result), x), f"_{name}_combine")
    into = Map(f"{name}_into", "Fold a row into running results.", inputs, Port(result), body)
    return Combiner(expr.cast(parse_value(text, scope), result), into)
