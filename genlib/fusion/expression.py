"""Expressions, as light trees: their operators and methods, with short cuts for small arrays."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy import ndarray

from genlib.arrays.dtypes import resolve
from genlib.arrays.memory import stored_shape
from genlib.arrays.metadata import Metadata, Unwrapped
from genlib.arrays.places import refusal
from genlib.arrays.slicing_by_dask import is_dask_asking, reader_of
from genlib.arrays.sources import as_view
from genlib.arrays.unwrapping import ignored_mask
from genlib.fusion import formulas
from genlib.fusion.forms import UFUNCS, Kind, cast_to, is_quantised, recoding
from genlib.fusion.integers import Span, span_after_cast
from genlib.fusion.structure import (
    Node,
    flatten,
    in_order,
    reads_device,
    refuse_placeholder,
)
from genlib.fusion.value_checks import check_values
from genlib.runtime.format import Format, named
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import conversions
from genlib.runtime.plans import keep, recall
from genlib.runtime.sources import Source
from genlib.traversals.maps.writing import warn_of_lost_imaginary_part

_UNARY = {ufunc: op for op, ufunc in UFUNCS.items() if ufunc.nin == 1}
_new = object.__new__
# `_leaves` repeats what a tree shares, so could grow exponentially. Past this, a tree has no key.
KEYED_LEAVES = 1024
_PLACES = range(KEYED_LEAVES)

# What an operation and its operands' keys or types settle: form, shape, format, depth, key, span.
Outline = tuple[Any, Shape, Format, int, Any, Span | None]


def node_of(
    outline: Outline, args: tuple[Any, ...], leaves: Any = (), metadata: Metadata | None = None
) -> Expression:
    node = _new(Expression)  # calling the class would take twice as long
    node._form, node._shape, node._format, node._depth, node._key, node._span = outline
    node._args, node._leaves, node._metadata = args, leaves, metadata
    return node


def _operator(op: str) -> Callable[[Expression, Any], Expression]:
    """`build`, by the outline that it has left, if it has: small arrays feel every step of it."""

    def apply(self: Expression, other: Any) -> Expression:
        kind: Kind = type(other)
        if kind is ndarray:
            other, kind = lazy(other), Expression
        if kind is Expression:
            known = recall((op, self._key, other._key))
            if known and not (self._metadata or other._metadata):
                return node_of(known, (self, other), self._leaves + other._leaves)
        elif kind is not int or 0 <= other < 128:  # these fit any type
            known = recall((op, self._key, kind))
            if known and not self._metadata:
                constant = np.array(other, known[0].operands[1].value)
                return node_of(known, (self, constant), (*self._leaves, constant))
        return _builders().build(op, self, other)

    return apply


def _reflected(op: str) -> Callable[[Expression, Any], Expression]:
    def apply(self: Expression, other: Any) -> Expression:
        kind: Kind = type(other)
        known = recall((op, kind, self._key))
        if known and not self._metadata and (kind is not int or 0 <= other < 128):
            constant = np.array(other, known[0].operands[0].value)
            return node_of(known, (constant, self), (constant, *self._leaves))
        return _builders().build(op, other, self)

    return apply


def _unary(op: str, x: Expression) -> Expression:
    if (known := recall((op, x._key))) and not x._metadata:
        return node_of(known, (x,), x._leaves)
    return _builders().build(op, x)


class Expression(Node):
    """Values that are computed only when assigned, reduced or evaluated. See `gl.lazy`."""

    __slots__ = ()

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("sub"), _reflected("sub")
    __mul__, __rmul__ = _operator("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _operator("truediv"), _reflected("truediv")
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _reflected("floordiv")
    __mod__, __rmod__ = _operator("mod"), _reflected("mod")
    __and__, __rand__ = _operator("and"), _reflected("and")
    __or__, __ror__ = _operator("or"), _reflected("or")
    __xor__, __rxor__ = _operator("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _operator("lshift"), _reflected("lshift")
    __rshift__, __rrshift__ = _operator("rshift"), _reflected("rshift")
    __rpow__ = _reflected("pow")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__: Any = _operator("eq")
    __ne__: Any = _operator("ne")

    def __iadd__(self, other: Any) -> Any:
        """The plain operator makes a new expression. That would mislead, for a fused argument."""
        if self._form is None and self._is_traced():
            raise TypeError("inside gl.fuse, an argument cannot be changed in place; pass `out`")
        return NotImplemented

    __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = __ipow__ = __iadd__
    __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = __iadd__

    def __pow__(self, exponent: Any) -> Expression:
        if type(exponent) is int and exponent == 2:  # as an ndarray does, so a bool gives int8
            return _unary("square", self)
        return _builders().power(self, exponent)

    def __matmul__(self, other: Any) -> Any:
        return imported("genlib.fusion.numpy_functions").matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return imported("genlib.fusion.numpy_functions").matmul(other, self)

    def __neg__(self) -> Expression:
        return _unary("neg", self)

    def __pos__(self) -> Expression:
        return self

    def __invert__(self) -> Expression:
        return _unary("invert", self)

    def __abs__(self) -> Expression:
        return _unary("abs", self)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of an expression with no axes")
        return self.shape[0]

    def __iter__(self) -> Iterator[Expression]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Expression:
        entries = index if isinstance(index, tuple) else (index,)
        for n, x in enumerate(entries):
            if type(x) in (list, range, ndarray) or len(getattr(x, "shape", ())):
                return imported("genlib.fusion.taking").indexed_by_array(self, entries, n)  # type: ignore[no-any-return]
        return _views().indexed(self, entries)  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        """genlib's reductions, and the rest of an ndarray's methods."""
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "copy" and is_dask_asking():
            return functools.partial(reader_of, self)
        return imported("genlib.fusion.numpy_functions").method(self, name)

    @property
    def shape(self) -> Shape:
        if self._metadata and self._is_traced():
            raise TypeError(
                "gl.fuse traces a function once for every shape, so it cannot read a shape, index, "
                "transpose or reshape; do that to the arguments, before the call"
            )
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._format.value

    @property
    def T(self) -> Expression:
        return self.transpose()

    @property
    def real(self) -> Expression:
        return _builders().build("real", self) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Expression:
        return _builders().build("imag", self)

    def transpose(self, *axes: Any) -> Expression:
        """As for an ndarray. A stack's own axis must stay first."""
        return _views().transposed(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[no-any-return]

    def reshape(self, *shape: Any) -> Expression:
        """In C order. It raises ValueError if an operand would need a copy."""
        return _views().reshaped(self, shape[0] if len(shape) == 1 else shape)  # type: ignore[no-any-return]

    def astype(self, dtype: Any) -> Expression:
        """These values as any format would hold them, by genlib's rules."""
        to = resolve(dtype, "astype")
        if (known := recall((to, self._key))) and not self._metadata:
            return node_of(known, (self,), self._leaves)
        to = to if to.isnative else named(to.name)
        warns = warn_of_lost_imaginary_part(self._format, to)
        is_same = to.name in (self._format.name, self._format.codec.value)
        if is_same and self._nominal is self._format:
            return self
        if is_quantised(to) and self._shape and not self._is_traced():
            stored_shape(self._shape, to, "astype")  # for its refusals
        if to.numpy is None:
            conversions(self._format, to, "ignore")  # for its refusals
            return _builders().combine(recoding(to), (self,))
        span = span_after_cast(self._kind, to) if self.dtype.kind in "biu" else None
        return _builders().combine(cast_to(to), (self,), span, None if warns else to)

    def evaluate(self) -> Any:
        """The values, in a new C-ordered array; a scalar if there are no axes.

        If it reads a dask array, it gives one; and if it reads a mask, a masked array.
        """
        if self._metadata and self._metadata.is_masked:
            return imported("genlib.api.expressions").masked_values(self)
        values = _astype()(self, self._format.decoded)
        return values if self._shape or type(values) is not ndarray else values[()]

    def source(self) -> str:
        """The text of the kernel that computes this expression; for a stack, its first item."""
        return formulas.text_of(self._unwrapped().values)

    def close(self) -> None:
        """So that whatever `gl.open` gives can be closed. Like any view, it outlives that."""

    def __enter__(self) -> Expression:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<genlib expression: {self.dtype}, shape {self._shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        pickling = imported("genlib.fusion.pickling")
        return pickling.from_steps, (pickling.steps_of(self),)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value; use gl.any, gl.all, & or |")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise TypeError("an expression never becomes an array by itself; call .evaluate()")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if ufunc in _UNARY and method == "__call__" and not options:
            return _unary(_UNARY[ufunc], self)
        return imported("genlib.fusion.numpy_functions").call_ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Any:
        return imported("genlib.fusion.numpy_functions").call_function(function, args, options)

    def _source(self) -> Source:
        if self._metadata and self._metadata.place == "dask":
            raise refusal("this function", "dask")
        if self._is_masked():
            raise ignored_mask("this function")
        if self._metadata and self._metadata.place:
            return as_view(self, "this function")
        self._check_memory()
        check_values(self)
        return formulas.source_of(self)

    def _check_memory(self) -> None:
        for check in self._metadata.checks if self._metadata else ():
            check()

    def _signature(self) -> Hashable:
        """It includes which leaves are one and the same."""
        if self._metadata:
            if self._is_traced() or self._metadata.place or self._metadata.is_masked:
                return None
            self._check_memory()
        firsts: dict[int, int] = {}
        return self._key and (self._key, *map(firsts.setdefault, map(id, self._leaves), _PLACES))

    def _positions(self) -> dict[int, int]:
        own = super()._positions()
        leaves = (x._args for x in in_order(self) if x._form is None)
        return own | {id(view): own[id(x)] for (view, _), _, x in leaves if id(x) in own}

    def _unwrapped(self) -> Unwrapped:
        if not self._is_masked():
            return Unwrapped(self, None, self._metadata)
        values, mask = imported("genlib.fusion.masks").split(self)
        return Unwrapped(values, mask, self._metadata)

    def _is_traced(self) -> bool:
        return bool(self._metadata and refuse_placeholder in self._metadata.checks)

    def _place(self) -> str | None:
        if self._metadata and self._metadata.place:
            return self._metadata.place
        return "cuda" if self._key is None and reads_device(self) else None

    def _for_device(self) -> tuple[Any, list[Any]]:
        self._check_memory()
        structure, operands = flatten(self)
        if any(isinstance(operand, Node) for operand in operands):
            raise refusal("an expression with a stack, or a cast to a packed format,", "cuda")
        check_values(self)
        formula = None if self._form is None else formulas.device_formula(structure)
        return formula, [array for array, _ in operands]


class _Builders(Protocol):
    """The module of them, which imports this one."""

    build: Callable[..., Expression]
    combine: Callable[..., Expression]
    expression_of: Callable[..., Expression]
    power: Callable[..., Expression]


@functools.cache
def _builders() -> _Builders:
    return imported("genlib.fusion.builders")  # type: ignore[no-any-return]


@functools.cache
def _astype() -> Any:
    return imported("genlib").astype


def _views() -> Any:
    return imported("genlib.fusion.views")


def leaf_outline(shape: Shape, layout: Hashable, dtype: Format) -> Outline:
    """A key is a bare object, which hashes at once. It is replaced when the plans are dropped."""
    entry = shape, layout, dtype
    return recall(entry) or keep(entry, (None, shape, dtype, 0, object(), None), 0)


def lazy(a: Any) -> Expression:
    """Start an expression over an array, dask array or Buffer, which is not read until it is used.

    Operators and NumPy's elementwise functions build on it, with NumPy's broadcasting and
    promotion, except that integers widen and do not wrap. `gl.assign`, a reduction or `.evaluate()`
    then runs it in one pass.

    >>> a, b = np.array([1, 2], ">i2"), np.array([4, 6], "f4")
    >>> gl.sum((gl.lazy(a) - b) ** 2)
    np.float32(25.0)
    """
    if type(a) is ndarray:
        layout = a.shape, a.strides, a.dtype
        known = recall(layout) or keep(
            layout, leaf_outline(*layout[:2], resolve(a.dtype, "lazy")), 0
        )
        # A view, since the caller may reshape theirs in place.
        return node_of(known, ((a.view(), known[2]), (id(a), known[4]), a), (a,))
    return a if type(a) is Expression else _builders().expression_of(a, "lazy")


def __getattr__(name: str) -> Any:
    """The builders that pickles of version 1 look for here."""
    if name not in ("_combine", "stack_of"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_builders(), name.removeprefix("_"))
