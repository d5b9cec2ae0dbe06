"""The error for a mistake in settings or templates."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
    """An error that suggests the nearest choice, or else lists them."""
    options = sorted(choices)
    if nearest := difflib.get_close_matches(name, options, n=1):
        return SpecError(f"unknown {what} {name!r}; did you mean {nearest[0]!r}?")
    return SpecError(f"unknown {what} {name!r}; expected one of: {', '.join(options)}")
