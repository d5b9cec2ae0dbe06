"""Chooses the format whose kernels will run, for operands that may each have another."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from genlib.runtime.errors import unsupported
from genlib.runtime.formats import Format, named
from genlib.storage.arrays import Operand, as_operand

_PYTHON_SCALARS = (bool, int, float, complex)


def choose_kernel(operation: str, given: Sequence[Format], offered: Collection[str]) -> Format:
    """The operands' own format if they share one that is offered, or their promoted type."""
    first = given[0]
    if first.name in offered and all(dtype.name == first.name for dtype in given):
        return first
    promoted = np.result_type(*(dtype._value for dtype in given)).name
    if promoted not in offered:
        names = list(dict.fromkeys(dtype.name for dtype in given))
        promotion = f" (together {promoted})" if len(names) > 1 else ""
        raise unsupported(operation, " with ".join(names) + promotion, offered)
    return named(promoted)


def as_operands(arguments: Sequence[Any], operation: str) -> list[Operand]:
    """Python scalars are weak, as in NumPy 2: they take their type from the arrays beside them."""
    arrays = {
        n: as_operand(x, operation)
        for n, x in enumerate(arguments)
        if type(x) not in _PYTHON_SCALARS
    }
    scalars = [x for x in arguments if type(x) in _PYTHON_SCALARS]
    if not scalars:
        return list(arrays.values())
    common = np.result_type(*(dtype._value for _, dtype in arrays.values()), *scalars)
    return [
        arrays.get(n) or (np.array(x, common), named(common.name)) for n, x in enumerate(arguments)
    ]
