"""The steps by which `@njit` code runs a reduction's cached kernels, on its own thread.

They share some bytes of the stack. Elements that do not lie in a row go through buffers there.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, register_jitable

from genlib import lanes
from genlib.compiler.words import poke
from genlib.lanes._numba import traced
from genlib.runtime.format import Format
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import FRESH, WORD
from genlib.runtime.registry import Reduction

# Where each thing lies. The word before the operands points to the parameters.
_PARAMETERS, _CONSTANTS, _OPERANDS, _RESULTS, _STATES = 0, 128, 200, 640, 704
_PITCH, _STATE_BYTES = 16, 256
_BUFFERED = 512  # elements of each argument


def cast_to(dtype: np.dtype[Any]) -> Any:
    return getattr(lanes, "bool_" if dtype.kind == "b" else dtype.name)


def as_number(x: Any) -> Any:
    """Numba has no float16."""
    return lanes.first(lanes.float32(x) if x.element.name == "float16" else x)


def _caller(kernel: Kernel) -> Any:
    """Its address holds only in this process, so Numba must not cache what calls it."""
    address = kernel.address()

    @intrinsic
    def call(context: Any, operands: Any, columns: Any, flags: Any) -> Any:
        def emit(target: Any, build: ir.IRBuilder, sig: Any, args: Any) -> Any:
            word = ir.IntType(64)
            pointer = target.add_dynamic_addr(build, address, info=kernel.symbol)
            function = build.bitcast(pointer, ir.FunctionType(word, [word] * 4).as_pointer())
            return build.call(function, [args[0], word(1), args[1], args[2]])

        return types.int64(types.int64, types.int64, types.int64), emit

    return call


def _set_operands(work: Any, operands: list[tuple[Any, Any]]) -> None:
    """Each is an address and a stride, in a tile of one row."""
    for n, (address, stride) in enumerate(operands):
        for slot, word in enumerate((address, 0, stride), 3 * n):
            poke(work + (_OPERANDS + WORD * slot), word)


def _then_take(earlier: Any, kernel: Kernel, state: int, is_indexed: bool, size: int) -> Any:
    call = _caller(kernel)

    @traced
    def aim(work: Any, addresses: Any, first: Any) -> None:
        inputs = [(address, size) for address in addresses]
        _set_operands(work, [*inputs, *[(first, 1)] * is_indexed, (work + state, _PITCH)])

    @register_jitable
    def take(work: Any, addresses: Any, first: Any, count: Any) -> None:
        earlier(work, addresses, first, count)
        aim(work, addresses, first)
        call(work + _OPERANDS, count, 0 if first else FRESH)

    return take


def _then_finish(earlier: Any, kernel: Kernel, state: int, to: np.dtype[Any], error: str) -> Any:
    call, element, may_fail = _caller(kernel), cast_to(to), bool(error)
    load = traced(lambda work: as_number(lanes.load(work + _RESULTS, element, 1)))

    @traced
    def aim(work: Any) -> None:
        _set_operands(work, [(work + state, _PITCH), (work + _RESULTS, 0), (work + _CONSTANTS, 0)])

    @register_jitable
    def results(work: Any) -> Any:
        before = earlier(work)
        aim(work)
        if call(work + _OPERANDS, 1, 0) and may_fail:
            raise ValueError(error)
        return before + (load(work),)  # noqa: RUF005, which Numba cannot type

    return results


def steps_of(reduction: Reduction, dtype: Format) -> tuple[int, list[Callable[..., Any]]]:
    """With the bytes that they share."""
    module, listed = reduction.module(dtype.name), reduction.results(dtype.name)
    states = {x.state: x for x in listed}
    homes = {name: _STATES + n * _STATE_BYTES for n, name in enumerate(states)}
    buffers, size = _STATES + len(states) * _STATE_BYTES, dtype.itemsize
    starts = [buffers + n * _BUFFERED * size for n in range(len(reduction.args))]
    take, results = register_jitable(lambda a, b, c, d: None), register_jitable(lambda work: ())
    for name, state in states.items():
        kernel = module.kernel("rows", name, dtype.order)
        take = _then_take(take, kernel, homes[name], bool(state.indexed), size)
    for x, (_, error) in zip(listed, reduction.messages, strict=True):
        kernel = module.kernel("finish", x.finish)
        results = _then_finish(results, kernel, homes[x.state], np.dtype(x.type), error)
    addresses = traced(lambda work: tuple(work + start for start in starts))
    needs_values, empty = reduction.needs_values, f"{reduction.name} needs at least one element"
    pick = register_jitable((lambda x: x) if reduction.labels[0] else (lambda x: x[0]))

    @traced
    def begin(work: Any, params: Any) -> None:
        poke(work + (_OPERANDS - WORD), work + _PARAMETERS)
        for n, (x, default) in enumerate(zip(params, reduction.params.values(), strict=True)):
            element = lanes.float64 if type(default) is float else lanes.int64
            lanes.store(work + (_PARAMETERS + n * WORD), element, element(x))

    @traced
    def store(work: Any, at: Any, items: Any) -> None:
        for start, x in zip(starts, items, strict=True):
            lanes.store(work + start + at * size, cast_to(dtype.value), cast_to(dtype.value)(x))

    @register_jitable
    def put(work: Any, count: Any, items: Any) -> Any:
        store(work, count % _BUFFERED, items)
        if (count + 1) % _BUFFERED == 0:
            take(work, addresses(work), count + 1 - _BUFFERED, _BUFFERED)
        return count + 1

    @register_jitable
    def flush(work: Any, count: Any) -> None:
        take(work, addresses(work), count - count % _BUFFERED, count % _BUFFERED)

    @register_jitable
    def finish(work: Any, count: Any, ddof: Any) -> Any:
        if needs_values and count == 0:
            raise ValueError(empty)
        lanes.store(work + _CONSTANTS, lanes.float64, lanes.float64(count))
        lanes.store(work + _CONSTANTS + WORD, lanes.float64, lanes.float64(ddof))
        poke(work + _CONSTANTS + 3 * WORD, 1)
        return pick(results(work))

    return starts[-1] + _BUFFERED * size, [begin, take, put, flush, finish]
