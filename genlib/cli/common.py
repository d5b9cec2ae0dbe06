"""What the commands share: finding the project, and reporting errors in a line."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from genlib.compiler.packages import load_package
from genlib.generator.render import render_project
from genlib.generator.sync import Status, compare
from genlib.runtime import registry
from genlib.spec.mistakes import SpecError
from genlib.spec.project import Project, find_settings, read_project

config_option = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The settings file. Default: the nearest genlib.toml or [tool.genlib].",
)


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except SpecError as error:
            raise Refusal(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly on this
        except OSError as error:
            raise Refusal(describe(error)) from None


def describe(error: OSError) -> str:
    where = f"{error.filename}: " if error.filename else ""
    return f"{where}{error.strerror or error}"


def progress(label: str, items: Iterable[Any] | None, length: int | None, **options: Any) -> Any:
    """A progress bar, if there is a terminal to show it on."""
    hidden = not (sys.stderr and sys.stderr.isatty())
    return click.progressbar(
        items, length, label, hidden, file=sys.stderr or io.StringIO(), **options
    )


def nearby(path: Path) -> Path:
    """A path as short as the current folder allows."""
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) else path


def find_project(config: Path | None) -> Project | None:
    path = config or find_settings(Path.cwd())
    return read_project(nearby(path)) if path else None


def import_project(project: Project) -> registry.Package:
    """The project's package. Exits with status 1 unless it is what the settings would generate."""
    changes = compare(render_project(project), project.output, project.package)
    if any(change.status in (Status.MISSING, Status.OUTDATED) for change in changes):
        raise click.ClickException(f"{project.output} is out of date; run: genlib generate")
    return load_package(project.package, str(project.output.resolve()))


def require_project(config: Path | None) -> Project:
    project = find_project(config)
    if project is None:
        raise SpecError(
            "found no genlib.toml, and no pyproject.toml with [tool.genlib], here or in a parent "
            "folder; pass --config, or start a project with `genlib init DIR`"
        )
    return project
