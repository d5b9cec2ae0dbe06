"""NIfTI, as one file. NiBabel makes the header."""

from __future__ import annotations

from typing import Any

import nibabel
import numpy as np

from genlib.files.readers.nifti import CIFTI_INTENTS
from genlib.files.writers.parts import PLAIN_TYPES, Data, Like, Order, Part

_TYPES = (*PLAIN_TYPES, "complex64", "complex128")
_MADE_ANEW = (
    *("sizeof_hdr", "magic", "eol_check", "dim", "datatype", "bitpix", "vox_offset"),
    *("scl_slope", "scl_inter"),
)
_GEOMETRY = ("pixdim", "qform", "sform", "quatern", "qoffset", "srow")
_LONGEST_IN_FIRST = 32767  # the first version's axes


def parts(order: Order) -> list[Part]:
    order.check_rank(1, 7)
    old: Any = order.like and order.like.header.native
    shape = order.values.shape
    is_second = isinstance(old, nibabel.Nifti2Header) or max(shape) > _LONGEST_IN_FIRST
    image = nibabel.Nifti2Image if is_second else nibabel.Nifti1Image
    header = image.header_class.from_header(old, check=False)
    extensions = _extensions(order.like, old) if order.like else b""
    if extensions and header.endianness != old.endianness:
        header = header.as_byteswapped()
    obsolete = {*nibabel.Nifti1Header(), *nibabel.Nifti2Header()} - {
        *header
    }  # in the other version
    fields = order.fields([*header, "affine"], {*_MADE_ANEW, *obsolete})
    is_placed = order.like or any(name.startswith(_GEOMETRY) for name in fields)
    affine = fields.pop("affine", None if is_placed else np.eye(4))
    for name, value in fields.items():
        _set(header, name, value, order.name)
    dtype = order.format(_TYPES, "big" if header.endianness == ">" else "little")
    header["sizeof_hdr"], header["magic"] = header.sizeof_hdr, header.single_magic
    header.set_data_dtype(dtype.value)
    header.set_data_shape(
        (1,) * 4 * (header["intent_code"] in CIFTI_INTENTS and len(shape) < 4) + shape
    )
    header.set_slope_inter(1, 0)
    if affine is not None and not np.array_equal(affine, header.get_best_affine()):
        if np.shape(affine) != (4, 4):
            raise ValueError(f"{order.name} needs an affine of 4 by 4, not {np.shape(affine)}")
        header.set_sform(affine, int(header["sform_code"]) or "aligned")
        header.set_qform(affine, int(header["qform_code"]))
    header["vox_offset"] = header.single_vox_offset + len(extensions)
    head = header.binaryblock + bytes([bool(extensions), 0, 0, 0]) + extensions
    return [head, Data(order.values, dtype, fortran_order=True)]


def _extensions(like: Like, old: Any) -> bytes:
    (unit,) = like.catalogue.units
    with like.catalogue.file.opened() as stream:
        stream.seek(old.sizeof_hdr)
        has_any = stream.read(4)[:1] not in (b"", b"\0")
        return stream.read(-1 if unit.path else unit.offset - stream.tell()) if has_any else b""


def _set(header: Any, name: str, value: Any, subject: str) -> None:
    """NumPy would cut text short, and wrap a number, in silence."""
    dtype = header[name].dtype
    value = value.encode() if isinstance(value, str) else value
    try:
        header[name] = value
    except (OverflowError, TypeError, ValueError):
        fits = False
    else:
        fits = dtype.kind == "f" or np.array_equal(header[name], value)
    if not fits:
        raise ValueError(f"{subject} has {name} as {dtype}, which cannot hold {value!r}")
