"""Makes an expression's nodes. That settles their types and shapes, and computes nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.arrays.adapters.torch import watch
from genlib.arrays.dtypes import resolve
from genlib.arrays.metadata import Metadata, all_dims, combined
from genlib.arrays.places import is_instance, needs_sizes, place_of
from genlib.arrays.sources import as_view
from genlib.arrays.unwrapping import unwrap
from genlib.fusion.expression import KEYED_LEAVES, Expression, Outline, lazy, leaf_outline, node_of
from genlib.fusion.forms import MASKED, RECODE, Form, Kind, checking, masking, power_of
from genlib.fusion.integers import Span, span_of_format, span_of_number, typed, union
from genlib.fusion.limits import measured
from genlib.fusion.structure import MAX_OPERANDS, MAX_OPERATIONS, STACK, Unknown, too_large
from genlib.fusion.value_checks import EXPONENT, negative_exponent
from genlib.runtime.guard import imported
from genlib.runtime.planning.axes import Shape
from genlib.runtime.plans import keep, recall
from genlib.runtime.sources import Source, View
from genlib.spec.vocabulary import COMPARISONS, is_multiplied_out

_WEAK = (int, float, complex)
_SCALARS = (*_WEAK, np.generic, Unknown)
_SMALL = span_of_number(0, "", 0)  # the integers that the operators' short cuts take
_FAST_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def expression_of(given: Any, operation: str) -> Expression:
    """Of any array, with whatever it carries."""
    if type(given) is Expression or (type(given) is np.ndarray and given.dtype.kind in "biuf"):
        return lazy(given)
    values, mask, metadata = unwrap(given, operation)
    leaf = leaf_of(values, metadata and metadata._replace(is_masked=False), operation)
    return leaf if mask is None else with_mask(leaf, mask)


def with_mask(leaf: Expression, mask: Any) -> Expression:
    return combine(masking(leaf._format), [leaf, lazy(mask)], leaf._span)


def leaf_of(a: Any, metadata: Metadata | None, operation: str = "lazy") -> Expression:
    identity: Hashable
    if (place := place_of(a)) in ("dask", "chunks"):
        if math.isnan(a.size):
            raise needs_sizes(operation)
        dtype = resolve(a.dtype, operation)
        metadata = (metadata or Metadata())._replace(place=place)
        leaf = node_of((None, a.shape, dtype, 0, None, None), ((a, dtype), a.name, a))
    elif place == "cuda":
        view = imported("genlib.arrays.device_views").as_view(a, operation)
        dtype, identity = view.format, view[:4]
        leaf = node_of((None, view.shape, dtype, 0, None, None), ((view, dtype), identity, a))
    elif type(stored := a if isinstance(a, Source) else as_view(a, operation)) is not View:
        leaves = tuple({id(x): x for x in stored.arrays}.values())
        identity = *map(id, leaves), stored.shape, stored.layout
        outline = leaf_outline(stored.shape, stored.layout, stored.format)
        leaf = node_of(outline, ((stored, stored.format), identity, stored), leaves)
    else:
        array, dtype = stored.array.view(), stored.format
        outline = leaf_outline(array.shape, array.strides, dtype)
        identity = id(stored.array), outline[4]
        leaf = node_of(outline, ((array, dtype), identity, stored.array), (stored.array,))
    if metadata and metadata.place == "chunks" != place:  # it has been read
        metadata = metadata._replace(place=None)
    leaf._metadata = Metadata(checks=(watch(a),)) if is_instance(a, "torch", "Tensor") else metadata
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
    shape, metadata = (len(items), *first._shape), combined("stack", [x._metadata for x in items])
    kinds = list({item._kind for item in items}) if first.dtype.kind in "iu" else None
    span = union(kinds, kinds[0].nominal) if kinds else None
    outline = STACK, shape, first._format.decoded, depth, None, span
    node = node_of(outline, tuple(items), (), metadata)
    node._bulk = measured(node)
    return node


def build(op: str, *given: Any) -> Expression:
    args: list[Any] = [x if isinstance(x, _SCALARS) else lazy(x) for x in given]
    args = by_name(args)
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


def by_name(args: list[Any]) -> list[Any]:
    """Operands whose axes all have names broadcast by those."""
    dims = {
        n: x._metadata.dims
        for n, x in enumerate(args)
        if type(x) is Expression and x._metadata and x._metadata.names_all(x.ndim)
    }
    wanted = all_dims(dims.values()) if dims else ()
    for n, own in dims.items():
        if own != wanted[-len(own) :]:
            moved = args[n].transpose([own.index(dim) for dim in wanted if dim in own])
            index = [slice(None) if dim in own else None for dim in wanted]
            args[n] = moved[*index[index.index(slice(None)) :]]
    return args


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
    metadata = None
    for x, to in zip(args, form.operands, strict=True):
        if type(x) is Expression:
            metadata = metadata or x._metadata
            sorts.append(x._key)
            leaves += x._leaves
        else:
            sorts.append(type(x))
            x = np.array(x, to.value)
            leaves += (x,)
        operands.append(x)
    if metadata:
        metadata = combined("an expression", [getattr(x, "_metadata", None) for x in args], form.op)
    if form.op == MASKED:
        metadata = (metadata or Metadata())._replace(is_masked=True)
    if None in sorts or len(leaves) >= KEYED_LEAVES or form.op == RECODE or form.check:
        node = node_of(_outline(form, args, None, span), tuple(operands), (), metadata)
        node._bulk = measured(node)
        return node
    may_be_too_large = len(leaves) > MAX_OPERANDS  # which a short cut would not notice
    entry = (form, span) if name is None or may_be_too_large else name, *sorts
    outline = recall(entry) or keep(entry, _outline(form, args, object(), span), 0)
    node = node_of(outline, tuple(operands), leaves, metadata)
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
