"""Wraps a plan as a builtin function of its arrays, which costs a tenth of a ctypes call."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable
from typing import Any

from genlib.runtime.native import loader
from genlib.runtime.native.protocol import WORD, PythonApi

_METH_FASTCALL = 0x80
_DRIVER_PATH = os.path.join(os.path.dirname(__file__), "driver.py")
DRIVER = loader.Module("genlib.runtime.native.driver", _DRIVER_PATH, "driver plans enter")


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

    return PythonApi(*map(address, PythonApi._fields))


@functools.cache
def _definition() -> int:
    if ctypes.sizeof(ctypes.c_void_p) != WORD:
        raise RuntimeError("genlib needs a 64-bit Python")
    definition = _MethodDef(b"run", DRIVER.address("driver", "plans"), _METH_FASTCALL, None)
    # Every builtin made from it reads it until freed, which may be after this module is gone.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return ctypes.addressof(definition)
