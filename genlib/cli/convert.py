"""`genlib convert`."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import Any, TextIO

import click

from genlib.arrays.casting import Overflow
from genlib.cli import file_options
from genlib.cli.common import Refusal
from genlib.files import converting, in_place, kinds
from genlib.files.faults import DataError, printable
from genlib.files.reading import Input
from genlib.runtime import replacing
from genlib.runtime.planning.routes import OVERFLOW_MODES


@click.command(cls=file_options.WithShape)
@click.argument("src", type=file_options.INPUT)
@click.argument("dst", type=click.Path(dir_okay=False, readable=False, allow_dash=True))
@click.option("--to", metavar="D", help="The format of DST. Default: that of SRC.")
@click.option("--rate", type=click.IntRange(1), metavar="N", help="The sample rate of a WAV DST.")
@file_options.input_options
@click.option(
    "--overflow",
    type=click.Choice(OVERFLOW_MODES, case_sensitive=False),
    default="raise",
    show_default=True,
    help="What to do with a value that does not fit.",
)
@click.option("--raw", is_flag=True, help="Write bare elements, whatever the suffix of DST.")
def convert(
    src: str,
    dst: str,
    to: str | None,
    rate: int | None,
    overflow: Overflow,
    raw: bool,
    **given: Any,
) -> None:
    """Write the elements of SRC to DST in another format or kind. Either may be -, for a pipe.

    SRC is read as by `genlib stats`. DST is written as by gl.save if its suffix names a kind, and
    is otherwise raw. It is replaced only once all of it is written. It may be SRC, if nothing is
    lost by that.
    """
    shown, kind = printable(dst), None if raw else kinds.written_as(dst)
    if dst.endswith(("/", os.sep)):
        raise Refusal(f"{shown} names a folder, but DST is a file")
    if kinds.promises_header(dst) and not (kind or raw):
        raise Refusal(
            f"the suffix of {shown} promises a header that convert does not write; choose another "
            "name, or give --raw to write bare elements"
        )
    if rate and kind is not kinds.WAV:
        raise Refusal("--rate is only for a WAV DST")
    if len(given["keys"]) > 1 and kind is not kinds.SAFETENSORS:
        raise Refusal("convert writes one array, so it takes one --key")
    dst = "-" if dst in ("/dev/stdout", "/dev/fd/1") else dst  # never the file behind it
    target, path = file_options.named_format(to, given["config"]) if to else None, Path(dst)
    options = file_options.settled(**given, is_for_one=kind is not kinds.SAFETENSORS)
    output = converting.Output(shown, kind, target, overflow, {"rate": rate} if rate else {})
    is_atomic = dst != "-" and replacing.is_replaceable(path)
    if dst == "-" and file_options.standard(sys.stdout, "output").isatty():
        raise Refusal("DST is a terminal; redirect the output, or name a file")
    outcome = f"{shown} is {'unchanged' if path.exists() else 'not written'}"
    if not is_atomic:
        read, written = _file(src, sys.stdin, "input"), _file(dst, sys.stdout, "output")
        if read is not None and written is not None and in_place.overlap(read, written):
            raise Refusal("the output goes straight into a file of SRC; name another file as DST")
    with (
        file_options.reporting(f"; {outcome if is_atomic else 'the output is incomplete'}"),
        click.open_file(dst, "wb") if dst == "-" else replacing.replacing(path) as sink,
        file_options.inputs_of(src, options) as (found, advance),
    ):
        for error in (x for x in found if isinstance(x, DataError)):
            raise error
        source, *_ = sources = [x for x in found if isinstance(x, Input)]
        if is_atomic:
            in_place.check_replaced(sources, dst, kind)
        count = converting.convert(sources, output, sink, advance)
        # A command that fails upstream leaves no other sign.
        is_lost = source.is_pipe and not (count or source.is_npy)
        if is_lost and is_atomic and path.exists() and path.stat().st_size:
            raise DataError(f"{source.name} held no elements")


def _file(name: str, stream: TextIO | None, role: str) -> in_place.File | None:
    """What a name stands for. None for a standard stream that a caller keeps in memory."""
    if name != "-":
        return name
    try:
        return file_options.standard(stream, role).fileno()
    except io.UnsupportedOperation:
        return None
