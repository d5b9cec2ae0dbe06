"""Adds entries to the cache, in the form that `runtime/native/cache.py` reads."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from genlib.runtime.native.cache import folder, sealed
from genlib.runtime.replacing import drafted


def write(name: str, contents: bytes) -> None:
    """Add an entry to the cache, if that is possible."""
    with contextlib.suppress(OSError):
        make_folder()
        replace(folder(), name, contents)


def make_folder() -> None:
    if folder().startswith("~"):
        raise OSError("this user has no home folder; set GENLIB_CACHE_DIR")
    os.makedirs(folder(), mode=0o700, exist_ok=True)


def replace(place: str, name: str, contents: bytes, mode: int = 0o600) -> None:
    """Write an entry atomically."""
    with drafted(Path(place, name), mode=mode) as file:
        os.chmod(file.name, mode)  # whatever the umask
        file.write(sealed(name, contents))
