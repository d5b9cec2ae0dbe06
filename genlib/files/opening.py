"""The public functions that read a file by its name."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from genlib.arrays.dtypes import dtype_of
from genlib.arrays.hints import Opened
from genlib.files.catalogue import read_catalogue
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
    """Map an array of a .npy, FITS, SEG-Y, WAV, NIfTI, safetensors or GGUF file, as a Buffer.

    If the header gives a scale, a zero point or a blank, the result is an expression that applies
    them, unless `raw` is true. `key` is a tensor's name, or an HDU's number, name or (name,
    version). It is needed if the file has several arrays. `mode` is as for `Buffer.mmap`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.array([[1, 2], [3, 4]], ">i2"))
    ...     with gl.open(f"{folder}/a.npy") as a:
    ...         gl.sum(a, axis=0)
    array([4, 6])
    """
    if mode not in ("r", "r+", "c"):
        raise ValueError(f"open: mode must be 'r', 'r+' or 'c', not {mode!r}")
    stored = read_catalogue(os.fsdecode(path)).find(key)
    buffer = stored.mapped(os.fsdecode(path), mode)
    return cast(Opened, buffer if raw else stored.values(buffer))


def contents(path: str | os.PathLike[str]) -> dict[Key, FileEntry]:
    """The `shape` and `dtype` of each array in a file, by the key that `open` takes.

    The key is None in a kind of file that holds only one. `dtype` is None for an array that cannot
    be mapped, such as a compressed image.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.zeros((2, 3), "u1"))
    ...     gl.contents(f"{folder}/a.npy")
    {None: FileEntry(shape=(2, 3), dtype=dtype('uint8'))}
    """
    arrays = read_catalogue(os.fsdecode(path)).arrays
    return {stored.key: FileEntry(stored.shape, _dtype(stored)) for stored in arrays}


def _dtype(stored: Stored) -> Any:
    if stored.scalings:
        return np.dtype(stored.scalings[-1].dtype)
    if stored.dtype is None:
        return None
    return dtype_of(stored.dtype) if stored.dtype.numpy is None else stored.dtype.numpy
