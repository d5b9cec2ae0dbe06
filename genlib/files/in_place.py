"""Keeps a conversion from writing over a part of its source that the result would not hold."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable

from genlib.files import pairs
from genlib.files.reading import Input

File = str | int  # a name, or a descriptor


def overlap(source: File, output: File) -> bool:
    """Whether they are one file under any names, or the halves of one pair."""
    return bool(_identities(_with_other_half(source)) & _identities(_with_other_half(output)))


def check_replaced(source: Input, dst: str, as_npy: bool) -> None:
    """Raises if DST is a file of the source, unless the result holds all that was there."""
    if not (os.path.exists(dst) and overlap(source.path or source.stream.fileno(), dst)):
        return
    if loss := _loss(source, dst, as_npy):
        raise ValueError(f"DST is a file of SRC, and would lose {loss}; name another file as DST")


def _loss(source: Input, dst: str, as_npy: bool) -> str:
    if pairs.other_halves(dst) or (source.path and pairs.other_halves(source.path)):
        return "the match between a .hdr and its .img"
    if source.is_npy and not as_npy:
        return "its .npy header"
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
