"""Which kernels an operation runs on a format."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from genlib.runtime import formats, registry
from genlib.runtime.formats import Format
from genlib.runtime.native.entry import DRIVER
from genlib.runtime.native.loader import Kernel, Module, Variant
from genlib.runtime.planning.staging import MAX_CHANNELS
from genlib.runtime.registry import Package
from genlib.spec.mistakes import SpecError, unknown

CONVERSIONS = ("decode", "encode", "assign")
# What is built when nothing is chosen.
COMMON_OPS = (
    *("sum", "mean", "var", "std", "min", "max", "minmax", "argmin", "argmax", "stats"),
    *("nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "decode", "assign"),
)
COMMON_DTYPES = ("uint8", "int16", "uint16", "int32", "int64", "float32", "float64")

_KERNEL = re.compile(r"^@abi\.kernel\ndef _(\w+)\(.*flags: int(?:, (\w+))?", re.MULTILINE)


def operations(package: Package) -> list[str]:
    return [*package.reductions, *package.elementwise, *(CONVERSIONS if package.codecs else ())]


def find_format(name: str) -> Format:
    try:
        return formats.resolve(name)
    except TypeError:
        raise unknown("dtype", name, registry.codecs()) from None


def offered_formats(package: Package, op: str) -> list[str]:
    if op in package.reductions:
        return list(package.reductions[op].formats)
    if op in package.elementwise:
        return list(package.elementwise[op].results)
    return [name for name, codec in package.codecs.items() if codec.stores or op != "encode"]


def serving(package: Package, op: str, dtype: Format) -> str | None:
    """The format whose kernels run. One that has none of its own is decoded for its value type."""
    names = [dtype.name] if op in CONVERSIONS else [dtype.name, dtype._codec.value]
    return next((name for name in names if name in offered_formats(package, op)), None)


def own_kernels(package: Package, op: str, dtype: str) -> tuple[Module, list[str]]:
    """The module and the names of the kernels that are the operation itself."""
    if op in package.elementwise:
        return package.modules[f"elementwise/{dtype}.py"], [f"{op}_map"]
    if op in package.reductions:
        results = package.reductions[op].results(dtype)
        names = [f"{result.state}_{axis}" for result in results for axis in ("last", "first")]
        names += [f"{result.finish}_finish" for result in results]
        return package.modules[f"reduce/{dtype}.py"], list(dict.fromkeys(names))
    codec = package.codecs[dtype]
    names = [codec.loads[codec.value][0]] if op == "decode" else [*codec.stores[codec.value]]
    return codec.module, list(dict.fromkeys(names))


def select(
    packages: Sequence[Package], ops: Sequence[str], dtypes: Sequence[str], everything: bool
) -> list[Kernel]:
    """The kernels to build. What is not chosen is everything, or the built-in common set."""
    known = {op for package in packages for op in operations(package)}
    for op in set(ops) - known:
        raise unknown("operation", op, known)
    chosen = [find_format(name) for name in dtypes]
    kernels, served = [DRIVER], set()
    for package in packages:
        is_common = package is registry.built_in() and not everything
        for op in operations(package):
            if op in (ops or (COMMON_OPS if is_common and not chosen else known)):
                names = COMMON_DTYPES if is_common else offered_formats(package, op)
                for dtype in chosen or map(formats.named, names):
                    if serving(package, op, dtype):
                        served |= {op, dtype}
                        kernels += _needed(package, op, dtype)
    for wanted in (*ops, *chosen):
        if wanted not in served:
            raise SpecError(f"no kernel is generated for {wanted} with the rest of this selection")
    return list(dict.fromkeys(kernels))


def _needed(package: Package, op: str, dtype: Format) -> Iterator[Kernel]:
    """An operation's kernels, and those that bring it awkward layouts and take its results."""
    name = serving(package, op, dtype)
    assert name is not None
    codec, written = dtype._codec, [dtype]
    conversions = [codec.copy, *(load for load, _ in codec.loads.values())]
    if op in ("encode", "assign"):
        modes = slice(None if op == "encode" else 1)
        conversions += [store for stores in codec.stores.values() for store in stores[modes]]
    elif op in package.elementwise:
        written.append(formats.named(package.elementwise[op].results[name]))
    elif op in package.reductions:
        written += [formats.named(result.type) for result in package.reductions[op].results(name)]
    if op not in CONVERSIONS:
        module, names = own_kernels(package, op, name)
        companions = [re.sub("_last$", "_fields", each) for each in names] + [f"{op}_into"]
        yield from _variants(module, names + companions, formats.named(name).itemsize)
    yield from _variants(codec.module, conversions, codec.itemsize)
    for each in written:
        if each._codec.is_rewritten:  # wherever it passes
            yield from _variants(each._codec.module, [each._codec.copy], 1)
        mover = registry.built_in().modules[f"move/size{each.itemsize}.py"]
        yield from _variants(mover, list(_kernels_in(mover)), each.itemsize)


def _variants(module: Module, names: Sequence[str], itemsize: int) -> Iterator[Kernel]:
    variants: dict[str, Sequence[Variant]] = {
        "": [None],
        "order": ["little", "big"] if itemsize > 1 else [sys.byteorder],
        "channels": range(2, MAX_CHANNELS + 1),
    }
    for name, parameter in _kernels_in(module).items():
        if name in names:
            yield from (Kernel(module, name, variant) for variant in variants[parameter])


@functools.cache
def _kernels_in(module: Module) -> dict[str, str]:
    """Each kernel of a module, and the name of its parameter that is fixed at compile time."""
    return dict(_KERNEL.findall(Path(module.path).read_text(encoding="utf-8-sig")))
