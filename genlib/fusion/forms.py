"""An operation of an expression, with its types settled."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from genlib.arrays.dtypes import resolve
from genlib.runtime.errors import unsupported
from genlib.runtime.format import Format, named
from genlib.spec import types
from genlib.spec.vocabulary import OPERATIONS, UndefinedError, signature

# The ufuncs that build expressions, by their names in the vocabulary. SciPy has two more.
UFUNCS: dict[str, np.ufunc] = {
    op: ufunc
    for op, rule in OPERATIONS.items()
    if isinstance(ufunc := getattr(np, rule.ufunc or op, None), np.ufunc) and op != "ldexp"
}

MASKED, POWER, RECODE, RESULTS = "masked", "power", "recode", "results"

# The type of an operand: a Format, or int, float or complex for a Python number, which is weak.
# To `integers.typed`, that of any integer is its Span.
Kind = Any


@dataclass(frozen=True, eq=False)
class Form:
    """There is one instance of each, so that structures hash and compare quickly."""

    op: str
    operands: tuple[Format, ...]  # what each is cast to first
    result: Format
    check: str = ""  # see `value_checks`
    called: tuple[str, str, Format, int] | None = None  # see `calling`

    def __reduce__(self) -> tuple[Any, ...]:
        return _interned, (
            self.op,
            self.operands,
            self.result,
            self.check,
            *filter(None, [self.called]),
        )


@functools.cache
def form_of(op: str, *kinds: Kind) -> Form:
    given = [kind.codec.value if isinstance(kind, Format) else kind for kind in kinds]
    try:
        operands, result = signature(op, given)
    except UndefinedError as error:
        offered = (x for x in types.VALUE_TYPES if types.kind(x) in OPERATIONS[op].kinds)
        name = UFUNCS[op].__name__ if op in UFUNCS else op
        raise unsupported(f"a lazy {name}", error, offered) from None
    return typed_as(op, operands, result)


def typed_as(op: str, operands: Sequence[str], result: str) -> Form:
    return _form(op, tuple(map(named, operands)), named(result))


def checking(dtype: Format, check: str) -> Form:
    """Values that must lie between two constants."""
    return _form("clip", (dtype.decoded,) * 3, dtype.decoded, check)


@functools.cache
def cast_to(dtype: Format) -> Form:
    result = named(dtype.name)
    return _form("cast", (result,), result)


@functools.cache
def power_of(dtype: Format, exponent: int) -> Form:
    """A power that is multiplied out, so that its exponent is part of the structure."""
    return _form(f"{POWER}{exponent}", (dtype,), dtype)


def masking(dtype: Format) -> Form:
    """Values and their mask. No kernel has it: `masks.py` takes it out first."""
    return _form(MASKED, (dtype.decoded, named("bool")), dtype.decoded)


def recoding(dtype: Format) -> Form:
    """A cast to a format that NumPy lacks. That format's own kernels do it, between two others."""
    return _form(RECODE, (dtype,), dtype)


def calling(
    called: tuple[str, str, Format, int], operands: tuple[Format, ...], result: Format
) -> Form:
    """A package's operation, its kernel's format, and the number of one of its results.

    To the tree it is a recoding, since it too runs between two other kernels.
    """
    return _form(RECODE, operands, result, "", called)


def is_quantised(dtype: Format) -> bool:
    """Whether what the format makes of a value may depend on more than that value."""
    return dtype.block is not None and not dtype.block.is_stream


def quantises(form: Any) -> bool:
    """Whether a node's form is a cast to such a format."""
    return isinstance(form, Form) and form.op == RECODE and is_quantised(form.result)


def results_of(*dtypes: Format) -> Form:
    """The root over several expressions that one kernel writes."""
    return _form(RESULTS, dtypes, dtypes[0])


_form = functools.cache(Form)


def _interned(
    op: str, operands: tuple[Any, ...], result: Any, check: str = "", called: Any = None
) -> Form:
    """Pickles of version 1 give the formats as a Buffer's `dtype` does."""
    if called:
        return calling(called, operands, result)
    return _form(op, tuple(map(resolve, operands)), resolve(result), *filter(None, [check]))
