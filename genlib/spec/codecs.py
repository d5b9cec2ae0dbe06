"""The conversions generated for a format, with the rules for rounding and overflow.

A format is fused only with its value type and a few hub types. Any other pair is a load into
a hub that holds the source exactly, then a store, so that it still rounds once.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from genlib.spec import types
from genlib.spec.expr import Expr, apply, cast, let, name
from genlib.spec.format_tables import FormatSpec
from genlib.spec.maps import KERNEL_ORDER, Map, Port

HUBS = ("int32", "float32", "int64", "uint64", "float64", "complex64", "complex128")
MODES = {"ignore": "", "raise": "_checked", "saturate": "_saturated"}
_MODE_DOCS = {
    "ignore": "",
    "raise": ", reporting values that do not fit",
    "saturate": ", clamping finite values to the range",
}


@dataclass(frozen=True)
class CodecSpec:
    loads: dict[str, Map]  # by target type
    exact: tuple[str, ...]  # the targets that hold every value, narrowest first
    stores: dict[str, dict[str, Map]]  # by source type, then overflow mode
    copy: Map  # changes nothing but the byte order

    @property
    def maps(self) -> list[Map]:
        stores = [kernel for modes in self.stores.values() for kernel in modes.values()]
        return list(
            {kernel.name: kernel for kernel in [*self.loads.values(), self.copy, *stores]}.values()
        )


def codec(dtype: FormatSpec) -> CodecSpec:
    hub = next(hub for hub in HUBS if types.holds(hub, dtype.value))
    floats = ("complex64", "complex128") if dtype.kind == "c" else ("float32", "float64")
    targets = dict.fromkeys((dtype.value, hub, *floats))
    sources = dict.fromkeys((dtype.value, *HUBS) if dtype.encode else ())
    loads = {target: _load(dtype, target) for target in targets}
    return CodecSpec(
        loads=loads,
        copy=loads[dtype.value]
        if dtype.carrier == dtype.value and not dtype.is_coded
        else _copy(dtype),
        exact=tuple(target for target in targets if types.holds(target, dtype.value)),
        stores={source: _stores(dtype, source) for source in sources},
    )


def _port(dtype: FormatSpec, variable: str = "") -> Port:
    """Packing alone sees the byte order of a block."""
    return Port(dtype.carrier, "native" if dtype.packing else KERNEL_ORDER, variable)


def _load(dtype: FormatSpec, target: str) -> Map:
    body = cast(dtype.decoded(dtype.loaded), target)
    source = _port(dtype, dtype.loaded.detail)
    return Map(f"to_{target}", f"Decode to native {target}.", (source,), Port(target), body)


def _copy(dtype: FormatSpec) -> Map:
    source = _port(dtype, "raw")
    doc = "Copy into native byte order, keeping every bit."
    return Map("copy", doc, (source,), Port(dtype.carrier), name("raw", dtype.raw))


def _stores(dtype: FormatSpec, source: str) -> dict[str, Map]:
    kernels: dict[str, Map] = {}
    for mode, suffix in MODES.items():
        value, misfits = _narrow(name("x", source), dtype, saturate=mode == "saturate")
        check = _either(misfits) if mode == "raise" else None
        kernel = Map(
            f"from_{source}{suffix}",
            f"Encode native {source}{_MODE_DOCS[mode]}.",
            (Port(source, variable="x"),),
            _port(dtype),
            dtype.encoded(value),
            check,
        )
        plain = kernels.get("ignore", kernel)
        kernels[mode] = plain if check is None and kernel.body == plain.body else kernel
    return kernels


def _either(conditions: list[Expr]) -> Expr | None:
    return functools.reduce(functools.partial(apply, "or"), conditions) if conditions else None


def _narrow(x: Expr, dtype: FormatSpec, saturate: bool) -> tuple[Expr, list[Expr]]:
    """`x` as the format's value type, and the conditions under which it does not fit."""
    misfits = []
    if types.kind(x.type) == "c" and dtype.kind != "c":
        misfits.append(apply("ne", apply("imag", x), 0))
        if dtype.kind == "b" and not saturate:
            return cast(x, "bool"), misfits + _misfits(apply("real", x), "bool")
        x = let("real_part", apply("real", x))
    if types.holds(dtype.value, x.type):
        value = cast(x, dtype.value)
    elif dtype.value in ("float32", "float64") and dtype.itemsize < types.size(dtype.value):
        value = Expr("round_to_odd", dtype.value, (x,))  # `encode` does the one real rounding
    else:
        value = cast(_clamp(x, dtype.value) if saturate else x, dtype.value)
        misfits += _misfits(x, dtype.value)
    if dtype.overflows is None:
        return value, misfits
    value = let("value", value)
    misfits.append(Expr("call", "bool", (value,), "_overflows"))
    if dtype.bounds and (saturate or (dtype.kind in "iu" and types.kind(x.type) == "f")):
        value = _clip_finite(value, *dtype.bounds)
    return value, misfits


def _clip_finite(x: Expr, low: Expr | float, high: Expr | float) -> Expr:
    clipped = apply("clip", x, low, high)
    return apply("where", apply("isfinite", x), clipped, x) if x.type[0] == "f" else clipped


def _clamp(x: Expr, target: str) -> Expr:
    if types.kind(x.type) == "c":
        halves = [_clamp(let(f"{half}_part", apply(half, x)), target) for half in ("real", "imag")]
        return apply("complex_of", *halves)
    (low, high), (least, greatest) = types.limits(target), types.limits(x.type)
    saturates_anyway = types.kind(x.type) == "f" and types.kind(target) in "iu"
    if saturates_anyway or (low <= least and greatest <= high):
        return x
    return _clip_finite(x, *(_like(x, end) for end in (max(low, least), min(high, greatest))))


def _like(x: Expr, number: float) -> float:
    return int(number) if types.kind(x.type) in "iu" else number


def _misfits(x: Expr, target: str) -> list[Expr]:
    """When `x` is out of the target's range after rounding, or truncating for integers."""
    if types.kind(x.type) == "c":
        return [m for half in ("real", "imag") for m in _misfits(apply(half, x), target)]
    (low, high), (least, greatest) = types.limits(target), types.limits(x.type)
    if low <= least and greatest <= high:
        return []
    if types.kind(target) in "fc":
        info = np.finfo(target)
        halfway = high + 2.0 ** (info.maxexp - info.nmant - 2)
        if types.kind(x.type) == "f":
            return [apply("and", apply("ge", apply("abs", x), halfway), apply("isfinite", x))]
        low, high = 1 - int(halfway), int(halfway) - 1
    if types.kind(x.type) != "f":
        below = [apply("lt", x, low)] if least < low else []
        return below + ([apply("gt", x, high)] if high < greatest else [])
    if target == "bool":
        above_low, below_high = apply("ge", x, low), apply("le", x, high)
    else:
        has_next = int(np.dtype(x.type).type(low - 1)) == low - 1
        above_low = apply("gt", x, low - 1) if has_next else apply("ge", x, low)
        below_high = apply("lt", x, high + 1)
    return [apply("invert", apply("and", above_low, below_high))]
