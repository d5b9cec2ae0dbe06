"""A registered format, in one byte order."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from genlib.runtime import registry


class Format:
    """How a number is stored. There is one instance for each format and order."""

    def __init__(self, codec: registry.Codec, order: str) -> None:
        self.codec, self.name, self.itemsize = codec, codec.name, codec.itemsize
        self.order, self.isnative = order, order == sys.byteorder
        self.value: np.dtype[Any] = np.dtype(codec.value)
        stored = self.value if self.isnative else self.value.newbyteorder()
        self.numpy = stored if codec.name == codec.value else None
        # What an ndarray over such bytes is typed as, so that NumPy can slice and reshape it.
        self.storage = np.dtype(f"V{codec.itemsize}") if self.numpy is None else stored
        self.decoded: Format = (
            self if self.isnative and self.numpy is not None else named(codec.value)
        )

    def __str__(self) -> str:
        return ("" if self.isnative else "<" if self.order == "little" else ">") + self.name

    __repr__ = __str__  # which is part of an expression's key in the cache on disk

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.codec.package, self.name, self.order)


def restore(package: registry.Package, name: str, order: str) -> Format:
    """Unpickling the package has imported it, which registers its formats."""
    return named(name, order)


_instances: dict[tuple[str, str], Format] = {}


def named(name: str, order: str = sys.byteorder) -> Format:
    codec = registry.codecs()[name]
    key = name, order if codec.itemsize > 1 else sys.byteorder
    return _instances.get(key) or _instances.setdefault(key, Format(codec, key[1]))


def swapped(dtype: Format) -> Format:
    return named(dtype.name, "big" if dtype.order == "little" else "little")
