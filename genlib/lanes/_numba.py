"""Makes vectors a Numba type, and Python functions over `Value`s callable from compiled code.

A primitive has no typing rule of its own: its result type is found by emitting it into a
throwaway function. It is lowered in place, which compiles far faster than an overload.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from genlib.lanes._elements import BOOL, Element
from genlib.lanes._tracing import ELEMENT_OF, Traced, trace, untrace
from genlib.lanes._values import I32, Emitter, Value, builder, emitting, is_emitting

Primitive = Callable[..., Any]


class Vector(types.Type):
    """The Numba type of `width` lanes of one element type."""

    def __init__(self, element: Element, width: int) -> None:
        self.element = element
        self.width = width
        super().__init__(f"{element.name}x{width}")


class Address(types.Type):
    """Some words, of which a primitive sees only the first."""


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.element.vector(vector.width))


def primitive(emit: Primitive) -> Primitive:
    """Turn an emitter into a function that compiled code can call."""

    @functools.wraps(emit)
    def compiled_only(*args: Any) -> Any:
        if not is_emitting():
            raise TypeError(f"lanes.{emit.__name__} can be called only from compiled code")
        return trace(emit(*untrace(args)))

    register_typing(compiled_only, functools.partial(_signature, emit))
    lower_builtin(compiled_only, types.VarArg(types.Any))(functools.partial(_lower, emit))
    return compiled_only


def traced(function: Primitive) -> Primitive:
    """Let compiled code call `function`, which runs as Python to emit straight-line code.

    That is many times faster than having Numba type and lower it.
    """

    @functools.wraps(function)
    def emit(*args: Any) -> Any:
        return untrace(function(*trace(args)))

    return primitive(emit)


def overload_operator(operator: Primitive, emit: Primitive, arity: int) -> None:
    """Make `emit` the meaning of a Python operator wherever an operand is a vector."""
    register_typing(
        operator, lambda args: _signature(emit, args) if Vector in map(type, args) else None
    )
    Traced.define(operator, emit)
    binary = [(Vector, Vector), (Vector, types.Any), (types.Any, Vector)]
    for pattern in binary if arity == 2 else [(Vector,)]:
        lower_builtin(operator, *pattern)(functools.partial(_lower, emit))


def register_typing(function: Primitive, typed: Callable[..., Signature | None]) -> None:
    """`typed` gives the signature for a tuple of argument types, or None if it has none."""

    class Template(AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, args: tuple[types.Type, ...], kws: dict[str, Any]) -> Signature | None:
            return None if kws else typed(args)

    infer_global(function, types.Function(Template))


@functools.cache
def _signature(emit: Primitive, args: tuple[types.Type, ...]) -> Signature:
    context = cpu_target.target_context
    prototype = ir.FunctionType(ir.VoidType(), [context.get_value_type(arg) for arg in args])
    function = ir.Function(ir.Module(), prototype, "trial")
    with emitting(emitter_for(context, ir.IRBuilder(function.append_basic_block()))):
        try:
            return signature(_type_of(emit(*map(_unwrap, args, function.args))), *args)
        except TypeError as error:
            raise errors.TypingError(str(error)) from None


def _lower(
    emit: Primitive, context: Any, build: ir.IRBuilder, sig: Signature, args: Any
) -> ir.Value:
    with emitting(emitter_for(context, build)):
        return _wrap(context, emit(*map(_unwrap, sig.args, args)))


def emitter_for(context: Any, build: ir.IRBuilder) -> Emitter:
    triple, _, listed = context.codegen().magic_tuple()
    return Emitter(build, *_abilities(triple, listed))


@functools.cache
def _abilities(triple: str, listed: str) -> tuple[bool, bool, bool, bool]:
    features, is_arm = set(listed.split(",")), triple.startswith(("aarch64", "arm64"))
    converts_half = is_arm or {"+avx", "+f16c"} <= features
    permutes = is_arm or {"+avx", "+avx2"} <= features
    return converts_half, permutes, {"+avx", "+avx2", "+avx512f"} <= features, is_arm


def _unwrap(numba_type: types.Type, value: ir.Value) -> Any:
    """A Numba argument as emitters see it. Literals arrive as Python values."""
    if isinstance(numba_type, Vector):
        return Value(value, numba_type.element)
    if isinstance(numba_type, Address):
        return _unwrap(types.int64, builder().extract_value(value, 0))
    if isinstance(numba_type, types.Literal):
        return numba_type.literal_value
    if isinstance(numba_type, types.Function) and numba_type.typing_key in ELEMENT_OF:
        return ELEMENT_OF[numba_type.typing_key]
    if isinstance(numba_type, types.NamedTupleClass):
        return numba_type.instance_class
    if isinstance(numba_type, types.BaseTuple):
        items = list(map(_unwrap, numba_type, cgutils.unpack_tuple(builder(), value)))
        return getattr(numba_type, "instance_class", lambda *fields: fields)(*items)
    element = _scalar_element(numba_type)
    parts = cgutils.unpack_tuple(builder(), value) if element.kind == "c" else [value]
    vector = ir.Constant(element.vector(1), ir.Undefined)
    for position, part in enumerate(parts):
        vector = builder().insert_element(vector, part, I32(position))
    return Value(vector, element, scalar=True)


def _scalar_element(numba_type: types.Type) -> Element:
    if isinstance(numba_type, types.Boolean):
        return BOOL
    if isinstance(numba_type, types.Integer):
        return Element("i" if numba_type.signed else "u", numba_type.bitwidth // 8)
    if isinstance(numba_type, types.Float | types.Complex):
        kind = "f" if isinstance(numba_type, types.Float) else "c"
        return Element(kind, numba_type.bitwidth // 8)
    raise TypeError(f"{numba_type} is neither a vector nor a number")


def _type_of(result: Any) -> types.Type:
    if result is None or isinstance(result, bool):
        return types.none if result is None else types.boolean
    if isinstance(result, tuple):
        return types.BaseTuple.from_types([_type_of(item) for item in result], type(result))
    if result.scalar:
        return types.boolean if result.element == BOOL else getattr(types, result.element.name)
    return Vector(result.element, result.width)


def _wrap(context: Any, result: Any) -> ir.Value:
    if result is None:
        return context.get_dummy_value()
    if isinstance(result, bool):
        return context.get_constant(types.boolean, result)
    if isinstance(result, tuple):
        items = [_wrap(context, item) for item in result]
        return context.make_tuple(builder(), _type_of(result), items)
    if not result.scalar:
        return result.llvm
    parts = [builder().extract_element(result.llvm, I32(n)) for n in range(result.element.parts)]
    return cgutils.pack_struct(builder(), parts) if result.element.kind == "c" else parts[0]


def fieldwise(emit: Primitive, *operands: Any) -> Any:
    """Apply `emit` to vectors, or to each field of equally shaped tuples, however nested."""
    if not isinstance(operands[0], tuple):
        return emit(*operands)
    rebuild = getattr(operands[0], "_make", tuple)
    return rebuild(fieldwise(emit, *fields) for fields in zip(*operands, strict=True))
