"""DLPack export, of the formats that it knows and NumPy does not too."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from genlib.runtime.format import Format

# The type code lies 20 bytes into the DLTensor, which a versioned capsule puts 32 bytes in.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_LAST_CODE_OF_1_0 = 6  # DLPack 1.1 added the floats of 8 bits and fewer

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(array: np.ndarray, dtype: Format, options: dict[str, Any]) -> Any:
    if dtype.isnative and dtype.numpy is not None:
        return array.__dlpack__(**options)
    declared = dtype.codec.dlpack
    if declared is None or not dtype.isnative:
        raise BufferError(f"DLPack has no {dtype}; convert it with gl.astype first")
    # NumPy exports the bits as unsigned integers, and then only the label is wrong.
    capsule = array.view(f"u{dtype.itemsize}").__dlpack__(**options)
    name = _capsule_name(capsule)
    code = ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])
    code.value = declared
    if name == b"dltensor_versioned" and declared > _LAST_CODE_OF_1_0:
        _, minor = version = (ctypes.c_uint32 * 2).from_address(_capsule_pointer(capsule, name))
        version[1] = max(minor, 1)
    return capsule
