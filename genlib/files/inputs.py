"""Works out what a command's input holds: from its header, or else from the options."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.files import kinds
from genlib.files.catalogue import Catalogue
from genlib.files.faults import DataError, blaming, printable
from genlib.files.listing import check_shape, read_catalogue
from genlib.files.readers import npy
from genlib.files.reading import Input, discard, whole_elements
from genlib.files.stored import Key, Scaling, Stored, block_length, span, splits_a_block
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape


@dataclass(frozen=True)
class InputOptions:
    dtype: Format | None = None
    offset: int | None = None
    shape: Shape | None = None
    keys: tuple[str, ...] = ()
    scale: float | None = None
    zero: float | None = None
    missing: tuple[float, ...] = ()
    is_for_one: bool = False  # whether a key is needed, if there are several arrays


def inputs_in(path: str | None, stream: BinaryIO, options: InputOptions) -> list[Input | DataError]:
    """Each array that the keys choose, or why it cannot be read. Standard input has no path."""
    name = "the input" if path is None else printable(path)
    left = _bytes_left(stream)
    path = None if left is None else path
    if options.offset and options.dtype is None:
        raise _needs_format(name)
    # A file's first bytes, or as many as a pipe has ready.
    ready = stream.peek(kinds.HEAD_BYTES)  # type: ignore[attr-defined]
    is_raw = options.dtype is not None and options.offset is not None
    head = b"" if is_raw else stream.read(len(npy.MAGIC))
    if head == npy.MAGIC:  # so `--dtype` can name a type that the header cannot
        source = _npy(name, stream, options)
    elif options.dtype is not None:
        if not is_raw:
            head = _longer_head(stream, head, options.dtype, options.shape)
            _check_headless(path, name, max(head, ready, key=len))
        known_as = kinds.known_as(path, name, ready)
        source = replace(_raw(name, stream, head, options, options.dtype), known_as=known_as)
    else:
        head += stream.read(kinds.HEAD_BYTES - len(head))
        if path and kinds.is_gzip(head):
            return listed(path, options)
        if kinds.is_gzip(head):
            raise ValueError(f"{name} is compressed with gzip; pipe it through gunzip")
        if (kind := kinds.identify(path, name, head)) is None:
            raise _needs_format(name)
        if path is None:
            raise ValueError(f"{name} is {kind.name}, which is read only from a file, by its name")
        return listed(path, options)
    if options.keys:
        raise ValueError(f"{name} is read as one array, so it takes no key")
    return [_scaled(_measured(source, path, left), options)]


def listed(path: str, options: InputOptions) -> list[Input | DataError]:
    catalogue = read_catalogue(path, options.keys)
    units = [catalogue.find(_key(catalogue, text)) for text in options.keys]
    if not units:
        units = (
            [catalogue.find(None)]
            if options.is_for_one or not catalogue.arrays
            else catalogue.arrays
        )
    if not options.keys:  # coordinates of text, say, are no fault
        units = [x for x in units if not (x.refusal and x.is_secondary)] or units
    found: list[Input | DataError] = []
    for unit in units:
        subject = catalogue.subject(unit)
        if unit.refusal:
            found.append(DataError(f"{subject} {unit.refusal}"))
            continue
        _check_agrees(subject, unit.shape, options.shape)
        source = Input(subject, None, unit, path, known_as=catalogue.kind.name, catalogue=catalogue)
        found.append(_scaled(source, options))
    return found


def _key(catalogue: Catalogue, text: str) -> Key:
    """A tensor's name may look like anything else."""
    if any(unit.key == text for unit in catalogue.units):
        return text
    name, comma, number = text.strip("() ").rpartition(",")
    if not number.strip().removeprefix("-").isdecimal():
        return text
    return (name.strip("'\" "), int(number)) if comma else int(number)


