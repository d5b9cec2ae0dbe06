"""Finds a project's settings and reads everything that they declare."""

from __future__ import annotations

import functools
import importlib.resources
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from genlib.spec.elementwise_tables import ElementwiseSpec, read_elementwise
from genlib.spec.format_tables import ORIGINAL_FORMATS, FormatSpec, read_format, select
from genlib.spec.mistakes import SpecError, located
from genlib.spec.reduction_tables import ReductionSpec, read_reductions
from genlib.spec.tables import Table, check_identifier, read_toml

BUILT_IN = "genlib_kernels"
BUILT_IN_TEMPLATES = Path(str(importlib.resources.files("genlib_templates")))
_FORMAT_FILES = ("formats.toml", "blocks.toml")
_FAMILIES = ("format", "reduction", "elementwise", "template")
_SETTINGS = ("package", "output", "templates", "include")
_NEEDED = ("genlib", "genlib_templates", "llvmlite", "math", "numba", "numpy", "typing")
# What a generated package's own `__init__` and folders are called.
_TAKEN = ("codec", "reduce", "elementwise", "move", "cuda", "abi")


@dataclass(frozen=True)
class UserTemplate:
    name: str
    source: str
    dtypes: tuple[FormatSpec, ...]
    place: str


@dataclass(frozen=True)
class Project:
    settings: Path
    package: str
    output: Path
    templates: Path | None
    formats: dict[str, FormatSpec]  # those that this project declares
    known_formats: dict[str, FormatSpec]  # and the built-in ones too
    reductions: dict[str, ReductionSpec]
    elementwise: dict[str, ElementwiseSpec]
    user_templates: dict[str, UserTemplate]

    @property
    def is_built_in(self) -> bool:
        return self.package == BUILT_IN

    @property
    def public_names(self) -> list[str]:
        """The functions of the generated package. The built-in reductions are genlib's own."""
        paired = [name for name, reduction in self.reductions.items() if reduction.combiners]
        dispatchers = [form.format(n) for n in paired for form in ("monotonic_{}", "{}_methods")]
        return sorted(
            [*dispatchers, *self.elementwise, *(() if self.is_built_in else self.reductions)]
        )


def find_settings(start: Path) -> Path | None:
    """The nearest genlib.toml, or pyproject.toml with [tool.genlib], from `start` upward."""
    for folder in (start, *start.parents):
        own, shared = folder / "genlib.toml", folder / "pyproject.toml"
        if own.is_file():
            return own
        if shared.is_file() and "genlib" in read_toml(shared).table("tool").values:
            return shared
    return None


@functools.cache
def built_in_formats() -> dict[str, FormatSpec]:
    return {name: built_in_format(name) for name in _format_tables()}


@functools.cache
def built_in_format(name: str) -> FormatSpec:
    return read_format(name, _format_tables()[name], is_built_in=True)


@functools.cache
def _format_tables() -> dict[str, Table]:
    files = (read_toml(BUILT_IN_TEMPLATES / name) for name in _FORMAT_FILES)
    return {name: table for file in files for name, table in file.named_tables("format").items()}


@functools.cache
def built_in_reductions() -> dict[str, Table]:
    files = map(read_toml, sorted(BUILT_IN_TEMPLATES.glob("reductions/*.toml")))
    return {name: table for file in files for name, table in file.named_tables("reduction").items()}


def built_in_project() -> Project:
    """The installed built-in declarations, for use outside genlib's own checkout."""
    files = [*_FORMAT_FILES, *sorted(map(str, BUILT_IN_TEMPLATES.glob("reductions/*.toml")))]
    return _read(Table({"package": BUILT_IN, "include": files}, BUILT_IN_TEMPLATES / "genlib.toml"))


def read_project(path: Path) -> Project:
    settings = read_toml(path)
    if path.name.lower() == "pyproject.toml":
        settings = settings.table("tool").table("genlib")
    return _read(settings)


def _read(settings: Table) -> Project:
    path = settings.file
    settings.allow([*_SETTINGS, *_FAMILIES])
    package = settings.require("package", str)
    with located(f"{settings.place}: package"):
        for part in package.split("."):
            check_identifier(part.lstrip("_") or part)
        if package.split(".")[0] in _NEEDED:
            raise SpecError(f"{package!r} would hide a package that kernels need")
    declared = _declarations(settings)
    is_built_in = package == BUILT_IN
    formats = {name: read_format(name, x, is_built_in) for name, x in declared["format"].items()}
    inherited = {} if is_built_in else built_in_formats()
    for name in formats.keys() & inherited.keys() & ORIGINAL_FORMATS:
        raise SpecError(f"{declared['format'][name].place}: {name} is a built-in format")
    known = {name: x for name, x in inherited.items() if name not in formats} | formats
    project = Project(
        settings=path,
        package=package,
        output=path.parent / settings.get("output", str, default=package.replace(".", "/")),
        templates=_templates_folder(settings),
        formats=formats,
        known_formats=known,
        reductions=read_reductions(declared["reduction"], known, is_built_in),
        elementwise={n: read_elementwise(n, t, known) for n, t in declared["elementwise"].items()},
        user_templates={n: _template(n, t, known) for n, t in declared["template"].items()},
    )
    for name, twin in itertools.pairwise(project.public_names):
        if name == twin:
            raise SpecError(
                f"{path}: `combine` generates {name}, so no operation can have that name"
            )
    return project


def _templates_folder(settings: Table) -> Path | None:
    name = settings.get("templates", str)
    if name is None:
        return None
    folder: Path = settings.file.parent / name
    if not folder.is_dir():
        raise SpecError(f"{settings.place}: templates: there is no folder {folder}")
    return folder


def _declarations(settings: Table) -> dict[str, dict[str, Table]]:
    """Each family's tables, from the settings and the files that they include."""
    files = [read_toml(settings.file.parent / name) for name in settings.strings("include", ())]
    for file in files:
        file.allow(_FAMILIES)
    declared: dict[str, dict[str, Table]] = {family: {} for family in _FAMILIES}
    owners: dict[tuple[bool, str], Table] = {}
    for file in (settings, *files):
        for family in _FAMILIES:
            for name, table in file.named_tables(family).items():
                # Lower case, because some file systems cannot tell the two apart.
                owner = owners.setdefault((family == "format", name.lower()), table)
                if owner is not table:
                    raise SpecError(f"{table.place}: the name is taken by {owner.place}")
                if family != "format" and name.lower() in map(str.lower, _TAKEN):
                    raise SpecError(f"{table.place}: a generated package needs this name itself")
                declared[family][name] = table
    return declared


def _template(name: str, table: Table, formats: Mapping[str, FormatSpec]) -> UserTemplate:
    table.allow(("source", "dtypes"))
    if not (source := table.require("source", str)).lower().endswith(".j2"):
        raise SpecError(f"{table.place}: a template's name ends in .j2, unlike {source!r}")
    dtypes = select(table, formats, as_listed=True)
    for dtype in (each for each in dtypes if each.packing):
        raise SpecError(
            f"{table.at('dtypes')}: {dtype.name} has no carrier to load; list {dtype.value}"
        )
    return UserTemplate(name, source, dtypes, table.place)
