"""Sees any input as a source, or as a view of the same memory."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.arrays.dtypes import resolve
from genlib.arrays.metadata import Unwrapped
from genlib.arrays.places import is_instance, place_of, refusal
from genlib.arrays.unwrapping import in_memory, unmasked
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.overlap import address_of, overlaps
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source, View
from genlib.traversals.maps.writing import converted

_PYTHON_SCALARS = frozenset({bool, int, float, complex})


class Repeatable:
    """One of genlib's own arguments, on which a call can be repeated without its checks."""

    __slots__ = ("_format", "_leaves")
    _format: Format
    _leaves: tuple[np.ndarray, ...]

    def _signature(self) -> Hashable:
        """Equal for arguments that one plan serves, given their leaves; or None."""
        raise NotImplementedError

    def _positions(self) -> dict[int, int]:
        """By the `id` of each array that its source may have, the first leaf that stands for it."""
        return {id(leaf): n for n, leaf in reversed([*enumerate(self._leaves)])}


class Viewable(Repeatable):
    """The base of Buffer: an ndarray that only lends its layout, and the real format."""

    __slots__ = ("_array",)
    _array: np.ndarray

    def _signature(self) -> Hashable:
        return self._array.shape, self._array.strides, self._format

    def _view(self) -> View:
        return View(self._array, self._format)


class Deferred(Repeatable):
    """The base of expressions: values that are computed when they are written or reduced."""

    __slots__ = ("_shape",)
    _shape: Shape

    @property
    def _nominal(self) -> Format:
        """Its format; but for integers that were widened, the type that NumPy would give them."""
        raise NotImplementedError

    def _source(self) -> Source:
        raise NotImplementedError

    def _unwrapped(self) -> Unwrapped:
        raise NotImplementedError

    def _is_traced(self) -> bool:
        """Whether it stands for the arguments of a function that `fuse` is tracing."""
        raise NotImplementedError

    def _for_device(self) -> tuple[Any, list[Any]]:
        """What makes a device function of its operands' readers, and those operands."""
        raise NotImplementedError


def as_source(given: Any, operation: str) -> Source:
    """Without a copy, unless `given` is a list or a scalar."""
    if type(given) is ndarray:
        return View(given, resolve(given.dtype, operation))
    if isinstance(given, Deferred) and not place_of(given):
        return given._source()
    return given if isinstance(given, Source) else as_view(given, operation)


def as_sources(arguments: Mapping[str, Any]) -> list[Source]:
    """Each is under the name that errors give it. Python's scalars are weak, as in NumPy 2."""
    if len(arguments) == 1 or _PYTHON_SCALARS.isdisjoint(map(type, arguments.values())):
        return [*map(as_source, arguments.values(), arguments)]
    arrays = {n: as_source(x, n) for n, x in arguments.items() if type(x) not in _PYTHON_SCALARS}
    scalars = [x for name, x in arguments.items() if name not in arrays]
    common = np.result_type(*(each.format.value for each in arrays.values()), *scalars)
    return [
        arrays.get(name) or View(np.array(x, common), named(common.name))
        for name, x in arguments.items()
    ]


def as_view(given: Any, operation: str) -> View:
    """As `as_source`, but that an expression is evaluated. For blocks it is a BlockView."""
    if type(given) is ndarray:
        return View(given, resolve(given.dtype, operation))
    if isinstance(given, Viewable):
        return given._view()
    if not isinstance(given, Deferred):
        given = unmasked(given, operation).values
    if place := place_of(given := in_memory(given)):
        raise refusal(operation, place)
    if isinstance(given, Deferred):
        return View(converted(given._source(), given._format.decoded), given._format.decoded)
    if is_instance(given, "torch", "Tensor"):
        view: View = imported("genlib.arrays.adapters.torch").view_of(given, operation)
        return view
    if hasattr(given, "__dask_graph__") and given.__dask_graph__() is not None:
        raise refusal(operation, "dask")
    array = _as_array(given, operation)
    return View(array, resolve(array.dtype, operation))


def as_elements(given: Any, operation: str) -> View:
    """As `as_view`, but that blocks are decoded, so that the array's items are the elements."""
    view = as_view(given, operation)
    plain = view.format.decoded
    return view if type(view) is View else View(converted(view, plain), plain)


def as_target(given: Any, operation: str, role: str) -> View:
    """As `as_view`, for memory that will be written."""
    if type(given) is not ndarray and not has_memory(given):
        raise TypeError(f"{operation}: {role} must be an array, not {type(given).__name__}")
    view = as_view(given, operation)
    if not view.array.flags.writeable:
        raise ValueError(f"{operation}: {role} is read-only")
    check_target(given, view.array, operation, role)
    return view


def as_outs(out: Any, count: int, operation: str) -> tuple[Any, ...]:
    """The `out` of an operation with a tuple of results; or a None for each."""
    if out is not None and not (isinstance(out, tuple) and len(out) == count):
        raise TypeError(f"{operation}: out must be a tuple of {count} arrays")
    return out or (None,) * count


