"""Sorts the cache's files by kind. A file whose name genlib would not give is not genlib's."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from pathlib import Path

from genlib.runtime.native import cache, cpus, keys
from genlib.runtime.replacing import DRAFTS

_CODE = re.compile(r"([0-9a-f]{16})-[0-9a-f]{32}\.(?:[0-9a-f]{16}\.o|([\w-]+)\.so)")
_SOURCE = re.compile(r"fused_[0-9a-f]{32}\.py")


def files_by_kind() -> dict[str, list[Path]]:
    found = defaultdict(list)
    with contextlib.suppress(FileNotFoundError):
        for name in os.listdir(cache.folder()):
            if kind := _kind(name):
                found[kind].append(Path(cache.folder(), name))
    return dict(sorted(found.items()))


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # a draft that has just become an entry
        return 0


def _kind(name: str) -> str | None:
    if _SOURCE.fullmatch(name):
        return "Sources of expressions"
    if Path(name).match(DRAFTS):
        return "Unfinished writes"
    if not (code := _CODE.fullmatch(name)):
        return None
    toolchain, cpu = code.groups()
    if toolchain != keys.toolchain():
        return "From other versions or platforms"
    if cpu is None:
        return "Compiled on first use"
    is_used = cpu in cpus.usable() and cache.is_safe_folder(cache.folder())
    return f"Built for {cpu}" + ("" if is_used else ", not usable here")
