"""What kernels read: device arrays, expressions of them, and constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.backends.cuda import kernels
from genlib.backends.cuda.device_views import DeviceView, as_view, is_on_device, mixed
from genlib.backends.cuda.launches import Pointer, stand_in
from genlib.backends.cuda.layouts import Arrangement
from genlib.runtime.native.loader import Module
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.storage.arrays import Deferred
from genlib.storage.formats import resolve

MAX_OPERANDS = 32  # so that a kernel's parameters fit in the 4 KiB that every GPU allows
_PYTHON_SCALARS = (bool, int, float, complex)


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

    def _backend_kind(self) -> str:
        return "cuda"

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
        return kernels.unpacker(self.format), layout.place(first, Pointer.over(self.operands[0], 1))


def values_of(given: Any, operation: str) -> Values:
    if type(given) is Values:
        return given
    if not (isinstance(given, Deferred) and is_on_device(given)):
        return Values.of(as_view(given, operation))
    formula, operands = given._for_device()
    for operand in operands:
        if not isinstance(operand, DeviceView) and (operand.base is not None or operand.ndim):
            raise mixed(operation, operand)
    _check_count(len(operands))
    # A producer's stream is the one that is current now, not when the expression was built.
    operands = [
        x._replace(stream=as_view(x.owner, operation).stream) if isinstance(x, DeviceView) else x
        for x in operands
    ]
    return Values(given._shape, given._format, tuple(operands), formula)


def arguments_of(arguments: Sequence[Any], operation: str) -> list[Values]:
    """Beside an array on the device, one may be a scalar. As on the host, Python's are weak."""
    arrays = {n: values_of(x, operation) for n, x in enumerate(arguments) if not _is_scalar(x)}
    if not arrays:
        raise mixed(operation, arguments[0])
    _check_count(sum(len(x.operands) - 1 for x in arrays.values()) + len(arguments))
    if len(arrays) == len(arguments):
        return list(arrays.values())
    scalars = [x for x in arguments if _is_scalar(x)]
    common = np.result_type(*(each.format.value for each in arrays.values()), *scalars)

    def constant(x: Any) -> Values:
        number = np.array(x, common if type(x) in _PYTHON_SCALARS else None)
        return Values((), resolve(number.dtype, operation), (number,))

    return [arrays.get(n) or constant(x) for n, x in enumerate(arguments)]


def _is_scalar(given: Any) -> bool:
    return type(given) in _PYTHON_SCALARS or isinstance(given, np.generic)


def _check_count(operands: int) -> None:
    if operands > MAX_OPERANDS:
        raise ValueError(f"on a GPU, an expression may have {MAX_OPERANDS} arrays and constants")
