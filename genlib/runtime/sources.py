"""What a traversal reads: an array, values computed from other sources, or a stack of them.

Every source has a `shape` and a `format`, lists its `views`, and can be `cut` or have its views
`replaced`. `stacked` gives the extents of the axes along which it has no strides, counted from
the end; a traversal takes those one position at a time. What is left gives the planner a
`stream`, and a `layout` that is equal wherever that stream would be.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.native.loader import Module
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape, broadcast_strides
from genlib.runtime.planning.program import TEMPLATE_LENGTH
from genlib.runtime.planning.routes import Stage, onward, route
from genlib.runtime.planning.staging import Stream
from genlib.runtime.registry import Reduction

Picks = Mapping[int, slice]  # by axis, counted from the end

MAX_POSITIONS = 1 << 24  # on stacked axes, which multiply when stacks broadcast together
_ALL = slice(None)
_UNSTACKED: Mapping[int, int] = {}


class View(NamedTuple):
    """Memory. The ndarray only lends its layout: a format that NumPy lacks rides on void."""

    array: np.ndarray
    format: Format

    @classmethod
    def empty(cls, shape: Shape, dtype: Format) -> View:
        return cls(np.empty(shape, dtype.storage), dtype)

    @classmethod
    def nowhere(cls, shape: Shape, dtype: Format) -> View:
        """A target for a dry run, whose elements all lie at one address."""
        cell = np.empty(1, dtype.storage)
        return cls(np.ndarray(shape, cell.dtype, cell, strides=(0,) * len(shape)), dtype)

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def stacked(self) -> Mapping[int, int]:
        return _UNSTACKED

    @property
    def views(self) -> list[View]:
        return [self]

    @property
    def layout(self) -> Hashable:
        array, dtype = self
        return self.strides(array.shape) if 1 in array.shape else array.strides, dtype

    def strides(self, shape: Shape) -> Shape:
        return broadcast_strides(self.array.shape, self.array.strides, shape)

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        return Stream(self.strides(shape), self.format.itemsize, route(self.format, to, overflow))

    def cut(self, picks: Picks) -> View:
        shape = self.array.shape
        index: Any = [picks.get(n, _ALL) if shape[n] != 1 else _ALL for n in range(-len(shape), 0)]
        return View(self.array[(*index, ...)], self.format)

    def replaced(self, change: Callable[[View], View]) -> View:
        return change(self)


class Formula(NamedTuple):
    """An elementwise kernel, and the formats that it reads and writes."""

    module: Module
    role: str
    owner: str
    order: str
    inputs: tuple[Format | None, ...]  # None for a constant, which is one native element
    result: Format
    # A reduction's loops with this formula in place of their loads, if there can be such.
    fused: Callable[[Reduction], Module | None] | None = None


class Computed(NamedTuple):
    """A formula of sources, which broadcast to `shape`."""

    shape: Shape
    formula: Formula
    operands: Sequence[Source]
    stacked: Mapping[int, int]

    @classmethod
    def of(cls, shape: Shape, formula: Formula, operands: Sequence[Source]) -> Computed:
        return cls(shape, formula, operands, stacked_axes(operands))

    @property
    def format(self) -> Format:
        return self.formula.result

    @property
    def views(self) -> list[View]:
        return views_of(self.operands)

    @property
    def layout(self) -> Hashable:
        return self.formula, *[each.layout for each in self.operands]

    def inputs(self, shape: Shape) -> tuple[Stream, ...]:
        pairs = zip(self.operands, self.formula.inputs, strict=True)
        return tuple(x.stream(shape, to) if to else Stream((0,) * len(shape), 0) for x, to in pairs)

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        module, role, owner, order, *_ = self.formula
        stage = Stage(module.address(role, owner, order), self.format.itemsize)
        return Stream((), 0, [stage, *onward(self.format, to, overflow)], self.inputs(shape))

    def cut(self, picks: Picks) -> Computed:
        operands = [part(each, picks) for each in self.operands]
        return Computed.of(cut_shape(self.shape, picks), self.formula, operands)

    def replaced(self, change: Callable[[View], View]) -> Computed:
        return self._replace(operands=[each.replaced(change) for each in self.operands])


class Stack(NamedTuple):
    """A leading axis over sources of one shape, whose value type is `format`."""

    shape: Shape
    format: Format
    items: Sequence[Source]
    stacked: Mapping[int, int]

    @classmethod
    def of(cls, shape: Shape, dtype: Format, items: Sequence[Source]) -> Stack:
        return cls(shape, dtype, items, {-len(shape): len(items), **stacked_axes(items)})

    @property
    def views(self) -> list[View]:
        return views_of(self.items)

    @property
    def layout(self) -> Hashable:
        raise AssertionError("a stack is cut into its items before it is planned")

    def stream(self, shape: Shape, to: Format, overflow: str = "ignore") -> Stream:
        raise AssertionError("a stack is cut into its items before it is planned")

    def cut(self, picks: Picks) -> Source:
        axis = -len(self.shape)
        items = self.items[picks.get(axis, _ALL)] if len(self.items) > 1 else self.items
        items = [part(item, picks) for item in items]
        if axis in picks and len(items) == 1:
            return items[0]
        return Stack.of(cut_shape(self.shape, picks), self.format, items)

    def replaced(self, change: Callable[[View], View]) -> Stack:
        return self._replace(items=[item.replaced(change) for item in self.items])


Source = View | Computed | Stack


def views_of(sources: Iterable[Source]) -> list[View]:
    return [view for source in sources for view in source.views]


def shape_of(sources: Sequence[Source]) -> Shape:
    """The shape that they broadcast to."""
    shapes = {source.shape for source in sources} - {()} or {()}
    return np.broadcast_shapes(*(x.shape for x in sources)) if len(shapes) > 1 else shapes.pop()


def fits_template(shape: Shape, views: Iterable[View]) -> bool:
    """Whether a plan can be cut from that of a long vector. It would start a backward one wrong."""
    is_short = len(shape) == 1 and 1 < shape[0] < TEMPLATE_LENGTH
    return is_short and all(step >= 0 for view in views for step in view.array.strides)


def stacked_axes(sources: Iterable[Source]) -> Mapping[int, int]:
    pairs = [pair for source in sources for pair in source.stacked.items()]
    return dict(sorted(pairs)) if pairs else _UNSTACKED  # of two extents, the longer stays


def positions(stacked: Mapping[int, int]) -> Iterator[Picks]:
    """Each position on some stacked axes, in C order. A stack of one item is broadcast."""
    if math.prod(stacked.values()) > MAX_POSITIONS:
        raise ValueError(f"stacks may have {MAX_POSITIONS} items in all, once broadcast together")
    along = [[slice(n, n + 1) for n in range(k)] if k > 1 else [_ALL] for k in stacked.values()]
    return (dict(zip(stacked, picks, strict=True)) for picks in itertools.product(*along))


def part(source: Source, picks: Picks) -> Source:
    """What some slices select. An axis that is broadcast stays whole."""
    return source.cut(picks) if picks and max(picks) >= -len(source.shape) else source


def cut_shape(shape: Shape, picks: Picks) -> Shape:
    axes = enumerate(shape, -len(shape))
    return tuple(len(range(k)[picks[n]]) if n in picks and k != 1 else k for n, k in axes)
