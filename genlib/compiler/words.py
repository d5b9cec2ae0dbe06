"""Raw words of memory, as kernels read and write them."""

from __future__ import annotations

from dataclasses import replace

from llvmlite import ir
from numba.core import cgutils

from genlib.lanes._numba import primitive
from genlib.lanes._values import I64, Value, builder, index, scalar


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
    """Add atomically and return the old value."""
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
    """The same, but zero when the calling function starts."""
    slot = _reserved(size)
    with builder().goto_entry_block():
        cgutils.memset(builder(), slot, I64(size), 0)
    return _number(builder().ptrtoint(slot, I64))


def _reserved(size: int) -> ir.Value:
    # Not `alloca_once`, which stores a zero array that LLVM takes seconds to optimise.
    with builder().goto_entry_block():
        slot = builder().alloca(ir.ArrayType(I64, -(-size // 8)))
    return slot
