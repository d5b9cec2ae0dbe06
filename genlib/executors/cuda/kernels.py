"""Puts kernels together from the generated device functions. Each is made once in a process."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from genlib.runtime import registry
from genlib.runtime.format import Format
from genlib.runtime.native.keys import digest
from genlib.runtime.native.loader import Module
from genlib.runtime.planning.routes import conversions


class Part(NamedTuple):
    """A kernel or some of its functions, and a digest of all the generated code that they use."""

    code: Any
    key: str

    @classmethod
    def of(cls, module: Module, name: str) -> Part:
        return cls(getattr(module.loaded, name), digest(module.digest, name))


class Access(NamedTuple):
    """How elements are moved: `width` at a time, through words of `word` bytes."""

    itemsize: int
    word: int
    width: int = 1
    dense: int = 0  # the elements in a column, if the columns have no gaps

    def function(self, verb: str) -> Part:
        size = self.itemsize * self.width
        unit = "words" if self.word == min(size, 8) else "bytes"
        return generated(f"size{size}", f"{verb}_{unit}")

    @property
    def locator(self) -> Part:
        return make("dense", self.itemsize, self.dense, self.word) if self.dense else make("spaced")


def generated(module: str, name: str) -> Part:
    return Part.of(registry.built_in().modules[f"cuda/{module}.py"], name)


def setting(name: str) -> Any:
    """What the kernels assume of a launch."""
    return generated("kernels", name).code


def make(maker: str, *given: Any) -> Part:
    return applied(generated("kernels", maker), *given)


@functools.cache
def applied(maker: Part, *given: Any) -> Part:
    """What is given and is not a Part must have a `repr` that is the same in every process."""
    codes, keys = zip(maker, *(x if type(x) is Part else (x, x) for x in given), strict=True)
    return Part(maker.code(*codes[1:]), digest(*keys))


def reader(access: Access) -> Part:
    how = access.function("read"), access.locator
    if access.width == 1:
        return make("elements", *how)
    return make("packets", *how, generated(f"size{access.itemsize}", "unpack"))


def writer(access: Access) -> Part:
    return make("placed", access.function("write"), access.locator)


def converted(produce: Part, source: Format, target: Format, overflow: str = "ignore") -> Part:
    steps = [(dtype, name) for dtype, name, _ in conversions(source, target, overflow)]
    if steps or source is not target:
        before, after = (
            [(each, "swap")] * (not (each.isnative or each.block)) for each in (source, target)
        )
        steps = before + steps + after
    for dtype, name in steps:
        produce = make("converted", produce, _of_format(dtype, name))
    return produce


def unpacker(dtype: Format, numbers: Access) -> Part:
    """Reads the element of a block format whose number is given in place of an offset."""
    unpack = applied(_of_format(dtype, "unpacker"), dtype.order == "big")
    return make("elements", unpack, numbers.locator)


def _of_format(dtype: Format, name: str) -> Part:
    return Part.of(dtype.codec.package.modules[f"cuda/{dtype.codec.name}.py"], name)
