"""Puts kernels together from the generated device functions. Each is made once in a process."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from genlib.runtime import registry
from genlib.runtime.orders import Format
from genlib.runtime.planning.routes import conversions

Function = Callable[..., Any]


class Access(NamedTuple):
    """How elements are moved: `width` at a time, through words of `word` bytes."""

    itemsize: int
    word: int
    width: int = 1

    def function(self, verb: str) -> Any:
        size = self.itemsize * self.width
        unit = "words" if self.word == min(size, 8) else "bytes"
        return generated(f"size{size}", f"{verb}_{unit}")


def generated(module: str, name: str) -> Any:
    return getattr(registry.built_in().modules[f"cuda/{module}.py"].loaded, name)


@functools.cache
def make(maker: str, *parts: Any) -> Any:
    return generated("kernels", maker)(*parts)


@functools.cache
def bound(formula: Function, *readers: Function) -> Any:
    return formula(*readers)


def reader(access: Access) -> Any:
    if access.width == 1:
        return make("elements", access.function("read"))
    return make("packets", access.function("read"), generated(f"size{access.itemsize}", "unpack"))


def converted(produce: Function, source: Format, target: Format, overflow: str = "ignore") -> Any:
    steps = [(dtype, name) for dtype, name, _ in conversions(source, target, overflow)]
    if steps or source is not target:
        before, after = (
            [(each, "swap")] * (not (each.isnative or each.block)) for each in (source, target)
        )
        steps = before + steps + after
    for dtype, name in steps:
        produce = make("converted", produce, _of_format(dtype, name))
    return produce


@functools.cache
def unpacker(dtype: Format) -> Any:
    """Reads the element of a block format whose number is given in place of an offset."""
    return make("elements", _of_format(dtype, "unpacker")(dtype.order == "big"))


def _of_format(dtype: Format, name: str) -> Any:
    return getattr(dtype.codec.package.modules[f"cuda/{dtype.codec.name}.py"].loaded, name)
