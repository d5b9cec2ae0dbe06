"""Lets a user's `@njit` function call the typed first, last and default functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import errors, types
from numba.extending import overload, register_jitable
from numba.np.numpy_support import as_dtype

from genlib import lanes
from genlib.compiler.inlining import inline
from genlib.compiler.words import poke, stack_bytes
from genlib.runtime.native.protocol import FRESH, WORD

Function = Callable[..., Any]
_FIELD_PITCH = 16
_STATE_BYTES = 16 * _FIELD_PITCH
_OPERAND_BYTES = 3 * 3 * WORD
_CONSTANTS_BYTES = 4 * WORD


@inline
def _set(operands: int, slot: int, address: int, row_stride: int, stride: int) -> None:
    entry = operands + 3 * WORD * slot
    poke(entry, address)
    poke(entry + WORD, row_stride)
    poke(entry + 2 * WORD, stride)


def expose_to_numba(
    functions: tuple[Function, Function, Function],
    kernels: tuple[Function, Function, Function, Function],
    value: str,
    result: str,
    needs_values: bool,
) -> None:
    """Implement `functions` in compiled code. A strided row runs as rows of one element."""
    first, last, default = functions
    into, reduce_rows, finish, combine = kernels
    as_result = getattr(lanes, "bool_" if result == "bool" else result)

    @register_jitable
    def fold(acc: Any, row: Any) -> None:
        operands = stack_bytes(_OPERAND_BYTES)
        for slot in (0, 2):
            _set(operands, slot, types.int64(acc.ctypes.data), acc.strides[0], acc.itemsize)
        _set(operands, 1, types.int64(row.ctypes.data), row.strides[0], row.itemsize)
        flat = acc.strides[0] == acc.itemsize and row.strides[0] == row.itemsize
        into(operands, 1 if flat else len(row), len(row) if flat else 1, 0, "native")

    @overload(first)
    def compile_first(acc: Any, row: Any) -> Function:
        _require_vector(first, "acc", acc, result)
        _require_vector(first, "row", row, value)
        if not acc.mutable:
            raise errors.TypingError(f"{first.__name__}: acc is read-only")

        def run(acc: Any, row: Any) -> None:
            if len(acc) != len(row):
                raise ValueError("acc and row differ in length")
            if _overlap(acc, row):
                fold(acc, row.copy())
            else:
                fold(acc, row)

        return run

    @overload(last)
    def compile_last(row: Any) -> Function:
        _require_vector(last, "row", row, value)

        def run(row: Any) -> Any:
            if needs_values and len(row) == 0:
                raise ValueError("an empty row has no extreme")
            operands, state = stack_bytes(_OPERAND_BYTES), stack_bytes(_STATE_BYTES)
            answer, constants = stack_bytes(16), stack_bytes(_CONSTANTS_BYTES)
            _set(operands, 0, types.int64(row.ctypes.data), row.strides[0], row.itemsize)
            _set(operands, 1, state, 0, _FIELD_PITCH)
            flat = row.strides[0] == row.itemsize or len(row) == 0
            reduce_rows(operands, 1 if flat else len(row), len(row) if flat else 1, FRESH, "native")
            lanes.store(constants, lanes.float64, lanes.float64(len(row)))
            poke(constants + WORD, 0)
            poke(constants + 3 * WORD, 0)
            _set(operands, 0, state, 0, _FIELD_PITCH)
            _set(operands, 1, answer, 0, 0)
            _set(operands, 2, constants, 0, 0)
            finish(operands, 1, 1, 0)
            return lanes.first(lanes.load(answer, as_result, 1))

        return run

    @overload(default)
    def compile_default(a: Any, b: Any) -> Function:
        for scalar in (a, b):
            if not _fits(scalar, result):
                raise errors.TypingError(f"{default.__name__} takes {result} scalars, not {scalar}")

        def run(a: Any, b: Any) -> Any:
            return lanes.first(combine(as_result(a), as_result(b)))

        return run


@register_jitable
def _overlap(a: Any, b: Any) -> bool:
    (a_start, a_end), (b_start, b_end) = _span(a), _span(b)
    return bool(a_start < b_end and b_start < a_end)


@register_jitable
def _span(vector: Any) -> tuple[int, int]:
    start, reach = types.int64(vector.ctypes.data), (len(vector) - 1) * vector.strides[0]
    return start + min(reach, 0), start + max(reach, 0) + vector.itemsize


def _require_vector(function: Function, name: str, given: types.Type, dtype: str) -> None:
    if not (isinstance(given, types.Array) and given.ndim == 1 and as_dtype(given.dtype) == dtype):
        raise errors.TypingError(f"{function.__name__}: {name} must be 1-D {dtype}, not {given}")


def _fits(scalar: types.Type, result: str) -> bool:
    if not isinstance(scalar, types.Number | types.Boolean):
        return False
    given = as_dtype(types.unliteral(scalar))
    both_integers = given.kind in "iu" and np.dtype(result).kind in "iu"
    return both_integers or bool(np.can_cast(given, result, "same_kind"))
