"""Expressions, as light trees. Building one settles its type and shape, and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.fusion import formulas
from genlib.fusion.forms import UFUNCS, Form, Kind, cast_to, form_of
from genlib.fusion.structure import (
    MAX_OPERATIONS,
    STACK,
    Node,
    flatten,
    in_order,
    reads_device,
    too_large,
)
from genlib.runtime.errors import unsupported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import Source
from genlib.runtime.writing import warn_of_lost_imaginary_part
from genlib.spec.vocabulary import COMPARISONS
from genlib.storage.arrays import as_view
from genlib.storage.buffer import Buffer
from genlib.storage.foreign import backend_for, is_instance, kind_of, refusal
from genlib.storage.formats import resolve
from genlib.storage.labels import Labels, combined, labels_of
from genlib.storage.shortcuts import write_array
from genlib.storage.tensors import watch

_SMALL = 24  # the depth, and number of leaves, up to which a tree keeps a key
_WEAK = (int, float, complex)
_NAMES = {ufunc: name for name, ufunc in UFUNCS.items()}
_FAST_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def _operator(op: str) -> Callable[[Expression, Any], Expression]:
    """`build`, with a short cut for the two common cases: small arrays feel every step of it."""

    def apply(self: Expression, other: Any) -> Expression:
        key, leaves, depth = self._key, self._leaves, self._depth
        kind: Kind = type(other)
        if key is None or depth >= _SMALL or len(leaves) >= _SMALL or self._labels:
            return build(op, self, other)
        if kind is Expression and other._shape == self._shape and other._key and not other._labels:
            form = form_of(op, self._format, other._format)
            key, leaves = (form, key, other._key), leaves + other._leaves
            if other._depth > depth:
                depth = other._depth
        elif kind is float or (kind is int and 0 <= other < 128):  # these fit any type
            form = form_of(op, self._format, kind)
            other = np.array(other, form.operands[1].value)
            key, leaves = (form, key, None), (*leaves, other)
        else:
            return build(op, self, other)
        return Expression(form, (self, other), self._shape, form.result, depth + 1, key, leaves)

    return apply


def _reflected(op: str) -> Callable[[Expression, Any], Expression]:
    return lambda self, other: build(op, other, self)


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

    def __pow__(self, exponent: Any) -> Expression:
        if type(exponent) is int and exponent == 2:  # as an ndarray does, so a bool gives int8
            return _combine(form_of("square", self._format), (self,))
        return _power(self, exponent)

    def __neg__(self) -> Expression:
        return build("neg", self)

    def __pos__(self) -> Expression:
        return self

    def __invert__(self) -> Expression:
        return build("invert", self)

    def __abs__(self) -> Expression:
        return build("abs", self)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._format.value

    def astype(self, dtype: Any) -> Expression:
        """These values cast to one of NumPy's types, by genlib's rules."""
        to = resolve(dtype, "astype")
        if to.numpy is None:
            raise unsupported(
                "a lazy astype", to, [f"NumPy's types; assign to a {to} Buffer instead"]
            )
        warn_of_lost_imaginary_part(self._format, to)
        return self if to.name == self._format.codec.value else _combine(cast_to(to), (self,))

    def evaluate(self) -> Any:
        """The values, in a new C-ordered array; a scalar if there are no axes."""
        if backend := backend_for(self):
            return backend.astype(self, self.dtype, "ignore")
        values = np.empty(self._shape, self._format.value)
        write_array(values, self._format.decoded, self, "ignore", True, "evaluate")
        return values if self._shape else values[()]

    def source(self) -> str:
        """The text of the kernel that computes this expression; for a stack, its first item."""
        return formulas.text_of(self)

    def __repr__(self) -> str:
        return f"<genlib expression: {self.dtype}, shape {self._shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # As a flat list, since a deep tree would exhaust the stack; and built anew, since a copied
        # array may not have the strides that the keys record.
        self._check_memory()
        nodes = in_order(self)
        numbers = {id(node): number for number, node in enumerate(nodes)}
        return _rebuild, ([_as_step(node, numbers) for node in nodes],)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value; use gl.any, gl.all, & or |")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise TypeError("an expression never becomes an array by itself; call .evaluate()")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if ufunc not in _NAMES or method != "__call__" or options:
            name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
            raise _not_lazy(name + "".join(f" with {option}=" for option in options))
        return _power(*args) if ufunc is np.power else build(_NAMES[ufunc], *args)

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Any:
        if function is np.where and len(args) == 3:
            return build("where", *args)
        if function is np.clip and options.keys() <= {"a_min", "a_max", "min", "max"}:
            return _clip(*args, **{name.removeprefix("a_"): x for name, x in options.items()})
        if function in (np.shape, np.ndim, np.size) and len(args) == 1 and not options:
            return getattr(self, function.__name__)
        raise _not_lazy(function.__name__)

    def _source(self) -> Source:
        self._check_memory()
        return formulas.source_of(self)

    def _check_memory(self) -> None:
        for check in self._labels.checks if self._labels else ():
            check()

    def _signature(self) -> Hashable:
        """It includes which leaves are one and the same."""
        if self._labels:
            self._check_memory()
        if len({*map(id, self._leaves)}) == len(self._leaves):
            return self._key  # type: ignore[no-any-return]
        identities = [*map(id, self._leaves)]
        return self._key, *map(identities.index, identities)

    def _reads_device(self) -> bool:
        return self._key is None and reads_device(self)

    def _for_device(self) -> tuple[Any, list[Any]]:
        self._check_memory()
        structure, operands = flatten(self)
        if any(isinstance(operand, Node) for operand in operands):
            raise refusal("stack", "cuda")
        formula = None if self._form is None else formulas.device_formula(structure)
        return formula, [array for array, _ in operands]


def lazy(a: Any) -> Expression:
    """Start an expression over an array or Buffer, which is read only when it is evaluated.

    Operators and NumPy's elementwise functions build on it, with NumPy's broadcasting and
    promotion. `gl.assign`, a reduction or `.evaluate()` then runs it in one pass.

    >>> a, b = np.array([1, 2], ">i2"), np.array([4, 6], "f4")
    >>> gl.sum((gl.lazy(a) - b) ** 2)
    np.float32(25.0)
    """
    if type(a) is ndarray:
        array, dtype = a.view(), resolve(a.dtype, "lazy")  # the caller may reshape theirs in place
        key = array.shape, array.strides, dtype
        return Expression(None, ((array, dtype), (id(a), key), a), key[0], dtype, 0, key, (array,))
    return a if type(a) is Expression else _leaf(a, labels_of(a, "lazy"))


def _leaf(a: Any, labels: Labels | None) -> Expression:
    if kind_of(a) == "cuda":
        view, dtype = backend_for(a).leaf(a)
        identity = view.address, view.shape, view.strides, dtype
        leaf = Expression(None, ((view, dtype), identity, a), view.shape, dtype, 0)
    else:
        stored = as_view(a, "lazy")
        array, dtype = stored.array.view(), stored.format
        key = array.shape, array.strides, dtype
        args = (array, dtype), (id(stored.array), key), stored.array
        leaf = Expression(None, args, array.shape, dtype, 0, key, (array,))
    leaf._labels = Labels(checks=(watch(a),)) if is_instance(a, "torch", "Tensor") else labels
    return leaf


def _as_step(node: Node, numbers: dict[int, int]) -> tuple[Any, ...]:
    if node._form is None:
        data = node._args[2] if node._key is None else Buffer._over(*node._args[0])
        return "leaf", data, node._labels and node._labels._replace(checks=())
    return "stack" if node._form is STACK else node._form, *(
        numbers.get(id(x), x) for x in node._args
    )


def _rebuild(steps: list[tuple[Any, ...]]) -> Expression:
    nodes: list[Expression] = []
    for form, *given in steps:
        args = [nodes[x] if type(x) is int else x for x in given]
        if form == "leaf":
            nodes.append(_leaf(*given))
        else:
            nodes.append(stack_of(args) if form == "stack" else _combine(form, args))
    return nodes[-1]


def stack_of(items: Sequence[Expression]) -> Expression:
    """`items` have one shape and one dtype."""
    first, depth = items[0], 1 + max(item._depth for item in items)
    shape, labels = (len(items), *first._shape), combined("stack", [x._labels for x in items])
    return Expression(STACK, tuple(items), shape, first._format.decoded, depth, labels=labels)


def build(op: str, *given: Any) -> Expression:
    args, kinds = [], []
    kind: Kind
    for x in given:
        if type(x) is Expression:
            kind = x._format
        elif type(x) in _WEAK:
            kind = type(x)
        elif isinstance(x, bool | np.generic):
            kind = resolve(np.asarray(x).dtype, "lazy")
        else:
            x = lazy(x)
            kind = x._format
        args.append(x)
        kinds.append(kind)
    form = form_of(op, *kinds)
    try:
        return _combine(form, args)
    except OverflowError:
        if op not in COMPARISONS:
            raise
    # No value of the array's type reaches this integer, and none reaches infinity.
    return build(op, *(math.copysign(math.inf, x > 0 or -1) if type(x) is int else x for x in args))


def _combine(form: Form, args: Sequence[Any]) -> Expression:
    """Numbers among `args` become constants of the type that the operation takes."""
    shape: Shape = ()
    operands: list[Any] = []
    key: list[Any] = [form]
    leaves: tuple[np.ndarray, ...] = ()
    depth, keyed, labels = 0, True, None
    for n, x in enumerate(args):
        if type(x) is Expression:
            if x._shape != shape and x._shape:
                shape = np.broadcast_shapes(shape, x._shape) if shape else x._shape
            depth = x._depth if x._depth > depth else depth
            keyed &= x._key is not None
            labels = labels or x._labels
            key.append(x._key)
            leaves += x._leaves
        else:
            x = np.array(x, form.operands[n].value)
            key.append(None)
            leaves += (x,)
        operands.append(x)
    if labels:
        labels = combined("an expression", [getattr(x, "_labels", None) for x in args], form.op)
    if keyed and depth < _SMALL and len(leaves) < _SMALL:
        return Expression(
            form, tuple(operands), shape, form.result, depth + 1, tuple(key), leaves, labels
        )
    if depth >= MAX_OPERATIONS:
        raise too_large()
    return Expression(form, tuple(operands), shape, form.result, depth + 1, labels=labels)


def _power(base: Any, exponent: Any) -> Expression:
    general = build("pow", base, exponent)
    if not isinstance(exponent, int | float | np.integer | np.floating):
        return general
    if general.dtype.kind != "f" and exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    fast = _FAST_POWERS.get(float(exponent))
    return build(fast, lazy(base).astype(general.dtype)) if fast else general


def _clip(values: Any, min: Any = None, max: Any = None) -> Expression:
    a = lazy(values)
    if a.dtype.kind in "iu":  # as in NumPy, a Python bound beyond the type's range is no bound
        limits = np.iinfo(a.dtype)
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    if min is not None and max is not None:
        return build("clip", a, min, max)
    if min is None and max is None:
        return a
    return build("minimum", a, max) if min is None else build("maximum", a, min)


def _not_lazy(name: str) -> TypeError:
    return TypeError(
        f"numpy.{name} cannot be part of an expression; use genlib's own reductions or "
        "gl.assign, or call .evaluate() first"
    )
