"""Raw memory and calls, for the driver and for reading a kernel's operands."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

_I64 = ir.IntType(64)


def _word(builder: ir.IRBuilder, address: ir.Value, number: int = 0) -> ir.Value:
    return builder.gep(builder.inttoptr(address, _I64.as_pointer()), [_I64(number)])


@intrinsic
def peek(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_word(builder, args[0]), align=1)

    return types.int64(types.int64), emit


@intrinsic
def peek_c_int(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], ir.IntType(32).as_pointer())
        return builder.sext(builder.load(pointer), _I64)

    return types.int64(types.int64), emit


@intrinsic
def poke(typing: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[1], _word(builder, args[0]), align=1)

    return types.none(types.int64, types.int64), emit


@intrinsic
def read_record(typing: Any, record: Any, address: Any) -> Any:
    """The named tuple of class `record` whose fields are the words at `address`."""
    size = len(record.instance_class._fields)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words = [builder.load(_word(builder, args[1], n), align=1) for n in range(size)]
        return context.make_tuple(builder, sig.return_type, words)

    return types.NamedUniTuple(types.int64, size, record.instance_class)(record, types.int64), emit


@intrinsic
def fetch_add(typing: Any, address: Any, amount: Any) -> Any:
    """Add atomically and return the old value. It is a full barrier, for streamed stores too."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", _word(builder, args[0]), args[1], "seq_cst")

    return types.int64(types.int64, types.int64), emit


@intrinsic
def call(typing: Any, kernel: Any, operands: Any, rows: Any, columns: Any, flags: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        prototype = ir.FunctionType(_I64, [_I64] * 4)
        return builder.call(builder.inttoptr(args[0], prototype.as_pointer()), args[1:])

    return types.int64(*[types.int64] * 5), emit


@intrinsic
def call_unary(typing: Any, function: Any, argument: Any) -> Any:
    """Call a C function that takes at most one word and returns at most one."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        prototype = ir.FunctionType(_I64, [_I64])
        return builder.call(builder.inttoptr(args[0], prototype.as_pointer()), args[1:])

    return types.int64(types.int64, types.int64), emit


@intrinsic(prefer_literal=True)
def stack_bytes(typing: Any, size: Any) -> Any:
    """The address of `size` bytes that last until the calling function returns."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        slot = cgutils.alloca_once(builder, ir.ArrayType(_I64, -(-size.literal_value // 8)))
        return builder.ptrtoint(slot, _I64)

    return (types.int64(size), emit) if isinstance(size, types.IntegerLiteral) else None
