"""Replaces a file whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def is_replaceable(path: Path) -> bool:
    """A pipe or a device is not: it is written as the data comes."""
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return True


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft beside the file, which takes its place, and its mode, only if all goes well."""
    if not is_replaceable(path):
        with path.open("wb") as stream:
            yield stream
        return
    real = path.resolve()  # a link keeps pointing to the new contents
    if real.exists() and not os.access(real, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    draft = real.with_name(f".genlib-{secrets.token_hex(8)}.draft")
    try:
        with draft.open("xb") as stream:
            if real.exists():
                shutil.copymode(real, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())  # some file systems report a full disk only here
        draft.replace(real)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
