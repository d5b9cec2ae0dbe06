"""What `genlib stats` and `genlib convert` share: the options of an input, and reporting."""

from __future__ import annotations

import contextlib
import math
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

import click

from genlib.cli.common import (
    Refusal,
    config_option,
    describe,
    find_project,
    import_project,
    progress,
)
from genlib.compiler.selection import find_format
from genlib.files.faults import DataError, printable
from genlib.files.inputs import InputOptions, inputs_in, listed
from genlib.files.listing import is_zarr
from genlib.files.reading import Advance, Input
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.format import Format
from genlib.spec.mistakes import SpecError

INPUT = click.Path(exists=True, allow_dash=True)
FAILURES = (ValueError, OverflowError, UnsupportedDTypeError, ImportError, MemoryError, OSError)


class WithShape(click.Command):
    """Lets a shape be written `--shape 3 4`, as well as `3,4` or `3x4`."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        joined: list[str] = []
        for arg in args:
            if joined[-2:-1] == ["--shape"] and arg.isdecimal() and not Path(arg).exists():
                joined[-1] += f",{arg}"
            else:
                joined.append(arg)
        return super().parse_args(context, joined)


def _shape(text: str) -> tuple[int, ...]:
    extents = re.split(r"[\s,xX]+", text.strip("()[], "))
    if not all(map(str.isdecimal, extents)):
        raise ValueError(f"{text!r} is not a list of lengths, such as 480,640")
    return tuple(map(int, extents))


def numbers(text: str) -> tuple[float, ...]:
    """An integer stays one, since a float could not hold every int64."""
    try:
        parts = re.split(r"[\s,]+", text.strip("()[], "))
        return tuple(int(x) if re.fullmatch(r"[+-]?\d{1,20}", x) else float(x) for x in parts)
    except ValueError:
        raise ValueError(f"{text!r} is not a list of numbers, such as 1,2") from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text!r} is not a finite number")
    return number


_OPTIONS = [
    click.option(
        "--key",
        "keys",
        multiple=True,
        metavar="K",
        help="An array's name or number, or an HDU's NAME,VERSION.",
    ),
    click.option(
        "--dtype", "--from", metavar="D", help="Read raw elements, such as '>f4' or int24."
    ),
    click.option("--offset", type=click.IntRange(0), metavar="N", help="Bytes to skip first."),
    click.option("--shape", type=_shape, metavar="A,B", help="Read only an array of this shape."),
    click.option("--scale", type=_finite, metavar="X", help="Multiply each element by this."),
    click.option("--zero", type=_finite, metavar="X", help="Then add this."),
    click.option(
        "--missing",
        type=numbers,
        multiple=True,
        metavar="X,Y",
        help="Stored values to read as NaN.",
    ),
    config_option,
]


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def settled(
    config: Path | None, dtype: str | None, missing: tuple[tuple[float, ...], ...], **rest: Any
) -> InputOptions:
    given = None if dtype is None else named_format(dtype, config)
    return InputOptions(given, missing=sum(missing, ()), **rest)


def named_format(name: str, config: Path | None) -> Format:
    """The project is looked at only for a format that is not built in."""
    try:
        return find_format(name)
    except SpecError:
        if (project := find_project(config)) is not None:
            import_project(project)
    return find_format(name)


def standard(stream: TextIO | None, role: str) -> TextIO:
    if stream is None:
        raise Refusal(f"standard {role} is closed")
    return stream


@contextlib.contextmanager
def inputs_of(
    name: str, options: InputOptions, passes: int = 1
) -> Iterator[tuple[list[Input | DataError], Advance]]:
    """A file's arrays, and what moves its progress bar."""
    if name == "-":
        standard(sys.stdin, "input")
    path = None if name == "-" else name
    is_folder = bool(path and os.path.isdir(path))
    if is_folder and (options.dtype or not is_zarr(name)):
        raise ValueError(f"{printable(name)} is a folder, which is read only as Zarr")
    with contextlib.nullcontext() if is_folder else click.open_file(name, "rb") as stream:
        found = (
            listed(name, options) if is_folder else inputs_in(path, cast(BinaryIO, stream), options)
        )
        sources = [each for each in found if isinstance(each, Input)]
        nbytes = passes * sum(source.stored.nbytes for source in sources)
        is_endless = any(source.is_endless for source in sources)
        unknown = iter(int, 1) if is_endless else None  # click wants a length, or items with none
        with progress(printable(path or "the input"), unknown, None if unknown else nbytes) as bar:
            yield found, bar.update


def explained(error: Exception, outcome: str = "") -> click.ClickException:
    """One of the `FAILURES`, with its exit status."""
    if isinstance(error, BrokenPipeError):
        raise error
    if isinstance(error, OSError):
        return click.ClickException(printable(f"{describe(error)}{outcome}"))
    cause = "there is not enough memory" if isinstance(error, MemoryError) else error
    is_usage = not isinstance(error, DataError | OverflowError | MemoryError)
    return (Refusal if is_usage else click.ClickException)(printable(f"{cause}{outcome}"))


@contextlib.contextmanager
def reporting(outcome: str = "") -> Iterator[None]:
    """Says in a line what went wrong, and what that left behind."""
    # These would end the process with its draft still there.
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except KeyboardInterrupt:
            click.echo(f"Interrupted{outcome}", err=True)
            raise SystemExit(130) from None
        except FAILURES as error:
            raise explained(error, outcome) from None
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                click.echo(f"Warning: {printable(message)}", err=True)
