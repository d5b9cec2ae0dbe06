"""Object code on disk. The cache is only ever an optimisation: any fault in it is a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat

_DIGEST_BYTES = 32


def folder() -> str:
    """`GENLIB_CACHE_DIR`, else `genlib` in the user's cache folder."""
    if chosen := os.environ.get("GENLIB_CACHE_DIR"):
        return os.path.expanduser(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return os.path.join(os.path.expanduser(base), "genlib")


def read(key: str) -> bytes | None:
    try:
        with open(_path(key), "rb") as file:
            if not _is_trusted(os.fstat(file.fileno())):
                return None
            digest, code = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    return code if digest == _digest(key, code) else None


def write(key: str, code: bytes) -> None:
    _replace(_path(key), _digest(key, code) + code)


def keep_source(name: str, text: bytes) -> str:
    """Leave a rendered source where people and tracebacks can read it, and return its path."""
    path = os.path.join(folder(), name)
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if file.read() == text:
            return path
    _replace(path, text)
    return path


def _replace(path: str, contents: bytes) -> None:
    import tempfile  # only a cold start needs it

    if folder().startswith("~"):  # this user has no home
        return
    with contextlib.suppress(OSError):
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(".draft", dir=folder())
        try:
            with open(descriptor, "wb") as file:
                file.write(contents)
            os.replace(draft, path)
        except BaseException:
            os.unlink(draft)
            raise


def _path(key: str) -> str:
    return os.path.join(folder(), f"{key}.kernel")


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _is_trusted(entry: os.stat_result) -> bool:
    """An entry is run as code, so nobody but this user or root may have written it."""
    if not hasattr(os, "geteuid"):
        return True
    return entry.st_uid in (0, os.geteuid()) and not entry.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
