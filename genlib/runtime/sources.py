"""What a traversal reads: an array, values computed from other sources, or a stack of them."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.format import Format
from genlib.runtime.native.loader import Module, Recipe
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.program import TEMPLATE_LENGTH
from genlib.runtime.planning.routes import Stage, onward, route
from genlib.runtime.planning.staging import Stream
from genlib.runtime.registry import Reduction

# The extents of the axes along which a source has no strides, by axis, counted from the end.
Stacked = Mapping[int, int]

MAX_PIECES = 1 << 24  # stacks multiply when they broadcast together


class Source:
    """A traversal splits a source along its `stacked` axes, and plans the `stream` of each piece.

    Pieces have equal `layout`s wherever they would have equal streams. A program reads `arrays`.
    """

    __slots__ = ("arrays", "format", "layout", "shape")
    arrays: list[np.ndarray]
    format: Format
    layout: Hashable
    shape: Shape
    stacked: Stacked = {}  # noqa: RUF012
    place: str | None = None  # the executor that alone can read it

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        raise NotImplementedError

    def split(self, axis: int, extent: int) -> "Sequence[Source]":
        """A piece for each position on a stacked axis. Its `shape` need not show that."""
        raise NotImplementedError

    def replaced(self, change: "Callable[[View], View]") -> "Source":
        raise NotImplementedError

    def viewed(self, whole: Shape, change: Callable[[np.ndarray], np.ndarray]) -> "Source":
        """What a view makes of it, once it is broadcast to `whole`. It may have no stacked axis."""
        return self.replaced(lambda x: View(change(np.broadcast_to(x.array, whole)), x.format))

    def part(self, box: tuple[slice, ...]) -> "Source":
        """Of what it broadcasts to. An axis of 1 stays so."""
        index: Any = *self._own(box), ...
        return self.replaced(lambda view: View(view.array[index], view.format))

    def _own(self, box: tuple[slice, ...]) -> list[slice]:
        pairs = zip(self.shape, box[len(box) - len(self.shape) :], strict=True)
        return [slice(None) if extent == 1 else each for extent, each in pairs]

    def _shape_in(self, box: tuple[slice, ...]) -> Shape:
        return tuple(len(range(n)[x]) for n, x in zip(self.shape, self._own(box), strict=True))


class Elsewhere(Source):
    """Stands for a dask or device array, or an expression, while a call is checked."""

    def __init__(self, given: Any, place: str, shape: Shape, dtype: Format) -> None:
        self.given, self.place, self.shape, self.format = given, place, shape, dtype
        self.axes: Sequence[int] | None = None  # where those of `given` lie, unless they are last


class View(Source):
    """Memory. The ndarray only lends its layout: a format that NumPy lacks rides on void."""

    __slots__ = ("array",)

    def __init__(self, array: np.ndarray, dtype: Format) -> None:
        self.array, self.format, self.arrays = array, dtype, [array]
        self.shape = shape = array.shape
        self.layout = array.strides, dtype, 1 in shape and shape  # an axis of 1 is broadcast

    @classmethod
    def nowhere(cls, shape: Shape, dtype: Format) -> "View":
        """A target for a dry run, whose elements all lie at one address."""
        cell = np.empty((), dtype.storage)
        return cls(
            np.ndarray(shape, cell.dtype, cell, 0, (0,) * len(shape)) if shape else cell, dtype
        )

    def strides(self, shape: Shape) -> Shape:
        return broadcast_strides(self.shape, self.array.strides, shape)

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        return Stream(self.strides(shape), self.format.itemsize, route(self.format, to, overflow))

    def split(self, axis: int, extent: int) -> "list[View]":
        if axis < -len(self.shape) or 1 in (extent, self.shape[axis]):
            return [self] * extent
        outer = (slice(None),) * (len(self.shape) + axis)
        return [View(self.array[*outer, n : n + 1], self.format) for n in range(extent)]

    def replaced(self, change: "Callable[[View], View]") -> "View":
        return change(self)


class Formula(NamedTuple):
    """An elementwise kernel, and the formats that it reads and writes."""

    module: Module
    role: str
    owner: str
    order: str | None
    inputs: tuple[Format | None, ...]  # None for a constant, which is one native element
    result: Format
    # A reduction's loops with this formula in place of their loads, if there can be such.
    fuse: Callable[[Reduction], Module | None] = lambda reduction: None
    recipe: Recipe | None = None  # that is applied to the kernel


class Computed(Source):
    """A formula of sources, which broadcast to `shape`."""

    def __init__(self, shape: Shape, formula: Formula, operands: Sequence[Source]) -> None:
        self.shape, self.formula, self.operands = shape, formula, operands
        self.format = formula.result
        self.arrays, self.stacked, layouts = gather(operands)
        self.layout = formula, layouts

    def inputs(self, shape: Shape) -> list[Stream]:
        pairs = zip(self.operands, self.formula.inputs, strict=True)
        return [x.stream(shape, to) if to else Stream((0,) * len(shape), 0) for x, to in pairs]

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        module, role, owner, order, *_ = self.formula
        kernel = module.kernel(role, owner, order)._replace(recipe=self.formula.recipe)
        stage = Stage(kernel, self.format.itemsize)
        return Stream((), 0, [stage, *onward(self.format, to, overflow)], self.inputs(shape))

    def split(self, axis: int, extent: int) -> "list[Computed]":
        columns = [each.split(axis, extent) for each in self.operands]
        return [Computed(self.shape, self.formula, row) for row in zip(*columns, strict=True)]

    def replaced(self, change: Callable[[View], View]) -> "Computed":
        return Computed(self.shape, self.formula, [each.replaced(change) for each in self.operands])

    def viewed(self, whole: Shape, change: Callable[[np.ndarray], np.ndarray]) -> "Computed":
        pairs = zip(self.operands, self.formula.inputs, strict=True)
        operands = [x.viewed(whole, change) if to else x for x, to in pairs]
        return Computed(change(np.broadcast_to(False, whole)).shape, self.formula, operands)

    def part(self, box: tuple[slice, ...]) -> "Computed":
        return Computed(self._shape_in(box), self.formula, [x.part(box) for x in self.operands])


class Stack(Source):
    """A leading axis over sources of one shape, whose value type is `dtype`."""

    def __init__(self, shape: Shape, dtype: Format, items: Sequence[Source]) -> None:
        self.shape, self.format, self.items, self.layout = shape, dtype, items, None
        self.arrays, inner, _ = gather(items)
        self.stacked = {-len(shape): len(items), **inner}

    def split(self, axis: int, extent: int) -> Sequence[Source]:
        if axis < -len(self.shape):
            return [self] * extent
        if axis == -len(self.shape):
            return [*self.items] * (extent // len(self.items))
        columns = [item.split(axis, extent) for item in self.items]
        return [Stack(self.shape, self.format, row) for row in zip(*columns, strict=True)]

    def replaced(self, change: Callable[[View], View]) -> "Stack":
        return Stack(self.shape, self.format, [item.replaced(change) for item in self.items])

    def part(self, box: tuple[slice, ...]) -> "Stack":
        items = [item.part(box) for item in self.items[self._own(box)[0]]]
        return Stack(self._shape_in(box), self.format, items)


def gather(sources: Iterable[Source]) -> tuple[list[np.ndarray], Stacked, Hashable]:
    """The arrays, stacked axes and layout of several sources together."""
    arrays, layouts, stacked = [], [], Source.stacked
    for source in sources:
        arrays += source.arrays
        layouts.append(source.layout)
        if source.stacked:  # of two extents, the longer stays
            stacked = dict(sorted([*stacked.items(), *source.stacked.items()]))
    if stacked and math.prod(stacked.values()) > MAX_PIECES:
        raise too_many_pieces()
    return arrays, stacked, tuple(layouts)


def too_many_pieces() -> ValueError:
    return ValueError(f"stacks may have {MAX_PIECES} items in all, nested or broadcast together")


def pieces(sources: Sequence[Source], stacked: Stacked) -> list[Any]:
    """The sources at each position on some stacked axes, in C order."""
    found: list[Any] = [sources]
    for axis, extent in stacked.items():
        splits = ([source.split(axis, extent) for source in row] for row in found)
        found = [row for columns in splits for row in zip(*columns, strict=True)]
    return found


def piece_shape(shape: Shape, stacked: Stacked) -> Shape:
    """A stack of one item is broadcast along its axis, which so stays whole."""
    return tuple(1 if stacked.get(n, 1) > 1 else k for n, k in enumerate(shape, -len(shape)))


def shape_of(sources: Sequence[Source]) -> Shape:
    """The shape that they broadcast to."""
    shape = sources[0].shape
    for source in sources:
        if source.shape != shape and source.shape:
            shape = np.broadcast_shapes(shape, source.shape) if shape else source.shape
    return shape


def fits_template(shape: Shape, arrays: Iterable[np.ndarray]) -> bool:
    """Whether a plan can be cut from that of a long vector. It would start a backward one wrong."""
    is_short = len(shape) == 1 and 1 < shape[0] < TEMPLATE_LENGTH
    return is_short and all(step >= 0 for array in arrays for step in array.strides)
