"""`genlib verify`."""

from __future__ import annotations

from pathlib import Path

import click

from genlib.cli.common import config_option, import_project, progress, require_project


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@config_option
def verify(names: tuple[str, ...], config: Path | None) -> None:
    """Run the project's kernels against their references, or only those NAMEd."""
    from genlib.verification.checks import checks_of, run_check

    project = require_project(config)
    import_project(project)
    checks, failures, unchecked = checks_of(project, names), [], []
    options = {"show_pos": True, "item_show_func": lambda check: check and check.title}
    with progress("Verifying", checks, len(checks), **options) as bar:
        for check in bar:
            if failure := run_check(check):
                failures.append(f"FAILED {check.title}: {failure}")
            elif not check.is_thorough:
                unchecked.append(f"IMPORTED {check.title}: it has no `check` or `reference` to run")
    for line in (*unchecked, *failures):
        click.echo(line)
    counts = f"{len(checks) - len(failures) - len(unchecked)} passed, {len(failures)} failed"
    click.echo(counts + f", {len(unchecked)} only imported" * bool(unchecked))
    if failures:
        raise SystemExit(1)
