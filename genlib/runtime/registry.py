"""What the imported packages offer, as their manifests declare it."""

from __future__ import annotations

import functools
import importlib
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from genlib.runtime.native import loader

FORMAT_VERSION = 1
_BUILT_IN = "genlib_kernels"

_packages: dict[str, Package] = {}
_codecs: dict[str, Codec] = {}


@dataclass(frozen=True, eq=False)
class Codec:
    """A format, and the names of the kernels that convert it."""

    package: Package
    name: str
    itemsize: int
    value: str
    definition: str
    copy: str
    loads: dict[str, tuple[str, bool]]  # by target type: the kernel, and whether it is exact
    stores: dict[str, tuple[str, str, str]]  # by source type: to ignore, raise and saturate
    dlpack: int | None = None

    def kernel(self, name: str, order: str) -> int:
        return self.package.kernel(f"codec/{self.name}.py", name, order)


class Result(NamedTuple):
    """One result of a reduction, and the state that it is computed from."""

    finish: str
    type: str
    state: str
    fields: int
    field_size: int
    indexed: bool


@dataclass(frozen=True, eq=False)
class Reduction:
    package: Package
    name: str
    labels: list[str]
    formats: dict[str, list[tuple[Any, ...]]]
    needs_values: bool = False
    warning: str = ""
    error: str = ""

    def results(self, format_name: str) -> list[Result]:
        return [Result(*entry) for entry in self.formats[format_name]]


@dataclass(frozen=True, eq=False)
class Elementwise:
    package: Package
    name: str
    results: dict[str, str]  # the result type, by format


@dataclass(eq=False)
class Package:
    """A generated package. Its manifest calls these methods, so their arguments are permanent."""

    name: str
    folder: str
    codecs: dict[str, Codec] = field(default_factory=dict, repr=False)
    reductions: dict[str, Reduction] = field(default_factory=dict, repr=False)
    elementwise: dict[str, Elementwise] = field(default_factory=dict, repr=False)
    modules: dict[str, loader.Module] = field(default_factory=dict, repr=False)

    def add_format(self, name: str, **declared: Any) -> None:
        self.codecs[name] = Codec(self, name, **declared)

    def add_reduction(self, name: str, **declared: Any) -> None:
        self.reductions[name] = Reduction(self, name, **declared)

    def add_elementwise(self, name: str, **declared: Any) -> None:
        self.elementwise[name] = Elementwise(self, name, **declared)

    def register(self, checksums: dict[str, str]) -> None:
        for path, checksum in checksums.items():
            module = f"{self.name}.{path.removesuffix('.py').replace('/', '.')}"
            self.modules[path] = loader.Module(module, os.path.join(self.folder, path), checksum)
        if self.name != _BUILT_IN and self.codecs:
            built_in()
        for name, codec in self.codecs.items():
            if _codecs.get(name, codec).definition != codec.definition:
                raise ValueError(
                    f"{self.name} and {_codecs[name].package.name} define the format {name!r} "
                    "differently; rename one of them"
                )
        for name, codec in self.codecs.items():
            _codecs.setdefault(name, codec)
        _packages[self.name] = self

    def kernel(self, path: str, name: str, variant: loader.Variant = None) -> int:
        """The address of a kernel, which is compiled or read from the cache on first use."""
        return self.modules[path].address(f"_{name}", variant)


def package(manifest: str, path: str, format_version: int) -> Package:
    """Start describing the package whose manifest has this module name and path."""
    name = manifest.rpartition(".")[0]
    if format_version > FORMAT_VERSION:
        raise ImportError(
            f"{name} was generated in format {format_version}, but this genlib reads formats up "
            f"to {FORMAT_VERSION}; upgrade genlib-kernels"
        )
    return Package(name, os.path.dirname(os.path.abspath(path)))


@functools.cache
def built_in() -> Package:
    importlib.import_module(_BUILT_IN)
    return _packages[_BUILT_IN]


def imported(name: str) -> Package:
    return _packages[name]


def codecs() -> dict[str, Codec]:
    """Every registered format, by name."""
    built_in()
    return _codecs
