"""The public function that writes a file with a header."""

from __future__ import annotations

import contextlib
import gzip
import os
from collections.abc import Mapping
from typing import IO, Any

from genlib.arrays.casting import Overflow
from genlib.arrays.dtypes import resolve
from genlib.arrays.places import place_of, refusal
from genlib.arrays.unwrapping import unmasked
from genlib.files import kinds
from genlib.files.catalogue import Catalogue
from genlib.files.faults import printable
from genlib.files.kinds import FileKind
from genlib.files.listing import read_catalogue
from genlib.files.writers.parts import Like, Order, write_parts
from genlib.fusion.expression import lazy
from genlib.runtime.guard import imported
from genlib.runtime.planning.routes import OVERFLOW_MODES
from genlib.runtime.replacing import replacing

_GZIP_LEVEL = 1  # on measured data, the higher ones take several times as long and gain little


def save(
    path: str | os.PathLike[str],
    a: Any,
    *,
    dtype: Any = None,
    like: str | os.PathLike[str] | None = None,
    header: Mapping[str, Any] | None = None,
    overflow: Overflow = "raise",
) -> None:
    """Write a .npy, FITS, NIfTI, WAV, SEG-Y, TIFF or safetensors file, perhaps gzipped.

    The suffix says which. An expression is streamed. For safetensors, `a` is a dict. Floats are
    rounded to nearest for an integer `dtype`. `like` is a file whose header is carried over, and
    `header` adds to that. The file appears whole or not at all, and may be one that `a` reads.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gl.save(f"{folder}/a.npy", gl.lazy(np.array([1, 2])) * 0.8, dtype="u1")
    ...     np.load(f"{folder}/a.npy")
    array([1, 2], dtype=uint8)
    """
    name = printable(path := os.fsdecode(path))
    if (kind := kinds.written_as(path)) is None:
        suffixes = ", ".join(x.suffixes[0] for x in kinds.WRITTEN)
        raise ValueError(f"save: {name} must end in one of {suffixes}, and then perhaps in .gz")
    if overflow not in OVERFLOW_MODES:
        raise ValueError(f"save: overflow must be one of {OVERFLOW_MODES}, not {overflow!r}")
    if isinstance(a, Mapping) != (kind is kinds.SAFETENSORS):
        raise TypeError(
            "save takes a dict of arrays for safetensors, and one array for any other kind"
        )
    model = None if like is None else Like(read_catalogue(os.fsdecode(like), for_headers=True))
    if model and model.catalogue.kind.name != kind.name:
        raise ValueError(f"save: {name} is {kind.name}, but `like` is {model.catalogue.kind.name}")
    given = a if isinstance(a, Mapping) else {None: a}
    if model and os.path.exists(path) and os.path.samefile(path, like or ""):
        _check_nothing_is_lost(model.catalogue, given)
    with _on_the_host([unmasked(x, "save").values for x in given.values()]) as arrays:
        values = dict(zip(given, map(lazy, arrays), strict=True))
        to = None if dtype is None else resolve(dtype, "save")
        with replacing(path) as sink:
            write(sink, kind, Order(name, values, to, model, header or {}), overflow)


def write(sink: IO[bytes], kind: FileKind, order: Order, overflow: Overflow) -> None:
    parts = kinds.module_of(kind, "writers", order.name).parts(order)
    if order.name == kinds.without_gzip_suffix(order.name):
        write_parts(parts, sink, overflow)
        return
    with gzip.GzipFile("", "wb", _GZIP_LEVEL, sink, mtime=0) as packed:
        write_parts(parts, packed, overflow)  # type: ignore[arg-type]


def _check_nothing_is_lost(old: Catalogue, given: Mapping[Any, Any]) -> None:
    """To save a file like itself is to update it."""
    kept = old.defaults if None in given and len(old.defaults) == 1 else []
    for lost in (x for x in old.arrays if x not in kept and x.key not in given):
        raise ValueError(f"save: {old.subject(lost)} would be lost; save under another name")


def _on_the_host(arrays: list[Any]) -> contextlib.AbstractContextManager[list[Any]]:
    if "cuda" in (places := [*map(place_of, arrays)]):
        raise refusal("save", "cuda")
    if "dask" in places:
        return imported("genlib.executors.dask.spooling").spooled(arrays)  # type: ignore[no-any-return]
    return contextlib.nullcontext(arrays)
