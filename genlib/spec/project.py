"""Finds a project's settings and reads everything that they declare."""

from __future__ import annotations

import functools
import importlib.resources
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from genlib.spec.elementwise_tables import ElementwiseSpec, read_elementwise
from genlib.spec.format_tables import ORIGINAL_FORMATS, FormatSpec, read_format
from genlib.spec.function_tables import read_functions
from genlib.spec.mistakes import SpecError, located
from genlib.spec.parse import Declared, Scope
from genlib.spec.reduction_tables import ReductionSpec, read_reductions, read_state
from genlib.spec.settings_keys import FAMILIES, SETTINGS
from genlib.spec.states import State
from genlib.spec.stencil_tables import StencilSpec, read_stencil
from genlib.spec.tables import Table, check_identifier, read_toml
from genlib.spec.template_tables import RowSpec, UserTemplate, read_template

BUILT_IN = "genlib_kernels"
BUILT_IN_TEMPLATES = Path(str(importlib.resources.files("genlib_templates")))
_NEEDED = ("genlib", "genlib_templates", "llvmlite", "math", "numba", "numpy", "typing")
# What a generated package's own `__init__` and folders are called.
_TAKEN = ("codec", "reduce", "elementwise", "move", "cuda", "abi")


@dataclass(frozen=True)
class Project:
    settings: Path
    package: str
    output: Path
    templates: Path | None
    formats: dict[str, FormatSpec]  # those that this project declares
    known_formats: dict[str, FormatSpec]  # and the built-in ones too
    functions: Mapping[str, Declared]
    reductions: dict[str, ReductionSpec]
    elementwise: dict[str, ElementwiseSpec]  # and the stencils, whose kernels are elementwise too
    user_templates: dict[str, UserTemplate]

    @property
    def is_built_in(self) -> bool:
        return self.package == BUILT_IN

    @property
    def stencils(self) -> dict[str, StencilSpec]:
        return {name: x for name, x in self.elementwise.items() if isinstance(x, StencilSpec)}

    @property
    def row_functions(self) -> dict[str, RowSpec]:
        return {name: x.function for name, x in self.user_templates.items() if x.function}

    @property
    def public_names(self) -> list[str]:
        """The functions of the generated package. The built-in reductions are genlib's own."""
        paired = [name for name, reduction in self.reductions.items() if reduction.combiners]
        dispatchers = [form.format(n) for n in paired for form in ("monotonic_{}", "{}_methods")]
        return sorted(
            [
                *dispatchers,
                *self.elementwise,
                *self.row_functions,
                *(() if self.is_built_in else self.reductions),
            ]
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
    return {name: built_in_format(name) for name in _built_in_tables()[0]["format"]}


@functools.cache
def built_in_format(name: str) -> FormatSpec:
    declared, scope = _built_in_tables()
    return read_format(name, declared["format"][name], scope, is_built_in=True)


@functools.cache
def _built_in_tables() -> tuple[dict[str, dict[str, Table]], Scope]:
    declared = _declarations(_built_in_settings())
    return declared, Scope(declared=read_functions(declared["function"]))


def _built_in_settings() -> Table:
    reductions = sorted(map(str, BUILT_IN_TEMPLATES.glob("reductions/*.toml")))
    settings = {"package": BUILT_IN, "include": ["formats.toml", "blocks.toml", *reductions]}
    return Table(settings, BUILT_IN_TEMPLATES / "genlib.toml")


def built_in_state(reduction: str, dtype: FormatSpec) -> State:
    """Its cases name only the original formats, and reading the rest would take a while."""
    (declared, scope), formats = (
        _built_in_tables(),
        {x: built_in_format(x) for x in ORIGINAL_FORMATS},
    )
    return read_state(declared["reduction"], formats, scope, reduction, dtype)


def built_in_project() -> Project:
    """The installed built-in declarations, for use outside genlib's own checkout."""
    return _read(_built_in_settings())


def read_project(path: Path) -> Project:
    settings = read_toml(path)
    if path.name.lower() == "pyproject.toml":
        settings = settings.table("tool").table("genlib")
    return _read(settings)


def _read(settings: Table) -> Project:
    path = settings.file
    settings.allow(SETTINGS)
    package = settings.require("package", str)
    with located(settings.at("package")):
        for part in package.split("."):
            check_identifier(part.lstrip("_") or part)
        if package.split(".")[0] in _NEEDED:
            raise SpecError(f"{package!r} would hide a package that kernels need")
    declared = _declarations(settings)
    is_built_in = package == BUILT_IN
    scope = Scope(declared=read_functions(declared["function"]))
    formats = {
        name: read_format(name, x, scope, is_built_in) for name, x in declared["format"].items()
    }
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
        functions=scope.declared,
        reductions=read_reductions(declared["reduction"], known, scope, is_built_in),
        elementwise={
            name: read(name, table, known, scope)
            for family, read in (("elementwise", read_elementwise), ("stencil", read_stencil))
            for name, table in declared[family].items()
        },
        user_templates={n: read_template(n, t, known) for n, t in declared["template"].items()},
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
        raise SpecError(f"{settings.at('templates')}: there is no folder {folder}")
    return folder


def _declarations(settings: Table) -> dict[str, dict[str, Table]]:
    """Each family's tables, from the settings and the files that they include."""
    files = [read_toml(settings.file.parent / name) for name in settings.strings("include", ())]
    for file in files:
        file.allow(FAMILIES)
    declared: dict[str, dict[str, Table]] = {family: {} for family in FAMILIES}
    owners: dict[tuple[str, str], Table] = {}
    for file in (settings, *files):
        for family in FAMILIES:
            for name, table in file.named_tables(family).items():
                # Lower case, because some file systems cannot tell the two apart.
                space = family if family in ("format", "function") else ""
                owner = owners.setdefault((space, name.lower()), table)
                if owner is not table:
                    raise SpecError(f"{table.place}: the name is taken by {owner.place}")
                if not space and name.lower() in map(str.lower, _TAKEN):
                    raise SpecError(f"{table.place}: a generated package needs this name itself")
                declared[family][name] = table
    return declared
