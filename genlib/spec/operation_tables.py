"""What every kind of operation declares: its arguments and parameters, and how to verify it."""

from __future__ import annotations

import ast
import math
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.tables import Table, check_identifier
from genlib.spec.vocabulary import RESERVED

MAX_ARGS = 16
_TAKEN = {
    *("acc", "axis", "out", "keepdims", "ddof", "abi", "lanes", "math", "np", "view", "bool_"),
    *("round_to_odd", "int24", "uint24", "Vector"),
    *("inf", "nan"),
    *RESERVED,
    *types.VALUE_TYPES,
}
# A reduction's parameters pass through `grouped`, `rolling` and `cumulative`.
_KEYWORDS = ("op", "by", "size", "window", "center", "min_count", "fill_value", "dtype", "initial")
_PARAMETER_TYPES = {float: "float64", int: "int64", bool: "bool"}


@dataclass(frozen=True)
class OperationSpec:
    name: str
    table: Table
    doc: str
    args: tuple[str, ...]
    params: dict[str, float]  # their defaults
    reference: str
    domain: dict[str, tuple[float, float]]
    rtol: float | None

    @property
    def param_types(self) -> dict[str, str]:
        return {name: _PARAMETER_TYPES[type(default)] for name, default in self.params.items()}

    @property
    def parameters(self) -> dict[str, Expr]:
        """As a kernel reads them from its plan."""
        return {
            name: Expr("param", to, detail=(number, name))
            for number, (name, to) in enumerate(self.param_types.items())
        }


def as_numbers(values: dict[str, Expr]) -> dict[str, Expr]:
    """Parameters as expressions see them: like Python's numbers, with no type of their own."""
    return {name: expr.weak(expr.let(name, x)) for name, x in values.items()}


def read_operation(name: str, table: Table, variables: Collection[str] = ()) -> dict[str, Any]:
    """The fields of an OperationSpec. A reduction has `variables` that no parameter may hide."""
    args = read_args(table)
    params = _read_params(table, args, {*variables, *(_KEYWORDS if variables else ())})
    rtol = table.get("rtol", float, int)
    if rtol is not None and not 0 <= rtol < 1:
        raise SpecError(f"{table.at('rtol')} must be from 0 to below 1, not {rtol}")
    doc, domain = table.get("doc", str, default=""), _read_domain(table, args, params)
    return vars(OperationSpec(name, table, doc, args, params, _read_reference(table), domain, rtol))


def read_args(table: Table) -> tuple[str, ...]:
    args = table.strings("args", default=("x",))
    with located(table.at("args")):
        if len(args) > MAX_ARGS:
            raise SpecError(f"an operation takes at most {MAX_ARGS} arguments, not {len(args)}")
        for arg in args:
            if check_identifier(arg) in _TAKEN:
                raise SpecError(f"{arg!r} already has a meaning; choose another name")
            if args.count(arg) > 1:
                raise SpecError(f"{arg!r} is listed twice")
    return args


def _read_params(table: Table, args: Collection[str], taken: set[str]) -> dict[str, float]:
    params: dict[str, float] = table.get("params", dict, default={})
    if len(params) > MAX_ARGS:
        raise SpecError(f"{table.at('params')}: there may be {MAX_ARGS}, not {len(params)}")
    for name, default in params.items():
        with located(f"{table.place_of('params', name)}: params"):
            if check_identifier(name) in args:
                raise SpecError(f"{name!r} is also the name of an argument")
            if name in _TAKEN | taken:
                raise SpecError(f"{name!r} already has a meaning; choose another name")
            is_huge = type(default) is int and not -(2**63) <= default < 2**63
            if type(default) not in _PARAMETER_TYPES or is_huge:
                raise SpecError(f"{name} must be a 64-bit number, true or false, not {default!r}")
    return params


def _read_domain(
    table: Table, args: Collection[str], params: dict[str, float]
) -> dict[str, tuple[float, float]]:
    domain = table.get("domain", dict)
    if domain == {}:
        raise SpecError(f"{table.at('domain')}: is empty; leave it out to try every magnitude")
    for name, ends in (domain or {}).items():
        with located(f"{table.place_of('domain', name)}: domain"):
            if name not in (*args, *params):
                raise unknown("argument or parameter", name, [*args, *params])
            if not (type(ends) is list and len(ends) == 2 and {*map(type, ends)} <= {int, float}):
                raise SpecError(f"{name} must be [least, greatest], not {ends!r}")
            if not ends[0] <= ends[1] or ends[0] == math.inf or ends[1] == -math.inf:
                raise SpecError(f"{name} is empty: no finite number is from {ends[0]} to {ends[1]}")
            if not ends[0] <= params.get(name, ends[0]) <= ends[1]:
                raise SpecError(f"{name} leaves out its own default, {params[name]}")
    return {name: tuple(ends) for name, ends in (domain or {}).items()}


def _read_reference(table: Table) -> str:
    """Ordinary Python, which only `genlib verify` runs. A slip in its syntax shows at once."""
    text: str = table.get("reference", str, default="").strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text or "0", mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is too deeply nested")
        raise SpecError(f"{table.at('reference')}: is not a Python expression: {reason}") from None
    return text
