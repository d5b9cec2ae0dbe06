"""`genlib show`."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import TYPE_CHECKING

import click

from genlib.cli.common import config_option, find_project, import_package, require_current
from genlib.spec.errors import SpecError, unknown
from genlib.spec.project import Project

if TYPE_CHECKING:
    from genlib.runtime.formats import Format
    from genlib.runtime.registry import Package


@click.command()
@click.argument("op")
@click.argument("dtype")
@click.option("--asm", is_flag=True, help="Print this CPU's machine code instead.")
@config_option
def show(op: str, dtype: str, asm: bool, config: Path | None) -> None:
    """Print the generated source of OP for DTYPE.

    OP is the project's or a built-in operation, a template, `decode` or `encode`.
    """
    from genlib.runtime import registry

    project = find_project(config)
    if project is not None:
        require_current(project)
        import_package(project)
    packages = [*([registry.imported(project.package)] if project else []), registry.built_in()]
    given = _format(dtype)
    if project is not None and op in project.user_templates:
        click.echo(_template_source(project, op, given, asm), nl=False)
        return
    package, path, kernels = _find_kernels(packages, op, given)
    module = package.modules[path]
    if asm:
        for name in kernels:
            variant = None if name.endswith("_finish") else given._order
            click.echo(module.assembly(f"_{name}", variant))
    else:
        source = Path(module.path).read_text(encoding="utf-8-sig")
        click.echo(f"# {package.name.replace('.', '/')}/{path}\n\n{_excerpt(source, kernels)}")


def _format(dtype: str) -> Format:
    from genlib.runtime import formats, registry

    try:
        return formats.resolve(dtype)
    except TypeError:
        raise unknown("dtype", dtype, registry.codecs()) from None


def _template_source(project: Project, name: str, dtype: Format, asm: bool) -> str:
    offered = [each.name for each in project.user_templates[name].dtypes]
    if asm:
        raise SpecError(f"{name} is a template, so genlib has no machine code for it")
    if dtype.name not in offered:
        raise _lacking(name, dtype, offered)
    return (project.output / name / f"{dtype.name}.py").read_text(encoding="utf-8-sig")


def _find_kernels(
    packages: list[Package], op: str, dtype: Format
) -> tuple[Package, str, list[str]]:
    for package in packages:
        if op in package.elementwise:
            offered = package.elementwise[op].results
            return package, f"elementwise/{_serving(op, dtype, list(offered))}.py", [f"{op}_map"]
        if op in package.reductions:
            name = _serving(op, dtype, list(package.reductions[op].formats))
            results = package.reductions[op].results(name)
            kernels = [f"{r.state}_{axis}" for r in results for axis in ("last", "first")]
            kernels += [f"{r.finish}_finish" for r in results]
            return package, f"reduce/{name}.py", list(dict.fromkeys(kernels))
    codec = dtype._codec
    if op == "decode":
        return codec.package, f"codec/{codec.name}.py", [codec.loads[codec.value][0]]
    if op == "encode":
        if not codec.stores:
            raise SpecError(f"{dtype.name} declares no `encode`")
        return (
            codec.package,
            f"codec/{codec.name}.py",
            list(dict.fromkeys(codec.stores[codec.value])),
        )
    names = [name for package in packages for name in (*package.reductions, *package.elementwise)]
    raise unknown("operation", op, {*names, "decode", "encode"})


def _serving(op: str, dtype: Format, offered: list[str]) -> str:
    """A format without kernels of its own is decoded for those of its value type."""
    for name in (dtype.name, dtype._codec.value):
        if name in offered:
            return name
    raise _lacking(op, dtype, offered)


def _lacking(op: str, dtype: Format, offered: list[str]) -> SpecError:
    return SpecError(f"{op} is not generated for {dtype.name}, only for {', '.join(offered)}")


def _excerpt(source: str, kernels: list[str]) -> str:
    """The kernels and the helpers that they use, in the module's order."""
    body = ast.parse(source).body
    definitions = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    wanted, pending = set(), [f"_{name}" for name in kernels]
    while pending:
        name = pending.pop()
        if name in definitions and name not in wanted:
            wanted.add(name)
            pending += [n.id for n in ast.walk(definitions[name]) if isinstance(n, ast.Name)]
    lines = source.splitlines()
    return "\n\n\n".join(
        "\n".join(lines[node.lineno - 1 - len(node.decorator_list) : node.end_lineno])
        for name, node in definitions.items()
        if name in wanted
    )
