"""Makes an expression's nodes. That settles their types and shapes, and computes nothing."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.fusion.expression import KEYED_LEAVES, Expression, Outline, lazy, leaf_outline, node_of
from genlib.fusion.forms import RECODE, Form, Kind, form_of, power_of
from genlib.fusion.structure import MAX_OPERATIONS, STACK, Unknown, too_large
from genlib.runtime.planning.axes import Shape
from genlib.runtime.plans import keep, recall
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
    identity: Hashable
    if is_instance(a, "xarray", "DataArray") and a.chunks is not None:
        a = a.data
    if (kind := kind_of(a)) == "dask":
        dtype, labels = as_operand(a, "lazy").format, (labels or Labels())._replace(is_chunked=True)
        leaf = node_of((None, a.shape, dtype, 0, None), ((a, dtype), a.name, a))
    elif kind == "cuda":
        view, dtype = backend_for(a).leaf(a)
        identity = view.address, view.shape, view.strides, dtype
        leaf = node_of((None, view.shape, dtype, 0, None), ((view, dtype), identity, a))
    elif type(stored := a if isinstance(a, View) else as_view(a, "lazy")) is not View:  # blocks
        leaves = tuple({id(x): x for x in stored.arrays}.values())
        identity = *map(id, leaves), stored.shape, stored.layout
        outline = leaf_outline(stored.shape, stored.layout, stored.format)
        leaf = node_of(outline, ((stored, stored.format), identity, stored.array), leaves)
    else:
        array, dtype = stored.array.view(), stored.format
        outline = leaf_outline(array.shape, array.strides, dtype)
        identity = id(stored.array), outline[4]
        leaf = node_of(outline, ((array, dtype), identity, stored.array), (stored.array,))
    leaf._labels = Labels(checks=(watch(a),)) if is_instance(a, "torch", "Tensor") else labels
    return leaf


def stack_of(items: Sequence[Expression]) -> Expression:
    """`items` have one shape and one dtype."""
    first, depth = items[0], 1 + max(item._depth for item in items)
    shape, labels = (len(items), *first._shape), combined("stack", [x._labels for x in items])
    return node_of((STACK, shape, first._format.decoded, depth, None), tuple(items), (), labels)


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
        return combine(form, args, op)
    except OverflowError:
        if op not in COMPARISONS:
            raise
    # No value of the array's type reaches this integer, and none reaches infinity.
    return build(op, *(math.copysign(math.inf, x > 0 or -1) if type(x) is int else x for x in args))


def combine(form: Form, args: Sequence[Any], name: Hashable = None) -> Expression:
    """Numbers among `args` become constants of the type that the operation takes.

    The outline is kept under the operands' keys or types, and `name` if a short cut looks for that.
    """
    operands: list[Any] = []
    sorts: list[Any] = []
    leaves: tuple[np.ndarray, ...] = ()
    labels = None
    outline: Any
    for x, to in zip(args, form.operands, strict=True):
        if type(x) is Expression:
            labels = labels or x._labels
            sorts.append(x._key)
            leaves += x._leaves
        else:
            sorts.append(type(x))
            x = np.array(x, to.value)
            leaves += (x,)
        operands.append(x)
    if None in sorts or len(leaves) >= KEYED_LEAVES or form.op == RECODE:
        outline, leaves = _outline(form, args, None), ()
    elif not (outline := recall(entry := (name or form, *sorts))):
        outline = keep(entry, _outline(form, args, object()), 0)
    if labels:
        labels = combined("an expression", [getattr(x, "_labels", None) for x in args], form.op)
    return node_of(outline, tuple(operands), leaves, labels)


def _outline(form: Form, args: Sequence[Any], key: Any) -> Outline:
    shape: Shape = ()
    depth = 0
    for x in args:
        if type(x) is Expression:
            if x._shape != shape and x._shape:
                shape = np.broadcast_shapes(shape, x._shape) if shape else x._shape
            depth = max(depth, x._depth)
    if depth >= MAX_OPERATIONS:
        raise too_large()
    return form, shape, form.result, depth + 1, key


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
