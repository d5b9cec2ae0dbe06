"""How a kernel reaches its operands: two-dimensional tiles with contiguous rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir

from genlib.compiler.translating import loop
from genlib.compiler.words import read_words
from genlib.lanes._elements import FLOAT64, INT32, INT64, Element
from genlib.lanes._memory import emit_load, emit_store, emit_stream
from genlib.lanes._numba import fieldwise, primitive
from genlib.lanes._shuffles import live as live
from genlib.lanes._tracing import ELEMENT_OF
from genlib.lanes._values import (
    I32,
    Value,
    builder,
    call,
    concatenate,
    emitter,
    index,
    scalar,
    sequence,
)
from genlib.runtime.native.protocol import LINE, STREAM

# Below this many vectors, a partial one at the start costs more than alignment saves.
_WORTH_ALIGNING = 16


class Tile(NamedTuple):
    address: Any
    row_stride: Any
    stride: Any


@primitive
def tiles(operands: Value, count: int) -> tuple[Tile, ...]:
    """The first `count` operands of a kernel."""
    words = read_words(operands, 3 * count)
    return tuple(Tile(*words[n : n + 3]) for n in range(0, len(words), 3))


def _locate(tile: Tile, row: Any, column: Any, stride: Any) -> ir.Value:
    build = builder()
    start = build.add(index(tile.address), build.mul(index(row), index(tile.row_stride)))
    return build.add(start, build.mul(index(column), index(stride)))


@primitive
def load(
    tile: Tile, row: Any, column: Any, element: Element, width: int, size: Any, order: str
) -> Value:
    """A vector from a row, of which only the first `size` elements are read."""
    return emit_load(_locate(tile, row, column, element.size), element, width, order, size)


@primitive
def store(
    tile: Tile, row: Any, column: Any, element: Element, x: Value, size: Any, streaming: Any,
    order: str,
) -> None:  # fmt: skip
    """Write the first `size` lanes to a row, or all of them past the caches if `streaming`."""
    address = _locate(tile, row, column, element.size)
    if streaming is False:
        emit_store(address, element, x, order, size)
    elif streaming is True:
        emit_stream(address, element, x, order)
    else:
        with builder().if_else(builder().bitcast(streaming.llvm, ir.IntType(1))) as (past, cached):
            with past:
                emit_stream(address, element, x, order)
            with cached:
                emit_store(address, element, x, order, size)


@primitive
def stream(address: Value, x: Value) -> None:
    """Write a vector past the caches, at a multiple of 16 bytes."""
    emit_stream(index(address), x.element, x, "native", alignment=16)


def itemsize(carrier: Callable[..., Any]) -> int:
    return ELEMENT_OF[carrier].size


def has_wide_vectors() -> bool:
    """Whether a line fits in one register, of 32. Only what changes no bit may depend on it."""
    return emitter().compresses


def likes_prefetching() -> bool:
    """False for an x86 CPU without AVX-512."""
    return emitter().compresses or emitter().is_arm


@primitive
def prefetch(tile: Tile, row: Any, column: Any, ahead: Any, stride: int = 0) -> None:
    """Ask for the cache line `ahead` bytes past an element. It is a hint, and never faults.

    A `stride` that is known in advance lets it share its address with a load.
    """
    address = builder().add(_locate(tile, row, column, stride or tile.stride), index(ahead))
    pointer = builder().inttoptr(address, ir.IntType(8).as_pointer())
    call("llvm.prefetch.p0", ir.VoidType(), [pointer, I32(0), I32(3), I32(1)])


@primitive
def indices(tile: Tile, row: Any, column: Any, width: int) -> Value:
    """The element numbers of a vector. This tile's addresses are those numbers."""
    first = scalar(_locate(tile, row, column, tile.stride))
    return first.broadcast(width) + sequence(INT64, width) * tile.stride.broadcast(width)


@loop
def alignment(tile: Tile, row: int, columns: int, flags: int, width: int) -> tuple[int, bool]:
    """How many elements lead up to an aligned vector, and whether the rest may be streamed."""
    address, size = tile.address + row * tile.row_stride, tile.stride
    if columns < _WORTH_ALIGNING * width or size & (size - 1) or address & (size - 1):
        return 0, False
    return (-address & min(LINE, size * width) - 1) // size, flags & STREAM != 0


@primitive
def multiply_add(a: Value, b: Value, c: Value) -> Value:
    """Of three vectors alike; rounded once, on a CPU that can."""
    return a.call("fmuladd", b, c)


@primitive
def ramp(width: int) -> Value:
    """Each lane's number, as a float64."""
    return sequence(INT32, width).cast("sitofp", FLOAT64)


@primitive
def slide(before: Any, state: Any, places: int) -> Any:
    """Move every lane up by `places`, and fill the first from the end of `before`."""
    return fieldwise(
        lambda a, b: a.shuffle(range(a.width - places, 2 * a.width - places), b), before, state
    )


@primitive
def joined(states: tuple[Any, ...]) -> Any:
    """One state with the lanes of them all."""
    return fieldwise(lambda *fields: concatenate(fields), *states)


def field_sizes(state: Any) -> list[int]:
    """The bytes of a lane in each field of a traced state."""
    if isinstance(state, tuple):
        return [size for field in state for size in field_sizes(field)]
    return [state.element.size]


@primitive
def excerpt(state: Any, first: int, width: int) -> Any:
    """`width` neighbouring lanes of each field."""
    return fieldwise(lambda x: x.shuffle(range(first, first + width)), state)


@primitive
def alternate(state: Any, first: int) -> Any:
    """Every other lane of each field."""
    return fieldwise(lambda x: x.shuffle(range(first, x.width, 2)), state)


@primitive
def spread(state: Any, lane: int, width: int) -> Any:
    """One lane of each field, `width` times."""
    return fieldwise(lambda x: x.shuffle([lane] * width), state)
