"""What the imported packages offer, as their manifests declare it."""

import functools
import itertools
import os
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.release import FORMAT_VERSION
from genlib.runtime import guard
from genlib.runtime.native import loader
from genlib.runtime.native.protocol import ALERT

_BUILT_IN = "genlib_kernels"

packages: "dict[str, Package]" = {}
_codecs: "dict[str, Codec]" = {}
# Each is told of a built-in format whose name a package has taken, and of the name that it has now.
on_shadowing: list[Callable[[str, str], None]] = []


class Codec(NamedTuple):
    """A format, and the names of the kernels that convert it."""

    package: "Package"
    name: str
    itemsize: int
    value: str
    definition: str
    copy: str
    loads: dict[str, tuple[str, bool]]  # by target type: the kernel, and whether it is exact
    stores: dict[str, tuple[str, str, str]]  # by source type: to ignore, raise and saturate
    is_rewritten: bool = False  # whether copying a value can change its bits
    dlpack: int | None = None
    is_recent: bool = False  # a built-in format that yields its name to a package's own
    block: tuple[int, int, bool] | None = None  # see `orders.Blocking`

    @property
    def module(self) -> loader.Module:
        return self.package.modules[f"codec/{self.name}.py"]


class Result(NamedTuple):
    """One result of a reduction, and the state that it is computed from."""

    finish: str
    type: str
    state: str
    codes: str  # of the state's fields' types, as NumPy spells them
    indexed: bool
    alerts: bool = True  # whether its finish can
    counts: bool = True  # whether its finish reads the number of elements
    window: int = 0  # the most elements of a window that its block takes
    part_bytes: int = 0  # and what that block needs for a lane, with a count
    traits: str = ""  # of these words: `needs_values`, `skips_nan`, and `always` has a value

    @property
    def fields(self) -> list[np.dtype[Any]]:
        return [np.dtype(code) for code in self.codes.split()]

    @property
    def field_size(self) -> int:
        return max(dtype.itemsize for dtype in self.fields)

    @property
    def lane_bytes(self) -> int:
        return len(self.fields) * self.field_size


class Reduction:
    def __init__(
        self,
        package: "Package",
        name: str,
        labels: list[str],
        formats: dict[str, list[tuple[Any, ...]]],
        keywords: Sequence[str] = (),
        needs_values: bool = False,
        messages: Sequence[tuple[str, str]] = (),
        initial: str = "",
        traits: Sequence[str] = (),
        params: Mapping[str, float] = {},
        stored: Sequence[str] = (),
        order: str = "",
        args: Sequence[str] = (),
    ) -> None:
        self.args = args  # of a project's own, whose function is generated
        self.order = order  # "ordered" if its states merge only in order; "serial" if not at all
        self.params, self.stored, self.parameters = params, stored, as_words(params.values())
        self.package, self.name, self.labels, self.formats = package, name, labels, formats
        self.keywords, self.needs_values = keywords, needs_values
        self.initial, self.traits = initial, traits
        # For each result, the warning and the error that its alert gives.
        self.messages = messages or [("", "")] * len(labels)
        self.errors = [error for _, error in self.messages if error]

    @property
    def signals(self) -> list[int]:
        """The bit by which each result reports its alert. Those with equal messages share one."""
        distinct = list(dict.fromkeys(self.messages))
        return [ALERT << 2 * distinct.index(each) for each in self.messages]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reduction, (self.package, self.name, *[self.parameters] * bool(self.params))

    def module(self, format_name: str) -> loader.Module:
        return self.package.modules[f"reduce/{format_name}.py"]

    def results(self, format_name: str) -> list[Result]:
        entries = itertools.zip_longest(self.formats[format_name], self.traits, fillvalue="")
        return [Result(*entry, traits=traits) for entry, traits in entries]  # type: ignore[misc]


