"""Traced functions that may also loop and branch.

Their text is walked once, emitting instructions. Numba would take several times as long to type
and lower them, and a first run waits for dozens. They may use assignments, `if`, `while`,
`for` over a `range` or a written tuple, operators and calls; anything else is refused.
"""

from __future__ import annotations

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from genlib.compiler.junctions import Junction, Variables
from genlib.compiler.scalars import apply, truth, wrapped
from genlib.lanes._elements import INT64
from genlib.lanes._numba import traced
from genlib.lanes._tracing import Traced
from genlib.lanes._values import I64, builder
from genlib.runtime.native import keys

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_RESULT = "the result"  # a variable that no text can name


def loop(function: Any) -> Callable[..., Any]:
    """It is emitted anew into each caller, with whatever arguments are known as constants."""
    if "__source__" not in function.__globals__:  # now, since the file may be replaced later
        function.__globals__["__source__"] = keys.read(function.__code__.co_filename)

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        return _Walk(function, arguments).run()

    wrapper = traced(run)
    vars(wrapper)["is_loop"] = True
    return wrapper


kernel = loop  # marks one that the runtime calls


def _definition(function: FunctionType) -> ast.FunctionDef:
    scope, code = function.__globals__, function.__code__
    if "__definitions__" not in scope:
        tree = ast.parse(scope["__source__"])
        found = [x for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)]
        scope["__definitions__"] = {(_first_line(x), x.name): x for x in found}
    if (place := (code.co_firstlineno, code.co_name)) not in scope["__definitions__"]:
        raise ImportError(f"{code.co_filename} has changed since it was imported; restart Python")
    return scope["__definitions__"][place]


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


@functools.cache
def _assigned(node: ast.AST) -> list[str]:
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
    return [x.id for x in names if isinstance(x.ctx, ast.Store)]


