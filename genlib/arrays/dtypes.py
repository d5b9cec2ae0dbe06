"""How a `dtype` argument names a format, and how a format is shown as a `dtype`."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

import numpy as np

from genlib.runtime import registry
from genlib.runtime.errors import UnsupportedDTypeError, unsupported
from genlib.runtime.format import Format, named, restore

_ORDERS = {"<": "little", ">": "big"}
_NUMPY_CODE = re.compile(r"[A-Za-z?]\d*")


class DType:
    """The `dtype` of a Buffer where NumPy lacks the format."""

    __slots__ = ("_format", "isnative", "itemsize")

    def __init__(self, dtype: Format) -> None:
        self._format, self.isnative = dtype, dtype.isnative
        self.itemsize = dtype.block.size / dtype.block.count if dtype.block else dtype.itemsize

    @property
    def name(self) -> str:
        return self._format.name

    def __str__(self) -> str:
        return str(self._format)

    def __repr__(self) -> str:
        return f"format({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        try:
            return other is not None and resolve(other) is self._format
        except UnsupportedDTypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._format.__reduce__()[1]


dtype_of = functools.cache(DType)  # one instance for each format and order


def _restore(package: registry.Package, name: str, order: str) -> DType:
    return dtype_of(restore(package, name, order))


def format_in(package: registry.Package, name: str) -> Format:
    """The format that had this name when the package was generated."""
    return restore(package if name in package.codecs else registry.built_in(), name, sys.byteorder)


def verbatim(dtype: Format) -> Format:
    """The format to copy as when every bit must survive: a bool would become 0 or 1."""
    return named("uint8") if dtype.itemsize == 1 else dtype


def from_typestr(typestr: str) -> Any:
    """ml_dtypes spells float8_e5m2 as a float of one byte, which NumPy cannot read back."""
    return "float8_e5m2" if typestr[1:] == "f1" else np.dtype(typestr)


def resolve(dtype: Any, operation: str = "genlib") -> Format:
    """The format that a `dtype` argument, or an array's dtype, stands for."""
    if type(dtype) is Format:
        return dtype
    if type(dtype) is DType:
        return dtype._format
    try:
        return _lookup(dtype)
    except (TypeError, ValueError, SyntaxError):
        shown = dtype if isinstance(dtype, np.dtype) else repr(dtype)
        raise unsupported(operation, f"the dtype {shown}", registry.codecs()) from None


@functools.lru_cache(maxsize=512)
def _lookup(dtype: Any) -> Format:
    if type(dtype).__module__ == "torch" and type(dtype).__name__ == "dtype":
        return _lookup(str(dtype).removeprefix("torch."))
    if isinstance(dtype, str):
        mark = dtype[:1] if dtype.startswith(("<", ">", "=", "|")) else ""
        name = dtype.removeprefix(mark)
        if not name.replace("?", "b").isidentifier():
            raise TypeError
        if name.lower() not in registry.codecs():
            name = _lookup(np.dtype(name if _NUMPY_CODE.fullmatch(name) else name.lower())).name
        return named(name.lower(), _ORDERS.get(mark, sys.byteorder))
    given = np.dtype(dtype)
    codec = registry.codecs().get(given.name)
    is_number = given.kind in "biufc" or given.type.__module__ == "ml_dtypes"
    if codec is None or not is_number or codec.itemsize != given.itemsize or codec.block:
        raise TypeError
    return named(codec.name, _ORDERS.get(given.byteorder, sys.byteorder))


registry.on_shadowing.append(lambda old, new: _lookup.cache_clear())
