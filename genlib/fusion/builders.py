"""Makes an expression's nodes. That settles their types and shapes, and computes nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.fusion.expression import KEYED_LEAVES, Expression, Outline, lazy, leaf_outline, node_of
from genlib.fusion.forms import RECODE, Form, Kind, checking, power_of
from genlib.fusion.integers import Span, span_of_format, span_of_number, typed, union
from genlib.fusion.limits import measured
from genlib.fusion.structure import MAX_OPERANDS, MAX_OPERATIONS, STACK, Unknown, too_large
from genlib.fusion.value_checks import EXPONENT, negative_exponent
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
_SCALARS = (*_WEAK, np.generic, Unknown)
_SMALL = span_of_number(0, "", 0)  # the integers that the operators' short cuts take
_FAST_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def leaf_of(a: Any, labels: Labels | None) -> Expression:
    identity: Hashable
    if is_instance(a, "xarray", "DataArray") and a.chunks is not None:
        a = a.data
    if (kind := kind_of(a)) == "dask":
        dtype, labels = as_operand(a, "lazy").format, (labels or Labels())._replace(is_chunked=True)
        leaf = node_of((None, a.shape, dtype, 0, None, None), ((a, dtype), a.name, a))
    elif kind == "cuda":
        view, dtype = backend_for(a).leaf(a)
        identity = view.address, view.shape, view.strides, dtype
        leaf = node_of((None, view.shape, dtype, 0, None, None), ((view, dtype), identity, a))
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


def with_span(leaf: Expression, span: Span | None) -> Expression:
    """A new leaf, which stands for integers that are known to be in a span."""
    if span is not None:
        leaf._span, leaf._key = span, leaf_outline((), (leaf._key, span), leaf._format)[4]
    return leaf


def stack_of(items: Sequence[Expression]) -> Expression:
    """`items` have one shape and one dtype, in NumPy too."""
    first, depth = items[0], 1 + max(item._depth for item in items)
    if depth > MAX_OPERATIONS:
        raise too_large()
    shape, labels = (len(items), *first._shape), combined("stack", [x._labels for x in items])
    kinds = list({item._kind for item in items}) if first.dtype.kind in "iu" else None
    span = union(kinds, kinds[0].nominal) if kinds else None
    outline = STACK, shape, first._format.decoded, depth, None, span
    node = node_of(outline, tuple(items), (), labels)
    node._bulk = measured(node)
    return node


def build(op: str, *given: Any) -> Expression:
    args: list[Any] = [x if isinstance(x, _SCALARS) else lazy(x) for x in given]
    kinds = [_kind(x, op, n) for n, x in enumerate(args)]
    form, span = typed(op, *kinds)
    is_integral = form.operands[-1].value.kind in "iu"
    if op == "invert" and span and args[0]._nominal is not args[0]._format:
        # NumPy's result wherever that has not wrapped, whatever the width is here.
        return build("sub", np.invert(np.dtype(span.nominal).type(0)), *args)
    if op == "pow" and is_integral and kinds[1].low < 0:
        args[1] = _natural(args[1])
    for n, x in enumerate(args):
        if isinstance(x, Unknown):
            is_alike = functools.partial(_has_kind, kinds[n], op, n) if is_integral else None
            args[n] = x.as_operand(form.operands[n], is_alike)
    is_usual = all(
        type(x) is not int or kind == _SMALL for x, kind in zip(args, kinds, strict=True)
    )
    is_usual = is_usual and not any(isinstance(x, Unknown) for x in given)
    try:
        return combine(form, args, span, op if is_usual else None)
    except OverflowError:
        if op not in COMPARISONS:
            raise
    # No value of the array's type reaches this integer, and none reaches infinity.
    return build(op, *(math.copysign(math.inf, x > 0 or -1) if type(x) is int else x for x in args))


def _kind(x: Any, op: str, position: int) -> Kind:
    if type(x) is Expression:
        return x._kind
    number = x.sample if isinstance(x, Unknown) else x
    if type(number) in _WEAK:
        return span_of_number(number, op, position) if type(number) is int else type(number)
    dtype = resolve(np.asarray(number).dtype, "lazy")
    return span_of_format(dtype) or dtype


def _has_kind(kind: Kind, op: str, position: int, number: Any) -> bool:
    return bool(_kind(number, op, position) == kind) and not (
        op == "pow" and position and number < 0
    )


def _natural(exponent: Any) -> Any:
    if type(exponent) is Expression:
        return checked(exponent, 0, exponent._kind.high, EXPONENT)
    if (exponent.sample if isinstance(exponent, Unknown) else exponent) < 0:
        raise negative_exponent()
    return exponent


def checked(values: Expression, low: int, high: int, check: str) -> Expression:
    """Integers, whose evaluation raises unless they are within these bounds."""
    span = values._kind._replace(low=low, high=high)
    return combine(checking(values._format, check), [values, low, high], span)


def combine(
    form: Form, args: Sequence[Any], span: Span | None = None, name: Hashable = None
) -> Expression:
    """Numbers among `args` become constants of the type that the operation takes.

    The outline is kept under the operands' keys or types, and `name` if a short cut looks for that.
    """
    operands: list[Any] = []
    sorts: list[Any] = []
    leaves: tuple[np.ndarray, ...] = ()
    labels = None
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
    if labels:
        labels = combined("an expression", [getattr(x, "_labels", None) for x in args], form.op)
    if None in sorts or len(leaves) >= KEYED_LEAVES or form.op == RECODE or form.check:
        node = node_of(_outline(form, args, None, span), tuple(operands), (), labels)
        node._bulk = measured(node)
        return node
    may_be_too_large = len(leaves) > MAX_OPERANDS  # which a short cut would not notice
    entry = (form, span) if name is None or may_be_too_large else name, *sorts
    outline = recall(entry) or keep(entry, _outline(form, args, object(), span), 0)
    node = node_of(outline, tuple(operands), leaves, labels)
    if may_be_too_large:
        measured(node)
    return node


def _outline(form: Form, args: Sequence[Any], key: Any, span: Span | None) -> Outline:
    shape: Shape = ()
    depth = 0
    for x in args:
        if type(x) is Expression:
            if x._shape != shape and x._shape:
                shape = np.broadcast_shapes(shape, x._shape) if shape else x._shape
            depth = max(depth, x._depth)
    if depth >= MAX_OPERATIONS:
        raise too_large()
    return form, shape, form.result, depth + 1, key, span


def power(base: Any, exponent: Any) -> Expression:
    general = build("pow", base, exponent)
    is_known = type(exponent) in _WEAK or isinstance(exponent, np.integer | np.floating)
    if not is_known or general._form.operands[0] is not general._format:
        return general
    if general.dtype.kind == "f" and (fast := _FAST_POWERS.get(float(exponent))):
        return build(fast, lazy(base).astype(general.dtype))
    if is_multiplied_out(general.dtype.name, exponent):
        return combine(power_of(general._format, int(exponent)), [lazy(base)], general._span)
    return general
