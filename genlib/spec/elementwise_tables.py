"""`[elementwise.*]` tables, and the argument lists that they share with reductions."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

from genlib.spec import expr, types
from genlib.spec.format_tables import FormatSpec, select
from genlib.spec.maps import KERNEL_ORDER, Map, Port
from genlib.spec.mistakes import SpecError, located
from genlib.spec.parse import Scope, parse_value
from genlib.spec.tables import Table, check_identifier
from genlib.spec.vocabulary import RESERVED

MAX_ARGS = 16
_KEYS = ("doc", "dtypes", "args", "body", "result", "reference")
_TAKEN = {
    *("acc", "axis", "out", "keepdims", "ddof", "abi", "lanes", "math", "np", "view", "bool_"),
    *("round_to_odd", "int24", "uint24", "Vector"),
    *("inf", "nan"),
    *RESERVED,
    *types.VALUE_TYPES,
}


@dataclass(frozen=True)
class ElementwiseSpec:
    name: str
    place: str
    doc: str
    args: tuple[str, ...]
    reference: str
    kernels: dict[str, Map]  # by format name


def read_args(table: Table) -> tuple[str, ...]:
    args = table.strings("args", default=("x",))
    with located(f"{table.place}: args"):
        if len(args) > MAX_ARGS:
            raise SpecError(f"an operation takes at most {MAX_ARGS} arguments, not {len(args)}")
        for arg in args:
            if check_identifier(arg) in _TAKEN:
                raise SpecError(f"{arg!r} already has a meaning; choose another name")
            if args.count(arg) > 1:
                raise SpecError(f"{arg!r} is listed twice")
    return args


def read_reference(table: Table) -> str:
    """Ordinary Python, which only `genlib verify` runs. A slip in its syntax shows at once."""
    text: str = table.get("reference", str, default="").strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text or "0", mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is too deeply nested")
        raise SpecError(f"{table.place}: reference: is not a Python expression: {reason}") from None
    return text


def read_elementwise(name: str, table: Table, formats: Mapping[str, FormatSpec]) -> ElementwiseSpec:
    table.allow(_KEYS)
    args, body, result = read_args(table), table.require("body", str), table.get("result", str)
    kernels = {}
    for dtype in select(table, formats):
        with located(f"{table.place}: body, for {dtype.name}"):
            kernels[dtype.name] = _kernel(name, args, body, result, dtype)
    doc = table.get("doc", str, default="")
    return ElementwiseSpec(name, table.place, doc, args, read_reference(table), kernels)


def _kernel(
    name: str, args: tuple[str, ...], text: str, result: str | None, dtype: FormatSpec
) -> Map:
    aliases = types.aliases(dtype.value)
    # float16 is computed in float32 and rounded once, at the end.
    computed = aliases["working"] if dtype.value == "float16" else dtype.value
    ports = tuple(
        Port(dtype.carrier, KERNEL_ORDER, f"raw_{arg}" if dtype.is_coded else arg) for arg in args
    )
    values = {
        arg: expr.let(arg, expr.cast(dtype.decoded(expr.name(port.variable, dtype.raw)), computed))
        for arg, port in zip(args, ports, strict=True)
    }
    scope = Scope(values, aliases)
    body = expr.typed(parse_value(text, scope))
    if not expr.variables(body):
        raise SpecError("the expression uses none of its arguments")
    natural = dtype.value if body.type == computed else body.type
    body = expr.cast(body, scope.type_named(result) if result else natural)
    # The suffix keeps an author's name from colliding with any helper's.
    return Map(f"{name}_map", f"Compute {name}.", ports, Port(body.type), body)
