"""Renders a project into a map from path to text, without touching the disk."""

from __future__ import annotations

import ast
import binascii
import contextlib
import itertools
import warnings
from collections.abc import Sequence
from typing import Any

from genlib.generator.checking import first_mistake
from genlib.generator.code import Code
from genlib.generator.environment import BUILT_IN_PREFIX, Templates
from genlib.generator.excerpts import list_kernels
from genlib.generator.reducers import ReduceModule
from genlib.generator.sharing import SharedCode
from genlib.generator.stamp import read_stamp, stamp
from genlib.release import FORMAT_VERSION
from genlib.spec import types
from genlib.spec.codecs import codec
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.project import BUILT_IN_TEMPLATES, Project
from genlib.spec.template_tables import RowSpec, UserTemplate

_ITEM_SIZES = sorted({types.size(name) for name in (*types.VALUE_TYPES, *types.NARROW_CARRIERS)})
# Between them they hold any real. The narrow ones serve only filters.
_ORDER_TYPES = ("int16", "uint16", "int32", "int64", "uint64", "float32", "float64")
_FOLDERS = {
    "codec": "Conversions, a module per format.",
    "_blocks": "Packs and unpacks blocks, a module per format.",
    "_rows": "Functions of whole rows, a module per template and type.",
    "reduce": "Reductions, a module per format.",
    "elementwise": "Elementwise operations, a module per format.",
    "filter": "Convolutions, a module per type that they are summed in.",
    "move": "Copies between layouts, a module per item size.",
    "order": "Order statistics and counts, a module per type that values are read as.",
    "cuda": "Private parts of CUDA kernels, by format and by item size, and those of reductions.",
}


def render_project(project: Project) -> dict[str, str]:
    """Every file of the package, by its path under the output folder, in the order to write."""
    return _Renderer(project).render()


