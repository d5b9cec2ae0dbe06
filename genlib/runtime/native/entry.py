"""Wraps a plan as a builtin function of its arrays, which costs a tenth of a ctypes call."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from _thread import get_ident
from collections.abc import Callable
from typing import Any

import numpy as np

from genlib.runtime.native import keys, loader, protocol
from genlib.runtime.native.protocol import WORD, PythonApi

_METH_FASTCALL = 0x80
DRIVER = loader.Module(
    "genlib.compiler.driver", f"{keys.GENLIB}/compiler/driver.py", "driver plans enter"
)

# The one thread that handles signals. With no `threading`, there is no other.
_threading = sys.modules.get("threading")
_main_thread = ctypes.c_uint64(_threading.main_thread().ident if _threading else get_ident())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_main_thread, "value", get_ident()))


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def bind(plan: bytes) -> Callable[..., int]:
    """A function that runs `plan`. Its arguments must be ndarrays of the planned layouts."""
    function: Callable[..., int] = _new_builtin(_definition(), plan, None)
    return function


@functools.cache
def python_api() -> PythonApi:
    def address(name: str) -> Any:
        return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value

    return PythonApi._make([*map(address, PythonApi._fields[:-1]), ctypes.addressof(_main_thread)])


@functools.cache
def _definition() -> int:
    if ctypes.sizeof(ctypes.c_void_p) != WORD:
        raise RuntimeError("genlib needs a 64-bit Python")
    _check_offsets()
    definition = _MethodDef(
        b"run", DRIVER.kernel("driver", "plans").address(), _METH_FASTCALL, None
    )
    # Every builtin made from it reads it until freed, which may be after this module is gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return ctypes.addressof(definition)


def _check_offsets() -> None:
    """The driver reads these objects' fields directly. Each pointer is followed only once sound."""
    array, text = np.empty((2, 3), "c16"), b"genlib\0\0"

    def word(address: int, kind: Any = ctypes.c_int64) -> int:
        return int(kind.from_address(address).value)

    if not (
        ctypes.string_at(id(text) + protocol.BYTES_DATA, WORD) == text
        and word(id(array) + protocol.ARRAY_DATA) == array.__array_interface__["data"][0]
        and word(id(array) + protocol.ARRAY_RANK, ctypes.c_int) == 2
        and word(id(array) + protocol.ARRAY_DTYPE) == id(array.dtype)
        and word(id(array.dtype) + protocol.DTYPE_ITEMSIZE) == 16
        and word(word(id(array) + protocol.ARRAY_SHAPE)) == 2
        and word(word(id(array) + protocol.ARRAY_STRIDES)) == 48
    ):
        raise RuntimeError(
            f"genlib does not know how NumPy {np.__version__} lays out an array on this Python; "
            "upgrade genlib-kernels, or install NumPy 2.4"
        )
