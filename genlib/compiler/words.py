"""Raw memory and calls, for the driver and for reading a kernel's operands."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from genlib.lanes._numba import primitive
from genlib.lanes._values import I32, I64, Value, builder, index, scalar
from genlib.lanes._values import call as call_by_name


def _number(word: ir.Value) -> Value:
    return replace(scalar(word), scalar=True)


def _pointer(address: Value, number: int = 0, to: ir.Type = I64) -> ir.Value:
    return builder().gep(builder().inttoptr(index(address), to.as_pointer()), [I64(number)])


def read_words(address: Value, count: int) -> list[Value]:
    return [_number(builder().load(_pointer(address, n), align=1)) for n in range(count)]


@primitive
def peek(address: Value) -> Value:
    return read_words(address, 1)[0]


@primitive
def peek_c_int(address: Value) -> Value:
    return _number(builder().sext(builder().load(_pointer(address, to=I32)), I64))


@primitive
def poke(address: Value, word: Value) -> None:
    builder().store(index(word), _pointer(address), align=1)


@primitive
def read_record(record: Any, address: Value) -> Any:
    """The named tuple of class `record` whose fields are the words at `address`."""
    return record(*read_words(address, len(record._fields)))


@primitive
def fetch_add(address: Value, amount: Value) -> Value:
    """Add atomically and return the old value. It is a full barrier, for streamed stores too."""
    return _number(builder().atomic_rmw("add", _pointer(address), index(amount), "seq_cst"))


@primitive
def call(address: Value, *words: Value) -> Value:
    """Call a C function that takes at most these words, and returns at most one."""
    prototype = ir.FunctionType(I64, [I64] * len(words))
    function = builder().inttoptr(index(address), prototype.as_pointer())
    return _number(builder().call(function, [*map(index, words)]))


@primitive
def read_clock(address: Value) -> None:
    """Write the seconds and nanoseconds as two words, by C's `timespec_get`."""
    call_by_name("timespec_get", I32, [index(address), I32(1)])


@primitive
def stack_bytes(size: int) -> Value:
    """The address of `size` bytes that last until the calling function returns."""
    slot = cgutils.alloca_once(builder(), ir.ArrayType(I64, -(-size // 8)))
    return _number(builder().ptrtoint(slot, I64))
