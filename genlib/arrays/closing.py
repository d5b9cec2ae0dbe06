"""Closes a Buffer. It only lets go of its memory, which lives on for as long as any view does."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

_MEMORY = ("_array", "_leaves", "_blocks")  # the slots that hold it


class ClosedBuffer:
    """A closed Buffer changes its class, so an open one need never check."""

    __slots__ = ()

    def _closed(self) -> NoReturn:
        raise ValueError("the Buffer is closed")

    _array = _leaves = _blocks = property(_closed)

    def close(self) -> None:
        pass

    def __repr__(self) -> str:
        return "<closed Buffer>"


def release(buffer: Any) -> None:
    own: Any = type(buffer)
    if not issubclass(own, ClosedBuffer):
        buffer.__class__ = _closed_class(own)
        for slot in filter(None, (getattr(own, name, None) for name in _MEMORY)):
            slot.__set__(buffer, None)


@functools.cache
def _closed_class(own: type) -> type:
    """Python allows the change only between classes with the same slots."""
    return type(own.__name__, (own, ClosedBuffer), dict(vars(ClosedBuffer)))
