"""The `genlib` command."""

import click

from genlib.cli.build import build
from genlib.cli.caching import cache
from genlib.cli.common import Commands
from genlib.cli.convert import convert
from genlib.cli.generate import generate
from genlib.cli.init import init
from genlib.cli.listing import list_kernels, schema
from genlib.cli.show import show
from genlib.cli.stats import stats
from genlib.cli.verify import verify


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="genlib-kernels")
def main() -> None:
    """Generate typed, vectorised numeric kernels, and run them on files.

    Exit status: 0 fine, 1 a check or a conversion failed, 2 bad usage, settings or template.
    """


for command in (generate, init, list_kernels, schema, show, verify, build, cache, stats, convert):
    main.add_command(command)