class Elementwise(NamedTuple):
    package: "Package"
    name: str
    results: dict[str, str]  # the results' types, by format
    params: Mapping[str, float] = {}  # their defaults
    args: Sequence[str] = ()
    is_tuple: bool = False
    stored: Sequence[str] = ()  # for each result, any format that it is then cast to
    gives: str = ""  # a "row" or a "value", if it is a template's function of whole rows
    # For a stencil: the type that each format is read as; and each input's argument and offsets.
    reads: Mapping[str, str] = {}
    taps: Sequence[tuple[int, tuple[int, ...]]] = ()

    @property
    def window(self) -> tuple[int, ...]:
        """A stencil's, which is centred."""
        offsets = zip(*(each for _, each in self.taps), strict=True)
        return tuple(2 * max(map(abs, along)) + 1 for along in offsets)

    def module(self, format_name: str) -> loader.Module:
        folder = f"_rows/{self.name}_" if self.gives else "elementwise/"
        return self.package.modules[f"{folder}{format_name}.py"]


class Package:
    """A generated package. Its manifest calls these methods."""

    def __init__(self, name: str, folder: str) -> None:
        self.name, self.folder = name, folder
        self.codecs: dict[str, Codec] = {}
        self.reductions: dict[str, Reduction] = {}
        self.elementwise: dict[str, Elementwise] = {}
        self.modules: dict[str, loader.Module] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return imported, (self.name,)

    def add_format(self, name: str, **declared: Any) -> None:
        self.codecs[name] = Codec(self, name, **declared)

    def add_reduction(self, name: str, **declared: Any) -> None:
        self.reductions[name] = Reduction(self, name, **declared)

    def add_elementwise(self, name: str, **declared: Any) -> None:
        self.elementwise[name] = Elementwise(self, name, **declared)

    def register(
        self, checksums: dict[str, str], kernels: dict[str, str], crcs: dict[str, int]
    ) -> None:
        for path, checksum in checksums.items():
            name = f"{self.name}.{path.removesuffix('.py').replace('/', '.')}"
            file, listing = f"{self.folder}/{path}", kernels.get(path, "")
            self.modules[path] = loader.Module(name, file, listing, checksum, crc=crcs.get(path))
        if self.name != _BUILT_IN and self.codecs:
            built_in()
        for name, codec in self.codecs.items():
            known = _codecs.get(name, codec)
            if known.definition != codec.definition and not known.is_recent:
                raise ValueError(
                    f"{self.name} and {_codecs[name].package.name} define the format {name!r} "
                    "differently; rename one of them"
                )
        for name, codec in self.codecs.items():
            if _codecs.setdefault(name, codec).definition != codec.definition:
                _codecs[f"genlib_{name}"], _codecs[name] = _codecs[name], codec
                for tell in on_shadowing:
                    tell(name, f"genlib_{name}")
        packages[self.name] = self


def package(manifest: str, path: str, format_version: int) -> Package:
    """Start describing the package whose manifest has this module name and path."""
    name = manifest.rpartition(".")[0]
    if format_version < FORMAT_VERSION:
        raise ImportError(f"{name} is from an older genlib; run `genlib generate` in its project")
    if format_version > FORMAT_VERSION:
        raise ImportError(
            f"{name} is from a newer genlib; upgrade genlib-kernels, or run `genlib generate` in "
            "its project"
        )
    return Package(name, os.path.dirname(os.path.abspath(path)))


@functools.cache
def built_in() -> Package:
    return imported(_BUILT_IN)


def movers(itemsize: int) -> loader.Module:
    """The kernels that copy items of this size between layouts."""
    return built_in().modules[f"move/size{itemsize}.py"]


def imported(name: str) -> Package:
    if name not in packages:
        guard.imported(name)
    return packages[name]


def codecs() -> dict[str, Codec]:
    """Every registered format, by name."""
    built_in()
    return _codecs


def as_words(numbers: Iterable[float]) -> bytes:
    return b"".join(struct.pack("d" if type(x) is float else "q", x) for x in numbers)


@functools.lru_cache(maxsize=256)
def _reduction(package: Package, name: str, parameters: bytes = b"") -> Reduction:
    """With other parameters it is another object, and so has plans of its own."""
    reduction = package.reductions[name]
    if parameters not in (b"", reduction.parameters):
        reduction = reduction.__new__(Reduction)
        vars(reduction).update(vars(package.reductions[name]), parameters=parameters)
    return reduction


with_parameters = _reduction
