"""The value types, by their NumPy names."""

import functools
import re

import numpy as np

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
VALUE_TYPES = ("bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128")
# Stored in three bytes, held in four.
NARROW_CARRIERS = {"int24": "int32", "uint24": "uint32"}
_BIT_FIELD = re.compile(r"(u?int)([1-9]|[12][0-9]|3[01])")


def kind(name: str) -> str:
    """NumPy's kind letter: one of b, i, u, f and c."""
    return name[0]


@functools.cache
def size(name: str) -> int:
    return 3 if name in NARROW_CARRIERS else np.dtype(name).itemsize


def bits(name: str) -> int:
    """Of a value type, or of an integer of any width below 32, such as uint12."""
    found = _BIT_FIELD.fullmatch(name)
    return int(found[2]) if found else 8 * size(name)


def holder(name: str) -> str:
    """The smallest value type for an integer of any width. Any other name is its own."""
    found = _BIT_FIELD.fullmatch(name)
    return f"{found[1]}{max(8, 1 << (int(found[2]) - 1).bit_length())}" if found else name


def code(name: str) -> str:
    """NumPy's short spelling."""
    return f"{kind(name)}{size(name)}"


def part(name: str) -> str:
    """The type of each half of a complex number; any other type is its own."""
    return f"float{4 * size(name)}" if kind(name) == "c" else name


def limits(name: str) -> tuple[float, float]:
    """The least and greatest finite value."""
    if kind(name) == "b":
        return 0, 1
    if kind(name) in "fc":
        largest = float(np.finfo(name).max)
        return -largest, largest
    span = 1 << bits(name)
    low = -span // 2 if kind(name) == "i" else 0
    return low, low + span - 1


def holds(target: str, source: str) -> bool:
    """Whether every `source` value is exactly a `target` value."""
    rounds = kind(source) in "iu" and kind(target) in "fc" and size(source) == 8
    return bool(np.can_cast(source, target)) and not rounds


def aliases(value: str) -> dict[str, str]:
    """Names for the types related to a value type, so one declaration serves every format."""
    inexact = kind(value) in "fc"
    working = {"bool": "uint8", "float16": "float32"}.get(value, value)
    wide = {"u": "uint64", "f": "float64", "c": "complex128"}.get(kind(value), "int64")
    doubled = f"{working.rstrip('0123456789')}{16 * size(working)}"
    average = working if inexact else "float64"
    return {
        "value": value,
        "working": working,
        "wider": doubled if doubled in VALUE_TYPES else working,
        "widest": wide,
        "counter": f"int{8 * size(part(working))}",
        "sum_type": working if inexact else wide,
        "mean_type": average,
        "var_type": part(average),
    }
