"""Adds entries to the cache, in the form that `runtime/native/cache.py` reads."""

from __future__ import annotations

import contextlib
import os
import tempfile

from genlib.runtime.native.cache import folder, sealed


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
    descriptor, draft = tempfile.mkstemp(".draft", "genlib-", place)
    try:
        with open(descriptor, "wb") as file:
            file.write(sealed(name, contents))
        os.chmod(draft, mode)
        os.replace(draft, os.path.join(place, name))
    except BaseException:
        os.unlink(draft)
        raise