class _Walk:
    """One call. A path that has returned, or left its loop, is no longer `is_live`."""

    def __init__(self, function: FunctionType, arguments: Sequence[Any]) -> None:
        self.function, self.code = function, function.__code__
        names = self.code.co_varnames[: self.code.co_argcount]
        self.variables: Variables = dict(zip(names, arguments, strict=True))
        self.is_live, self.end = True, Junction()
        self.loops: list[tuple[Junction, Junction]] = []  # for `continue`, and for `break`

    def run(self) -> Any:
        self.statements([*_definition(self.function).body, ast.Return(None)])
        self.enter(self.end)
        result = self.read(_RESULT)
        return wrapped(I64(result), INT64) if type(result) is int else result  # Numba may call it

    def leave(self, to: Junction) -> None:
        if self.is_live:
            to.arrive(self.variables)
        self.is_live = False

    def enter(self, junction: Junction, changing: Sequence[str] = ()) -> None:
        found = junction.enter(changing)
        self.is_live, self.variables = found is not None, found or {}

    def branch(self, condition: Any, *ways: Callable[[], Any]) -> None:
        """Take the first way if it holds, and else the second."""
        if isinstance(condition, str):
            raise TypeError(f"a loop cannot branch on {condition!r}; compare it")
        if not isinstance(condition, Traced):
            ways[not condition]()
            return
        build, before, after = builder(), self.variables, Junction()
        blocks = [build.append_basic_block() for _ in ways]
        build.cbranch(truth(condition), *blocks)
        for block, way in zip(blocks, ways, strict=True):
            build.position_at_end(block)
            self.is_live, self.variables = True, dict(before)
            way()
            self.leave(after)
        self.enter(after)

    def choose(self, condition: Any, *ways: Callable[[], Any]) -> Any:
        def keep(way: Callable[[], Any]) -> None:
            result = way()
            self.variables[_RESULT] = result

        self.branch(condition, *(functools.partial(keep, way) for way in ways))
        result = self.read(_RESULT)
        del self.variables[_RESULT]
        return result

    def statements(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            try:
                if self.is_live:
                    self.statement(node)
            except Exception as error:
                error.add_note(f"  from {self.code.co_filename}:{getattr(node, 'lineno', '')}")
                raise

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AugAssign(ast.Name(name), op, value):
                result = apply(_OPERATORS[type(op)], self.read(name), self.value(value))
                self.variables[name] = result
            case ast.If(test, body, orelse):
                ways = (functools.partial(self.statements, x) for x in (body, orelse))
                self.branch(self.value(test), *ways)
            case ast.While(test, body, []):
                self.repeat(
                    _assigned(node), lambda: self.value(test), lambda: self.statements(body)
                )
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds), _, []):
                self.count(node, name, self.values(bounds))
            case ast.For(target, ast.Tuple(items), body, []):
                self.unroll(target, self.values(items), body)
            case ast.Continue() | ast.Break():
                self.leave(self.loops[-1][isinstance(node, ast.Break)])
            case ast.Return(value):
                self.variables = {_RESULT: value and self.value(value)}
                self.leave(self.end)
            case _:
                raise TypeError(f"a loop cannot have `{ast.unparse(node).splitlines()[0]}`")

    def repeat(
        self, changing: list[str], test: Callable[[], Any], body: Callable[[], None]
    ) -> None:
        head, after = Junction(), Junction()
        self.leave(head)
        self.enter(head, changing)
        self.branch(test(), lambda: None, lambda: self.leave(after))
        if self.is_live:
            self.take_turn(body, after)
        self.leave(head)
        self.enter(after)

    def unroll(self, target: ast.expr, items: list[Any], body: list[ast.stmt]) -> None:
        after = Junction()
        for item in items:
            self.assign(target, item)
            self.take_turn(lambda: self.statements(body), after)
        self.leave(after)
        self.enter(after)

    def take_turn(self, body: Callable[[], None], after: Junction) -> None:
        again = Junction()
        self.loops.append((again, after))
        body()
        self.loops.pop()
        self.leave(again)
        self.enter(again)

    def count(self, node: ast.For, name: str, bounds: list[Any]) -> None:
        start, stop, step = [*[0] * (len(bounds) == 1), *bounds, 1][:3]
        counter = f"counter {len(self.loops)}"

        def is_within() -> Any:
            ends = (
                functools.partial(apply, x, self.read(counter), stop)
                for x in (operator.lt, operator.gt)
            )
            return self.choose(apply(operator.gt, step, 0), *ends)

        def body() -> None:
            self.variables[name] = number = self.read(counter)
            self.variables[counter] = apply(operator.add, number, step)
            self.statements(node.body)

        self.variables.pop(name, None)
        self.variables[counter] = apply(int, start)
        self.repeat([counter, *_assigned(node)], is_within, body)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Tuple(targets):
                for each, item in zip(targets, value, strict=True):
                    self.assign(each, item)
            case _:
                raise TypeError(f"a loop cannot assign to `{ast.unparse(target)}`")

    def read(self, name: str) -> Any:
        if name in self.variables:
            return self.variables[name]
        if name in (*self.code.co_varnames, _RESULT):
            raise TypeError(f"{name} is not of one type on every path to here")
        if name in self.code.co_freevars:
            cells = self.function.__closure__ or ()
            return cells[self.code.co_freevars.index(name)].cell_contents
        scope = self.function.__globals__
        return scope[name] if name in scope else getattr(builtins, name)

    def values(self, nodes: Sequence[ast.expr]) -> list[Any]:
        spread = (
            self.value(x.value) if isinstance(x, ast.Starred) else [self.value(x)] for x in nodes
        )
        return [item for items in spread for item in items]

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.read(name)
            case ast.Constant(constant):
                return constant
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return apply(_OPERATORS[type(op)], self.value(left), self.value(right))
            case ast.Call(callee, arguments, []):
                function, given = self.value(callee), self.values(arguments)
                is_built_in = function in (abs, int, min, max)
                return apply(function, *given) if is_built_in else function(*given)
            case ast.Attribute(owner, name):
                return getattr(self.value(owner), name)
            case ast.Tuple(items):
                return tuple(self.values(items))
            case ast.Subscript(items, index):
                return self.value(items)[self.value(index)]
            case ast.UnaryOp(op, operand):
                return apply(_OPERATORS[type(op)], self.value(operand))
            case ast.IfExp(test, body, orelse):
                ways = (functools.partial(self.value, x) for x in (body, orelse))
                return self.choose(self.value(test), *ways)
            case ast.BoolOp(op, [first, *rest]):
                known, later = self.value(first), ast.BoolOp(op, rest) if rest[1:] else rest[0]
                both = [lambda: self.value(later), lambda: known]
                return self.choose(known, *both[:: 1 if isinstance(op, ast.And) else -1])
            case ast.Compare(left, [below, above], [middle, right]):
                low, x, high = self.values([left, middle, right])
                sides = (
                    apply(_OPERATORS[type(below)], low, x),
                    apply(_OPERATORS[type(above)], x, high),
                )
                return apply(operator.and_, *sides)
        raise TypeError(f"a loop cannot have `{ast.unparse(node)}`")
