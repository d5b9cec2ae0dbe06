"""Imports run one way, as docs/architecture.md draws them."""

import ast
import sys
import tomllib

import pytest

from support.processes import ROOT

# Beside itself, NumPy and the standard library. The longest folder that matches a file decides.
ALLOWED = {
    "genlib": ["genlib.cli", "genlib.fusion", "genlib.runtime"],
    "genlib/spec": [],
    "genlib/generator": ["genlib.spec", "jinja2"],
    "genlib/lanes": ["llvmlite", "numba.core", "numba.extending"],
    "genlib/lanes/gpu": ["numba.config", "numba.cuda"],
    "genlib/runtime": [],
    "genlib/runtime/native": [
        "genlib.lanes",
        "llvmlite",
        "numba.core",
        "numba.extending",
        "numba.np",
    ],
    "genlib/fusion": ["genlib.generator", "genlib.runtime", "genlib.spec", "genlib_templates"],
    "genlib/backends": [],
    "genlib/backends/cuda": ["cuda.bindings", "genlib.lanes.gpu", "genlib.runtime"],
    "genlib/backends/dask": ["dask", "genlib.runtime"],
    "genlib/building": ["genlib.runtime", "genlib.spec"],
    "genlib/files": ["genlib.runtime"],
    "genlib/verification": ["genlib.runtime", "genlib.spec"],
    "genlib/cli": ["click", "genlib"],
    "generated": ["genlib.abi", "genlib.lanes"],
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("top", ["genlib", "generated"])
def test_import_direction(top):
    for path in (ROOT / top).rglob("*.py"):
        folder = max((each for each in ALLOWED if path.is_relative_to(ROOT / each)), key=len)
        itself = [] if folder == top else [folder.replace("/", ".")]
        allowed = [*ALLOWED[folder], *itself, "numpy", *sys.stdlib_module_names]
        for name in imported(path):
            assert f"{name}.".startswith(tuple(f"{each}." for each in allowed)), (path, name)


def test_every_folder_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".j2", ".toml")
    }
    assert found == set(settings["packages"])
