"""`[function.*]` tables. Each is checked as far as it can be without its arguments' types."""

from __future__ import annotations

import ast
import graphlib
from collections.abc import Collection, Mapping

from genlib.spec import settings_keys, types
from genlib.spec.mistakes import SpecError, located, on_line, unknown
from genlib.spec.operation_tables import read_args
from genlib.spec.parse import CONSTANTS, Declared, called_in, expanded_size, statements_of
from genlib.spec.tables import Table
from genlib.spec.vocabulary import FUNCTIONS, RESERVED

_TYPES = {*types.VALUE_TYPES, *types.aliases("int8"), "accumulator"}
# Beside the vocabulary. Some are there only in a reduction, or in a block's encoder.
_CALLABLE = {
    *_TYPES,
    "power",
    "view",
    "decode",
    "signed",
    "unsigned",
    "min",
    "max",
    "sum",
    "argmax",
}


def read_functions(tables: Mapping[str, Table]) -> dict[str, Declared]:
    bodies = {name: _body(name, table, tables) for name, table in tables.items()}
    calls = {name: tables.keys() & called_in(body) for name, body in bodies.items()}
    try:
        order = list(
            graphlib.TopologicalSorter({k: sorted(x) for k, x in calls.items()}).static_order()
        )
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        place = tables[cycle[0]].at("body")
        raise SpecError(f"{place}: a function cannot call itself: {' -> '.join(cycle)}") from None
    declared: dict[str, Declared] = {}
    for name in order:
        with located(tables[name].at("body")):
            size = expanded_size(bodies[name], declared)
        declared[name] = Declared(read_args(tables[name]), bodies[name], size, tables[name])
    return declared


def _body(name: str, table: Table, others: Collection[str]) -> list[ast.stmt]:
    table.allow(settings_keys.FUNCTION)
    table.require("args", list)
    table.get("doc", str)
    if name in {*RESERVED, *_TYPES, "view"}:
        raise SpecError(f"{table.place}: {name!r} already has a meaning; choose another name")
    known, text = {*read_args(table), *CONSTANTS}, table.require("body", str)
    with table.locating(), located("body"):
        statements = statements_of(text)
        if not isinstance(statements[-1], ast.Expr):
            raise SpecError("the last line must be an expression")
        for statement in statements:
            _check_names(statement, known, {*FUNCTIONS, *_CALLABLE, *others})
            known |= {x.id for x in getattr(statement, "targets", ()) if isinstance(x, ast.Name)}
    return statements


def _check_names(statement: ast.stmt, values: set[str], functions: set[str]) -> None:
    callees = [x.func for x in ast.walk(statement) if isinstance(x, ast.Call)]
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            with on_line(node.lineno):
                if node in callees and node.id not in functions:
                    raise unknown("function", node.id, functions)
                if node not in callees and node.id not in values | _TYPES:
                    raise unknown("name", node.id, values)
