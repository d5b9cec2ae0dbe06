"""`genlib cache`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from genlib.compiler.contents import files_by_kind, size_of
from genlib.runtime.native.cache import folder


@click.group()
def cache() -> None:
    """Inspect or empty the cache of compiled, built and fused kernels."""


@cache.command()
def info() -> None:
    """Print the cache's folder and what it holds."""
    kinds = files_by_kind()
    click.echo(folder() + ("" if kinds else ": empty"))
    for kind, paths in kinds.items():
        click.echo(f"  {kind:<38}{_amount(paths)}")


@cache.command()
def clear() -> None:
    """Delete genlib's files from the cache's folder, and no others."""
    paths = [path for paths in files_by_kind().values() for path in paths]
    amount = _amount(paths)
    for path in paths:
        path.unlink(missing_ok=True)
    click.echo(f"{folder()}: removed {amount}")


def _amount(paths: Sequence[Path]) -> str:
    megabytes = sum(map(size_of, paths)) / 1e6
    return f"{len(paths)} file{'s' * (len(paths) != 1)}, {megabytes:.1f} MB"
