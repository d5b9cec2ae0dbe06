"""Reads the Python expressions in a declaration. They are parsed and typed, never run."""

from __future__ import annotations

import ast
import contextlib
import math
import textwrap
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.mistakes import SpecError, located, on_line, unknown
from genlib.spec.tables import Table, check_identifier
from genlib.spec.vocabulary import FUNCTIONS, OPERATORS, Rule

Written = str | Mapping[str, str]
# A state's fields by name. A state of one unnamed field has the key "".
Fields = dict[str, Expr]

MAX_DEPTH = 100
MAX_EXPANSION = 10_000  # nodes that the calls in one expression may stand for
CONSTANTS = {
    "inf": expr.literal(math.inf),
    "nan": expr.literal(math.nan),
    "pi": expr.literal(math.pi),
}
_HINTS: dict[type[ast.AST], str] = {
    ast.IfExp: "; write where(condition, a, b)",
    ast.BoolOp: "; write & or |, with the comparisons in parentheses",
    ast.Compare: "; write one comparison at a time, joined by &",
    ast.UnaryOp: "; write ~ for not",
    ast.Call: "; call functions by their bare names, with positional arguments",
}


@dataclass(frozen=True)
class Declared:
    """A project's own function. Calls are replaced by its statements."""

    args: tuple[str, ...]
    statements: list[ast.stmt]
    size: int  # in nodes, with its own calls replaced
    table: Table


@dataclass(frozen=True)
class Scope:
    """What an expression may name: values, types beyond NumPy's, and one-argument helpers."""

    values: Mapping[str, Expr] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    helpers: Mapping[str, Callable[[Expr], Expr]] = field(default_factory=dict)
    functions: Collection[str] = FUNCTIONS
    has_arrays: bool = False  # whether anything may be indexed
    declared: Mapping[str, Declared] = field(default_factory=dict)
    neighbour: Callable[[Expr, tuple[int, ...]], Expr] | None = (
        None  # in a stencil, what that gives
    )

    def including(self, values: Mapping[str, Expr], helpers: Mapping[str, Any] = {}) -> Scope:
        return replace(self, values={**self.values, **values}, helpers={**self.helpers, **helpers})

    def type_named(self, name: str) -> str:
        if name not in self.aliases and name not in types.VALUE_TYPES:
            raise unknown("type", name, [*self.aliases, *types.VALUE_TYPES])
        return self.aliases.get(name, name)


def parse_value(source: str, scope: Scope) -> Expr:
    """An expression, perhaps after some lines of `name = expression`."""
    fields = parse_fields(source, scope)
    if "" not in fields:
        raise SpecError("the last line must be an expression")
    return fields[""]


def parse_fields(source: Written, scope: Scope) -> Fields:
    """A table of expressions, lines of `name = expression`, or a single value."""
    fields: Fields = {}
    if not isinstance(source, str):
        for name, text in source.items():
            with located(name):
                if not isinstance(text, str):
                    raise SpecError(f"must be an expression in quotes, not {text!r}")
                fields[check_identifier(name)] = expr.let(name, parse_value(text, scope))
        if not fields:
            raise SpecError("the table is empty")
        return fields
    statements = statements_of(source)
    expanded_size(statements, scope.declared)
    return _run(statements, scope, 0)


def expanded_size(statements: list[ast.stmt], declared: Mapping[str, Declared]) -> int:
    nodes = [node for statement in statements for node in ast.walk(statement)]
    added = sum(declared[name].size for name in called_in(statements) if name in declared)
    if added > MAX_EXPANSION:
        raise SpecError(f"its calls expand to {added} terms, but the limit is {MAX_EXPANSION}")
    return added + sum(isinstance(node, ast.expr) for node in nodes)


def called_in(statements: list[ast.stmt]) -> list[str]:
    calls = (x for statement in statements for x in ast.walk(statement) if isinstance(x, ast.Call))
    return [call.func.id for call in calls if isinstance(call.func, ast.Name)]


def _run(statements: list[ast.stmt], scope: Scope, depth: int) -> Fields:
    fields: Fields = {}
    for statement in statements:
        known = scope.including(fields)
        with on_line(statement.lineno):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    built = expr.let(name, _build(value, known, depth))
                    fields[check_identifier(name)] = _bounded(built)
                case ast.Expr(value=value) if statement is statements[-1]:
                    return {"": _bounded(_build(value, known, depth))}
                case _:
                    raise SpecError(f"expected `name = expression`, not `{ast.unparse(statement)}`")
    return fields


def _operator_class(rule: Rule) -> type[ast.AST]:
    node: Any = ast.parse(f"{'x' * (rule.arity - 1)} {rule.symbol} y".strip(), mode="eval").body
    return type(node.ops[0] if isinstance(node, ast.Compare) else node.op)


_OPERATORS = {_operator_class(rule): name for name, rule in OPERATORS.items()}


