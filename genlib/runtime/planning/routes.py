"""Which kernels take values from one format to another."""

from typing import NamedTuple

from genlib.runtime import registry
from genlib.runtime.errors import unsupported
from genlib.runtime.format import Format, named, swapped
from genlib.runtime.native.loader import Kernel

OVERFLOW_MODES = ("ignore", "raise", "saturate")


class Stage(NamedTuple):
    """A kernel, and the size of the items that it writes."""

    kernel: Kernel
    itemsize: int


def copier(dtype: Format, swap: bool = False) -> Stage:
    """The kernel that copies a format bit for bit, or reverses its byte order."""
    native = named(dtype.name)
    order = (swapped(native) if swap else native).order
    return Stage(dtype.codec.module.kernel("convert", dtype.codec.copy, order), dtype.itemsize)


def route(source: Format, target: Format, overflow: str = "ignore") -> list[Stage]:
    steps = conversions(source, target, overflow)
    if source is not target and not steps:
        return [copier(source, swap=True)]
    return [
        Stage(dtype.codec.module.kernel("convert", name, dtype.order), size)
        for dtype, name, size in steps
    ]


def onward(source: Format, target: Format, overflow: str = "ignore") -> list[Stage]:
    """The route for what a kernel has written, which never needs rewriting."""
    return [] if source is target else route(source, target, overflow)


def conversions(source: Format, target: Format, overflow: str) -> list[tuple[Format, str, int]]:
    """None between equal formats, one if the pair is fused, else a load and a store.

    Each is the format whose kernel it is, the kernel's name, and the size of what it writes.
    """
    if overflow not in OVERFLOW_MODES:
        raise ValueError(f"overflow must be 'ignore', 'raise' or 'saturate', not {overflow!r}")
    if source.name == target.name and not source.codec.is_rewritten:
        return []
    loads, stores = source.codec.loads, target.codec.stores
    if not stores:
        writable = (name for name, codec in registry.codecs().items() if codec.stores)
        raise unsupported("encoding", f"{target.name}, which declares no `encode`", writable)
    if target.isnative and target.name in loads and (overflow == "ignore" or loads[target.name][1]):
        return [(source, loads[target.name][0], target.itemsize)]
    mode = OVERFLOW_MODES.index(overflow)
    if source.isnative and source.name in stores:
        return [(target, stores[source.name][mode], target.itemsize)]
    hub = next(name for name, (_, exact) in loads.items() if exact and name in stores)
    return [
        (source, loads[hub][0], named(hub).itemsize),
        (target, stores[hub][mode], target.itemsize),
    ]
