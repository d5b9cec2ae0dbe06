"""Objects, libraries and rendered sources on disk. Any fault in the cache is only a miss.

An entry is its contents and then a line with a checksum of its name and contents. Loaders of
libraries ignore that line, and to Python it is a comment, so one form serves every kind.
"""

from __future__ import annotations

import os
import stat

from genlib.runtime.native.keys import digest

_SEAL_BYTES = 19


def folder() -> str:
    """`GENLIB_CACHE_DIR`, else `genlib` in the user's cache folder."""
    if chosen := os.environ.get("GENLIB_CACHE_DIR"):
        return os.path.expanduser(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return os.path.join(os.path.expanduser(base), "genlib")


def read(place: str, name: str) -> bytes | None:
    """The contents of an entry in the folder `place`, if it is whole and can be trusted."""
    try:
        with open(os.path.join(place, name), "rb") as file:
            if not _is_trusted(os.fstat(file.fileno())):
                return None
            entry = file.read()
    except OSError:
        return None
    contents = entry[:-_SEAL_BYTES]
    return contents if entry == sealed(name, contents) else None


def is_safe_folder(place: str) -> bool:
    """Whether no other user could swap a library between its check and its loading."""
    if not hasattr(os, "geteuid"):
        return True
    try:
        found = os.stat(place)
    except OSError:
        return False
    strangers = stat.S_IWOTH | (0 if found.st_gid in (0, os.getegid()) else stat.S_IWGRP)
    is_guarded = found.st_mode & stat.S_ISVTX or not found.st_mode & strangers
    return found.st_uid in (0, os.geteuid()) and bool(is_guarded)


def _is_trusted(entry: os.stat_result) -> bool:
    """An entry is run as code, so nobody but this user or root may have written it."""
    if not hasattr(os, "geteuid"):
        return True
    return entry.st_uid in (0, os.geteuid()) and not entry.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def sealed(name: str, contents: bytes) -> bytes:
    return contents + f"# {digest(name, contents, length=16)}\n".encode()
