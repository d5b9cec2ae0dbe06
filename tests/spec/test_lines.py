"""A mistake is reported at the line where its author wrote it."""

import contextlib
import errno

import pytest

from genlib.generator import sync
from support.projects import SUMSQ, run, snapshot, write

TEMPLATE = """{% import "genlib/macros.j2" as macros %}
{# Some lines that render none. #}
{% call macros.module("A module.") %}

def size():
{% for n in range(3) %}
    total = {{ n }} + \\
        {{ dtype.itemsize }}
{% endfor %}
    MISTAKE
    return np.int8(total)
{% endcall %}
"""
MODULE = '[template.own]\nsource = "own.j2"\ndtypes = ["int16"]\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("total = (1", "invalid Python"),
        ("total = {{ dtype.itemsize }} +", "invalid Python"),
        ("break", "outside loop"),
        ("total = totall", "unknown name 'totall'; did you mean 'total'?"),
        ("total = [nowhere for _ in ()]", "unknown name 'nowhere'"),
        ("{{ macros.decode(3) }}", "is_coded"),
    ],
)
def test_in_a_template(tmp_path, mistake, message, ending):
    write(tmp_path, MODULE, own=TEMPLATE.replace("MISTAKE", mistake).replace("\n", ending))
    status, output = run(tmp_path, "generate")
    assert status == 2 and "own.j2:10: " in output and message in output
    assert len(output.splitlines()) == 1


def test_names_that_python_would_find_are_no_mistake(tmp_path):
    text = "def f():\n global late\n late = __file__\nclass C:\n x = 1\n y = x, late, len"
    write(tmp_path, MODULE, own=text)
    assert run(tmp_path, "generate")[0] == 0


@pytest.mark.parametrize("mistake", ["y = nowhere", "y = x +", "y = x & 1.5", "y += 1"])
@pytest.mark.parametrize(
    "text",
    [
        '[elementwise.f]\ndtypes = ["float32"]\nbody = """\n\nz = x\nMISTAKE\ny\n"""',
        '[elementwise.f]\ndtypes = ["float32"]\nbody.one = """z = x\n# why\nMISTAKE\ny"""',
        '[elementwise.f]\ndtypes = ["float32"]\nbody = "z = x\\nMISTAKE\\ny"',
        '[function.g]\nargs = ["x"]\nbody = """\nz = x\nMISTAKE\ny"""\n'
        '[elementwise.f]\ndtypes = ["float32"]\nbody = "g(x)"',
        SUMSQ.replace('"acc + x * x"', "'''\n  z = x\n  MISTAKE\n  acc + y\n'''"),
    ],
)
def test_in_an_expression(tmp_path, text, mistake):
    write(tmp_path, text.replace("MISTAKE", mistake))
    status, output = run(tmp_path, "generate")
    line = 3 + text.partition("MISTAKE")[0].count("\n")
    assert status == 2 and f"genlib.toml:{line}: " in output


def test_parts_that_disagree_on_a_default(tmp_path):
    parts = (SUMSQ.replace("sumsq", f"p{n}") + f"params = {{ k = {n} }}" for n in (1, 2))
    write(tmp_path, "".join(parts) + '\n[reduction.both]\ndtypes = ["int16"]\nof = ["p1", "p2"]')
    status, output = run(tmp_path, "generate")
    assert status == 2 and "[reduction.both]: its parts give k different defaults" in output


def test_a_full_disk(tmp_path, monkeypatch):
    write(tmp_path)
    before = snapshot(tmp_path)

    class Full(contextlib.AbstractContextManager):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

        def __exit__(self, *exception):
            pass

    monkeypatch.setattr(sync, "drafted", lambda path: Full())
    status, output = run(tmp_path, "generate")
    assert status == 1 and "__init__.py: No space left" in output and snapshot(tmp_path) == before
