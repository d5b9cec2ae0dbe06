"""Checks the options that are numbers. An error names the function and the keyword."""

import numbers
import operator
import sys
from typing import Any

import numpy as np

from genlib.arrays.sources import as_source
from genlib.arrays.units import is_bare
from genlib.arrays.unwrapping import unmasked
from genlib.runtime.errors import UnsupportedDTypeError
from genlib.runtime.format import named
from genlib.runtime.native.protocol import EDGE_MODES
from genlib.runtime.sources import Source
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import Number
from genlib.traversals.patches import Edges

# What stands for the modes of `np.convolve` and `np.pad`.
_OTHERS_MODES = {
    "same": 'mode="constant"',
    "valid": 'mode="constant", and slice the result',
    "full": 'mode="constant", and pad the input',
    "edge": 'mode="nearest"',
    "symmetric": 'mode="reflect"',
}


def at_least(name: str, keyword: str, given: Any, least: int) -> int:
    if isinstance(given, bool | np.bool_) or not hasattr(given, "__index__"):
        raise TypeError(f"{name}: {keyword} must be an integer, not {given!r}")
    if (number := operator.index(given)) < least:
        raise ValueError(f"{name}: {keyword} must be at least {least}, not {given}")
    return min(number, 1 << 62)


def as_ddof(name: str, ddof: Any, correction: Any = None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError(f"{name}: ddof and correction can't be provided simultaneously.")
    given = ddof if correction is None else correction
    if type(given) is int:
        return given
    if np.ndim(given) or not isinstance(np.asarray(given).item(), numbers.Real):
        raise TypeError(f"{name}: ddof must be a number, not {given!r}")
    return float(as_doubles(name, "ddof", given))


def as_number(name: str, keyword: str, given: Any) -> Number | None:
    if given is None:
        return None
    given = float(given) if type(given) is int and abs(given) >> 64 else given
    source = as_source(given, f"{name}: {keyword}")
    if source.shape:
        raise ValueError(f"{name}: {keyword} must be one number, not of shape {source.shape}")
    return source.format.value.str, converted(source, source.format.decoded).tobytes()


def unit_of(name: str, keyword: str, given: Any) -> Any:
    metadata = None if given is None else unmasked(given, f"{name}: {keyword}").metadata
    return metadata and metadata.unit


def as_edges(name: str, mode: Any, cval: Any) -> Edges:
    if mode is not None and not (isinstance(mode, str) and mode in EDGE_MODES):
        advice = _OTHERS_MODES.get(mode) if isinstance(mode, str) else None
        raise ValueError(
            f"{name}: mode is what lies past the edges, so it is None or one of "
            f"{', '.join(EDGE_MODES)}, not {mode!r}" + f"; write {advice}" * bool(advice)
        )
    if mode != "constant":
        return Edges(mode)
    return Edges(mode, as_number(name, "cval", cval), unit_of(name, "cval", cval))


def as_doubles(name: str, keyword: str, given: Any) -> np.ndarray:
    """Of pure numbers."""
    if not is_bare(unit := unit_of(name, keyword, given)):
        raise ValueError(f"{name}: {keyword} has the unit {unit}; pass bare numbers")
    return converted(as_reals(name, keyword, given), named("float64"))


def as_reals(name: str, keyword: str, given: Any) -> Source:
    try:
        source = as_source(given, f"{name}: {keyword}")
    except UnsupportedDTypeError:
        source = None
    if source is None or source.format.value.kind == "c":
        raise TypeError(f"{name}: {keyword} must be real numbers, not {given!r}")
    return source


def as_parameters(name: str, defaults: Any, given: Any) -> list[float]:
    """Those of a declared operation, each as the Python type of its default."""
    values = []
    for (keyword, default), x in zip(defaults.items(), given, strict=True):
        kind, number = type(default), x.item() if isinstance(x, np.generic) else x
        if not isinstance(number, numbers.Real if kind is float else kind):
            wanted = {float: "a real number", int: "an integer", bool: "True or False"}[kind]
            raise TypeError(f"{name}: {keyword} must be {wanted}, not {x!r}")
        if kind is int and not -sys.maxsize - 1 <= number <= sys.maxsize:  # type: ignore[operator]
            raise OverflowError(f"{name}: {keyword} is {x}, which does not fit in int64")
        values.append(kind(number))
    return values
