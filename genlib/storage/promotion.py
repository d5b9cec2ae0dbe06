"""The arguments of one operation, as sources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from genlib.runtime.orders import named
from genlib.runtime.sources import Source, View
from genlib.storage.arrays import as_source
from genlib.storage.labels import check_labels

_PYTHON_SCALARS = (bool, int, float, complex)


def as_sources(arguments: Sequence[Any], operation: str) -> list[Source]:
    """Python scalars are weak, as in NumPy 2: they take their type from the arrays beside them."""
    if len(arguments) == 1:
        return [as_source(arguments[0], operation)]
    check_labels(operation, arguments)
    arrays = {
        n: as_source(x, operation)
        for n, x in enumerate(arguments)
        if type(x) not in _PYTHON_SCALARS
    }
    scalars = [x for x in arguments if type(x) in _PYTHON_SCALARS]
    if not scalars:
        return list(arrays.values())
    common = np.result_type(*(each.format.value for each in arrays.values()), *scalars)
    return [
        arrays.get(n) or View(np.array(x, common), named(common.name))
        for n, x in enumerate(arguments)
    ]