def check_target(given: Any, array: np.ndarray, operation: str, role: str) -> None:
    """What any destination must pass, wherever it lies."""
    if not array.flags.forc and _overlaps_itself(array):
        raise ValueError(
            f"{operation}: {role} has elements that share memory, with shape {array.shape} and "
            f"strides {array.strides}; write to a copy"
        )
    if type(given) is not ndarray and is_instance(given, "torch", "Tensor"):
        imported("genlib.arrays.adapters.torch").announce_write(given, operation)


def has_memory(given: Any) -> bool:
    """Whether an array made from `given` is sure to be a view of it, never a copy."""
    if isinstance(given, np.ndarray | Viewable):
        return True
    if isinstance(given, np.generic):
        return False
    if hasattr(given, "__dlpack__") or hasattr(given, "__array_interface__") or place_of(given):
        return not isinstance(given, Deferred)
    try:
        memoryview(given).release()
    except TypeError:
        return False
    return True


def as_bytes(given: Any, operation: str, writable: str = "") -> np.ndarray:
    """The bytes of contiguous data, as a 1-D uint8 array over the same memory.

    `writable` names the argument, if it will be written.
    """
    raw = _as_bytes(given, operation)
    if writable:
        if not raw.flags.writeable:
            raise ValueError(f"{operation}: {writable} is read-only")
        check_target(given, raw, operation, writable)
    return raw


def _as_bytes(given: Any, operation: str) -> np.ndarray:
    if type(given) is ndarray and given.dtype == np.uint8 and given.strides == (1,):
        return given
    if isinstance(given, bytes | bytearray):
        return np.frombuffer(given, np.uint8)
    array = as_memory(given, operation)
    if not array.flags.c_contiguous:
        raise ValueError(
            f"{operation} needs C-contiguous bytes, but the data has shape {array.shape} "
            f"and strides {array.strides}"
        )
    return array.reshape(-1).view(np.uint8)


def as_memory(given: Any, operation: str) -> np.ndarray:
    """An ndarray over `given`, whose own type need not be a format."""
    if not has_memory(given):
        raise TypeError(f"{operation} reads bytes or an array, not {type(given).__name__}")
    given = unmasked(given, operation).values
    is_typed = isinstance(given, Viewable) or is_instance(given, "torch", "Tensor")
    if is_typed or place_of(given):
        return as_view(given, operation).array
    array = _as_array(given, operation)
    if array.dtype.hasobject:
        raise TypeError(f"{operation} cannot read an array of objects as bytes")
    return array


def as_values(given: Any, to: Format | None, operation: str) -> Source:
    """As `as_source`, for values bound for `to`: large Python integers stay exact."""
    if to is None or not isinstance(given, int | list | tuple | range):
        return as_source(given, operation)
    given = unmasked(given, operation).values
    array = _as_array(given, operation)
    # NumPy makes floats of [2**63, 1], and objects of anything past 64 bits.
    if array.dtype.kind == "O" or (array.dtype == np.float64 and (array >= 2**63).any()):
        numbers = np.array(given, object)
        if numbers.size and all(isinstance(n, int | np.integer) for n in numbers.flat):
            array = _from_integers([int(n) for n in numbers.flat], to).reshape(numbers.shape)
    return View(array, resolve(array.dtype, operation))


def _from_integers(numbers: list[int], to: Format) -> np.ndarray:
    if to.value.kind not in "iu":
        doubles = to.name in ("float64", "complex128")
        return np.array([float(n if doubles else _round_to_odd(n)) for n in numbers])
    low, high = min(numbers), max(numbers)
    if low >= 0 and high < 2**64:
        return np.array(numbers, np.uint64)
    if low >= -(2**63) and high < 2**63:
        return np.array(numbers, np.int64)
    raise OverflowError(f"integers from {low} to {high} do not fit in {to.name}")


def _round_to_odd(number: int) -> int:
    """To 53 bits, such that a cast to a narrower float still rounds only once."""
    dropped = max(0, number.bit_length() - 53)
    return (number >> dropped | bool(number % (1 << dropped))) << dropped


def _as_array(given: Any, operation: str) -> np.ndarray:
    if isinstance(given, bytes):  # NumPy would read it as one string
        return np.frombuffer(given, np.uint8)
    if isinstance(given, np.ndarray | list | tuple):
        return np.asarray(given)
    if hasattr(given, "__dlpack__"):
        return _from_dlpack(given, operation)
    array = np.asarray(given)
    return array.view(np.uint8) if array.dtype == "S1" else array  # C's characters are bytes


def _from_dlpack(given: Any, operation: str) -> np.ndarray:
    """`__array__` may give a copy, so it is written to only where DLPack agrees with it."""
    if hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] != 1:
        raise TypeError(f"{operation} reads host memory, but this array is on a device")
    if not hasattr(given, "__array__"):
        return np.from_dlpack(given)
    try:
        shared = np.from_dlpack(given)
    except (BufferError, RuntimeError, TypeError):  # a type or layout that one of the two lacks
        shared = np.asarray(given)
    else:
        if shared.flags.writeable:
            return shared
    array = np.asarray(given)
    return (
        array if address_of(array) == address_of(shared) else np.broadcast_to(shared, shared.shape)
    )


def _overlaps_itself(array: np.ndarray) -> bool:
    """If two elements do, then so do two that differ first along an axis where one is at 0."""
    heads = (array[(0,) * axis] for axis in range(array.ndim if array.size else 0))
    return any(overlaps(head[:1], head[1:]) for head in heads)
