"""A registered format, in one byte order."""

import sys
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime import registry


class Blocking(NamedTuple):
    """`count` elements are stored together in `size` bytes. A stream may end in part of that."""

    count: int  # type: ignore[assignment]
    size: int
    is_stream: bool

    @property
    def is_scaled(self) -> bool:
        """Whether an element cannot be written without its neighbours."""
        return not self.is_stream and self.count > 1

    def nbytes(self, length: int) -> int:
        return -(-length * self.size // self.count)


class Format:
    """How a number is stored. There is one instance for each format and order.

    For one with a `block`, `itemsize` and `storage` are those of an element that is not packed.
    """

    def __init__(self, codec: registry.Codec, name: str, order: str) -> None:
        self.codec, self.name, self.itemsize = codec, name, codec.itemsize
        self.block = codec.block and Blocking(*codec.block)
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
        return restore, (self.codec.package, self.codec.name, self.order)


def restore(package: registry.Package, name: str, order: str) -> Format:
    """Unpickling the package has imported it, which registers its formats."""
    is_shadowed = registry.codecs()[name].definition != package.codecs[name].definition
    return named(f"genlib_{name}" if is_shadowed else name, order)


_instances: dict[tuple[str, str], Format] = {}


def named(name: str, order: str = sys.byteorder) -> Format:
    codec = registry.codecs()[name]
    key = name, order if codec.itemsize > 1 or codec.block else sys.byteorder
    return _instances.get(key) or _instances.setdefault(key, Format(codec, *key))


@registry.on_shadowing.append
def _rename(old: str, new: str) -> None:
    """Data that is already in the built-in format stays in it."""
    for key in [key for key in _instances if key[0] == old]:
        _instances[new, key[1]] = dtype = _instances.pop(key)
        dtype.name = new


def swapped(dtype: Format) -> Format:
    return named(dtype.name, "big" if dtype.order == "little" else "little")
