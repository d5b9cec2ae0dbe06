"""NIfTI-1 and NIfTI-2, as one file or as a .hdr beside an .img. NiBabel parses the header."""

from __future__ import annotations

import functools
import os
from typing import Any, BinaryIO

from nibabel import Nifti1Header, Nifti2Header

from genlib.arrays.dtypes import resolve
from genlib.files import pairs
from genlib.files.conventions import plain
from genlib.files.data_files import DataFile
from genlib.files.faults import HeaderFault, read_exactly
from genlib.files.stored import UNKNOWN_SIZE, Header, Scaling, Stored, span
from genlib.runtime.errors import UnsupportedDTypeError

CIFTI_INTENTS = range(3000, 3100)


def read(stream: BinaryIO, size: int) -> list[Stored]:
    is_second = read_exactly(stream, 8)[4:] in (b"n+2\0", b"ni2\0")
    layout: Any = Nifti2Header if is_second else Nifti1Header
    stream.seek(0)
    # Its checks would log and mend. Its own loading would read extensions of any length.
    header = layout(read_exactly(stream, layout.sizeof_hdr), check=False)
    if header["sizeof_hdr"] != layout.sizeof_hdr or not 1 <= header["dim"][0] <= 7:
        raise ValueError(f"sizeof_hdr is {header['sizeof_hdr']} and dim[0] is {header['dim'][0]}")
    if is_second and header["eol_check"].tobytes() not in (b"\r\n\x1a\n", bytes(4)):
        raise ValueError("its line endings were converted")
    shape, offset = header.get_data_shape(), header.get_data_offset()
    if is_second and header["intent_code"] in CIFTI_INTENTS and shape[:4] == (1, 1, 1, 1):
        shape = shape[4:]  # CIFTI does not use the axes of space and time
    is_single = header["magic"] == layout.single_magic
    if offset < 0 and not is_single:
        raise ValueError(f"vox_offset is {offset}")
    try:
        dtype = resolve(header.get_data_dtype())
    except (KeyError, UnsupportedDTypeError):
        label = header.get_value_label("datatype")
        raise HeaderFault(f"has the NIfTI type {label}, for which there is no format") from None
    if is_single and offset < layout.single_vox_offset:
        # The standard reads this as the least offset, which is wrong if an extension lies there.
        has_extension = read_exactly(stream, 4)[0] != 0
        if has_extension and UNKNOWN_SIZE > size > layout.single_vox_offset + span(dtype, shape):
            raise ValueError(f"vox_offset is {offset}, which leaves no room for its extensions")
        offset = layout.single_vox_offset
    scalings = _scalings(header, is_complex=dtype.value.kind == "c")
    path = None if is_single else _image_beside(stream.name)
    fields = functools.partial(_fields, header)
    return [
        Stored(
            dtype, shape, offset, fortran_order=True, scalings=scalings, path=path, header=fields
        )
    ]


def _fields(header: Any, file: DataFile) -> Header:
    fields = {name: plain(x) for name, x in header.copy().items()}
    return Header(fields | {"affine": header.get_best_affine()}, header)


def _scalings(header: Any, is_complex: bool) -> tuple[Scaling, ...]:
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope, intercept) == (1, 0):
        return ()
    if is_complex:  # nifti1.h scales both parts, where NiBabel shifts only the real one
        return (Scaling(slope, complex(intercept, intercept), "complex128"),)
    return (Scaling(slope, intercept, "float64"),)


def _image_beside(header_path: str) -> str:
    path = pairs.beside(header_path, pairs.IMAGE)
    if path == header_path or not os.path.isfile(path):
        raise HeaderFault("is only a header, and there is no uncompressed .img file beside it")
    return path
