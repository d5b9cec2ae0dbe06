"""`genlib stats` and `genlib convert`."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import re
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import click
import numpy as np

from genlib.cli.common import (
    Refusal,
    config_option,
    describe,
    find_project,
    import_project,
    progress,
)
from genlib.compiler.selection import find_format
from genlib.files import reading, replacing, streaming
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.orders import Format
from genlib.runtime.planning.routes import OVERFLOW_MODES
from genlib.spec.mistakes import SpecError

_INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)
_offset_option = click.option(
    "--offset", type=click.IntRange(0), default=0, metavar="N", help="Bytes to skip at the start."
)


class _WithShape(click.Command):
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


@click.command(cls=_WithShape)
@click.argument("file", type=_INPUT)
@click.option("--dtype", metavar="D", help="The format of a raw file, such as '>f4' or int24.")
@_offset_option
@click.option("--shape", type=_shape, metavar="A,B", help="Read only an array of this shape.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@config_option
def stats(
    file: str,
    dtype: str | None,
    offset: int,
    shape: tuple[int, ...] | None,
    as_json: bool,
    config: Path | None,
) -> None:
    """Print the fields of gl.stats for a raw or .npy FILE, or for a pipe if FILE is -."""
    _open(sys.stdout, "output")
    with _reporting(""), _source(file, _format(dtype, config), offset, shape) as (source, chunks):
        fields = dataclasses.asdict(streaming.statistics(source.dtype, chunks))
    if as_json:
        click.echo("{" + ", ".join(f'"{name}": {_json(x)}' for name, x in fields.items()) + "}")
    else:
        click.echo("\n".join(f"{name:<10} {x!s}" for name, x in fields.items()))


@click.command()
@click.argument("src", type=_INPUT)
@click.argument("dst", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
@click.option("--from", "given", metavar="D", help="The format of SRC, unless it is a .npy file.")
@click.option("--to", metavar="D", required=True, help="The format of DST.")
@_offset_option
@click.option(
    "--overflow",
    type=click.Choice(OVERFLOW_MODES, case_sensitive=False),
    default="raise",
    show_default=True,
    help="What to do with a value that does not fit.",
)
@config_option
def convert(
    src: str, dst: str, given: str | None, to: str, offset: int, overflow: str, config: Path | None
) -> None:
    """Write the elements of SRC to DST in another format. Either may be -, for a pipe.

    DST is replaced only once all of it is written, and may be SRC.
    """
    if dst.endswith(("/", os.sep)):
        raise Refusal(f"{dst} names a folder, but DST is a file")
    dst = "-" if dst in ("/dev/stdout", "/dev/fd/1") else dst  # never the file behind it
    target, path = _format(to, config), Path(dst)
    assert target is not None
    is_atomic = dst != "-" and replacing.is_replaceable(path)
    if dst == "-" and _open(sys.stdout, "output").isatty():
        raise Refusal("DST is a terminal; redirect the output, or name a file")
    outcome = "unchanged" if path.exists() else "not written"
    with (
        _reporting(f"; {dst} is {outcome}" if is_atomic else "; the output is incomplete"),
        click.open_file(dst, "wb") if dst == "-" else replacing.replacing(path) as sink,
        _source(src, _format(given, config), offset, None) as (source, chunks),
    ):
        count = streaming.convert(source, chunks, target, overflow, sink, reading.is_npy_name(dst))
        # A command that fails upstream leaves no other sign.
        is_lost = source.is_pipe and not (count or source.is_npy)
        if is_lost and is_atomic and path.exists() and path.stat().st_size:
            raise reading.DataError(f"{source.name} held no elements")


def _open(stream: TextIO | None, role: str) -> TextIO:
    if stream is None:
        raise Refusal(f"standard {role} is closed")
    return stream


def _format(name: str | None, config: Path | None) -> Format | None:
    """The project is looked at only for a format that is not built in."""
    if name is None:
        return None
    try:
        return find_format(name)
    except SpecError:
        if (project := find_project(config)) is not None:
            import_project(project)
    return find_format(name)


@contextlib.contextmanager
def _source(
    name: str, dtype: Format | None, offset: int, shape: tuple[int, ...] | None
) -> Iterator[tuple[reading.Input, Iterable[np.ndarray]]]:
    if name == "-":
        _open(sys.stdin, "input")
    with click.open_file(name, "rb") as stream:
        shown = "the input" if name == "-" else name
        source = reading.open_source(shown, stream, dtype, offset, shape)  # type: ignore[arg-type]
        count = None if source.shape is None else -(-math.prod(source.shape) // source.chunk_length)
        with progress(shown, source.chunks(), count) as chunks:
            yield source, chunks


@contextlib.contextmanager
def _reporting(outcome: str) -> Iterator[None]:
    """Says in a line what went wrong, and what that left behind."""
    # These would end the process with its draft still there.
    fatal = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in fatal if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield
    except KeyboardInterrupt:
        click.echo(f"Interrupted{outcome}", err=True)
        raise SystemExit(130) from None
    except (reading.DataError, OverflowError) as error:
        raise click.ClickException(f"{error}{outcome}") from None
    except (UnsupportedDTypeError, ValueError) as error:
        raise Refusal(f"{error}{outcome}") from None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise click.ClickException(f"{describe(error)}{outcome}") from None
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        click.echo(f"Warning: {message}", err=True)


def _json(number: Any) -> str:
    """JSON has neither NaN nor infinity. Parsers read a number this large as the latter."""
    text = json.dumps(number.item())
    return text.replace("NaN", "null").replace("Infinity", "1e999")
