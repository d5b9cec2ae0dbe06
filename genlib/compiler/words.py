"""Raw words of memory, as kernels read and write them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from genlib.lanes._numba import primitive
from genlib.lanes._values import I32, I64, Value, builder, call as call_by_name, index, scalar


def _number(word: ir.Value) -> Value:
    return replace(scalar(word), scalar=True)


def _pointer(address: Value, number: int = 0) -> ir.Value:
    return builder().gep(builder().inttoptr(index(address), I64.as_pointer()), [I64(number)])


def read_words(address: Value, count: int) -> list[Value]:
    return [_number(builder().load(_pointer(address, n), align=1)) for n in range(count)]


@primitive
def peek(address: Value) -> Value:
    return read_words(address, 1)[0]


@primitive
def poke(address: Value, word: Value) -> None:
    builder().store(index(word), _pointer(address), align=1)


@primitive
def fetch_add(address: Value, amount: Value) -> Value:
    """Add atomically and return the old value. It is a full barrier, for streamed stores too."""
    return _number(builder().atomic_rmw("add", _pointer(address), index(amount), "seq_cst"))


@primitive
def count_bits(word: Value) -> Value:
    return _number(builder().ctpop(index(word)))


@primitive
def raw_stack_bytes(size: int) -> Value:
    """The address of `size` unwritten bytes that last until the calling function returns."""
    return _number(builder().ptrtoint(_reserved(size), I64))


@primitive
def stack_bytes(size: int) -> Value:
    """The same, but zero."""
    slot = _reserved(size)
    cgutils.memset(builder(), slot, I64(size), 0)
    return _number(builder().ptrtoint(slot, I64))


def _reserved(size: int) -> ir.Value:
    # Not `alloca_once`, which stores a zero array that LLVM takes seconds to optimise.
    with builder().goto_entry_block():
        slot = builder().alloca(ir.ArrayType(I64, -(-size // 8)))
    return slot


@primitive
def peek_c_int(address: Value) -> Value:
    word = builder().load(builder().inttoptr(index(address), I32.as_pointer()))
    return _number(builder().sext(word, I64))


@primitive
def read_record(record: Any, address: Value) -> Any:
    """The named tuple of class `record` whose fields are the words at `address`."""
    return record._make(read_words(address, len(record._fields)))


@primitive
def call(address: Value, *words: Value | int) -> Value:
    """Call a C function that takes at most these words, and returns at most one."""
    prototype = ir.FunctionType(I64, [I64] * len(words))
    function = builder().inttoptr(index(address), prototype.as_pointer())
    return _number(builder().call(function, [*map(index, words)]))


@primitive
def read_clock(address: Value) -> None:
    """Write the seconds and nanoseconds as two words, by C's `timespec_get`."""
    call_by_name("timespec_get", I32, [index(address), I32(1)])
