"""Finds the mistakes in a user's rendered template that Python would find only as it ran."""

from __future__ import annotations

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from genlib.spec.mistakes import unknown


class Mistake(NamedTuple):
    line: int
    reason: str


def first_mistake(text: str) -> Mistake | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec", dont_inherit=True)
            module, scopes = ast.parse(text), [*_scopes(symtable.symtable(text, "", "exec"))]
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", str(error)).partition(" on line ")[0]
        return Mistake(getattr(error, "lineno", None) or 1, f"invalid Python: {reason}")
    nodes = list(ast.walk(module))
    if any(isinstance(x, ast.alias) and x.name == "*" for x in nodes):
        return None
    symbols = [(scope, x) for scope in scopes for x in scope.get_symbols()]
    bound = [(scope, x) for scope, x in symbols if x.is_assigned() or x.is_imported()]
    known = {x.get_name() for scope, x in bound if x.is_global()} | vars(builtins).keys()
    for scope, symbol in symbols:
        name = symbol.get_name()
        if symbol.is_global() and name not in known and not name.startswith("__"):
            uses = (x.lineno for x in nodes if isinstance(x, ast.Name) and x.id == name)
            line = min((n for n in uses if n >= scope.get_lineno()), default=1)
            choices = {*scope.get_identifiers(), *known} - {name}
            return Mistake(line, str(unknown("name", name, choices)).partition("; expected")[0])
    return None


def _scopes(scope: symtable.SymbolTable) -> Iterator[symtable.SymbolTable]:
    yield scope
    for child in scope.get_children():
        yield from _scopes(child)
