"""The CF conventions: what a variable's attributes say of its values, and of other variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from genlib.files.faults import quoted
from genlib.files.stored import Scaling, Stored, blanking, of_numpy
from genlib.runtime.planning.axes import Shape

_POINTERS = ("coordinates", "bounds", "climatology", "grid_mapping", "cell_measures")
_FACTORS = ("scale_factor", "add_offset")
ATTRIBUTES = (
    *(*_FACTORS, "_Unsigned", "_FillValue", "missing_value"),
    *("valid_range", "valid_min", "valid_max", *_POINTERS),
)
_DEFAULT_FILL = 9.969209968386869e36  # what NetCDF leaves in a float that was never written


def plain(value: Any) -> Any:
    """An attribute as users expect it: text is str, and one number is a scalar."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.reshape(())[()]
    return value.rstrip(b"\0").decode(errors="replace") if isinstance(value, bytes) else value


def variable(
    stored: np.dtype[Any],
    shape: Shape,
    attributes: Mapping[str, Any],
    is_netcdf: bool,
    **others: Any,
) -> Stored:
    """Its `dtype` has the signedness that the attributes give it."""
    letter = {"true": "u", "false": "i"}.get(str(attributes.get("_Unsigned")).lower())
    is_changed = letter and stored.kind in "iu"
    dtype = np.dtype(f"{stored.byteorder}{letter}{stored.itemsize}") if is_changed else stored
    unit = of_numpy(dtype, shape, **others)
    if unit.refusal:
        return replace(unit, is_secondary=True)
    try:
        scalings = _scalings(dtype, stored, attributes, is_netcdf) if dtype.kind in "iuf" else ()
    except ValueError as error:
        return replace(unit, dtype=None, refusal=str(error))
    return replace(unit, scalings=scalings)


def with_roles(variables: Iterable[tuple[Stored, Mapping[str, Any]]]) -> list[Stored]:
    """Those that another's attributes point to are secondary."""
    pairs = [*variables]
    words = (str(own.get(name, "")).split() for _, own in pairs for name in _POINTERS)
    named = {word.rstrip(":").rpartition("/")[2] for each in words for word in each}
    return [
        replace(unit, is_secondary=True) if str(unit.key).rpartition("/")[2] in named else unit
        for unit, _ in pairs
    ]


def _scalings(
    dtype: np.dtype[Any], stored: np.dtype[Any], attributes: Mapping[str, Any], is_netcdf: bool
) -> tuple[Scaling, ...]:
    def numbers(name: str, count: int = 0) -> np.ndarray:
        found = _numbers(name, attributes.get(name, ()), count)
        is_stored = name not in _FACTORS and found.dtype.kind in "iu"
        # With `_Unsigned`, these are written in the other signedness too.
        is_other = is_stored and dtype != stored and (found == found.astype(stored)).all()
        return found.astype(dtype) if is_other else found

    scale, bias = numbers("scale_factor", 1), numbers("add_offset", 1)
    missing = [*numbers("_FillValue").tolist(), *numbers("missing_value").tolist()]
    if is_netcdf and dtype.kind == "f" and "_FillValue" not in attributes:
        missing.append(_DEFAULT_FILL)
    ends = [*numbers("valid_range", 2)] or [
        next(iter(numbers(name, 1)), None) for name in ("valid_min", "valid_max")
    ]
    factors = [x for x in (scale, bias) if x.size]
    if not all(np.isfinite(x).all() for x in factors):
        raise ValueError(f"has the scale_factor {scale} and the add_offset {bias}")
    scaling = blanking(dtype, *(x for x in missing if not math.isnan(x)))
    if factors:
        wide = np.result_type(
            scaling.dtype, *(x.dtype if x.dtype.kind == "f" else "f8" for x in factors)
        )
        scaling = Scaling(
            [*scale.tolist(), 1][0], [*bias.tolist(), 0][0], wide.name, scaling.missing
        )
    # Limits of packed integers should be integers. Any that are floats are of the real values.
    is_real = factors and dtype.kind != "f" and any(isinstance(x, np.floating) for x in ends)
    low, high = (x if x is None else x.item() for x in ends)
    if is_real:
        return scaling, blanking(np.dtype(scaling.dtype))._replace(valid=(low, high))
    is_plain = not (factors or scaling.missing) and low is None and high is None
    return () if is_plain else (scaling._replace(valid=(low, high)),)


def _numbers(name: str, value: Any, count: int) -> np.ndarray:
    """Some writers store them as text. Words such as "N/A" match no value, but are no scale."""
    try:
        found = np.ravel(value.replace(",", " ").split() if isinstance(value, str) else value)
        found = found if found.dtype.kind in "iuf" else found.astype(np.float64)
    except (TypeError, ValueError):
        found = None
    if found is not None and (not count or found.size in (0, count)):
        return found
    if name in _FACTORS:
        raise ValueError(f"has the {name} {quoted(repr(value))}, which cannot be applied")
    return np.empty(0)
