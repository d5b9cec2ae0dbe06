"""The kinds of file that genlib reads, and how each is recognised."""

from __future__ import annotations

import re
from typing import NamedTuple

from genlib.files.faults import DataError

HEAD_BYTES = 348  # enough for every mark


class FileKind(NamedTuple):
    name: str
    reader: str  # a module here, with `read(stream, size) -> list[Stored]`
    suffixes: tuple[str, ...]
    mark: bytes | None  # a pattern for the first bytes
    needs_mark: bool = True  # or else a suffix will do
    library: str = ""


NPY = FileKind(".npy", "npy_header", (".npy",), rb"\x93NUMPY")
KINDS = (
    NPY,
    FileKind("FITS", "fits_header", (".fits", ".fit", ".fts"), rb"SIMPLE  =", library="astropy"),
    FileKind("WAV", "wav_header", (".wav", ".wave", ".rf64"), rb"(RIF[FX]|RF64|BW64).{4}WAVE"),
    FileKind("GGUF", "gguf_header", (".gguf",), rb"GGUF", library="gguf"),
    FileKind(
        "NIfTI",
        "nifti_header",
        (".nii", ".hdr"),
        rb"(.{344}n[+i]1|.{4}n[+i]2)\0",
        library="nibabel",
    ),
    FileKind("safetensors", "safetensors_header", (".safetensors",), rb'.{4}\0{4}\{"', False),
    FileKind("SEG-Y", "segy_header", (".sgy", ".segy"), None, False),
)
_COMPRESSORS = {
    "gzip": rb"\x1f\x8b\x08",
    "compress": rb"\x1f\x9d[\x89-\x90]",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "zip": rb"PK\x03\x04",
}
_OTHER_HEADERS = (
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".npz", ".fz", ".h5", ".hdf5", ".nc", ".mat"),
    *(".tif", ".tiff", ".png", ".flac", ".aif", ".aiff", ".pt", ".parquet"),
)


def apparent_kind(name: str, head: bytes) -> FileKind | None:
    """A mark outweighs a suffix."""
    marked = (kind for kind in KINDS if kind.mark and re.match(kind.mark, head, re.DOTALL))
    named = (kind for kind in KINDS if not kind.needs_mark and has_suffix(name, kind))
    return next(marked, None) or (None if compressor(head) else next(named, None))


def compressor(head: bytes) -> str | None:
    return next((name for name, mark in _COMPRESSORS.items() if re.match(mark, head)), None)


def identify(name: str, head: bytes) -> FileKind | None:
    """None for bare bytes. Raises if the file is compressed, or not what its suffix says."""
    if kind := apparent_kind(name, head):
        return kind
    if tool := compressor(head):
        raise DataError(
            f"{name} is compressed with {tool}, so it cannot be mapped; unpack it first"
        )
    for kind in KINDS:
        if has_suffix(name, kind):
            raise DataError(f"{name} does not start with a {kind.name} header")
    return None


def has_suffix(name: str, kind: FileKind) -> bool:
    return name.lower().endswith(kind.suffixes)


def promises_header(name: str) -> bool:
    return name.lower().endswith(_OTHER_HEADERS) or any(has_suffix(name, kind) for kind in KINDS)
