"""`genlib show`."""

from __future__ import annotations

from pathlib import Path

import click

from genlib.cli.common import config_option, find_project, import_project
from genlib.compiler import selection
from genlib.compiler.kernel_sets import UNDECLARED
from genlib.compiler.misses import compiled
from genlib.compiler.rehearsals import FORMS
from genlib.generator.excerpts import Definitions
from genlib.runtime import registry
from genlib.runtime.format import Format, named
from genlib.runtime.native.keys import GENLIB
from genlib.spec.mistakes import SpecError, unknown
from genlib.spec.project import Project


@click.command()
@click.argument("op")
@click.argument("dtype")
@click.option("--form", type=click.Choice(list(FORMS)), help="A reduction in this form.")
@click.option("--asm", is_flag=True, help="Print this CPU's machine code instead.")
@config_option
def show(op: str, dtype: str, form: str | None, asm: bool, config: Path | None) -> None:
    """Print the generated source of OP for DTYPE.

    OP is the project's or a built-in operation, a template, `decode` or `encode`.
    """
    project = find_project(config)
    packages = [*([import_project(project)] if project else []), registry.built_in()]
    given = selection.find_format(dtype)
    if form and not any(op in package.reductions for package in packages):
        raise SpecError(f"only a reduction has a {form} form, and {op} is none")
    if (
        project is not None
        and op in project.user_templates
        and not (asm and op in project.row_functions)
    ):
        click.echo(_template_source(project, op, given, asm), nl=False)
        return
    package = given.codec.package if op in ("decode", "encode") else _owner(packages, op)
    name = selection.serving(package, op, given)
    if name is None and op == "encode":
        raise SpecError(f"{given.name} declares no `encode`")
    if name is None:
        raise _lacking(op, given, selection.offered_formats(package, op))
    kernels = own = selection.own_kernels(package, op, named(name, given.order))
    if form and op in package.reductions:
        kernels = selection.own_kernels(package, op, named(name, given.order), form)
    if asm:
        for kernel in kernels:
            click.echo(compiled(kernel, "assembly"))
        return
    wanted: dict[tuple[str, str], list[str]] = {}
    for kernel in own:
        wanted.setdefault((kernel.module.name, kernel.module.path), []).append(
            f"_{kernel.listed.name}"
        )
    for recipe in (kernel.recipe for kernel in kernels if kernel.recipe):
        home = f"genlib.loops.{recipe.loops}", f"{GENLIB}/loops/{recipe.loops}.py"
        wanted.setdefault(home, []).append(recipe.factory)
    click.echo("\n\n\n".join(_excerpt(*home, names) for home, names in wanted.items()))


def _excerpt(module: str, path: str, names: list[str]) -> str:
    source = Path(path).read_text(encoding="utf-8-sig")
    return f"# {module.replace('.', '/')}.py\n\n{Definitions(source).excerpt(names)}"


def _template_source(project: Project, name: str, dtype: Format, asm: bool) -> str:
    offered = [each.name for each in project.user_templates[name].dtypes]
    if asm:
        raise SpecError(f"{name} is a template, so genlib has no machine code for it")
    if dtype.name not in offered:
        raise _lacking(name, dtype, offered)
    return (project.output / project.user_templates[name].path(dtype.name)).read_text(
        encoding="utf-8-sig"
    )


def _owner(packages: list[registry.Package], op: str) -> registry.Package:
    owners = {name: p for p in reversed(packages) for name in (*p.reductions, *p.elementwise)}
    owners = dict.fromkeys(UNDECLARED, registry.built_in()) | owners
    if op not in owners:
        raise unknown("operation", op, {*owners, "decode", "encode"})
    return owners[op]


def _lacking(op: str, dtype: Format, offered: list[str]) -> SpecError:
    return SpecError(f"{op} is not generated for {dtype.name}, only for {', '.join(offered)}")
