"""`[reduction.*]` tables: which parts apply to each format, through `like` and cases."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from genlib.spec import expr, settings_keys, types
from genlib.spec.format_tables import FormatSpec, select
from genlib.spec.maps import KERNEL_ORDER, Map, Port
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.operation_tables import OperationSpec, as_numbers, read_operation
from genlib.spec.parse import Scope, parse_value
from genlib.spec.parts import VARIABLES, Builder, overlay
from genlib.spec.states import Finish, State
from genlib.spec.tables import Table

# Only for genlib's own reductions, whose public functions are written by hand.
_BUILT_IN_KEYS = ("keywords", "traits", "initial")
_MAX_MESSAGES = 29  # each has two bits of the word that kernels report


@dataclass(frozen=True)
class Combiner:
    """The step behind the Methods triple: two results into one, and a row into many."""

    value: expr.Expr  # of `a` and `b`
    into: Map
    pair: Map | None  # of two results, unless their own format has an `into`


@dataclass(frozen=True)
class ReductionSpec(OperationSpec):
    needs_values: bool
    keywords: tuple[str, ...]  # that a call takes, beside `axis` and `keepdims`
    initial: str  # the operation that takes in an initial value, if a call may give one
    finishes: dict[str, tuple[Finish, ...]]  # by format name
    combiners: dict[str, Combiner]  # by format name; empty without `combine`

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the results; one empty name if there is a single result."""
        return tuple(finish.label for finish in next(iter(self.finishes.values())))

    @property
    def order(self) -> str:
        """The strictest of its states'."""
        return max(x.state.order for each in self.finishes.values() for x in each)

    @property
    def messages(self) -> list[tuple[str, str]]:
        return [finish.messages for finish in next(iter(self.finishes.values()))]

    @property
    def returned(self) -> list[tuple[str, str]]:
        return [(finish.label, finish.stored) for finish in next(iter(self.finishes.values()))]


def read_reductions(
    tables: Mapping[str, Table], formats: Mapping[str, FormatSpec], scope: Scope, is_built_in: bool
) -> dict[str, ReductionSpec]:
    reader = _Reader(tables, formats, scope)
    return {name: reader.reduction(name, _BUILT_IN_KEYS * is_built_in) for name in tables}


def read_state(
    tables: Mapping[str, Table],
    formats: Mapping[str, FormatSpec],
    scope: Scope,
    name: str,
    dtype: FormatSpec,
) -> State:
    """The state of a reduction's first result for one format, without reading all the others."""
    operation = OperationSpec(**read_operation(name, tables[name]))
    return _Reader(tables, formats, scope).finishes(operation, dtype)[0].state


