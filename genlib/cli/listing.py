"""`genlib list`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

import click

from genlib.cli.common import config_option, find_project
from genlib.spec.format_tables import GROUPS, FormatSpec, members
from genlib.spec.operation_tables import OperationSpec
from genlib.spec.project import built_in_project
from genlib.spec.settings_keys import schema_text


@click.command("list")
@config_option
def list_kernels(config: Path | None) -> None:
    """List the project's formats and operations, or outside a project the built-in ones."""
    project = find_project(config) or built_in_project()
    known = project.known_formats
    maps = {n: _summary(e.kernels, known) + _params(e) for n, e in project.elementwise.items()}
    sections = {
        "Formats, each in both byte orders": {
            name: f"{_storage(dtype)}. {dtype.doc}" for name, dtype in project.formats.items()
        },
        "Functions": {name: ", ".join(each.args) for name, each in project.functions.items()},
        "Reductions": {
            n: _summary(r.finishes, known) + _params(r) for n, r in project.reductions.items()
        },
        "Elementwise": {n: x for n, x in maps.items() if n not in project.stencils},
        "Stencils": {n: maps[n] for n in project.stencils},
        "Templates": {
            name: _summary([dtype.name for dtype in template.dtypes], known)
            for name, template in project.user_templates.items()
        },
    }
    click.echo(project.package)
    for title, rows in sections.items():
        if rows:
            click.echo(f"\n{title}")
        for name, text in rows.items():
            click.echo(textwrap.fill(f"  {name:<15} {text}", 100, subsequent_indent=" " * 18))


@click.command()
def schema() -> None:
    """Print the JSON Schema of genlib.toml, for an editor to complete and check it with."""
    click.echo(schema_text(), nl=False)


def _params(operation: OperationSpec) -> str:
    return "".join(f"; {name}={default}" for name, default in operation.params.items())


def _storage(dtype: FormatSpec) -> str:
    packing = dtype.packing
    if packing is None:
        return f"{dtype.itemsize}-byte {dtype.value}"
    if packing.is_stream:
        return f"{packing.fields[0].bits}-bit {dtype.value}"
    return f"{packing.count} {dtype.value} in {packing.size} bytes" + ", read-only" * (
        not dtype.encode
    )


def _summary(names: Iterable[str], known: Mapping[str, FormatSpec]) -> str:
    """The formats, by group where a whole group is there."""
    left, groups = list(names), []
    for group in sorted(GROUPS, key=lambda group: -len(GROUPS[group])):
        if (grouped := members(group, known)) and grouped <= set(left):
            groups.append(group)
            left = [name for name in left if name not in grouped]
    return ", ".join([*groups, *left])