class _Renderer:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.files: dict[str, str] = {}
        if project.is_built_in:
            self.templates = Templates(project.templates or BUILT_IN_TEMPLATES, None)
        else:
            self.templates = Templates(BUILT_IN_TEMPLATES, project.templates)

    def render(self) -> dict[str, str]:
        project = self.project
        self.templates.parse_all()
        codecs = {name: codec(dtype) for name, dtype in project.formats.items()}
        reducers = {}
        for name, dtype in project.known_formats.items():
            if name in codecs:
                self.kernels("codec", name, {"dtype": name}, dtype=dtype, codec=codecs[name])
            if name in codecs and dtype.packing:
                self.kernels("_blocks/format", name, {"dtype": name}, dtype=dtype)
            module = ReduceModule(dtype, project.reductions.values())
            if module.reductions:
                reducers[name] = module
                self.kernels("reduce", name, {"dtype": name}, dtype=dtype, module=module)
            maps = [op.kernels[name] for op in project.elementwise.values() if name in op.kernels]
            if maps:
                self.kernels("elementwise", name, {"dtype": name}, dtype=dtype, maps=maps)
            if name in codecs:
                is_reduced = project.is_built_in and name in reducers
                context = {"dtype": dtype, "codec": codecs[name], "is_reduced": is_reduced}
                self.kernels("cuda/format", name, {"dtype": name}, **context)
        if reducers:
            self.folder("cuda", _FOLDERS["cuda"])
            path, source = "cuda/_reductions.py", "cuda/reductions.py.j2"
            self.built_in(path, source, reducers=reducers, shared=SharedCode())
        if project.is_built_in:
            for family, size in itertools.product(("move", "cuda/size"), _ITEM_SIZES):
                self.kernels(family, f"size{size}", {"size": str(size)}, size=size)
            self.kernels("cuda/kernels", "kernels", {})
            for name in _ORDER_TYPES:
                self.kernels("order", name, {"dtype": name}, value=name, size=types.size(name))
            for name in ("float32", "float64"):
                self.kernels("filter", name, {"dtype": name}, value=name, size=types.size(name))
        kernels: dict[str, Sequence[tuple[str, ...]]] = {
            path: list_kernels(path, text)
            for path, text in sorted(self.files.items())
            if not path.startswith("cuda/") and "/_" not in path
        }
        listed = [path for path in self.files if not path.endswith("__init__.py")]
        for template in project.user_templates.values():
            self.user_template(template)
            for dtype in template.dtypes if template.function else ():
                listed.append(path := template.path(dtype.name))
                kernels[path] = [("map", template.name, "row")]
        checksums = {
            path: found.checksum
            for path in sorted(listed)
            if (found := read_stamp(self.files[path]))
        }
        crcs = {
            path: binascii.crc32(self.files[path].encode()) for path in checksums if path in kernels
        }
        self.built_in("py.typed", "py.typed.j2")
        self.built_in(
            "_manifest.py",
            "manifest.py.j2",
            project=project,
            codecs=codecs,
            reducers=reducers,
            kernels=kernels,
            checksums=checksums,
            crcs=crcs,
            version=FORMAT_VERSION,
        )
        self.built_in("__init__.py", "package.py.j2", project=project)
        return self.files

    def kernels(
        self, template: str, module: str, parameters: dict[str, str], /, **context: Any
    ) -> None:
        family = template.partition("/")[0]
        source = f"{BUILT_IN_PREFIX}{template.lstrip('_')}.py.j2"
        self.folder(family, _FOLDERS[family])
        self.add(f"{family}/{module}.py", source, parameters, context)

    def user_template(self, template: UserTemplate) -> None:
        source = template.source.replace("\\", "/").removeprefix("./")
        if source not in self.templates.names:
            with located(template.table.place_of("source")):
                if self.project.templates is None:
                    raise SpecError('needs a folder of templates: set `templates = "templates"`')
                raise unknown("template", source, self.templates.names)
        folder, function = template.path("").partition("/")[0], template.function
        own = f"The {template.name} template, a module per format."
        self.folder(folder, _FOLDERS[folder] if function else own)
        for dtype in template.dtypes:
            path, context = template.path(dtype.name), dict[str, Any](dtype=dtype)
            if function:
                context["result"] = self.project.known_formats[function.results[dtype.name]]
                params = function.parameters.items()
                context["params"] = {name: Code([x], 0).statement("", x) for name, x in params}
            self.add(path, source, {"dtype": dtype.name}, context, _layout(function, dtype.name))
            with (
                contextlib.suppress(SyntaxError, ValueError),
                warnings.catch_warnings(action="ignore"),
            ):
                _check_definitions(template, ast.parse(self.files[path]), source)
            if mistake := first_mistake(self.files[path]):
                place = self.templates.place_of_mistake(source, context)
                raise SpecError(f"{place}: {mistake.reason} (rendering {dtype.name})")

    def folder(self, name: str, doc: str) -> None:
        if f"{name}/__init__.py" not in self.files:
            self.built_in(f"{name}/__init__.py", "folder.py.j2", doc=doc)

    def built_in(self, path: str, template: str, **context: Any) -> None:
        self.add(path, BUILT_IN_PREFIX + template, {}, context)

    def add(
        self,
        path: str,
        name: str,
        parameters: dict[str, str],
        context: dict[str, Any],
        ending: str = "",
    ) -> None:
        body = self.templates.render(name, context, parameters.get("dtype", path))
        body = body.replace("\r\n", "\n").replace("\r", "\n").rstrip() + ending
        self.files[path] = stamp(body and body + "\n", self.project.package, name, parameters)


def _check_definitions(template: UserTemplate, module: ast.Module, source: str) -> None:
    defined = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    if template.check and template.check not in defined:
        raise SpecError(f"{template.table.at('check')}: {source} defines no {template.check!r}")
    if template.function:
        wanted, row = [*template.function.args, "out", "length"], defined.get("_row")
        is_marked = row and any(ast.unparse(x).endswith("each_row") for x in row.decorator_list)
        if not (row and is_marked and len(row.args.args) == len(wanted)):
            raise SpecError(
                f"{template.table.at('gives')}: {source} must define _row({', '.join(wanted)}), "
                "with the decorator @abi.each_row"
            )


def _layout(function: RowSpec | None, dtype: str) -> str:
    """What `abi.each_row` needs to know, for rows to be indexed."""
    if not function:
        return ""
    return f'\n\n\n_row.layout = "{dtype}", "{function.results[dtype]}", "{function.gives}"'
