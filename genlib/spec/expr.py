"""Typed expressions. Building one applies NumPy's promotion and makes every cast explicit."""

from __future__ import annotations

import functools
import hashlib
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from genlib.spec import types, vocabulary
from genlib.spec.mistakes import SpecError
from genlib.spec.vocabulary import COMPARISONS, OPERATIONS, SHORT_POWERS, is_multiplied_out


@dataclass(frozen=True, eq=False)
class Expr:
    """One node. `op` is an entry of the vocabulary, or one of these:

    - "name": the variable `detail`;
    - "literal": the number `detail`, whose `type` is empty until something gives it one;
    - "let": its argument, which the author named `detail`;
    - "cast", "view", "round_to_odd": its argument as `type`;
    - "weak": its argument, which takes the type of what it meets, as the number `detail` would;
    - "param": the call's parameter whose position and name are `detail`;
    - "call": the generated helper `detail`;
    - "table": the numbers `detail`;
    - "lookup": its first argument's items, at the positions that its second gives;
    - "slice": its argument's items, from the start, stop and step in `detail`;
    - "across": the reduction `detail` of its argument's items.
    """

    op: str
    type: str
    args: tuple[Expr, ...] = ()
    detail: Any = None

    @functools.cached_property
    def _identity(self) -> tuple[Any, ...]:
        # repr tells -0.0 from 0.0, and makes NaN equal to itself.
        return self.op, self.type, self.args, repr(self.detail)

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self._identity == other._identity


def walk(*roots: Expr) -> Iterator[Expr]:
    """Every distinct node under the roots."""
    seen: set[Expr] = set()
    pending = list(reversed(roots))
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending.extend(reversed(node.args))
            yield node


@functools.lru_cache(maxsize=4096)
def digest(node: Expr) -> str:
    """A hash of what an expression computes, the same in every process."""
    if node.op == "let":
        return digest(node.args[0])
    meaning = (node.op, node.type, node.detail, *map(digest, node.args))
    return hashlib.sha256(repr(meaning).encode()).hexdigest()


def variables(*roots: Expr) -> set[str]:
    return {node.detail for node in walk(*roots) if node.op == "name"}


def name(identifier: str, type: str) -> Expr:
    return Expr("name", type, detail=identifier)


def literal(number: float) -> Expr:
    return Expr("literal", "", detail=number)


def weak(x: Expr) -> Expr:
    """A float64 or int64 that stands for a Python number."""
    return x if x.type == "bool" else Expr("weak", "", (x,), 0.0 if x.type == "float64" else 0)


def let(identifier: str, value: Expr) -> Expr:
    if value.op == "weak":
        return weak(let(identifier, value.args[0]))
    if value.op in ("name", "literal"):
        return value
    return Expr("let", value.type, (value,), identifier)


def cast(x: Expr, to: str) -> Expr:
    if x.type == to:
        return x
    if x.op == "weak":
        return cast(x.args[0], to)
    if x.op == "literal" and not x.type:
        return Expr("literal", to, detail=_literal_as(x.detail, to))
    return Expr("cast", to, (x,))


def typed(x: Expr) -> Expr:
    """`x`, with a bare number given the type that NumPy would give it."""
    return cast(x, promote(x))


def view(x: Expr, to: str) -> Expr:
    x = typed(x)
    if types.size(x.type) != types.size(to) or "bool" in (x.type, to):
        raise SpecError(f"cannot view {x.type} as {to}: they must be numbers of one size")
    return x if x.type == to else Expr("view", to, (x,))


def promote(*operands: Expr) -> str:
    """The type that NumPy 2 computes in. Bare numbers are weak, as Python scalars are there."""
    return vocabulary.promote([x.type or type(x.detail) for x in operands])


