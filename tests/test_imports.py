"""Imports run one way, as docs/architecture.md draws them."""

import ast

import pytest

from support.processes import ROOT

ALLOWED = {
    "genlib/spec": {"genlib.spec", "numpy"},
    "genlib/generator": {"genlib.generator", "genlib.spec", "jinja2"},
    "genlib/lanes": {"genlib.lanes", "llvmlite", "numba", "numpy"},
    "genlib/backends": {"genlib.backends", "genlib.lanes.gpu", "genlib.runtime", "numpy"},
    "genlib/runtime": {"genlib.runtime", "genlib.lanes", "llvmlite", "numba", "numpy"},
    "genlib/fusion": {
        "genlib_templates",
        "genlib.fusion",
        "genlib.generator",
        "genlib.runtime",
        "genlib.spec",
        "numpy",
    },
    "genlib/verification": {"genlib.verification", "genlib.runtime", "genlib.spec", "numpy"},
    "genlib/building": {"genlib.building", "genlib.runtime", "genlib.spec"},
    "genlib/files": {"genlib.files", "genlib.runtime", "numpy"},
    "generated": {"genlib.abi", "genlib.lanes", "numpy"},
}
WATCHED = ("genlib", "click", "jinja2", "llvmlite", "numba", "numpy")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", ALLOWED)
def test_import_direction(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for name in imported(path):
            assert not name.startswith(WATCHED) or name.startswith(tuple(ALLOWED[folder])), path
