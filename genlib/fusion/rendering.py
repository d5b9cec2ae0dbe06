"""Renders a structure into a kernel, with the templates that the checked-in kernels come from."""

from __future__ import annotations

import functools

from genlib.fusion.forms import POWER, RESULTS, Form
from genlib.fusion.structure import Structure, is_large
from genlib.generator.environment import BUILT_IN_PREFIX, Templates
from genlib.generator.reducers import StateKernels
from genlib.runtime.format import Format
from genlib.spec import expr
from genlib.spec.expr import Expr
from genlib.spec.maps import Map, Port
from genlib.spec.project import (
    BUILT_IN_TEMPLATES,
    built_in_format,
    built_in_state,
)


def render(structure: Structure, for_device: bool, reduction: str) -> str:
    """The expression's kernel; or, given a built-in reduction, that one's loops."""
    kernel = _as_map(structure)
    result, loops = built_in_format(kernel.body.type), None
    if reduction:
        state = built_in_state(reduction, result)
        loops = StateKernels("fused", state, state.lanes(result.itemsize))
    formats = [
        built_in_format(name)
        for name in sorted({x.name for x in structure if isinstance(x, Format)})
    ]
    context: dict[str, object] = {
        "map": kernel,
        "formats": formats,
        "fold": loops,
        "result": result,
    }
    template = "cuda/fused.py.j2" if for_device else "fused.py.j2"
    if not for_device and (kernel.body.op == RESULTS or is_large(structure)):
        template = "fused_plain.py.j2"
        context["results"] = kernel.body.args if kernel.body.op == RESULTS else [kernel.body]
    return _templates().render(BUILT_IN_PREFIX + template, context).rstrip() + "\n"


def _as_map(structure: Structure) -> Map:
    ports: list[Port] = []
    values: list[Expr] = []
    lines: list[tuple[str, Expr]] = []

    def named_line(name: str, value: Expr) -> Expr:
        lines.append((name, value))
        return expr.name(name, value.type)

    for step in structure:
        if isinstance(step, Format):
            dtype, variable = built_in_format(step.name), f"x{len(ports)}"
            order = "native" if step.isnative else step.order
            ports.append(Port(dtype.carrier, order, variable))
            value = expr.name(variable, dtype.raw)
            if dtype.is_coded:
                value = named_line(
                    variable, Expr("call", dtype.value, (value,), f"_decode_{dtype.name}")
                )
        elif len(step) == 1:
            ports.append(Port(step[0].name, variable=f"c{len(ports)}", is_constant=True))
            value = expr.name(ports[-1].variable, step[0].name)
        elif step[0].op == RESULTS:
            value = Expr(RESULTS, step[0].result.name, tuple(values[n] for n in step[1:]))
        else:
            value = _operation(step[0], [values[n] for n in step[1:]])
            value = named_line(f"{step[0].op.replace('-', '_')}_{len(values)}", value)
        values.append(value)

    body = values[-1]
    return Map(
        "fused", "Evaluate the expression.", tuple(ports), Port(body.type), body, None, tuple(lines)
    )


def _operation(form: Form, given: list[Expr]) -> Expr:
    args = [expr.cast(x, to.name) for x, to in zip(given, form.operands, strict=True)]
    if form.op == "cast":
        return args[0]
    if form.op.startswith(POWER):
        return expr.power(args[0], expr.literal(int(form.op.removeprefix(POWER))))
    return expr.cast(expr.apply(form.op, *args), form.result.name)


@functools.cache
def _templates() -> Templates:
    return Templates(BUILT_IN_TEMPLATES, None)
