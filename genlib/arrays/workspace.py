"""Workspace: memory for temporaries that a loop reuses, with no risk to an array still in use."""

from __future__ import annotations

import operator
import threading
import weakref
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from genlib.arrays import elements
from genlib.arrays.buffer import present
from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import Memory, ShapeLike, as_shape, packed_view, stored_bytes
from genlib.runtime.format import Format
from genlib.runtime.overlap import address_of
from genlib.runtime.planning.program import round_up
from genlib.runtime.sources import View

_ALIGNMENT = 64
# A loop's last result is usually still bound when the next pass begins, so two take turns.
_ARENAS = 2


class _Arena:
    def __init__(self, size: int) -> None:
        self.size = size
        self._block = np.empty(size + _ALIGNMENT, np.uint8)
        self._address = round_up(address_of(self._block), _ALIGNMENT)
        self._lease: weakref.ref[Memory] | None = None

    @property
    def is_free(self) -> bool:
        return self._lease is None or self._lease() is None

    def lend(self) -> np.ndarray:
        """The arena's bytes. It is free again once they and all views of them are gone."""
        lease = Memory(self._address, self.size, self._block)
        self._lease = weakref.ref(lease)
        return np.asarray(lease)


@dataclass
class _Level:
    """The scopes at one depth of nesting."""

    size: int
    arenas: list[_Arena]

    def lend(self) -> np.ndarray:
        self.arenas = [arena for arena in self.arenas if arena.size >= self.size]
        arena = next((arena for arena in self.arenas if arena.is_free), None)
        if arena is None:
            arena = _Arena(self.size)
            self.arenas = [*self.arenas, arena][-_ARENAS:]
        return arena.lend()


@dataclass
class _Scope:
    memory: np.ndarray
    wanted: int = 0


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.levels: list[_Level] = []
        self.scopes: list[_Scope] = []


class Workspace:
    """Scoped, 64-byte aligned temporaries. It can be entered again and again, and nested.

    A scope that needs more than `nbytes` spills to the heap, and the next one has room. An array
    that outlives its scope keeps its contents. Each thread has its own memory.

    >>> workspace = gl.Workspace()
    >>> for frame in ([1, 2], [3, 4]):
    ...     with workspace as ws:
    ...         wide = ws.empty(2, "float64")
    ...         gl.assign(wide, frame)
    >>> wide
    array([3., 4.])
    """

    def __init__(self, nbytes: int = 0) -> None:
        self._nbytes = operator.index(nbytes)
        if self._nbytes < 0:
            raise ValueError(f"a Workspace cannot have {nbytes} bytes")
        self._state = _ThreadState()

    def __enter__(self) -> Self:
        levels, scopes = self._state.levels, self._state.scopes
        if len(levels) == len(scopes):
            levels.append(_Level(self._nbytes, []))
        scopes.append(_Scope(levels[len(scopes)].lend()))
        return self

    def __exit__(self, *exception: object) -> None:
        wanted = self._state.scopes.pop().wanted
        level = self._state.levels[len(self._state.scopes)]
        level.size = max(level.size, wanted)

    def empty(self, shape: ShapeLike, dtype: Any = float) -> Any:
        """An ndarray with whatever the memory held; a Buffer where NumPy lacks the format."""
        given = resolve(dtype, "Workspace.empty")
        return present(self._allocate(shape, given))

    def zeros(self, shape: ShapeLike, dtype: Any = float) -> Any:
        """As `empty`, with every element 0."""
        given = resolve(dtype, "Workspace.zeros")
        return present(elements.clear(self._allocate(shape, given)))

    def _allocate(self, shape: ShapeLike, dtype: Format) -> View:
        if not self._state.scopes:
            raise RuntimeError("a Workspace allocates only inside its `with` block")
        extents, scope = as_shape(shape), self._state.scopes[-1]
        if min(extents, default=0) < 0:
            raise ValueError(f"an array cannot have the shape {extents}")
        size = stored_bytes(extents, dtype, "Workspace")
        fits = scope.wanted + size <= len(scope.memory)
        memory = scope.memory[scope.wanted :] if fits else _Arena(size).lend()
        view = packed_view(extents, dtype, "Workspace", memory)
        scope.wanted += round_up(size, _ALIGNMENT)
        return view
