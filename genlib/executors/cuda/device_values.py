"""What kernels read: device arrays, expressions of them, and constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from genlib.arrays.device_views import DeviceView, as_view, mixed
from genlib.arrays.sources import Deferred
from genlib.executors.cuda import kernels
from genlib.executors.cuda.launches import Pointer, stand_in
from genlib.executors.cuda.layouts import Arrangement
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Module
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Elsewhere, Source
from genlib.traversals.maps.writing import converted

MAX_OPERANDS = 32  # so that a kernel's parameters fit in the 4 KiB that every GPU allows


class Values(NamedTuple):
    """One array or constant, or a formula of several. Constants are 0-d arrays on the host."""

    shape: Shape
    format: Format
    operands: tuple[Any, ...]
    formula: Module | None = None

    @classmethod
    def of(cls, view: DeviceView) -> Values:
        return cls(view.shape, view.format, (view,))

    @property
    def views(self) -> list[DeviceView]:
        return [x for x in self.operands if type(x) is DeviceView]

    def part(self, shape: Shape, index: tuple[Any, ...]) -> Values:
        """Some of these values, once they are broadcast to `shape`."""
        picked = tuple(
            x.broadcast(shape).part(index) if isinstance(x, DeviceView) else x
            for x in self.operands
        )
        first = next(x for x in picked if isinstance(x, DeviceView))
        return self._replace(shape=first.shape, operands=picked)

    def spread(self, whole: Shape, axes: Sequence[int]) -> Values:
        """These values, which have the shape of some axes, repeated along the others."""

        def moved(view: DeviceView) -> DeviceView:
            steps = dict(zip(axes, view.broadcast(self.shape).strides, strict=True))
            strides = tuple(steps.get(n, 0) for n in range(len(whole)))
            return view._replace(shape=whole, strides=strides)

        operands = tuple(moved(x) if isinstance(x, DeviceView) else x for x in self.operands)
        return self._replace(shape=whole, operands=operands)

    def stand_in(self, words: list[int]) -> Values:
        operands = tuple([stand_in(x, words) for x in self.operands])
        return type(self)(self.shape, self.format, operands, self.formula)

    def source(self, layout: Arrangement, first: int = 0) -> tuple[kernels.Part, Any]:
        """Of a stand-in: the function that produces the values, and its argument.

        In the layout, the views are numbered from `first`.
        """
        readers, arguments, number = [], [], first
        for operand in self.operands:
            if isinstance(operand, DeviceView):
                read, given = kernels.reader(layout.access(number)), operand.format
                readers.append(
                    kernels.converted(read, given, given.decoded) if self.formula else read
                )
                arguments.append(layout.place(number))
                number += 1
            else:
                readers.append(kernels.make("constant"))
                arguments.append(operand)
        if self.formula is None:
            return readers[0], arguments[0]
        return kernels.applied(kernels.Part.of(self.formula, "bind"), *readers), tuple(arguments)


class BlockValues(Values):
    """A vector in a block format, whose one operand is its bytes."""

    __slots__ = ()

    @property
    def views(self) -> list[DeviceView]:
        """To the layout it is a byte for each element, whose offset is then its number."""
        return [self.operands[0]._replace(shape=self.shape)]

    def source(self, layout: Arrangement, first: int = 0) -> tuple[kernels.Part, Any]:
        unpacker = kernels.unpacker(self.format, layout.access(first))
        return unpacker, layout.place(first, Pointer.over(self.operands[0], 1))


def values_of(source: Source, operation: str) -> Values:
    if not (isinstance(source, Elsewhere) and source.place == "cuda"):
        raise mixed(operation)
    given = source.given
    values = Values.of(given) if isinstance(given, DeviceView) else _computed(given, operation)
    return values if source.axes is None else values.spread(source.shape, source.axes)


def _computed(given: Deferred, operation: str) -> Values:
    formula, operands = given._for_device()
    for operand in operands:
        if not isinstance(operand, DeviceView) and (operand.base is not None or operand.ndim):
            raise mixed(operation)
    _check_count(len(operands))
    # A producer's stream is the one that is current now, not when the expression was built.
    operands = [
        x._replace(stream=as_view(x.owner, operation).stream) if isinstance(x, DeviceView) else x
        for x in operands
    ]
    return Values(given._shape, given._format, tuple(operands), formula)


def arguments_of(sources: Sequence[Source], operation: str) -> list[Values]:
    """Beside an array on the device, one may be a scalar."""
    has_array = any(x.place for x in sources)
    arguments = [
        Values((), x.format.decoded, (converted(x, x.format.decoded),))
        if has_array and not (x.place or x.shape)
        else values_of(x, operation)
        for x in sources
    ]
    _check_count(sum(len(x.operands) for x in arguments))
    return arguments


def _check_count(operands: int) -> None:
    if operands > MAX_OPERANDS:
        raise ValueError(f"on a GPU, an expression may have {MAX_OPERANDS} arrays and constants")
