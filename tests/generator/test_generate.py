import shutil
import subprocess
import sys

import pytest

from genlib.runtime import replacing
from support.depth import full_only
from support.processes import ROOT, finish, genlib, start
from support.projects import SUMSQ, run, snapshot, write

RAMP = '[template.ramp]\nsource = "ramp.j2"\ndtypes = ["int32", "bfloat16"]\n'


@pytest.fixture
def project(tmp_path):
    write(tmp_path)
    assert run(tmp_path, "generate")[0] == 0
    return tmp_path


@full_only
def test_the_built_in_package_regenerates_from_nothing_without_numba(tmp_path):
    shutil.copytree(ROOT / "templates", tmp_path / "templates")
    shutil.copy(ROOT / "genlib.toml", tmp_path)
    code = "import sys; sys.modules.update(numba=None, genlib_kernels=None)\n"
    finish(
        start(
            "-c",
            code + "from genlib.cli import main; main(['generate'])",
            cwd=tmp_path,
            PYTHONHASHSEED=7,
        )
    )
    assert snapshot(tmp_path / "generated") == snapshot(ROOT / "generated")


def test_a_second_run_touches_nothing(project):
    times = {path: path.stat().st_mtime_ns for path in project.rglob("*.py")}
    assert run(project / "templates", "generate")[1].endswith("all up to date\n")
    assert times == {path: path.stat().st_mtime_ns for path in project.rglob("*.py")}


def test_check_lists_each_state_and_writes_nothing(project):
    write(project, SUMSQ.replace('"int16"', '"int8"').replace("x * x", "abs(x)"))
    with (project / "kernels/__init__.py").open("a") as file:
        file.write("mine = 1\n")
    before = snapshot(project)
    status, output = run(project, "generate", "--check")
    assert status == 1 and snapshot(project) == before
    for line in (
        "missing: kernels/reduce/int8.py",
        "outdated: kernels/reduce/float32.py",
        "edited: kernels/__init__.py",
        "orphaned: kernels/reduce/int16.py",
        "genlib generate --force",
    ):
        assert line in output
    status, output = run(project, "generate", "--diff")
    assert status == 1 and "+    return acc + abs(x)" in output and snapshot(project) == before
    assert run(project, "generate")[0] == 1 and snapshot(project) == before
    assert run(project, "generate", "--force")[0] == 0
    assert run(project, "generate", "--check")[0] == 0


def test_only_its_own_untouched_orphans_are_deleted(project):
    folder = project / "kernels/reduce"
    text = (folder / "int16.py").read_text()
    (folder / "copied.py").write_text(text)
    (folder / "adopted.py").write_text(text + "mine = 1\n")
    (folder / "foreign.py").write_bytes(b"\xff not text")
    write(project / "inner", package="nested")
    (project / "inner/genlib.toml").write_text(
        'output = "../kernels/nested"\npackage = "nested"\n' + SUMSQ
    )
    assert run(project, "generate", "--config", "inner/genlib.toml")[0] == 0
    status, output = run(project, "generate", "--force")
    assert status == 1 and "adopted.py is no longer generated" in output
    assert {"adopted.py", "foreign.py"} == {p.name for p in folder.iterdir()} - {
        "__init__.py",
        "int16.py",
        "float32.py",
    }
    assert (project / "kernels/nested/reduce/int16.py").exists()


def test_a_file_that_it_did_not_write_is_never_replaced_unasked(tmp_path):
    write(tmp_path)
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels/__init__.py").write_text("mine = 1\n")
    assert run(tmp_path, "generate")[0] == 1
    assert snapshot(tmp_path / "kernels") == {"__init__.py": b"mine = 1\n"}


def test_crlf_and_byte_order_marks_change_nothing(tmp_path):
    folder = tmp_path / "mes données"
    write(folder, SUMSQ + RAMP, ramp="A = 1\nB = '{{ dtype.name }}é'\n")
    assert run(folder, "generate")[0] == 0
    for name, data in snapshot(folder).items():
        (folder / name).write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    assert run(folder, "generate", "--check")[0] == 0
    (folder / "genlib.toml").write_text('package = "kernels"', encoding="utf-16")
    assert run(folder, "generate") == (
        2,
        "Error: genlib.toml: is not UTF-8 text; save it as UTF-8\n",
    )


@full_only
def test_settings_in_pyproject_and_a_dotted_package(tmp_path):
    declarations = SUMSQ.replace("[reduction", "[tool.genlib.reduction")
    (tmp_path / "pyproject.toml").write_text(
        f'[tool.genlib]\npackage = "mylib._kernels"\n{declarations}'
    )
    assert run(tmp_path, "generate")[0] == 0
    code = "import numpy, mylib._kernels as k; print(k.sumsq(numpy.array([3, 4], 'i2')))"
    assert finish(start("-c", code, cwd=tmp_path)) == "25"
    assert genlib(tmp_path, "verify")[0] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{% if %}\n", "ramp.j2:2: "),
        ("\n\nA = {{ dtype.sise }}\n", "ramp.j2:3: "),
        (
            "A = {{ 1 // (dtype.itemsize - 2) }}\n",
            "ramp.j2:1: ZeroDivisionError: integer division or modulo by zero (rendering bfloat16)",
        ),
        ('{% include "../genlib.toml" %}', "ramp.j2:1: there is no template"),
        ("def {{ dtype.name }}(:\n", "ramp.j2:1: invalid Python"),
    ],
)
def test_a_broken_template_is_located_and_changes_nothing(project, text, message):
    write(project, RAMP, ramp=text)
    before = snapshot(project)
    status, output = run(project, "generate")
    assert status == 2 and message in output and output.count("\n") == 1
    assert snapshot(project) == before


def test_an_unused_template_is_parsed_too(project):
    write(project, unused="{{ ")
    assert run(project, "generate")[0] == 2


def test_a_failed_write_changes_nothing(project, monkeypatch):
    write(project, SUMSQ.replace("x * x", "x"))
    before, real, drafts = snapshot(project), replacing._locked, []

    def full_after_two(draft, mode):
        drafts.append(draft)
        if len(drafts) > 2:
            raise OSError(28, "No space left on device", str(draft))
        return real(draft, mode)

    monkeypatch.setattr(replacing, "_locked", full_after_two)
    status, output = run(project, "generate")
    assert status == 1 and "No space left" in output and snapshot(project) == before


@full_only
@pytest.mark.parametrize("replacements", [0, 1])
def test_a_killed_run_is_mended_by_the_next(project, replacements):
    write(project, SUMSQ.replace("x * x", "x"))
    code = f"""
import os, pathlib
from genlib.runtime import replacing
from genlib.cli import main
left, real = iter(range({replacements})), pathlib.Path.replace
pathlib.Path.replace = lambda a, b: real(a, b) if next(left, None) is not None else os._exit(9)
main(["generate"])
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=project).returncode == 9
    assert run(project, "generate")[0] == run(project, "generate", "--check")[0] == 0
    assert not [name for name in snapshot(project) if "draft" in name]


def test_a_link_cannot_lead_the_output_elsewhere(tmp_path):
    write(tmp_path)
    for name in ("kernels", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "kernels/reduce").symlink_to(tmp_path / "elsewhere")
    assert run(tmp_path, "generate")[0] == 2 and not snapshot(tmp_path / "elsewhere")


def test_no_settings(tmp_path):
    status, output = run(tmp_path, "generate")
    assert status == 2 and "genlib init" in output
