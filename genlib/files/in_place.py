"""Keeps a conversion from writing over a part of its source that the result would not hold."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from genlib.files import kinds, pairs
from genlib.files.reading import Input

File = str | int  # a name, or a descriptor


def overlap(source: File, output: File) -> bool:
    """Whether they are one file under any names, or the halves of one pair."""
    return bool(_identities(_with_other_half(source)) & _identities(_with_other_half(output)))


def check_replaced(sources: Sequence[Input], dst: str, kind: kinds.FileKind | None) -> None:
    """Raises if DST is a file of the source, unless the result holds all that was there."""
    source = sources[0]
    if source.path and os.path.isdir(source.path):
        if os.path.exists(dst) and Path(dst).resolve().is_relative_to(Path(source.path).resolve()):
            raise ValueError("DST is a file of SRC; name another file as DST")
        return
    if not (os.path.exists(dst) and overlap(source.path or source.stream.fileno(), dst)):
        return
    if loss := _loss(sources, dst, kind):
        raise ValueError(f"DST is a file of SRC, and would lose {loss}; name another file as DST")


def _loss(sources: Sequence[Input], dst: str, kind: kinds.FileKind | None) -> str:
    source = sources[0]
    if pairs.other_halves(dst) or (source.path and pairs.other_halves(source.path)):
        return "the match between a .hdr and its .img"
    if source.is_npy and kind is not kinds.NPY:
        return "its .npy header"
    if source.catalogue and kind and kind.name == source.catalogue.kind.name:
        has_more = len({x.stored.key for x in sources}) < len(source.catalogue.units)
        return (
            "its other arrays"
            if has_more
            else "its compression or some tags" * (kind is kinds.TIFF)
        )
    if source.known_as:
        return f"its header and any other arrays, since it is {source.known_as}"
    header_bytes = source.stored.offset if source.is_npy else 0
    unread = os.path.getsize(dst) - header_bytes - source.stored.nbytes
    return f"the {unread} bytes that are not converted" if unread else ""


def _with_other_half(file: File) -> list[File]:
    return [file, *pairs.other_halves(file)] if isinstance(file, str) else [file]


def _identities(files: Iterable[File]) -> set[tuple[int, int]]:
    """Of those that store data. A socket, or /dev/null, may well be both input and output."""
    found = set()
    for file in files:
        try:
            status = os.stat(file)
        except FileNotFoundError:
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISBLK(status.st_mode):
            found.add((status.st_dev, status.st_ino))
    return found
