"""Which kernels an operation runs on a format."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence

from genlib.arrays.dtypes import resolve
from genlib.compiler.kernel_sets import UNDECLARED, listed_kernels
from genlib.compiler.rehearsals import FORMS, planned
from genlib.runtime import registry
from genlib.runtime.block_views import module_of
from genlib.runtime.format import Format, named
from genlib.runtime.native.entry import DRIVER
from genlib.runtime.native.loader import Kernel, Module
from genlib.runtime.planning.staging import MAX_CHANNELS, near_strides
from genlib.runtime.registry import Package
from genlib.spec.mistakes import SpecError, unknown
from genlib.traversals.folds.requests import choose_kernel
from genlib.traversals.order.readings import read_as

CONVERSIONS = ("decode", "encode", "assign")
# What is built when nothing is chosen.
COMMON_OPS = (
    *("sum", "mean", "var", "std", "min", "max", "minmax", "argmin", "argmax", "stats"),
    *("nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "decode", "assign"),
)
COMMON_DTYPES = ("uint8", "int16", "uint16", "int32", "int64", "float32", "float64")
# The roles of kernels that are compiled for a byte order.
_ORDERED = ("rows", "columns", "into", "pair", "map", "convert", "blocks")


def operations(package: Package) -> list[str]:
    listed = [*package.reductions, *package.elementwise, *(CONVERSIONS if package.codecs else ())]
    return listed + list(UNDECLARED if package is registry.built_in() else ())


def is_undeclared(package: Package, op: str) -> bool:
    return op in UNDECLARED and package is registry.built_in()


def find_format(name: str) -> Format:
    try:
        return resolve(name)
    except TypeError:
        raise unknown("dtype", name, registry.codecs()) from None


def offered_formats(package: Package, op: str) -> list[str]:
    if op in package.reductions:
        return list(package.reductions[op].formats)
    if is_undeclared(package, op):
        kinds = "biu" if op == "bincount" else "biuf"
        return [name for name in registry.codecs() if named(name).value.kind in kinds]
    if op in package.elementwise:
        return list(package.elementwise[op].results)
    return [name for name, codec in package.codecs.items() if codec.stores or op != "encode"]


def serving(package: Package, op: str, dtype: Format) -> str | None:
    """The format whose kernels run. One that has none of its own is decoded for its value type."""
    offered = offered_formats(package, op)
    if op in CONVERSIONS or is_undeclared(package, op):
        return dtype.name if dtype.name in offered else None
    try:
        return choose_kernel(op, [dtype], offered).name
    except TypeError:
        return None


def own_kernels(package: Package, op: str, dtype: Format, form: str = "") -> list[Kernel]:
    """The kernels that are the operation itself, for a format that it is generated for."""
    if is_undeclared(package, op):
        return listed_kernels(op, dtype, ())
    if op not in CONVERSIONS:
        module = (package.reductions.get(op) or package.elementwise[op]).module(dtype.name)
        return [kernel for kernel in planned(package, op, dtype, form) if kernel.module is module]
    codec, verb = dtype.codec, "unpack" if op == "decode" else "pack"
    names = codec.loads[codec.value][:1] if op == "decode" else codec.stores[codec.value]
    blocks = [module_of(dtype).kernel("blocks", verb, dtype.order)] if dtype.block else []
    return blocks + [codec.module.kernel("convert", x, dtype.order) for x in dict.fromkeys(names)]


def select(
    packages: Sequence[Package],
    ops: Sequence[str],
    dtypes: Sequence[str],
    everything: bool,
    forms: Sequence[str] = (),
) -> list[Kernel]:
    """The kernels to build. What is not chosen is everything, or the built-in common set."""
    known = {op for package in packages for op in operations(package)}
    for op in set(ops) - known:
        raise unknown("operation", op, known)
    for form in set(forms) - FORMS.keys():
        raise unknown("form", form, FORMS)
    chosen = [find_format(name) for name in dtypes]
    kernels, served = [DRIVER.kernel("driver", "plans")], set()
    for package in packages:
        is_common = package is registry.built_in() and not everything
        for op in operations(package):
            if op in (ops or (COMMON_OPS if is_common and not chosen else known)):
                names = COMMON_DTYPES if is_common else offered_formats(package, op)
                for dtype in chosen or map(named, names):
                    if serving(package, op, dtype) and is_undeclared(package, op):
                        served |= {op, dtype}
                        kernels += _needed_for_undeclared(op, dtype, FORMS if everything else forms)
                    elif serving(package, op, dtype):
                        served |= {op, dtype}
                        kernels += _needed(package, op, dtype)
                        for form in forms if op in package.reductions else ():
                            kernels += _needed_for(form, package, op, dtype)
    for wanted in (*ops, *chosen):
        if wanted not in served:
            raise SpecError(f"no kernel is generated for {wanted} with the rest of this selection")
    return list({kernel.key: kernel for kernel in kernels}.values())


def _needed(package: Package, op: str, dtype: Format) -> Iterator[Kernel]:
    """An operation's kernels, and those that bring it awkward layouts and take its results."""
    name = serving(package, op, dtype) or dtype.name  # a format of another package converts itself
    codec, written, size = dtype.codec, [dtype], 2 if dtype.block else dtype.itemsize
    conversions = [codec.copy, *(load for load, _ in codec.loads.values())]
    if op in ("encode", "assign"):
        modes = slice(None if op == "encode" else 1)
        conversions += [store for stores in codec.stores.values() for store in stores[modes]]
    elif op in package.elementwise:
        declared = package.elementwise[op]
        written += map(named, f"{declared.results[name]} {declared.reads.get(name, '')}".split())
    elif op in package.reductions:
        written += [named(result.type) for result in package.reductions[op].results(name)]
    if op not in CONVERSIONS:
        own = own_kernels(package, op, named(name))
        wanted = [kernel.listed[:2] for kernel in own] + [("into", op), ("pair", op)]
        wanted += [("fields", owner) for role, owner in wanted if role == "rows"]
        yield from _variants(own[0].module, wanted, named(name).itemsize)
    yield from _variants(codec.module, [("convert", name) for name in conversions], size)
    if dtype.block:
        verbs = ["unpack", *["pack"] * (op in ("encode", "assign"))]
        yield from _variants(module_of(dtype), [("blocks", verb) for verb in verbs], size)
    for each in written:
        movers = registry.movers(each.itemsize)
        yield from _variants(movers, movers.kernels, each.itemsize)


