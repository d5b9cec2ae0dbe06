"""`genlib init`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from genlib.generator.starter import create_project


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start an installable project in DIR, with an example of each kind of declaration."""
    for path in create_project(folder):
        click.echo(f"created {path}")
    click.echo(f"\nNext: cd {shlex.quote(str(folder))} && genlib generate && genlib verify")
