"""The kinds of file that genlib reads, and how each is recognised."""

from __future__ import annotations

import re
from typing import NamedTuple

from genlib.files import other_kinds, pairs
from genlib.files.faults import DataError, printable

HEAD_BYTES = 3600  # enough for every mark, and for SEG-Y's two headers
_SEGY_TEXT_BYTES, _SEGY_FORMAT_AT = 3200, 3224
_SEGY_FORMATS = range(1, 17)


class FileKind(NamedTuple):
    name: str
    reader: str  # a module here, with `read(stream, size) -> list[Stored]`
    suffixes: tuple[str, ...]
    mark: bytes | None  # a pattern for the first bytes
    needs_mark: bool = True  # or else a suffix will do
    library: str = ""


NPY = FileKind(".npy", "npy_header", (".npy",), rb"\x93NUMPY")
NIFTI = FileKind(
    "NIfTI", "nifti_header", (".nii", ".hdr"), rb"(.{344}n[+i]1|.{4}n[+i]2)\0", library="nibabel"
)
SEGY = FileKind("SEG-Y", "segy_header", (".sgy", ".segy"), None, False)
KINDS = (
    NPY,
    FileKind("FITS", "fits_header", (".fits", ".fit", ".fts"), rb"SIMPLE  =", library="astropy"),
    FileKind("WAV", "wav_header", (".wav", ".wave", ".rf64"), rb"(RIF[FX]|RF64|BW64).{4}WAVE"),
    FileKind("GGUF", "gguf_header", (".gguf",), rb"GGUF", library="gguf"),
    NIFTI,
    FileKind("safetensors", "safetensors_header", (".safetensors",), rb'.{4}\0{4}\{"', False),
    SEGY,
)
SEGY_ADVICE = "SEG-Y is read only under the suffix .sgy or .segy"


def identify(path: str | None, name: str, head: bytes) -> FileKind | None:
    """None for bare bytes. Raises for what cannot be read, or is not what its suffix says."""
    if kind := readable_kind(name, head):
        return kind
    if tool := other_kinds.compressor(head):
        raise DataError(
            f"{name} is compressed with {tool}, so it cannot be mapped; unpack it first"
        )
    if other := other_kinds.unread_kind(head):
        raise DataError(f"{name} is {other}, a kind of file that genlib does not read")
    if _resembles_segy(head):
        raise DataError(f"{name} looks like SEG-Y, but {SEGY_ADVICE}; rename it, or link to it")
    if header := _nifti_header_beside(path):
        raise DataError(f"{name} is only the voxels of a NIfTI pair; give its header, {header}")
    for kind in KINDS:
        if has_suffix(name, kind):
            raise DataError(f"{name} does not start with a {kind.name} header")
    return None


def known_as(path: str | None, name: str, head: bytes) -> str:
    """What a file with a header is, whether or not genlib reads it. Empty for bare bytes."""
    if kind := readable_kind(name, head):
        return kind.name
    if tool := other_kinds.compressor(head):
        return f"compressed with {tool}"
    if other := other_kinds.unread_kind(head):
        return other
    if _resembles_segy(head):
        return SEGY.name
    if header := _nifti_header_beside(path):
        return f"the voxels of {header}"
    return ""


def readable_kind(name: str, head: bytes) -> FileKind | None:
    """Any mark outweighs a suffix."""
    if marked := next((kind for kind in KINDS if _has_mark(head, kind)), None):
        return marked
    if other_kinds.compressor(head) or other_kinds.unread_kind(head):
        return None
    return next((kind for kind in KINDS if not kind.needs_mark and has_suffix(name, kind)), None)


def has_suffix(name: str, kind: FileKind) -> bool:
    return name.lower().endswith(kind.suffixes)


def promises_header(name: str) -> bool:
    is_other = name.lower().endswith(other_kinds.SUFFIXES)
    return is_other or any(has_suffix(name, kind) for kind in KINDS)


def _has_mark(head: bytes, kind: FileKind) -> bool:
    return bool(kind.mark and re.match(kind.mark, head, re.DOTALL))


def _resembles_segy(head: bytes) -> bool:
    """A page of words in ASCII or EBCDIC, and then a sample format in either byte order."""
    code = head[_SEGY_FORMAT_AT : _SEGY_FORMAT_AT + 2]
    if len(head) < HEAD_BYTES or min(code) != 0 or max(code) not in _SEGY_FORMATS:
        return False
    page = head[:_SEGY_TEXT_BYTES].replace(b"\0", b"")
    for encoding in ("latin-1", "cp037"):
        text = page.decode(encoding)
        legible = sum(" " <= letter <= "~" for letter in text)
        if legible > 0.9 * len(text) and text.count(" ") > 0.1 * len(text):
            return True
    return False


def _nifti_header_beside(path: str | None) -> str | None:
    for half in pairs.other_halves(path) if path else ():
        if has_suffix(half, NIFTI):
            with open(half, "rb") as stream:
                if _has_mark(stream.read(HEAD_BYTES), NIFTI):
                    return printable(half)
    return None
