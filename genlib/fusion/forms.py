"""An operation with its types settled, by asking NumPy which of its own loops it would run."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.runtime.errors import unsupported
from genlib.runtime.orders import Format, named
from genlib.spec import types
from genlib.spec.vocabulary import NUMPY_NAMES, OPERATIONS
from genlib.storage.formats import resolve

_FUNCTIONS = (
    *("abs", "minimum", "maximum", "sign", "square", "reciprocal", "rint", "floor", "ceil"),
    *("sqrt", "cbrt", "exp", "log", "log2", "log10", "tanh", "isnan", "isinf", "isfinite"),
)
# The ufuncs that build expressions, by their names in the vocabulary.
UFUNCS: dict[str, np.ufunc] = {
    op: getattr(np, NUMPY_NAMES.get(op, op)) for op in (*NUMPY_NAMES, *_FUNCTIONS)
}

# The type of an operand: a Format, or int, float or complex for a Python number, which is weak.
Kind = Any


@dataclass(frozen=True, eq=False)
class Form:
    """There is one instance of each, so that structures hash and compare quickly."""

    op: str
    operands: tuple[Format, ...]  # what each is cast to first
    result: Format

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (self.op, self.operands, self.result)


@functools.cache
def form_of(op: str, *kinds: Kind) -> Form:
    given = [kind.value if isinstance(kind, Format) else kind for kind in kinds]
    if op in UFUNCS:
        *operands, result = UFUNCS[op].resolve_dtypes((*given, None))
    else:
        promoted = given[1:] if op == "where" else given
        result = np.result_type(*(kind(0) if isinstance(kind, type) else kind for kind in promoted))
        operands = [np.dtype(bool) if op == "where" else result, result, result]
    allowed = OPERATIONS[op].kinds
    if operands[-1].kind not in allowed:
        offered = (name for name in types.VALUE_TYPES if types.kind(name) in allowed)
        raise unsupported(
            f"a lazy {UFUNCS[op].__name__ if op in UFUNCS else op}", operands[-1], offered
        )
    return _form(op, tuple(named(each.name) for each in operands), named(result.name))


@functools.cache
def cast_to(dtype: Format) -> Form:
    result = named(dtype.name)
    return _form("cast", (result,), result)


_form = functools.cache(Form)


def _interned(op: str, operands: tuple[Any, ...], result: Any) -> Form:
    """Pickles of version 1 give the formats as a Buffer's `dtype` does."""
    return _form(op, tuple(map(resolve, operands)), resolve(result))
