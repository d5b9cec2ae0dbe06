"""`genlib generate`."""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from genlib.cli.common import config_option, describe, require_project
from genlib.generator.render import render_project
from genlib.generator.sync import Change, Status, apply, compare
from genlib.runtime.guard import imported


@click.command()
@click.option("--check", is_flag=True, help="Write nothing; fail if any file is out of date.")
@click.option("--diff", is_flag=True, help="As --check, and show what would change.")
@click.option("--force", is_flag=True, help="Overwrite generated files that were edited by hand.")
@config_option
def generate(check: bool, diff: bool, force: bool, config: Path | None) -> None:
    """Render the project's kernels into its package."""
    project = require_project(config)
    files = render_project(project)
    if project.reductions and not project.is_built_in:
        imported("genlib.verification.commuting").check_merges(project)
    changes = compare(files, project.output, project.package)
    command = "genlib generate" + (f" --config {shlex.quote(str(config))}" if config else "")
    edited = [change for change in changes if change.status is Status.EDITED]
    if changes and (check or diff):
        _report(changes, command, diff)
    if not force and any(change.new is not None for change in edited):
        click.echo("Nothing was written, because these files hold changes made by hand:")
        _report(edited, command, diff=False)
    if not (check or diff):
        try:
            apply(changes, project.output)
        except OSError as error:
            raise click.ClickException(describe(error)) from None
    written = sum(change.new is not None for change in changes)
    removed = sum(change.status is Status.ORPHANED for change in changes)
    counts = f"{written} written, {removed} removed" if changes else "all up to date"
    click.echo(f"{project.output}: {len(files)} files, {counts}")
    if strays := [change for change in edited if change.new is None]:
        _report(strays, command, diff=False)


def _report(changes: list[Change], command: str, diff: bool) -> None:
    """List the changes and what mends them, then exit with status 1."""
    for change in changes:
        click.echo(f"{change.status:>9}: {change.path}")
        if diff:
            click.echo(change.diff(change.path.as_posix()), nl=False)
    edited = [change for change in changes if change.status is Status.EDITED]
    strays = [change for change in edited if change.new is None]
    for stray in strays:
        click.echo(f"{stray.path} is no longer generated: delete it, or its three header lines.")
    if len(edited) > len(strays):
        click.echo(f"Move the edits into the settings or a template, then run: {command} --force")
    elif len(changes) > len(strays):
        click.echo(f"To update, run: {command}")
    raise SystemExit(1)
