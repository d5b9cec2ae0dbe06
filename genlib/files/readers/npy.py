"""NumPy's .npy files. NumPy parses the header."""

from __future__ import annotations

import io
import re
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from genlib.arrays.dtypes import from_typestr, resolve
from genlib.files.faults import HeaderFault, quoted
from genlib.files.stored import UNKNOWN_SIZE, Stored, span
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape

MAGIC = npy.MAGIC_PREFIX
MORE_ARRAYS = "has more after its first array, which would be missed"
_MAX_HEADER_BYTES = 10_000  # as in NumPy
_UNKNOWN_TYPE = re.compile(rb"""descr['"]\s*:\s*['"]([<>|=](?:V\d+|f1))['"]""")


class NpyHeader(NamedTuple):
    shape: Shape
    fortran_order: bool
    dtype: np.dtype[Any]
    spelling: str  # of the type, if NumPy would lose or refuse that
    nbytes: int

    def format(self, operation: str = "genlib") -> Format:
        return resolve(from_typestr(self.spelling) if self.spelling else self.dtype, operation)


def read(stream: BinaryIO, size: int) -> list[Stored]:
    if stream.read(len(MAGIC)) != MAGIC:
        raise ValueError("an array does not start as a .npy does")
    header = after_magic(stream)
    try:
        dtype = header.format()
    except UnsupportedDTypeError:
        advice = f"; give Buffer.mmap its format and offset={header.nbytes}" * bool(header.spelling)
        refusal = f"holds {quoted(header.dtype)}, which is not a format of numbers{advice}"
        return [Stored(None, header.shape, refusal=refusal)]
    if header.nbytes + span(dtype, header.shape) < size != UNKNOWN_SIZE:
        raise HeaderFault(MORE_ARRAYS)
    return [Stored(dtype, header.shape, header.nbytes, fortran_order=header.fortran_order)]


def after_magic(stream: BinaryIO) -> NpyHeader:
    """It never seeks, so it serves a pipe too."""
    version = tuple(stream.read(2))
    if version not in ((1, 0), (2, 0), (3, 0)):
        raise HeaderFault(f"has a damaged or unknown .npy version, {version}")
    length = stream.read(2 if version[0] == 1 else 4)
    if int.from_bytes(length, "little") > _MAX_HEADER_BYTES:
        raise ValueError("its length is out of range")
    text = stream.read(int.from_bytes(length, "little"))
    if unknown := _UNKNOWN_TYPE.search(text):
        text = text.replace(unknown[0], unknown[0].replace(b"f1", b"V1"))
    parse = npy.read_array_header_1_0 if version[0] == 1 else npy.read_array_header_2_0
    shape, fortran_order, dtype = parse(io.BytesIO(length + text))
    if any(type(extent) is not int or extent < 0 for extent in shape):
        raise ValueError(f"the shape is {shape}")
    nbytes = len(MAGIC) + len(version) + len(length) + len(text)
    return NpyHeader(shape, fortran_order, dtype, unknown[1].decode() if unknown else "", nbytes)