def apply(op: str, *operands: Expr | float) -> Expr:
    """The vocabulary's `op` on the operands, each cast to the type that it is computed in."""
    rule = OPERATIONS[op]
    args = [x if isinstance(x, Expr) else literal(x) for x in operands]
    if len(args) != rule.arity:
        raise SpecError(f"{op} takes {rule.arity} argument(s), not {len(args)}")
    if not any(x.type for x in args) and hasattr(operator, f"__{op}__"):
        is_constant = all(x.op == "literal" for x in args)
        return (
            _fold(op, [x.detail for x in args])
            if is_constant
            else weak(apply(op, *map(typed, args)))
        )
    if types.kind(promote(*args)) in "biu":  # an unknown integer might not fit a narrow type
        args = [typed(x) if x.op == "weak" else x for x in args]
    if op in COMPARISONS and (exact := _compare_integers(op, *args)):
        return exact
    try:
        wanted, result = vocabulary.signature(op, [x.type or type(x.detail) for x in args])
    except vocabulary.UndefinedError as error:
        raise SpecError(f"{rule.symbol or op} is not defined for {error}") from None
    return Expr(op, result, tuple(map(cast, args, wanted)))


def power(base: Expr, exponent: Expr) -> Expr:
    """`base ** exponent`. Roots and small whole powers avoid the much slower general one."""
    general = apply("pow", base, exponent)
    if general.op == "weak":
        return weak(power(typed(base), exponent))
    if general.op == "literal" or exponent.op != "literal":
        return general
    base = general.args[0]
    if exponent.detail == 2:
        return apply("square", base)
    if types.kind(base.type) == "f" and exponent.detail in (0.5, -1):
        return apply("sqrt" if exponent.detail == 0.5 else "reciprocal", base)
    if types.kind(base.type) != "f" and exponent.detail < 0:
        raise SpecError("integers cannot be raised to negative powers")
    if not is_multiplied_out(base.type, exponent.detail):
        return general
    count = int(exponent.detail)
    if base.type in ("float16", "float32") and count not in SHORT_POWERS:
        base = cast(base, "float64")
    return cast(
        _multiplied(apply("reciprocal", base) if count < 0 else base, abs(count)), general.type
    )


def _multiplied(base: Expr, count: int) -> Expr:
    if count == 1:
        return base
    even = apply("square", _multiplied(base, count // 2))
    return apply("mul", even, base) if count % 2 else even


def _compare_integers(op: str, a: Expr, b: Expr) -> Expr | None:
    """The comparisons that NumPy makes exactly although no type holds both sides."""
    for x, other in ((a, b), (b, a)):
        if other.type not in types.INTEGERS:
            continue
        low, high = types.limits(other.type)
        if not x.type and isinstance(x.detail, int) and not low <= x.detail <= high:
            beyond = math.inf if x.detail > 0 else -math.inf
            return apply(op, *(beyond if each is x else each for each in (a, b)))
        if other.type == "uint64" and x.type.startswith("int"):
            # A negative number is below any unsigned one, as 0 is below 1.
            if_negative = apply(op, int(a is other), int(b is other))
            unsigned = apply(op, cast(a, "uint64"), cast(b, "uint64"))
            return apply("where", apply("lt", x, 0), if_negative, unsigned)
    return None


def _fold(op: str, numbers: list[float]) -> Expr:
    if op in ("pow", "lshift") and abs(numbers[1]) > 2048:
        raise SpecError(f"the exponent {numbers[1]} is too large")
    try:
        number = getattr(operator, f"__{op}__")(*numbers)
        if op == "invert" and isinstance(numbers[0], bool):
            number = not numbers[0]
        float(number)  # refuses complex numbers, and integers that no type holds
    except (ArithmeticError, TypeError, ValueError) as error:
        raise SpecError(f"a constant cannot be computed: {error}") from None
    return literal(number)


def _literal_as(number: float, to: str) -> float:
    if types.kind(to) == "b":
        return bool(number)
    if types.kind(to) in "fc":
        return number if abs(number) < 2**53 and not isinstance(number, bool) else float(number)
    low, high = types.limits(to)
    if not (math.isfinite(number) and low <= int(number) <= high):
        raise SpecError(f"{number} does not fit in {to}")
    return int(number)
