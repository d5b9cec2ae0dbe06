"""The unit of an operation's result. genlib converts none, so operands must agree in them."""

from collections.abc import Callable, Sequence
from typing import Any

_RULES: dict[str, Callable[..., Any]] = {
    "mul": lambda a, b: b if a is None else a if b is None else a * b,
    "truediv": lambda a, b: a if b is None else b**-1 if a is None else a / b,
    "square": lambda a: a**2,
    "sqrt": lambda a: a**0.5,
    "reciprocal": lambda a: a**-1,
}
_KEEPING = {
    *("add", "sub", "mod", "neg", "abs", "minimum", "maximum", "clip", "where", "masked"),
    *("cast", "rint", "floor", "ceil", "stack", "recode", "trunc", "real", "imag", "conj"),
    *("fmin", "fmax", "hypot", "nan_to_num"),
}
_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_DROPPING = {*_COMPARISONS, "isnan", "isinf", "isfinite", "sign", "signbit", "arctan2"}
_MIXING = {*_COMPARISONS, "add", "sub", "mod", "minimum", "maximum", "clip", "fmin", "fmax"}
_OTHER_ANGLES = {
    *("deg", "degree", "arcmin", "arcminute", "arcsec", "arcsecond", "mas", "hourangle"),
    *("mrad", "milliradian", "cycle", "turn"),
}


def unit_after(operation: str, op: str, units: Sequence[Any]) -> Any:
    """Of the vocabulary's `op`: the library's own object; or text, where no rule gives one."""
    known = [unit for unit in units if unit is not None]
    if not known:
        return None
    are_objects = not any(isinstance(unit, str) for unit in known)
    if op in _RULES and are_objects:
        return _RULES[op](*units)
    if op.startswith("power") and are_objects:  # with its exponent
        return known[0] ** int(op.removeprefix("power"))
    if op in ("sin", "cos", "tan") and str(known[0]) in _OTHER_ANGLES:
        raise ValueError(f"{op} takes radians, not {known[0]}; convert the angles first")
    if op not in (*_RULES, "pow"):
        check_same(operation, known)
    needs_numbers = op not in (*_RULES, *_KEEPING, *_DROPPING, "deg2rad")
    meets_a_number = op in _MIXING and len(known) < len(units) and "/" in str(known[0])
    for unit in known if are_objects and (needs_numbers or meets_a_number) else ():
        if (factor := _factor(unit)) != 1:
            raise ValueError(
                f"{operation} would ignore the factor of {factor:g} in the unit {unit}; convert "
                "the operands to one unit first"
            )
    if op in _DROPPING:
        return None
    return known[0] if op in _KEEPING else f"{op}({', '.join(map(str, known))})"


def check_same(operation: str, units: Sequence[Any]) -> None:
    """A bare number goes with any unit."""
    known = [unit for unit in units if unit is not None]
    for other in (unit for unit in known if unit != known[0]):
        raise ValueError(
            f"{operation} would mix the units {known[0]} and {other}; convert them to one unit, "
            "or pass bare numbers"
        )


def is_bare(unit: Any) -> bool:
    return unit is None or str(unit) in ("", "dimensionless")


def _factor(unit: Any) -> float:
    """The number that a ratio such as km/m stands for. It is 1 for a unit with a dimension."""
    if hasattr(unit, "base_value"):  # unyt, whose `float` converts nothing
        return float(unit.base_value) if unit.is_dimensionless else 1
    try:
        return round(float(1 * unit), 15)
    except TypeError:
        return 1
