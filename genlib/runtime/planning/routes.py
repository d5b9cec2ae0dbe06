"""Which kernels take values from one format to another."""

from __future__ import annotations

from typing import NamedTuple

from genlib.runtime import registry
from genlib.runtime.errors import unsupported
from genlib.runtime.formats import Format, named, verbatim

OVERFLOW_MODES = ("ignore", "raise", "saturate")


class Stage(NamedTuple):
    """A kernel, and the size of the items that it writes."""

    kernel: int
    itemsize: int


def copier(dtype: Format, swap: bool = False) -> Stage:
    """The kernel that copies a format bit for bit, or reverses its byte order."""
    codec = verbatim(dtype)._codec
    native = named(dtype.name)._order
    order = native if not swap else "big" if native == "little" else "little"
    return Stage(codec.module.address(codec.copy, order), dtype.itemsize)


def route(source: Format, target: Format, overflow: str = "ignore") -> list[Stage]:
    """No stage between equal formats, one if the pair is fused, else a load and a store."""
    if overflow not in OVERFLOW_MODES:
        raise ValueError(f"overflow must be 'ignore', 'raise' or 'saturate', not {overflow!r}")
    if source.name == target.name != "bool":  # a bool is rewritten as 0 or 1
        return [] if source is target else [copier(source, swap=True)]
    loads, stores = source._codec.loads, target._codec.stores
    if not stores:
        writable = (name for name, codec in registry.codecs().items() if codec.stores)
        raise unsupported("encoding", f"{target.name}, which declares no `encode`", writable)
    if target.isnative and target.name in loads and (overflow == "ignore" or loads[target.name][1]):
        return [load(source, target.name)]
    if source.isnative and source.name in stores:
        return [_store(source.name, target, overflow)]
    hub = next(name for name, (_, exact) in loads.items() if exact and name in stores)
    return [load(source, hub), _store(hub, target, overflow)]


def load(source: Format, target: str) -> Stage:
    codec = source._codec
    return Stage(
        codec.module.address(codec.loads[target][0], source._order), named(target).itemsize
    )


def _store(source: str, target: Format, overflow: str) -> Stage:
    name = target._codec.stores[source][OVERFLOW_MODES.index(overflow)]
    return Stage(target._codec.module.address(name, target._order), target.itemsize)
