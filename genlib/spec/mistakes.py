"""The error for a mistake in settings or templates."""

import difflib
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np


class SpecError(Exception):
    """A mistake of the user's, with a message that is complete without a traceback."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of any SpecError raised inside."""
    try:
        yield
    except SpecError as error:
        raise SpecError(f"{place}: {error}") from None


def unknown(what: str, name: str, choices: Iterable[str]) -> SpecError:
    """An error that suggests the choice that `name` is a likely misspelling of, or lists them."""
    options = sorted(choices)
    # One letter changes the meaning of a short name, and a real function is no misspelling.
    is_meant = len(name) < 4 or (what == "function" and (hasattr(np, name) or hasattr(math, name)))
    nearest = [x for x in options if x.lower() == name.lower()]
    if nearest := nearest or ([] if is_meant else difflib.get_close_matches(name, options, 1, 0.8)):
        return SpecError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return SpecError(f"unknown {what} {name!r}; expected one of: {', '.join(options)}")