def statements_of(source: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(textwrap.dedent(source).strip()).body
    except (SyntaxError, ValueError) as error:
        reason, lines = getattr(error, "msg", error), source.strip().split("\n")
        with on_line(line := min(getattr(error, "lineno", None) or 1, len(lines))):
            raise SpecError(f"{lines[line - 1].strip()!r} is not valid Python: {reason}") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    if not statements:
        raise SpecError("the expression is empty")
    return statements


def _too_deep() -> SpecError:
    return SpecError(f"the expression is nested more than {MAX_DEPTH} deep")


def _bounded(root: Expr) -> Expr:
    level = {root}
    for _ in range(2 * MAX_DEPTH):  # casts may double the depth that the author wrote
        level = {arg for node in level for arg in node.args}
        if not level:
            return root
    raise _too_deep()


def _build(node: ast.expr, scope: Scope, depth: int = 0) -> Expr:
    if depth > MAX_DEPTH:
        raise _too_deep()

    def build(child: ast.expr) -> Expr:
        if child.lineno == node.lineno:
            return _build(child, scope, depth + 1)
        with on_line(child.lineno):
            return _build(child, scope, depth + 1)

    match node:
        case ast.Constant(value=int() | float() as number) if abs(number) <= 2**1023:
            return expr.literal(number)
        case ast.Constant(value=float() as number):
            return expr.literal(number)
        case ast.Name() | ast.Attribute(value=ast.Name()):
            name, values = ast.unparse(node), {**CONSTANTS, **scope.values}
            if name not in values:
                raise unknown("name", name, values)
            return values[name]
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return build(operand)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return expr.apply(_OPERATORS[type(op)], build(operand))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return expr.power(build(left), build(right))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return expr.apply(_OPERATORS[type(op)], build(left), build(right))
        case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
            return expr.apply(_OPERATORS[type(op)], build(left), build(right))
        case ast.Subscript(value=array, slice=index) if scope.neighbour:
            return scope.neighbour(build(array), _offsets(index))
        case ast.Subscript(value=array, slice=ast.Slice() as cut) if scope.has_arrays:
            ends = [build(x) if x else None for x in (cut.lower, cut.upper, cut.step)]
            return _slice(expr.typed(build(array)), ends)
        case ast.Subscript(value=array, slice=index) if scope.has_arrays:
            return _lookup(expr.typed(build(array)), expr.typed(build(index)))
        case ast.Call(func=ast.Name(id="view"), args=[x, ast.Name(id=to)], keywords=[]):
            return expr.view(build(x), scope.type_named(to))
        case ast.Call(func=ast.Name(id=function), args=args, keywords=[]) if (
            function in scope.declared
        ):
            return _inlined(function, [build(arg) for arg in args], scope, depth + 1)
        case ast.Call(func=ast.Name(id=function), args=args, keywords=[]):
            return _call(function, [build(arg) for arg in args], scope)
    hint = _HINTS.get(type(node), "")
    raise SpecError(f"`{ast.unparse(node)}` is not allowed in an expression{hint}")


def _inlined(name: str, args: list[Expr], scope: Scope, depth: int) -> Expr:
    function = scope.declared[name]
    if len(args) != len(function.args):
        raise SpecError(f"{name} takes {len(function.args)} argument(s), not {len(args)}")
    pairs = zip(function.args, args, strict=True)
    values = {arg: x if x.op == "let" else expr.let(arg, x) for arg, x in pairs}
    try:
        return _run(function.statements, replace(scope, values=values), depth)[""]
    except SpecError as error:
        place = f"in {function.table.place_of('body', within=error.line)}: body: "
        is_named = str(error).startswith("in ")  # the innermost function is enough
        raise SpecError(f"{'' if is_named else place}{error}") from None


def _offsets(index: ast.expr) -> tuple[int, ...]:
    with contextlib.suppress(ValueError, TypeError):
        given = ast.literal_eval(index)
        offsets = given if type(given) is tuple else (given,)
        if all(type(x) is int for x in offsets):
            return offsets
    raise SpecError(f"offsets are whole numbers, as in x[-1, 0], not `{ast.unparse(index)}`")


def _slice(array: Expr, ends: list[Expr | None]) -> Expr:
    numbers = tuple(x and x.detail for x in ends)
    if any(x and (x.op != "literal" or type(x.detail) is not int) for x in ends) or numbers[2] == 0:
        raise SpecError("a slice takes whole numbers, and a step that is not 0")
    return Expr("slice", array.type, (array,), numbers)


def _lookup(array: Expr, index: Expr) -> Expr:
    if types.kind(index.type) not in "iu":
        raise SpecError(f"an index must be an integer, not {index.type}")
    return Expr("lookup", array.type, (array, index))


def _call(function: str, args: list[Expr], scope: Scope) -> Expr:
    if function == "power" and len(args) == 2:
        return expr.power(*args)
    if function in scope.functions:
        return expr.apply(function, *args)
    if function == "power":
        raise SpecError(f"power takes 2 argument(s), not {len(args)}")
    if function == "view":
        raise SpecError("view takes a value and the name of a type")
    unary = [*scope.helpers, *scope.aliases, *types.VALUE_TYPES]
    if function not in unary:
        raise unknown("function", function, [*FUNCTIONS, *unary, *scope.declared])
    if len(args) != 1:
        raise SpecError(f"{function} takes 1 argument, not {len(args)}")
    if function in scope.helpers:
        return scope.helpers[function](args[0])
    return expr.cast(args[0], scope.type_named(function))
