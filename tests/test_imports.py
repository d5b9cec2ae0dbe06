"""Imports run one way, as docs/architecture.md draws them."""

import ast
import graphlib
import sys
import tomllib

import pytest

from genlib.spec.types import VALUE_TYPES
from genlib_kernels._manifest import PACKAGE
from support.processes import ROOT, python

NUMBA = ["llvmlite", "numba.core", "numba.extending", "numba.np"]
EVERYWHERE = ["genlib.release", "numpy", *sys.stdlib_module_names]
FILE_LIBRARIES = [
    "astropy",
    "gguf",
    "h5py",
    "imagecodecs",
    "nibabel",
    "numcodecs",
    "tifffile",
    "zarr",
]
# The way down. Each may import those after it.
LAYERS = ["api", "executors", "operations", "fusion", "arrays", "traversals", "runtime"]


def below(layer):
    return [f"genlib.{each}" for each in LAYERS[LAYERS.index(layer) :]]


# Beside itself and those. The longest path that matches a file decides.
ALLOWED = {
    **{f"genlib/{layer}": below(layer) for layer in LAYERS},
    "genlib": ["genlib"],
    "genlib/arrays/adapters/pyarrow.py": ["pyarrow", *below("arrays")],
    "genlib/executors/cuda": ["cuda", "numba.cuda", "genlib.lanes.gpu", *below("operations")],
    "genlib/executors/dask": ["dask", *below("executors")],
    "genlib/fusion": ["genlib.generator", "genlib.spec", "genlib_templates", *below("fusion")],
    "genlib/runtime/native": ["genlib.runtime", "llvmlite"],
    "genlib/compiler": ["genlib.lanes", "genlib.spec", *below("api"), *NUMBA],
    "genlib/lanes": ["genlib.spec", *NUMBA],
    "genlib/lanes/gpu": ["numba.config", "numba.cuda"],
    "genlib/loops": ["genlib.abi", "genlib.lanes"],
    "genlib/spec": [],
    "genlib/generator": ["genlib.spec", "genlib.runtime.replacing", "jinja2"],
    "genlib/files": below("api"),
    "genlib/files/decoders.py": ["imagecodecs", *below("api")],
    **{
        f"genlib/files/{folder}": [*FILE_LIBRARIES, "genlib.files", *below("api")]
        for folder in ("readers", "writers")
    },
    "genlib/verification": ["genlib.spec", *below("api")],
    "genlib/cli": ["click", "genlib"],
    "generated": ["genlib.abi", "genlib.lanes", "genlib.loops"],
}
# What a module may load by name, against the direction. Any may call a public function that way.
UPWARD = {
    # An array's methods do what functions of such arrays do.
    "genlib.arrays.buffer": ["genlib.arrays.block_buffer"],
    "genlib.arrays.operators": ["genlib.api.in_place"],
    "genlib.arrays.slicing_by_dask": ["genlib.executors.dask.host_arrays"],
    "genlib.fusion.expression": ["genlib.fusion", "genlib.api.expressions"],
    # Masks and labels are combined by an expression.
    "genlib.traversals.gathering": ["genlib.fusion.traces"],
    # Only named: what generated code imports, and what a traced function cannot rely on.
    "genlib.generator.code": ["genlib.lanes"],
    "genlib.fusion.surroundings": ["genlib.api.settings", "genlib.files"],
    # Numba is told of generated functions.
    "genlib.api.declared": ["genlib.compiler.extension"],
    # A miss in the cache is compiled.
    "genlib.executors.cuda.cubins": ["genlib.compiler.entries"],
    "genlib.fusion.formulas": ["genlib.compiler.entries"],
    "genlib.runtime.native.entry": ["genlib.compiler.driver"],
    "genlib.runtime.native.loader": ["genlib.compiler.misses"],
}
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((ROOT / "genlib").rglob("*.py"))
}


def imported(path):
    """Inside functions too; and by name, in a string."""
    module = next((name for name, own in SOURCES.items() if own == path), None)
    upward = tuple(UPWARD.get(module, ()))
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and node.value in SOURCES.keys() - {"genlib", module}:
            yield from () if node.value.startswith(upward) else [node.value]


@pytest.mark.parametrize("top", ["genlib", "generated"])
def test_import_direction(top):
    for path in (ROOT / top).rglob("*.py"):
        folder = max((each for each in ALLOWED if path.is_relative_to(ROOT / each)), key=len)
        allowed = [*ALLOWED[folder], folder.replace("/", "."), *EVERYWHERE]
        for name in imported(path):
            assert f"{name}.".startswith(tuple(f"{each}." for each in allowed)), (path, name)


def test_no_module_leads_back_to_itself():
    graph = {
        module: {name if name in SOURCES else name.rpartition(".")[0] for name in imported(path)}
        for module, path in SOURCES.items()
        if module != "genlib"  # which names the public functions for type checkers only
    }
    graphlib.TopologicalSorter(graph).prepare()


def test_the_runtime_names_no_operation_or_format():
    # NumPy's own type names stand in the runtime for themselves, not for a declaration.
    declared = {*PACKAGE.reductions, *PACKAGE.codecs} - set(VALUE_TYPES)
    for path in (ROOT / "genlib/runtime").rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        assert not declared & {node.value for node in nodes if isinstance(node, ast.Constant)}, path


def test_a_warm_call_imports_no_compiler():
    code = "import sys; gl.sum(np.ones(3, 'f4')); print(*sys.modules)"
    python(code)
    unwanted = ("genlib.compiler", "genlib.lanes", "genlib.loops", "genlib.spec", "jinja2", "numba")
    assert not [name for name in python(code).split() if name.startswith(unwanted)]


def test_every_folder_is_packaged():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *path.parent.relative_to(ROOT / folder).parts])
        for package, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".j2", ".toml")
    }
    assert found == set(settings["packages"])