def _needed_for_undeclared(op: str, dtype: Format, forms: Collection[str]) -> Iterator[Kernel]:
    """With the conversions on either side, and the reductions that counting uses."""
    package, to = registry.built_in(), read_as(dtype, clips=op == "sigma_clipped_stats")
    yield from listed_kernels(op, dtype, forms)
    for each in {
        dtype,
        dtype.decoded,
        to,
        *map(named, ["float32", "float64", *["bool"] * bool(forms)]),
    }:
        yield from _needed(package, "assign", each)
    yield from _needed(package, "sum", named("int64"))
    if op in ("histogram", "bincount"):
        yield from _needed(package, "minmax", dtype)


def _needed_for(form: str, package: Package, op: str, dtype: Format) -> Iterator[Kernel]:
    """With what brings masks and labels to the kernels, and takes a window's results away."""
    name = serving(package, op, dtype) or ""
    for order in ("little", "big"):
        yield from planned(package, op, named(name, order), form)
    others = {"masked": ["bool"], "grouped": ["int32", "int64"]}.get(form, [])
    for each in map(named, [*others, *(x.type for x in package.reductions[op].results(name))]):
        yield from _needed(registry.built_in(), "assign", each)
    for label in others if form == "grouped" else ():  # the largest is found first
        yield from _needed(registry.built_in(), "max", named(label))


def _variants(module: Module, wanted: Iterable[tuple[str, str]], itemsize: int) -> Iterator[Kernel]:
    """Those of the `wanted` roles and owners that the module has, in each form that can run."""
    orders = ["little", "big"] if itemsize > 1 else [sys.byteorder]
    variants = {**dict.fromkeys(_ORDERED, orders), "channels": range(2, MAX_CHANNELS + 1)}
    for role, owner in filter(module.kernels.__contains__, wanted):
        is_pick = (role, owner) == ("channels", "pick")
        for each in near_strides(itemsize) if is_pick else variants.get(role, [None]):
            yield module.kernel(role, owner, each)
