"""Renders a structure into a kernel, with the templates that the checked-in kernels come from."""

from __future__ import annotations

import functools
import hashlib

from genlib.fusion.forms import Form
from genlib.fusion.structure import Structure
from genlib.generator.environment import BUILT_IN_PREFIX, Templates
from genlib.generator.kernels import StateKernels
from genlib.runtime.applying import MapKernel
from genlib.runtime.formats import Format, named
from genlib.runtime.native import cache, loader
from genlib.spec import expr
from genlib.spec.expr import Expr
from genlib.spec.maps import Map, Port
from genlib.spec.project import BUILT_IN_TEMPLATES, built_in_formats, built_in_reductions
from genlib.spec.reductions import read_state

Inputs = tuple[Format | None, ...]  # the formats that a kernel reads; None for a constant


def render_kernel(structure: Structure) -> MapKernel:
    kernel, inputs = _as_map(structure)
    module = _module(_render(kernel, inputs))
    return MapKernel(module, kernel.name, "native", inputs, named(kernel.body.type))


def render_fold(structure: Structure, reduction: str, state_name: str) -> loader.Module:
    """A built-in reduction's loops over the expression. Its own module still has the finish."""
    kernel, inputs = _as_map(structure)
    result = built_in_formats()[kernel.body.type]
    state = read_state(built_in_reductions(), built_in_formats(), reduction, result)
    fold = StateKernels(state_name, state, state.lanes(result.itemsize))
    return _module(_render(kernel, inputs, fold))


def render_source(structure: Structure) -> str:
    return _render(*_as_map(structure))


def _module(source: str) -> loader.Module:
    name = f"fused_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    # The file is for people and tracebacks. What gets compiled is the text in hand.
    path = cache.keep_source(f"{name}.py", source.encode())
    return loader.Module(name, path, source=source.encode())


def _render(kernel: Map, inputs: Inputs, fold: StateKernels | None = None) -> str:
    known = built_in_formats()
    formats = [known[name] for name in sorted({each.name for each in inputs if each})]
    context = {"map": kernel, "formats": formats, "fold": fold, "result": known[kernel.body.type]}
    return _templates().render(f"{BUILT_IN_PREFIX}fused.py.j2", context).rstrip() + "\n"


def _as_map(structure: Structure) -> tuple[Map, Inputs]:
    known = built_in_formats()
    ports: list[Port] = []
    inputs: list[Format | None] = []
    values: list[Expr] = []
    lines: list[tuple[str, Expr]] = []

    def named_line(name: str, value: Expr) -> Expr:
        lines.append((name, value))
        return expr.name(name, value.type)

    for step in structure:
        if isinstance(step, Format):
            # A user's format is decoded on the way in, since its declaration is not at hand.
            stored = step if step.name in known else named(step._codec.value)
            dtype, variable = known[stored.name], f"x{len(ports)}"
            ports.append(
                Port(dtype.carrier, f'"{"native" if stored.isnative else stored._order}"', variable)
            )
            inputs.append(stored)
            value = expr.name(variable, dtype.raw)
            if dtype.is_coded:
                value = named_line(
                    variable, Expr("call", dtype.value, (value,), f"_decode_{dtype.name}")
                )
        elif len(step) == 1:
            ports.append(Port(step[0].name, variable=f"c{len(ports)}", is_constant=True))
            inputs.append(None)
            value = expr.name(ports[-1].variable, step[0].name)
        else:
            value = _operation(step[0], [values[n] for n in step[1:]])
            value = named_line(f"{step[0].op}_{len(values)}", value)
        values.append(value)

    body = values[-1]
    kernel = Map(
        "fused", "Evaluate the expression.", tuple(ports), Port(body.type), body, None, tuple(lines)
    )
    return kernel, tuple(inputs)


def _operation(form: Form, given: list[Expr]) -> Expr:
    args = [expr.cast(x, to.name) for x, to in zip(given, form.operands, strict=True)]
    if form.op == "cast":
        return args[0]
    return expr.cast(expr.apply(form.op, *args), form.result.name)


@functools.cache
def _templates() -> Templates:
    return Templates(BUILT_IN_TEMPLATES, None)