@dataclass(frozen=True)
class _Reader:
    tables: Mapping[str, Table]
    formats: Mapping[str, FormatSpec]
    scope: Scope

    def reduction(self, name: str, extra_keys: tuple[str, ...]) -> ReductionSpec:
        table = self.tables[name]
        keys = settings_keys.COMPOSITION if "of" in table.values else settings_keys.REDUCTION
        table.allow([*keys, *extra_keys])
        operation = OperationSpec(**read_operation(name, self.with_params(name), VARIABLES))
        dtypes = select(table, self.formats)
        finishes = {dtype.name: self.finishes(operation, dtype) for dtype in dtypes}
        if len({tuple(x.stored for x in each) for each in finishes.values()}) > 1:
            raise SpecError(f"{table.at('result')}: a format must be the result for all `dtypes`")
        combiners = {}
        if combine := table.get("combine", str):
            with table.locating(), located("combine"):
                if len(operation.args) > 1 or any(
                    f[0].label or f[0].stored for f in finishes.values()
                ):
                    raise SpecError(
                        "needs a reduction with one argument and one result, of a NumPy type"
                    )
                for dtype in dtypes:
                    combiners[dtype.name] = self.combiner(operation, combine, dtype, finishes)
        every = [finish for each in finishes.values() for finish in each]
        if len({finish.messages for finish in every}) > _MAX_MESSAGES:
            raise SpecError(
                f"{table.at('of')}: its parts may have {_MAX_MESSAGES} different alerts"
            )
        members = [] if _is_quiet(table) else [self.tables[x] for x in table.strings("of", ())]
        keywords = {*table.strings("keywords", ())}
        keywords |= {"ddof"} & expr.variables(*(finish.value for finish in every))
        keywords |= set() if every[0].label else {"out"}
        return ReductionSpec(
            **vars(operation),
            needs_values=any(x.get("needs_values", bool) for x in [table, *members]),
            keywords=tuple(sorted(keywords)),
            finishes=finishes,
            combiners=combiners,
            initial=table.get("initial", str, default=""),
        )

    def with_params(self, name: str, heirs: tuple[str, ...] = ()) -> Table:
        """Its table, with the parameters of all that it is made from, and their domains."""
        table = self.tables[name]
        likes = (x.get("like", str) for x in (table, *table.tables("case")))
        parents = [x for x in (*likes, *table.strings("of", ())) if x in self.tables]
        own, args = table.get("params", dict, default={}), table.strings("args", ("x",))
        params, domain = dict[str, Any](), dict[str, Any]()
        for parent in (self.with_params(x, (*heirs, name)) for x in parents if x not in heirs):
            ends = parent.get("domain", dict, default={})
            for key, default in parent.get("params", dict, default={}).items():
                if key not in (*own, *args):
                    if repr(params.setdefault(key, default)) != repr(default):
                        raise SpecError(
                            f"{table.place}: its parts give {key} different defaults; give it "
                            "one in `params`"
                        )
                    domain |= {key: ends[key]} if key in ends else {}
        added = {"params": params | own, "domain": domain | table.get("domain", dict, default={})}
        return replace(table, values={**table.values, **{k: x for k, x in added.items() if x}})

    def finishes(self, operation: OperationSpec, dtype: FormatSpec) -> tuple[Finish, ...]:
        table, scope = operation.table, self.scope.including(as_numbers(operation.parameters))
        found: list[Finish] = []
        for member in table.strings("of", default=(operation.name,)):
            layers = self.layers(self.known(member, table, "of"), dtype, ())
            sources = [source for layer in layers for source in layer]
            parts = [functools.reduce(overlay, map(_parts_of, layer)) for layer in layers]
            with self.tables[member].locating(f" for {dtype.name}", sources):
                built = Builder(parts, operation.args, dtype, scope, self.formats).finishes()
            own = self.tables[member]
            messages = own.get("warning", str, default=""), own.get("error", str, default="")
            for finish in built:
                needs = own.get("needs_values", bool)
                if _is_quiet(table):  # the alerts of its parts are about having no elements
                    needs, messages = needs or bool(finish.alert), ("", "")
                    finish = replace(finish, alert=None)
                traits = frozenset({*own.strings("traits", ()), *["needs_values"] * bool(needs)})
                label = finish.label or member * ("of" in table.values)
                found.append(replace(finish, label=label, traits=traits, messages=messages))
        return tuple(found)

    def known(self, name: str, table: Table, key: str) -> str:
        with located(table.place_of(key)):
            if name not in self.tables:
                raise unknown("reduction", name, self.tables)
        return name

    def layers(self, name: str, dtype: FormatSpec, heirs: tuple[str, ...]) -> list[list[Table]]:
        """The tables that apply to a format: those of each ancestor in turn, then its own."""
        table = self.tables[name]
        if name in heirs:
            raise SpecError(f"{table.place}: `like` leads back here: {' -> '.join(heirs)}")
        own = [table, *self.cases(table, dtype)]
        for source in reversed(own):
            if parent := source.get("like", str):
                return [
                    *self.layers(self.known(parent, source, "like"), dtype, (*heirs, name)),
                    own,
                ]
        return [own]

    def cases(self, table: Table, dtype: FormatSpec) -> Iterator[Table]:
        for case in table.tables("case"):
            case.allow(settings_keys.CASE)
            if "values" in case.values:
                value_types = case.strings("values")
                with located(case.place_of("values")):
                    applies = dtype.value in [Scope().type_named(name) for name in value_types]
            else:
                applies = dtype in select(case, self.formats)
            if applies:
                yield case

    def combiner(
        self,
        operation: OperationSpec,
        text: str,
        dtype: FormatSpec,
        finishes: Mapping[str, tuple[Finish, ...]],
    ) -> Combiner:
        name, result = operation.name, finishes[dtype.name][0].value.type
        a, b, acc = (expr.name(each, result) for each in ("a", "b", "acc"))
        params = {key: expr.name(key, to) for key, to in operation.param_types.items()}
        values = as_numbers(params) | {"a": a, "b": b}
        constants = [Port(x.type, variable=key, is_constant=True) for key, x in params.items()]
        scope = replace(self.scope, values=values, aliases=types.aliases(dtype.value))

        def kernel(role: str, doc: str, port: Port, x: expr.Expr) -> Map:
            body = expr.Expr("call", result, (acc, x, *params.values()), f"_{name}_combine")
            inputs = Port(result, variable="acc"), port, *constants
            return Map(f"{name}_{role}", doc, inputs, Port(result), body)

        row = Port(dtype.carrier, KERNEL_ORDER, dtype.loaded.detail)
        x = expr.cast(dtype.decoded(dtype.loaded), result)
        pair = kernel("pair", "Combine two results.", Port(result, variable="b"), b)
        has_own = result in finishes and finishes[result][0].value.type == result
        into = kernel("into", "Fold a row into running results.", row, x)
        return Combiner(
            expr.cast(parse_value(text, scope), result), into, None if has_own else pair
        )


def _is_quiet(table: Table) -> bool:
    """Whether it is a built-in summary, which gives NaN for no elements and says nothing."""
    return "quiet" in table.strings("traits", ())


def _parts_of(table: Table) -> dict[str, Any]:
    def kinds(key: str) -> tuple[type, ...]:
        plain: dict[Any, type] = {"string": str, "boolean": bool}
        kind = plain.get(settings_keys.PARTS[key].get("type"))
        return (dict, bool) if key == "block" else (kind,) if kind else (str, dict)

    return {key: table.get(key, *kinds(key)) for key in settings_keys.PARTS if key in table.values}
