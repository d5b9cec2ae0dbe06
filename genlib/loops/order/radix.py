"""A stable sort of keys, a byte at a time. Its time does not depend on their order."""

import functools

from genlib import abi, lanes
from genlib.loops.numbers import add_to, number_at, put_int32

_TABLE = 8 * 256  # bytes, for the counts of one byte's values


@functools.cache
def sorter(key, size):
    """Gives `sort(keys, count, order, spare)`. Both of those have room for as many int32.

    It returns the one that has the keys' numbers in order, and then the other.
    """
    tables_bytes = size * _TABLE

    @abi.traced
    def count_bytes(tables, address):
        number = number_at(address, key)
        for n in range(size):
            slot = tables + n * _TABLE + (number >> 8 * n & 255) * 8
            abi.poke(slot, abi.peek(slot) + 1)

    @abi.loop
    def sort(keys, count, order, spare):
        tables = abi.raw_stack_bytes(tables_bytes)
        for slot in range(tables, tables + tables_bytes, 8):
            abi.poke(slot, 0)
        for n in range(count):
            count_bytes(tables, keys + n * size)
            put_int32(order + 4 * n, n)
        for byte in range(size if count else 0):
            table, shift, total = tables + byte * _TABLE, 8 * byte, 0
            if abi.peek(table + 8 * (number_at(keys, key) >> shift & 255)) == count:
                continue
            for value in range(256):  # negative keys come first
                slot = table + 8 * (value ^ 128 * (byte == size - 1))
                total += add_to(slot, spare + 4 * total - abi.peek(slot))
            for place in range(order, order + 4 * count, 4):
                n = number_at(place, lanes.int32)
                slot = table + 8 * (number_at(keys + n * size, key) >> shift & 255)
                put_int32(add_to(slot, 4), n)
            order, spare = spare, order
        return order, spare

    return sort
