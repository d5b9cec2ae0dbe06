"""`[elementwise.*]` tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from genlib.spec import expr, settings_keys, types
from genlib.spec.expr import Expr
from genlib.spec.format_tables import FormatSpec, result_format, select
from genlib.spec.maps import KERNEL_ORDER, Map, Port
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.operation_tables import MAX_ARGS, OperationSpec, as_numbers, read_operation
from genlib.spec.parse import Fields, Scope, parse_fields, parse_value
from genlib.spec.tables import Table


@dataclass(frozen=True)
class ElementwiseSpec(OperationSpec):
    # By each result's label, which is empty if there is one: any format that it is then cast to.
    stored: dict[str, FormatSpec | None]
    kernels: dict[str, Map]  # by format name

    @property
    def returned(self) -> list[tuple[str, str]]:
        return [(label, dtype.name if dtype else "") for label, dtype in self.stored.items()]


def read_elementwise(
    name: str, table: Table, formats: Mapping[str, FormatSpec], scope: Scope
) -> ElementwiseSpec:
    table.allow(settings_keys.ELEMENTWISE)
    shared, (results, stored) = read_operation(name, table), read_results(table, formats)
    operation = ElementwiseSpec(**shared, stored=stored, kernels={})
    for dtype in select(table, formats):
        with table.locating(f" for {dtype.name}"):
            operation.kernels[dtype.name] = _kernel(operation, results, dtype, scope)
    return operation


def read_results(
    table: Table, formats: Mapping[str, FormatSpec]
) -> tuple[dict[str, str], dict[str, FormatSpec | None]]:
    """By their labels: what each is declared as, if anything; and any format that is."""
    body = table.require("body", str, dict)
    results = _results(table, [""] if isinstance(body, str) else list(body))
    with located(table.at("result")):
        return results, {label: result_format(given, formats) for label, given in results.items()}


def _results(table: Table, labels: list[str]) -> dict[str, str]:
    given = table.get("result", str, *[dict] * (labels != [""]), default="")
    if len(labels) > MAX_ARGS:
        raise SpecError(f"{table.at('body')}: there may be {MAX_ARGS} results, not {len(labels)}")
    if isinstance(given, str):
        return dict.fromkeys(labels, given)
    for label, text in given.items():
        with located(f"{table.place_of('result', label)}: result"):
            if label not in labels:
                raise unknown("result", label, labels)
            if not isinstance(text, str):
                raise SpecError(f"{label} must be a string, not {text!r}")
    return {label: given.get(label, "") for label in labels}


def _kernel(
    operation: ElementwiseSpec, results: dict[str, str], dtype: FormatSpec, scope: Scope
) -> Map:
    aliases = types.aliases(dtype.value)
    # float16 is computed in float32 and rounded once, at the end.
    computed = aliases["working"] if dtype.value == "float16" else dtype.value
    prefix = "raw_"
    while any(prefix + arg in operation.params for arg in operation.args):
        prefix += "_"
    ports = [
        Port(dtype.carrier, KERNEL_ORDER, prefix + arg if dtype.is_coded else arg)
        for arg in operation.args
    ]
    values = {
        arg: expr.let(arg, expr.cast(dtype.decoded(expr.name(port.variable, dtype.raw)), computed))
        for arg, port in zip(operation.args, ports, strict=True)
    }
    scope = replace(scope, values=values, aliases=aliases)
    kernel = body_map(operation, results, scope, computed, dtype.value)
    return replace(kernel, inputs=(*ports, *kernel.inputs))


def body_map(
    operation: ElementwiseSpec, results: dict[str, str], scope: Scope, computed: str, value: str
) -> Map:
    """Its inputs are only the parameters. A result of the type `computed` becomes a `value`."""
    params = {name: expr.name(name, to) for name, to in operation.param_types.items()}
    ports = [Port(x.type, variable=name, is_constant=True) for name, x in params.items()]
    scope, body = scope.including(as_numbers(params)), operation.table.values["body"]
    with located("body"):
        fields: Fields = (
            {"": parse_value(body, scope)} if isinstance(body, str) else parse_fields(body, scope)
        )
        for label, x in fields.items():
            if not expr.variables(x) - params.keys():
                raise SpecError(f"{label or 'the expression'} uses none of its arguments")

    def finished(label: str, x: Expr) -> Expr:
        x = expr.typed(x)
        if stored := operation.stored[label]:
            return stored.ready(x)
        natural = value if x.type == computed else x.type
        return expr.cast(x, scope.type_named(results[label]) if results[label] else natural)

    first, *others = (finished(*each) for each in fields.items())
    # The suffix keeps an author's name from colliding with any helper's.
    name, doc = f"{operation.name}_map", f"Compute {operation.name}."
    return Map(name, doc, tuple(ports), Port(first.type), first, others=tuple(others))
