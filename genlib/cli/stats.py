"""`genlib stats`."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import click

from genlib.cli import file_options
from genlib.cli.common import Refusal
from genlib.cli.file_options import FAILURES, numbers
from genlib.files import reports
from genlib.files.faults import DataError
from genlib.files.inputs import InputOptions
from genlib.files.surveying import MAX_BINS, MAX_ROWS, Questions, survey
from genlib.runtime.errors import UnsupportedDTypeError

_BINS = 20
_ECHOED = 8  # lines or pieces at a time


def _axes(text: str) -> tuple[float, ...]:
    if not all(type(axis) is int and abs(axis) <= 64 for axis in numbers(text)):
        raise ValueError(f"{text!r} is not a list of axes, such as 0,2")
    return numbers(text)


def _fractions(text: str) -> tuple[float, ...]:
    if not all(0 <= q <= 1 for q in numbers(text)):
        raise ValueError(f"a quantile is from 0 to 1, so {text!r} will not do")
    return numbers(text)


def _range(text: str) -> tuple[float, ...]:
    ends = numbers(text)
    if len(ends) != 2 or not -math.inf < ends[0] < ends[1] < math.inf:
        raise ValueError(f"{text!r} is not two finite numbers in order, such as 0,255")
    return ends


@click.command(cls=file_options.WithShape)
@click.argument("files", nargs=-1, required=True, type=file_options.INPUT, metavar="FILE...")
@file_options.input_options
@click.option("--axis", type=_axes, multiple=True, metavar="A,B", help="Reduce only these axes.")
@click.option(
    "--quantiles",
    type=_fractions,
    multiple=True,
    metavar="P,Q",
    help="Add exact quantiles, such as 0.01,0.5,0.99.",
)
@click.option("--histogram", is_flag=True, help="Draw a histogram of each array.")
@click.option(
    "--bins", type=click.IntRange(1, MAX_BINS), metavar="N", help=f"Its bins. Default: {_BINS}."
)
@click.option(
    "--range", "ends", type=_range, metavar="X,Y", help="Its ends. Default: the finite extremes."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def stats(
    files: tuple[str, ...],
    axis: tuple[tuple[int, ...], ...],
    quantiles: tuple[tuple[float, ...], ...],
    histogram: bool,
    bins: int | None,
    ends: tuple[float, float] | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Print the fields of gl.stats for each array in each FILE, or in a pipe if FILE is -.

    A FILE is of any kind that gl.open reads; or, with --dtype, raw.
    """
    file_options.standard(sys.stdout, "output")
    if files.count("-") > 1:
        raise Refusal("standard input can be read only once")
    bins = bins or (_BINS if histogram or ends else 0)
    asked = Questions(sum(axis, ()) or None, tuple(dict.fromkeys(sum(quantiles, ()))), bins, ends)
    with file_options.reporting():
        outcomes = list(_outcomes(files, file_options.settled(**given), asked))
        if findings := [each for each in outcomes if isinstance(each, reports.Finding)]:
            is_single = len(outcomes) == 1
            lines = (f"{line}\n" for line in reports.as_text(findings, is_single))
            _echo(reports.as_json(findings, is_single) if as_json else lines)
    failures = [each for each in outcomes if isinstance(each, click.ClickException)]
    for failure in failures:
        failure.show()
    if failures:
        raise SystemExit(max(failure.exit_code for failure in failures))


def _outcomes(
    files: Iterable[str], options: InputOptions, asked: Questions
) -> Iterator[reports.Finding | click.ClickException]:
    """An array or a file that cannot be read does not stop the others."""
    room = MAX_ROWS
    for file in files:
        try:
            with file_options.inputs_of(file, options, asked.passes) as (found, advance):
                for source in found:
                    if isinstance(source, DataError):
                        yield file_options.explained(source)
                        continue
                    try:
                        result = survey(source, asked, advance, room)
                    except DataError as error:
                        yield file_options.explained(error)
                    except (ValueError, UnsupportedDTypeError) as error:
                        yield file_options.explained(ValueError(f"{source.name}: {error}"))
                    else:
                        room -= math.prod(result.shape)
                        stored = source.stored
                        if source.is_endless:
                            counts = result.fields["count"] + result.fields["nan_count"]
                            stored = replace(stored, shape=(int(counts),))
                        yield reports.Finding(file, stored, result)
        except FAILURES as error:
            yield file_options.explained(error)


def _echo(pieces: Iterator[str]) -> None:
    while batch := list(itertools.islice(pieces, _ECHOED)):
        click.echo("".join(batch), nl=False)
