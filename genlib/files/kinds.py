"""The kinds of file that genlib reads, and how each is recognised."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from genlib.files import other_kinds, pairs
from genlib.files.faults import DataError, printable
from genlib.runtime.guard import imported

HEAD_BYTES = 3600  # enough for every mark, and for SEG-Y's two headers
_SEGY_TEXT_BYTES, _SEGY_FORMAT_AT = 3200, 3224
_SEGY_FORMATS = range(1, 17)


class FileKind(NamedTuple):
    name: str
    module: str  # in `readers`, and if genlib writes the kind, in `writers`
    suffixes: tuple[str, ...]
    mark: bytes | None  # a pattern for the first bytes
    needs_mark: bool = True  # or else a suffix will do
    needs: str = ""  # libraries, as pip takes them


NPY = FileKind(".npy", "npy", (".npy",), rb"\x93NUMPY")
NPZ = FileKind(".npz", "npz", (".npz",), rb"PK\x03\x04.{26}[^\0]*\.npy")
FITS = FileKind(
    "FITS", "fits", (".fits", ".fit", ".fts"), rb"SIMPLE  =", needs="astropy imagecodecs"
)
WAV = FileKind("WAV", "wav", (".wav", ".wave", ".rf64"), rb"(RIF[FX]|RF64|BW64).{4}WAVE")
GGUF = FileKind("GGUF", "gguf", (".gguf",), rb"GGUF", needs='"gguf>=0.19,<0.20"')
NETCDF = FileKind("NetCDF", "netcdf", (".nc",), rb"CDF[\x01\x02\x05]")
HDF5 = FileKind(
    "HDF5",
    "hdf5",
    (".h5", ".hdf5", ".nc4"),
    rb"(|.{512}|.{1024}|.{2048})\x89HDF\r\n\x1a\n",  # after any user block
    needs="h5py imagecodecs",
)
TIFF = FileKind(
    "TIFF",
    "tiff",
    (".tif", ".tiff"),
    rb"II\*\0|MM\0\*|II\+\0\x08\0\0\0|MM\0\+\0\x08\0\0",
    needs="tifffile imagecodecs",
)
NIFTI = FileKind(
    "NIfTI", "nifti", (".nii", ".hdr"), rb"(.{344}n[+i]1|.{4}n[+i]2)\0", needs="nibabel"
)
SAFETENSORS = FileKind("safetensors", "safetensors", (".safetensors",), rb'.{4}\0{4}\{"', False)
SEGY = FileKind("SEG-Y", "segy", (".sgy", ".segy"), None, False)
ZARR = FileKind("Zarr", "zarr_folder", (".zarr",), None, needs='"zarr>=3" imagecodecs')
ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")  # files in its folder
KINDS = (NPY, NPZ, FITS, WAV, GGUF, NETCDF, HDF5, TIFF, NIFTI, SAFETENSORS, SEGY, ZARR)
WRITTEN = (NPY, FITS, NIFTI._replace(suffixes=(".nii",)), WAV, SEGY, TIFF, SAFETENSORS)
GZIP_SUFFIX = ".gz"
SEGY_ADVICE = "SEG-Y is read only under the suffix .sgy or .segy"


def identify(path: str | None, name: str, head: bytes) -> FileKind | None:
    """None for bare bytes. Raises for what cannot be read, or is not what its suffix says."""
    if kind := readable_kind(name, head):
        return kind
    if tool := other_kinds.compressor(head):
        raise DataError(
            f"{name} is compressed with {tool}, which genlib does not read; unpack it first"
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


def is_gzip(head: bytes) -> bool:
    return other_kinds.compressor(head) == "gzip"


def without_gzip_suffix(name: str) -> str:
    return name[: -len(GZIP_SUFFIX)] if name.lower().endswith(GZIP_SUFFIX) else name


def written_as(name: str) -> FileKind | None:
    return next((x for x in WRITTEN if has_suffix(without_gzip_suffix(name), x)), None)


def module_of(kind: FileKind, folder: str, name: str) -> Any:
    with needing(kind, name):
        return imported(f"genlib.files.{folder}.{kind.module}")


@contextlib.contextmanager
def needing(kind: FileKind, name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = (
            f"{name} is a {kind.name} file, which needs {error.name}: pip install {kind.needs}"
        )
        raise ImportError(message, name=error.name) from error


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
