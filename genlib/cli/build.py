"""`genlib build`."""

from __future__ import annotations

from pathlib import Path

import click

from genlib.cli.common import Refusal, config_option, find_project, import_project, progress
from genlib.compiler import libraries, selection
from genlib.runtime import registry
from genlib.runtime.native import cpus


@click.command()
@click.option("--ops", multiple=True, metavar="A,B", help="Operations, or decode, encode, assign.")
@click.option("--dtypes", multiple=True, metavar="X,Y", help="Formats, each in both byte orders.")
@click.option(
    "--forms", multiple=True, metavar="F,G", help="Also masked, grouped, rolling, cumulative."
)
@click.option("--all", "everything", is_flag=True, help="Go beyond the common set.")
@click.option("--package", help="A generated package. Default: the project's, and the built-in.")
@click.option(
    "--cpu",
    type=click.Choice(libraries.offered_cpus(), case_sensitive=False),
    help="The oldest kind of CPU to run on. Default: this one's.",
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder that every user may read, to name in GENLIB_CACHE_DIR. Default: the cache.",
)
@config_option
def build(
    ops: tuple[str, ...],
    dtypes: tuple[str, ...],
    forms: tuple[str, ...],
    everything: bool,
    package: str | None,
    cpu: str | None,
    output: Path | None,
    config: Path | None,
) -> None:
    """Compile kernels to native libraries, which later processes load without Numba.

    With no selection, it builds the common reductions and copies for the common NumPy types,
    and everything in the project's own package.
    """
    packages = _packages(package, config)
    kernels = selection.select(packages, _names(ops), _names(dtypes), everything, _names(forms))
    try:
        destination = libraries.open_destination(output, cpu or (cpus.usable() or ["generic"])[0])
        missing = [kernel for kernel in kernels if not destination.has(kernel)]
        if missing:
            linker = libraries.find_linker()
            with progress("Building", None, len(missing), show_pos=True) as bar:
                for done in libraries.build(missing, packages, linker, destination):
                    bar.update(done)
    except libraries.BuildError as error:
        raise Refusal(str(error)) from None
    libraries.compile_bytecode({*packages, registry.built_in()})
    click.echo(
        f"{destination.folder}: {len(missing)} kernels built for {destination.cpu}, "
        f"{len(kernels) - len(missing)} already there"
    )


def _names(lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for each in lists for name in each.split(",") if name.strip()]


def _packages(name: str | None, config: Path | None) -> list[registry.Package]:
    project = find_project(config)
    if project is not None and name in (None, project.package):
        own = import_project(project)
        return list(dict.fromkeys([own] if name else [own, registry.built_in()]))
    if name is None:
        return [registry.built_in()]
    try:
        return [registry.imported(name)]
    except (ImportError, TypeError, ValueError) as error:
        raise Refusal(f"cannot import {name}: {error}") from None
    except KeyError:
        raise Refusal(f"{name} is not a package that genlib generated") from None
