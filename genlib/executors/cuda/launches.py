"""A kernel's launch, planned on stand-ins so that it serves any arrays of the same layout.

A call's `words` are what its stand-ins leave out: its arrays' addresses, and its constants' bits.
"""

from __future__ import annotations

import array
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.executors.cuda.kernels import Part
from genlib.lanes.gpu import Place
from genlib.runtime.native.keys import digest
from genlib.runtime.planning.axes import Shape

WIDEST = 8  # bytes; Numba cannot declare the alignment that a wider access needs
_BYTES_PER_WORD = 32  # with the objects around it, as `plans.keep` counts them


@dataclass(frozen=True)
class Immediate:
    """An unsigned argument of `size` bytes, which is one of the call's words."""

    number: int
    size: int


@dataclass(frozen=True)
class Pointer:
    """To unsigned words of `size` bytes, from `offset` past the address in a word of the call."""

    number: int
    size: int
    offset: int
    nbytes: int

    @classmethod
    def over(cls, view: DeviceView, size: int) -> Pointer:
        """The bytes that a stand-in spans."""
        start, end = view.span
        return cls(view.owner, size, start, end - start)


def stand_in(operand: Any, words: list[int]) -> Any:
    """For a view or a 0-d constant, whose words are appended.

    A view's keeps only its misalignment as its address, and has its word's number as its owner.
    """
    number = len(words)
    if type(operand) is DeviceView:
        skew = operand.address % WIDEST
        words.append(operand.address - skew)
        return DeviceView(skew, operand.shape, operand.strides, operand.format, number)
    bits = operand.tobytes()
    words.append(int.from_bytes(bits[:8], sys.byteorder))
    if len(bits) <= 8:
        return Immediate(number, len(bits))
    words.append(int.from_bytes(bits[8:], sys.byteorder))
    return Immediate(number, 8), Immediate(number + 1, 8)


class Launch:
    """`arguments` are nested tuples of integers, float64s, Pointers and Immediates."""

    def __init__(self, kernel: Part, grid: Shape, block: Shape, *arguments: Any) -> None:
        self.kernel, self.arguments, self.name = kernel, arguments, kernel.code.__name__
        self.grid, self.block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self.key = digest(kernel.key, self.mapped(type_code))
        # Numba's kernels take each item of a tuple as a parameter of its own.
        self.leaves: list[Any] = []
        self.mapped(self.leaves.append)
        self._fixed = array.array("Q", map(_fixed_bits, self.leaves))
        self._open = [
            (at, x.number, getattr(x, "offset", 0))
            for at, x in enumerate(self.leaves)
            if isinstance(x, Pointer | Immediate)
        ]
        self.nbytes = _BYTES_PER_WORD * len(self.leaves)

    def mapped(self, leaf: Callable[[Any], Any], pack: Callable[..., Any] | None = None) -> Any:
        """Each argument with `leaf` of its items, and `pack(items, class)` for its tuples."""

        def visit(x: Any) -> Any:
            if not isinstance(x, tuple):
                return leaf(x)
            return (pack or _rebuilt)([visit(item) for item in x], type(x))

        return tuple(map(visit, self.arguments))

    def parameters(self, words: Sequence[int]) -> array.array[int]:
        """A word for each. A narrower one is its low bytes, which on a GPU's host come first."""
        filled = self._fixed[:]
        for at, number, offset in self._open:
            filled[at] = words[number] + offset
        return filled


def type_code(leaf: Any) -> str:
    """NumPy's name for its type, after a star for a pointer."""
    if isinstance(leaf, Pointer | Immediate):
        return f"{'*' * isinstance(leaf, Pointer)}uint{8 * leaf.size}"
    return "float64" if isinstance(leaf, float) else "int64"


def _fixed_bits(leaf: Any) -> int:
    if isinstance(leaf, Pointer | Immediate):
        return 0
    return int(np.array(leaf, type_code(leaf)).view(np.uint64))


def _rebuilt(items: list[Any], kind: type) -> Any:
    return Place(*items) if kind is Place else tuple(items)
