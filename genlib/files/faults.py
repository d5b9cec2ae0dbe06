"""How a bad file is reported, and how text from a file is made safe to print."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator
from typing import BinaryIO

_MAX_QUOTED = 200


class DataError(ValueError):
    """The data is not what it was said to be."""


class HeaderFault(Exception):
    """A reader's account of what is wrong, which `blaming` puts after the file's name."""


def printable(text: str) -> str:
    """A control character could otherwise drive the terminal, or forge a line of output."""
    return "".join(x if x.isprintable() else x.encode("unicode_escape").decode() for x in text)


def quoted(thing: object) -> str:
    """Something from a header, which may be of any length."""
    text = str(thing)
    return printable(text[:_MAX_QUOTED]) + "..." * (len(text) > _MAX_QUOTED)


@contextlib.contextmanager
def blaming(name: str, kind: str, part: str = "header") -> Iterator[None]:
    try:
        yield
    except HeaderFault as fault:
        raise DataError(f"{name} {fault}") from None
    except (DataError, ImportError):
        raise
    except Exception as error:  # the libraries let through whatever their parsing raises
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise DataError(f"{name} has a damaged {kind} {part}: {quoted(error)}") from error


def read_exactly(stream: BinaryIO, count: int) -> bytes:
    if len(data := stream.read(count)) < count:
        raise HeaderFault("is truncated: it ends inside a header")
    return data