def _npy(name: str, stream: BinaryIO, options: InputOptions) -> Input:
    with blaming(name, kinds.NPY.name):
        header = npy.after_magic(stream)
    dtype, mark = options.dtype, header.spelling[:1]
    # NumPy saves a type that it lacks, such as bfloat16, as anonymous bytes in some byte order.
    is_anonymous = header.spelling[1:2] == "V" and dtype is not None and dtype.block is None
    if dtype is not None and is_anonymous and header.dtype == np.dtype(f"V{dtype.itemsize}"):
        found = dtype if mark == "|" else resolve(mark + dtype.name)
        dtype = found if dtype.isnative else dtype
    else:
        found = header.format(f"reading {name}")
    if dtype not in (None, found):
        raise ValueError(
            f"{name} holds {found}, not {dtype}; to read its data as raw elements, give "
            f"--offset {header.nbytes}"
        )
    _check_agrees(name, header.shape, options.shape)
    stored = Stored(found, header.shape, header.nbytes, fortran_order=header.fortran_order)
    return Input(name, stream, stored, is_npy=True)


def _raw(name: str, stream: BinaryIO, head: bytes, options: InputOptions, dtype: Format) -> Input:
    shape, offset = options.shape, options.offset or 0
    if shape is not None and splits_a_block(dtype, shape):
        raise ValueError(
            f"a row of {dtype.name} is whole blocks of {block_length(dtype)} elements, so the "
            f"shape cannot end in {shape[-1]}"
        )
    if (left := _bytes_left(stream)) is None:
        skipped = discard(stream, offset)
    else:
        stream.seek(skipped := min(left, offset), os.SEEK_CUR)
    if skipped < offset:
        raise DataError(f"{name} ends after {skipped} bytes, before the offset {offset}")
    stored = Stored(dtype, (0,) if shape is None else shape, offset)
    return Input(name, stream, stored, is_endless=shape is None, taken=head)


def _longer_head(stream: BinaryIO, head: bytes, dtype: Format, shape: Shape | None) -> bytes:
    """Enough for any mark, but a pipe may stay open with no more in it than the shape needs."""
    wanted = kinds.HEAD_BYTES
    if shape is not None and not stream.seekable():
        wanted = min(wanted, span(dtype, shape))
    return head + stream.read(max(wanted - len(head), 0))


def _check_headless(path: str | None, name: str, head: bytes) -> None:
    if known_as := kinds.known_as(path, name, head):
        advice = "leave out its format, or " if path and kinds.readable_kind(name, head) else ""
        raise ValueError(
            f"{name} is {known_as}, not bare elements; {advice}give --offset to say where they "
            "start, which is 0 if it has no header after all"
        )
    if kinds.has_suffix(name, kinds.NPY):
        raise DataError(f"{name} does not start with a .npy header; if it is raw, give --offset 0")


def _needs_format(name: str) -> ValueError:
    return ValueError(
        f"{name} is read as raw bytes, so its format must be given ({kinds.SEGY_ADVICE})"
    )


def _measured(source: Input, path: str | None, nbytes: int | None) -> Input:
    """A file's size is checked before any of it is used."""
    check_shape(source.name, source.stored.shape)
    if nbytes is None:
        return replace(source, is_pipe=not stat.S_ISREG(os.fstat(source.stream.fileno()).st_mode))
    stored, left = source.stored, nbytes - source.stored.offset
    if source.is_endless:
        stored = replace(stored, shape=(whole_elements(source.name, stored.format, left),))
    taken = source.taken if path is None else b""
    source = replace(source, stored=stored, path=path, is_endless=False, taken=taken)
    source.check_size(left)
    return source


def _scaled(source: Input, options: InputOptions) -> Input:
    scale, zero, stored = options.scale, options.zero, source.stored
    if scale is None and zero is None and not options.missing:
        return source
    if stored.scalings:
        raise ValueError(f"{source.name} has its own scale, zero point or blank, so it takes none")
    wide = "complex128" if stored.format.value.kind == "c" else "float64"
    scaling = Scaling(1 if scale is None else scale, zero or 0, wide, options.missing)
    return replace(source, stored=replace(stored, scalings=(scaling,)))


def _check_agrees(name: str, shape: Shape, wanted: Shape | None) -> None:
    if wanted not in (None, shape):
        raise ValueError(f"{name} has the shape {shape}, not {wanted}")


def _bytes_left(stream: BinaryIO) -> int | None:
    """None for a pipe or a device, and for a file that, as in /proc, only claims to be empty."""
    found = os.fstat(stream.fileno())
    if not stat.S_ISREG(found.st_mode):
        return None
    if found.st_size:
        return found.st_size - stream.tell()
    return None if stream.tell() or stream.peek(1) else 0  # type: ignore[attr-defined]
