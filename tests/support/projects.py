"""Small projects on disk, and the command run on them in this process."""

import contextlib
import importlib
import itertools
import sys

from click.testing import CliRunner

from genlib.cli import main

SUMSQ = """
[reduction.sumsq]
dtypes = ["float32", "int16"]
identity = "0"
step = "acc + x * x"
merge = "a + b"
"""
WEIGHTED_MEAN = """
[reduction.weighted_mean]
dtypes = ["float32", "float64"]
args = ["x", "w"]
identity = { total = "0", weight = "0" }
step = { total = "acc.total + x * w", weight = "acc.weight + w" }
merge = { total = "a.total + b.total", weight = "a.weight + b.weight" }
finish = "acc.total / acc.weight"
"""
_numbers = itertools.count()


def run(folder, *args):
    """The exit status and output. Anything but a clean exit fails the test."""
    with contextlib.chdir(folder):
        result = CliRunner().invoke(main, args, catch_exceptions=False)
    return result.exit_code, result.output


def write(folder, declarations=SUMSQ, package="kernels", **templates):
    (folder / "templates").mkdir(exist_ok=True, parents=True)
    for name, text in templates.items():
        (folder / "templates" / f"{name}.j2").write_text(text, encoding="utf-8")
    settings = f'package = "{package}"\ntemplates = "templates"\n{declarations}'
    (folder / "genlib.toml").write_text(settings, encoding="utf-8")


def build(folder, declarations, **templates):
    """Generate a package under a new name, and import it."""
    package = f"kernels{next(_numbers)}"
    write(folder, declarations, package, **templates)
    status, output = run(folder, "generate")
    assert status == 0, output
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(package)
    finally:
        sys.path.remove(str(folder))


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
