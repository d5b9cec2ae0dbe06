"""A format in one byte order, and how a `dtype` argument names one."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Literal

import numpy as np

from genlib.runtime import registry
from genlib.runtime.errors import UnsupportedDTypeError, unsupported

_ORDERS = {"<": "little", ">": "big"}
_NUMPY_CODE = re.compile(r"[A-Za-z?]\d*")


class Format:
    """How a number is stored. It is the `dtype` of a Buffer where NumPy lacks the format."""

    __slots__ = ("_codec", "_numpy", "_order", "_storage", "_value", "itemsize", "name")

    def __init__(self, codec: registry.Codec, order: str) -> None:
        self.name = codec.name
        self.itemsize = codec.itemsize
        self._codec = codec
        self._order = order
        self._value: np.dtype[Any] = np.dtype(codec.value)
        is_numpys = codec.name == codec.value
        self._numpy = self._value.newbyteorder(self._mark or "=") if is_numpys else None
        # What an ndarray over such bytes is typed as, so that NumPy can slice and reshape it.
        self._storage = np.dtype(f"V{codec.itemsize}") if self._numpy is None else self._numpy

    @property
    def _mark(self) -> Any:
        return "" if self.isnative else "<" if self._order == "little" else ">"

    @property
    def isnative(self) -> bool:
        return self._order == sys.byteorder

    def __str__(self) -> str:
        return f"{self._mark}{self.name}"

    def __repr__(self) -> str:
        return f"format({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        try:
            return other is not None and resolve(other) is self
        except UnsupportedDTypeError:
            return False

    __hash__ = object.__hash__  # there is one instance for each format and order

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._codec.package, self.name, self._order)


def _restore(package: registry.Package, name: str, order: str) -> Format:
    """Unpickling the package has imported it, which registers its formats."""
    return named(name, order)


_instances: dict[tuple[str, str], Format] = {}


def named(name: str, order: str = sys.byteorder) -> Format:
    codec = registry.codecs()[name]
    key = name, order if codec.itemsize > 1 else sys.byteorder
    return _instances.get(key) or _instances.setdefault(key, Format(codec, key[1]))


def swapped(dtype: Format) -> Format:
    return named(dtype.name, "big" if dtype._order == "little" else "little")


def verbatim(dtype: Format) -> Format:
    """The format to copy as when every bit must survive: a bool would become 0 or 1."""
    return named("uint8") if dtype.itemsize == 1 else dtype


def resolve(dtype: Any, operation: str = "genlib") -> Format:
    """The format that a `dtype` argument, or an array's dtype, stands for."""
    if type(dtype) is Format:
        return dtype
    try:
        return _lookup(dtype)
    except (TypeError, ValueError, SyntaxError):
        shown = dtype if isinstance(dtype, np.dtype) else repr(dtype)
        raise unsupported(operation, f"the dtype {shown}", registry.codecs()) from None


@functools.lru_cache(maxsize=512)
def _lookup(dtype: Any) -> Format:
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
    if codec is None or not is_number or codec.itemsize != given.itemsize:
        raise TypeError
    return named(codec.name, _ORDERS.get(given.byteorder, sys.byteorder))


def native_byte_order() -> Literal["little", "big"]:
    """This machine's byte order.

    >>> gl.native_byte_order() in ("little", "big")
    True
    """
    return sys.byteorder
