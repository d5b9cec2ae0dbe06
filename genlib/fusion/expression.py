"""Expressions, as light trees. Building one settles its type and shape, and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from genlib.blocks.block_views import BlockView
from genlib.fusion import formulas
from genlib.fusion.forms import (
    RECODE,
    UFUNCS,
    Form,
    Kind,
    cast_to,
    form_of,
    is_quantised,
    power_of,
    recoding,
)
from genlib.fusion.structure import (
    MAX_OPERATIONS,
    STACK,
    Node,
    Unknown,
    flatten,
    in_order,
    reads_device,
    refuse_placeholder,
    too_large,
)
from genlib.runtime.guard import imported
from genlib.runtime.orders import named
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import conversions
from genlib.runtime.sources import Source, View
from genlib.runtime.writing import converted, warn_of_lost_imaginary_part
from genlib.spec.vocabulary import COMPARISONS, is_multiplied_out
from genlib.storage.arrays import as_view
from genlib.storage.buffer import Buffer
from genlib.storage.foreign import backend_for, is_instance, kind_of, refusal
from genlib.storage.formats import resolve
from genlib.storage.labels import Labels, combined, labels_of
from genlib.storage.memory import stored_shape
from genlib.storage.shortcuts import write_array
from genlib.storage.tensors import watch

# A key repeats what the tree shares, so it could grow exponentially. Past this, a tree has none.
_KEYED_LEAVES = 1024
_WEAK = (int, float, complex)
_UNARY = {ufunc: op for op, ufunc in UFUNCS.items() if ufunc.nin == 1}
_FAST_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def _operator(op: str) -> Callable[[Expression, Any], Expression]:
    """`build`, with a short cut for the two common cases: small arrays feel every step of it."""

    def apply(self: Expression, other: Any) -> Expression:
        key, leaves, depth = self._key, self._leaves, self._depth
        kind: Kind = type(other)
        if key is None or depth >= MAX_OPERATIONS or len(leaves) >= _KEYED_LEAVES or self._labels:
            return build(op, self, other)
        if kind is ndarray:
            other, kind = lazy(other), Expression
        if kind is Expression and other._shape == self._shape and other._key and not other._labels:
            form = form_of(op, self._format, other._format)
            key, leaves = (form, key, other._key), leaves + other._leaves
            if other._depth > depth:
                depth = other._depth
                if depth >= MAX_OPERATIONS:
                    return build(op, self, other)
        elif kind is float or (kind is int and 0 <= other < 128):  # these fit any type
            form = form_of(op, self._format, kind)
            other = np.array(other, form.operands[1].value)
            key, leaves = (form, key, None), (*leaves, other)
        else:
            return build(op, self, other)
        return Expression(form, (self, other), self._shape, form.result, depth + 1, key, leaves)

    return apply


def _reflected(op: str) -> Callable[[Expression, Any], Expression]:
    def apply(self: Expression, other: Any) -> Expression:
        key, depth = self._key, self._depth
        kind: Kind = type(other)
        is_weak = kind is float or (kind is int and 0 <= other < 128)
        if not is_weak or key is None or depth >= MAX_OPERATIONS or self._labels:
            return build(op, other, self)
        form = form_of(op, kind, self._format)
        other = np.array(other, form.operands[0].value)
        key, leaves = (form, None, key), (other, *self._leaves)
        return Expression(form, (other, self), self._shape, form.result, depth + 1, key, leaves)

    return apply


def _unary(op: str, x: Expression) -> Expression:
    form, key, depth = form_of(op, x._format), x._key, x._depth
    if key is None or depth >= MAX_OPERATIONS or x._labels:
        return combine(form, (x,))
    return Expression(form, (x,), x._shape, form.result, depth + 1, (form, key), x._leaves)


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
        return power(self, exponent)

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
        return _views().indexed(self, index)  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        """genlib's reductions, and the rest of an ndarray's methods."""
        if name.startswith("_"):
            raise AttributeError(name)
        return imported("genlib.fusion.numpy_functions").method(self, name)

    @property
    def shape(self) -> Shape:
        if self._labels and self._is_traced():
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
        return build("real", self) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> Expression:
        return build("imag", self)

    def transpose(self, *axes: Any) -> Expression:
        """As for an ndarray. A stack's own axis must stay first."""
        return _views().transposed(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[no-any-return]

    def reshape(self, *shape: Any) -> Expression:
        """In C order. It raises ValueError if an operand would need a copy."""
        return _views().reshaped(self, shape[0] if len(shape) == 1 else shape)  # type: ignore[no-any-return]

    def astype(self, dtype: Any) -> Expression:
        """These values as any format would hold them, by genlib's rules."""
        to = resolve(dtype, "astype")
        to = to if to.isnative else named(to.name)
        warn_of_lost_imaginary_part(self._format, to)
        if to.name in (self._format.name, self._format.codec.value):
            return self
        if is_quantised(to) and self._shape and not self._is_traced():
            stored_shape(self._shape, to, "astype")  # for its refusals
        if to.numpy is None:
            conversions(self._format, to, "ignore")  # for its refusals
        return combine(recoding(to) if to.numpy is None else cast_to(to), (self,))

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
        if ufunc in _UNARY and method == "__call__" and not options:
            return _unary(_UNARY[ufunc], self)
        return imported("genlib.fusion.numpy_functions").call_ufunc(ufunc, method, args, options)

    def __array_function__(self, function: Any, kinds: Any, args: Any, options: Any) -> Any:
        return imported("genlib.fusion.numpy_functions").call_function(function, args, options)

    def _source(self) -> Source:
        self._check_memory()
        return formulas.source_of(self)

    def _check_memory(self) -> None:
        for check in self._labels.checks if self._labels else ():
            check()

    def _signature(self) -> Hashable:
        """It includes which leaves are one and the same."""
        if self._labels:
            if self._is_traced():
                return None
            self._check_memory()
        if len({*map(id, self._leaves)}) == len(self._leaves):
            return self._key  # type: ignore[no-any-return]
        firsts: dict[int, int] = {}
        return self._key, *[firsts.setdefault(id(x), n) for n, x in enumerate(self._leaves)]

    def _leaves_of(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        given = {id(x._args[0][0]): x._args[2] for x in in_order(self) if x._form is None}
        return [given.get(id(array), array) for array in arrays]

    def _is_traced(self) -> bool:
        return bool(self._labels and refuse_placeholder in self._labels.checks)

    def _reads_device(self) -> bool:
        return self._key is None and reads_device(self)

    def _for_device(self) -> tuple[Any, list[Any]]:
        self._check_memory()
        structure, operands = flatten(self)
        if any(isinstance(operand, Node) for operand in operands):
            raise refusal("an expression with a stack, or a cast to a packed format,", "cuda")
        formula = None if self._form is None else formulas.device_formula(structure)
        return formula, [array for array, _ in operands]


def _views() -> Any:
    return imported("genlib.fusion.views")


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
        return Expression(None, ((array, dtype), (id(a), key), a), key[0], dtype, 0, key, (a,))
    return a if type(a) is Expression else leaf_of(a, labels_of(a, "lazy"))


def leaf_of(a: Any, labels: Labels | None) -> Expression:
    key: Any
    if kind_of(a) == "cuda":
        view, dtype = backend_for(a).leaf(a)
        identity = view.address, view.shape, view.strides, dtype
        leaf = Expression(None, ((view, dtype), identity, a), view.shape, dtype, 0)
    elif type(stored := a if isinstance(a, View) else as_view(a, "lazy")) is not View:  # blocks
        key, leaves = (
            (stored.shape, stored.layout),
            tuple({id(x): x for x in stored.arrays}.values()),
        )
        args = (stored, stored.format), (*map(id, leaves), key), stored.array
        leaf = Expression(None, args, stored.shape, stored.format, 0, key, leaves)
    else:
        array, dtype = stored.array.view(), stored.format
        key = array.shape, array.strides, dtype
        held = (array, dtype), (id(stored.array), key), stored.array
        leaf = Expression(None, held, array.shape, dtype, 0, key, (stored.array,))
    leaf._labels = Labels(checks=(watch(a),)) if is_instance(a, "torch", "Tensor") else labels
    return leaf


def _as_step(node: Node, numbers: dict[int, int]) -> tuple[Any, ...]:
    if node._form is None:
        data = node._args[2] if node._key is None else _picklable(formulas.view_of(*node._args[0]))
        return "leaf", data, node._labels and node._labels._replace(checks=())
    return "stack" if node._form is STACK else node._form, *(
        numbers.get(id(x), x) for x in node._args
    )


def _picklable(view: View) -> Any:
    if isinstance(view, BlockView) and not view.is_plain:
        return converted(view, view.format.decoded)
    return Buffer._of(view)


def _rebuild(steps: list[tuple[Any, ...]]) -> Expression:
    nodes: list[Expression] = []
    for form, *given in steps:
        args = [nodes[x] if type(x) is int else x for x in given]
        if form == "leaf":
            nodes.append(leaf_of(*given))
        else:
            nodes.append(stack_of(args) if form == "stack" else combine(form, args))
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
        elif isinstance(x, Unknown):
            return x.build(op, given)  # type: ignore[no-any-return]
        elif isinstance(x, bool | np.generic):
            kind = resolve(np.asarray(x).dtype, "lazy")
        else:
            x = lazy(x)
            kind = x._format
        args.append(x)
        kinds.append(kind)
    form = form_of(op, *kinds)
    try:
        return combine(form, args)
    except OverflowError:
        if op not in COMPARISONS:
            raise
    # No value of the array's type reaches this integer, and none reaches infinity.
    return build(op, *(math.copysign(math.inf, x > 0 or -1) if type(x) is int else x for x in args))


def combine(form: Form, args: Sequence[Any]) -> Expression:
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
    if depth >= MAX_OPERATIONS:
        raise too_large()
    if keyed and len(leaves) < _KEYED_LEAVES and form.op != RECODE:
        return Expression(
            form, tuple(operands), shape, form.result, depth + 1, tuple(key), leaves, labels
        )
    return Expression(form, tuple(operands), shape, form.result, depth + 1, labels=labels)


_combine = combine  # as pickles of version 1 name it


def power(base: Any, exponent: Any) -> Expression:
    general = build("pow", base, exponent)
    if not isinstance(exponent, int | float | np.integer | np.floating):
        return general
    if general.dtype.kind != "f" and exponent < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    fast = _FAST_POWERS.get(float(exponent))
    if fast:
        return build(fast, lazy(base).astype(general.dtype))
    if is_multiplied_out(general.dtype.name, exponent):
        return combine(power_of(general._format, int(exponent)), [lazy(base)])
    return general
