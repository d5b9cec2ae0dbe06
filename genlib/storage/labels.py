"""Units and dimension names. genlib converts neither, so a call's operands must agree in them."""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from genlib.storage.foreign import is_instance

_UNIT_ATTRIBUTES = {
    ("astropy.units", "Quantity"): "unit",
    ("astropy.nddata", "NDData"): "unit",
    ("astropy.table", "Column"): "unit",
    ("pint", "Quantity"): "units",
    ("unyt", "unyt_array"): "units",
}
_UNIT_RULES: dict[str, Callable[..., Any]] = {
    "mul": lambda a, b: b if a is None else a if b is None else a * b,
    "truediv": lambda a, b: a if b is None else b**-1 if a is None else a / b,
    "square": lambda a: a**2,
    "sqrt": lambda a: a**0.5,
    "reciprocal": lambda a: a**-1,
}
_KEEP_UNITS = {
    *("add", "sub", "mod", "neg", "abs", "minimum", "maximum", "clip", "where"),
    *("cast", "rint", "floor", "ceil", "stack", "recode", "trunc", "real", "imag", "conj"),
    *("fmin", "fmax", "hypot", "nan_to_num"),
}
_OTHER_ANGLES = {
    *("deg", "degree", "arcmin", "arcminute", "arcsec", "arcsecond", "mas", "hourangle"),
    *("mrad", "milliradian", "cycle", "turn"),
}
_DROP_UNITS = {
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "isnan",
    "isinf",
    "isfinite",
    "sign",
    "signbit",
    "arctan2",
}


class Labels(NamedTuple):
    unit: Any = None  # the library's own object; or text, where no rule gives one
    dims: tuple[Hashable, ...] = ()  # of the last axes; None for one that has no name
    # Each raises if the memory that an expression was built on has since been freed.
    checks: tuple[Callable[[], None], ...] = ()
    is_chunked: bool = False  # whether an expression reads a dask array


def labels_of(given: Any, operation: str) -> Labels | None:
    if hasattr(type(given), "_format"):  # a Buffer or an expression
        return getattr(given, "_labels", None)
    if isinstance(given, list | tuple):
        items = () if set(map(type, given)) <= {int, float} else given
        return combined(operation, [labels_of(item, operation) for item in items])
    if is_instance(given, "xarray", "DataArray") or is_instance(given, "xarray", "Variable"):
        return (labels_of(given.data, operation) or Labels())._replace(dims=given.dims)
    for home, attribute in _UNIT_ATTRIBUTES.items():
        if is_instance(given, *home):
            return Labels(getattr(given, attribute))
    return None


def check_labels(operation: str, arguments: Iterable[Any]) -> None:
    combined(operation, [labels_of(x, operation) for x in arguments if type(x) is not np.ndarray])


def combined(operation: str, given: list[Labels | None], op: str = "stack") -> Labels | None:
    """The labels of the vocabulary's `op` of operands that have these."""
    labelled = [each for each in given if each is not None]
    if not labelled:
        return None
    units = [each and each.unit for each in given][op == "where" :]
    checks = dict.fromkeys(check for each in labelled for check in each.checks)
    is_chunked = any(each.is_chunked for each in labelled)
    return Labels(
        _unit(operation, op, units), _dims(operation, labelled), tuple(checks), is_chunked
    )


def _unit(operation: str, op: str, units: list[Any]) -> Any:
    known = [unit for unit in units if unit is not None]
    if not known:
        return None
    if op in _UNIT_RULES and not any(isinstance(unit, str) for unit in known):
        return _UNIT_RULES[op](*units)
    if op in ("sin", "cos", "tan") and str(known[0]) in _OTHER_ANGLES:
        raise ValueError(f"{op} takes radians, not {known[0]}; convert the angles first")
    if op.startswith("power") and not isinstance(known[0], str):  # with its exponent
        return known[0] ** int(op.removeprefix("power"))
    if op not in (*_UNIT_RULES, "pow"):
        for other in (unit for unit in known if unit != known[0]):
            raise ValueError(
                f"{operation} would mix the units {known[0]} and {other}; convert them to one "
                "unit, or pass bare numbers"
            )
    if op in _DROP_UNITS:
        return None
    return known[0] if op in _KEEP_UNITS else f"{op}({', '.join(map(str, known))})"


def _dims(operation: str, labelled: list[Labels]) -> tuple[Hashable, ...]:
    dims = []
    for names in itertools.zip_longest(*(each.dims[::-1] for each in labelled)):
        first, *others = {*names} - {None} or [None]
        if others:
            listed = " and ".join(dict.fromkeys(str(each.dims) for each in labelled if each.dims))
            raise ValueError(
                f"{operation} goes by position, but the dimensions are {listed}; use "
                "xarray.broadcast or .transpose first, or pass .data"
            )
        dims.append(first)
    return tuple(dims[::-1])
