"""The public functions that read a file by its name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from genlib.arrays.dtypes import dtype_of
from genlib.arrays.hints import Opened
from genlib.files.listing import read_catalogue
from genlib.files.stored import Key, Stored


@dataclass(frozen=True)
class FileEntry:
    """The shape and dtype of what `open` would return. `dtype` is None if it would refuse."""

    shape: tuple[int, ...]
    dtype: Any


def open(
    path: str | os.PathLike[str],
    key: Key = None,
    *,
    mode: Literal["r", "r+", "c"] = "r",
    raw: bool = False,
) -> Opened:
    """An array of a FITS, NetCDF, HDF5, Zarr, TIFF, NIfTI, SEG-Y, WAV, NumPy or model file.

    What lies plain in the file is mapped, as a Buffer. What lies in chunks is an expression that
    reads them as it is used. So is an array whose header gives a scale, a zero point or a blank,
    unless `raw` is true. `key` is needed if the file has several arrays; `gl.contents` lists
    them. `mode` is as for `Buffer.mmap`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.array([[1, 2], [3, 4]], ">i2"))
    ...     with gl.open(f"{folder}/a.npy") as a:
    ...         gl.sum(a, axis=0)
    array([4, 6])
    """
    if mode not in ("r", "r+", "c"):
        raise ValueError(f"open: mode must be 'r', 'r+' or 'c', not {mode!r}")
    catalogue = read_catalogue(os.fsdecode(path), [key])
    stored = catalogue.raw(unit := catalogue.find(key), mode)
    return cast(Opened, stored if raw else unit.values(stored))


def header(path: str | os.PathLike[str], key: Key = None) -> Mapping[str, Any]:
    """What a file says of an array: its cards, attributes, tags, metadata or fields.

    With no key, it is what the file says of itself, and of its array if it has only one.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gl.save(f"{folder}/a.wav", np.zeros(80, "i2"), header={"rate": 8000})
    ...     gl.header(f"{folder}/a.wav")["rate"]
    8000
    """
    catalogue = read_catalogue(os.fsdecode(path), [key], for_headers=True)
    return catalogue.header() if key is None else catalogue.header(catalogue.named(key), False)


def contents(path: str | os.PathLike[str]) -> dict[Key, FileEntry]:
    """The `shape` and `dtype` of each array in a file, by the key that `open` takes.

    The key is None in a kind of file that holds only one. `dtype` is None for an array that cannot
    be read, such as one of text.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.zeros((2, 3), "u1"))
    ...     gl.contents(f"{folder}/a.npy")
    {None: FileEntry(shape=(2, 3), dtype=dtype('uint8'))}
    """
    arrays = read_catalogue(os.fsdecode(path)).arrays
    return {stored.key: FileEntry(stored.shape, _dtype(stored)) for stored in arrays}


def _dtype(stored: Stored) -> Any:
    if stored.dtype is None:
        return None
    if stored.scalings:
        return np.dtype(stored.scalings[-1].dtype)
    if stored.load:
        return stored.dtype.value
    return dtype_of(stored.dtype) if stored.dtype.numpy is None else stored.dtype.numpy
