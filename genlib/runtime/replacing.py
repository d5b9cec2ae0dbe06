"""Replaces a file whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

DRAFTS = f".genlib-{'[0-9a-f]' * 16}.draft"

# Elsewhere an open file can be neither deleted nor renamed, which serves as a lock.
if _IS_POSIX := os.name == "posix":
    import fcntl


def is_replaceable(path: Path) -> bool:
    """A pipe or a device is not: it is written as the data comes."""
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return True


@contextlib.contextmanager
def replacing(name: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft beside the file, which takes its place, and its mode and owner, if all goes well."""
    path = Path(os.fsdecode(name))
    if not is_replaceable(path):
        with path.open("wb") as stream:
            yield stream
        return
    real = path.resolve()  # a link keeps pointing to the new contents
    if real.exists() and not os.access(real, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    sweep(real.parent)
    with drafted(real, path) as stream:
        if real.exists() and _IS_POSIX:
            _take_over(stream.fileno(), real.stat())
        yield stream
        stream.flush()
        os.fsync(stream.fileno())  # some file systems report a full disk only here


@contextlib.contextmanager
def drafted(path: Path, shown: Path | None = None, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if all goes well. An error names `shown`."""
    draft = path.with_name(f".genlib-{secrets.token_hex(8)}.draft")
    try:
        with _locked(draft, mode) as stream:
            yield stream
            if not stream.closed:
                stream.flush()
            if not _IS_POSIX:
                stream.close()
            draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(shown or path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _locked(draft: Path, mode: int) -> BinaryIO:
    """A new file, which is locked for as long as this process lives."""
    while True:
        stream = open(draft, "xb", opener=functools.partial(os.open, mode=mode))  # noqa: SIM115
        with contextlib.suppress(OSError):  # on a file system with no locks, nothing is swept
            if _IS_POSIX:
                fcntl.flock(stream, fcntl.LOCK_EX)
        if draft.exists():
            return stream
        stream.close()  # another process swept it away before it was locked


def sweep(folder: Path) -> None:
    """Delete the drafts of processes that were killed."""
    for draft in folder.glob(DRAFTS):
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            if _IS_POSIX and draft.is_file():
                fcntl.flock(held.enter_context(draft.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def _take_over(descriptor: int, old: os.stat_result) -> None:
    for owners in ((-1, old.st_gid), (old.st_uid, -1)):
        with contextlib.suppress(OSError):  # only root may give a file away
            os.fchown(descriptor, *owners)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
