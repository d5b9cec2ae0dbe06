"""The error for a mistake in settings or templates."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np


class SpecError(Exception):
    """A mistake of the user's, with a message that is complete without a traceback."""

    line = 0  # within an expression, if it is known


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any SpecError raised inside."""
    try:
        yield
    except SpecError as error:
        outer = SpecError(f"{place}: {error}")
        outer.line = error.line
        raise outer from None


@contextmanager
def on_line(line: int) -> Iterator[None]:
    """Say where in an expression any SpecError arose, unless that is known more closely."""
    try:
        yield
    except SpecError as error:
        error.line = error.line or line
        raise


def unknown(what: str, name: str, choices: Iterable[str]) -> SpecError:
    """An error that suggests the choice that `name` is a likely misspelling of, or lists them."""
    options = sorted(choices)
    # One letter changes the meaning of a short name, and a real function is no misspelling.
    is_meant = len(name) < 4 or (what == "function" and (hasattr(np, name) or hasattr(math, name)))
    nearest = [x for x in options if x.lower() == name.lower()]
    if nearest := nearest or ([] if is_meant else difflib.get_close_matches(name, options, 1, 0.8)):
        return SpecError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return SpecError(f"unknown {what} {name!r}; expected one of: {', '.join(options)}")
