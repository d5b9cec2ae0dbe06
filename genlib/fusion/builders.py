"""Makes an expression's nodes. That settles their types and shapes, and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.fusion.expression import KEYED_LEAVES, Expression, lazy
from genlib.fusion.forms import RECODE, Form, Kind, form_of, power_of
from genlib.fusion.structure import MAX_OPERATIONS, STACK, Unknown, too_large
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View
from genlib.spec.vocabulary import COMPARISONS, is_multiplied_out
from genlib.storage.arrays import as_operand, as_view
from genlib.storage.foreign import backend_for, is_instance, kind_of
from genlib.storage.formats import resolve
from genlib.storage.labels import Labels, combined
from genlib.storage.tensors import watch

_WEAK = (int, float, complex)
_FAST_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def leaf_of(a: Any, labels: Labels | None) -> Expression:
    key: Any
    if is_instance(a, "xarray", "DataArray") and a.chunks is not None:
        a = a.data
    if (kind := kind_of(a)) == "dask":
        dtype, labels = as_operand(a, "lazy").format, (labels or Labels())._replace(is_chunked=True)
        leaf = Expression(None, ((a, dtype), a.name, a), a.shape, dtype, 0)
    elif kind == "cuda":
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
    if keyed and len(leaves) < KEYED_LEAVES and form.op != RECODE:
        return Expression(
            form, tuple(operands), shape, form.result, depth + 1, tuple(key), leaves, labels
        )
    return Expression(form, tuple(operands), shape, form.result, depth + 1, labels=labels)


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
