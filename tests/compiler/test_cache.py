"""Whatever happens to the cache, a program gives the right answer."""

import os
import shutil
import signal
import sys

import pytest

from genlib.compiler import misses
from support.depth import examples, full_only, sweep
from support.processes import ROOT, finish, genlib, python, start

pytestmark = pytest.mark.xdist_group("cache")  # so that one process fills the shared folder

# A built kernel, a compiled one, and an expression's.
PROGRAM = """
import sys
a = np.arange(1000, dtype=">i4")
print(gl.sum(a), gl.max(a), gl.sum(gl.lazy(a) * 2), *{"numba", "jinja2"} & set(sys.modules))
"""
RIGHT = "499500 999 999000"


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled") / "caché dir"
    python(PROGRAM, GENLIB_CACHE_DIR=folder)
    assert genlib(folder, "build", "--ops=sum", "--dtypes=i4", GENLIB_CACHE_DIR=folder)[0] == 0
    return folder


@pytest.fixture
def folder(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "cache")


def test_a_warm_process_needs_no_compiler_and_the_cache_is_private(filled):
    assert python(PROGRAM, GENLIB_CACHE_DIR=filled) == RIGHT
    assert not any(path.stat().st_mode & 0o077 for path in (filled, *filled.iterdir()))


def truncate(paths):
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)


def exchange(paths):
    contents = [path.read_bytes() for path in paths]
    for path, other in zip(paths, contents[1:] + contents[:1], strict=True):
        path.write_bytes(other)


def share(paths):
    for path in paths:
        path.chmod(0o666)


@pytest.mark.parametrize("damage", sweep([truncate, exchange, share], exchange))
def test_damaged_entries_are_made_again(folder, damage):
    damage(sorted(folder.iterdir()))
    first = python(PROGRAM, GENLIB_CACHE_DIR=folder)
    assert first.startswith(RIGHT) and "numba" in first and "jinja2" in first
    assert python(PROGRAM, GENLIB_CACHE_DIR=folder) == RIGHT


@full_only
def test_several_processes_fill_an_empty_cache(tmp_path):
    code = "import sys, genlib as gl; print(gl.sum([1, 2, 4]), 'numba' in sys.modules)"
    racers = [start("-c", code, GENLIB_CACHE_DIR=tmp_path / "new") for _ in range(examples(2, 8))]
    assert [finish(racer).split()[0] for racer in racers] == ["7"] * len(racers)
    assert python(code, GENLIB_CACHE_DIR=tmp_path / "new") == "7 False"
    assert {path.suffix for path in (tmp_path / "new").iterdir()} == {".o"}


@full_only
def test_a_kill_during_a_write(folder):
    # The kernel's signal for a write past the size limit ends the process halfway through it.
    code = """
import resource, signal, genlib as gl
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
gl.any([0, 1])
"""
    victim = start("-B", "-c", code, GENLIB_CACHE_DIR=folder)
    victim.communicate()
    assert victim.returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in folder.glob("*.draft")] == [500]
    assert python("print(gl.any([0, 1]))", GENLIB_CACHE_DIR=folder) == "True"
    assert "Unfinished writes" in genlib(folder, "cache", "info", GENLIB_CACHE_DIR=folder)[1]


@pytest.fixture
def install(tmp_path):
    """A copy of genlib, which a process that starts in this folder imports."""
    folders = {"genlib": "genlib", "generated": "genlib_kernels", "templates": "genlib_templates"}
    for source, name in folders.items():
        shutil.copytree(ROOT / source, tmp_path / name, ignore=shutil.ignore_patterns("*.pyc"))
    return tmp_path


@full_only
def test_a_read_only_install_with_no_writable_home(install):
    # Root ignores modes, so every write is also refused by a hook.
    refuse = """
import os, sys
def refuse(event, args):
    if event == "os.mkdir" or event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError(30, "Read-only file system")
sys.addaudithook(refuse)
"""
    before = set(install.rglob("*"))
    homeless = dict.fromkeys(("GENLIB_CACHE_DIR", "XDG_CACHE_HOME"), "") | {"HOME": install / "no"}
    output = python(
        refuse + PROGRAM, install, NUMBA_DISABLE_JIT=1, PYTHONDONTWRITEBYTECODE=1, **homeless
    )
    assert output.startswith(RIGHT) and set(install.rglob("*")) == before


@full_only
@pytest.mark.parametrize(
    ("path", "old", "new", "call", "answer"),
    [
        ("genlib/lanes/_operators.py", "else a + b", "else a | b", "gl.sum(a)", "7"),
        (
            "genlib_kernels/reduce/int32.py",
            "count, ddof):\n    return acc\n",
            "count, ddof):\n    return -acc\n",
            "gl.sum(a)",
            "-12",
        ),
        ("genlib/loops/finishes.py", "x = result(", "x = -result(", "gl.sum(a)", "-12"),
        (
            "genlib_templates/maps.j2",
            'statement("return ", map.body) }}',
            'statement("return -", map.body) }}',
            "gl.sum(gl.lazy(a) * 2)",
            "-24",
        ),
    ][examples(2, 0) :],
)
def test_an_edit_is_never_served_stale(install, folder, path, old, new, call, answer):
    assert python(PROGRAM, install, GENLIB_CACHE_DIR=folder, PYTHONDONTWRITEBYTECODE=1) == RIGHT
    source = (install / path).read_text()
    assert old in source
    (install / path).write_text(source.replace(old, new))
    code = f"a = np.array([3, 3, 6], '>i4'); print({call})"
    assert python(code, install, GENLIB_CACHE_DIR=folder) == answer


def test_info_and_clear(folder):
    (folder / "notes.so").write_text("mine")
    (folder / f"{'0' * 16}-{'0' * 32}.generic.so").touch()
    status, output = genlib(folder, "cache", "info", GENLIB_CACHE_DIR=folder)
    kinds = ("Built for", "Compiled on first use", "Sources of expressions", "From other versions")
    assert status == 0 and str(folder) in output and all(kind in output for kind in kinds)
    assert genlib(folder, "cache", "clear", GENLIB_CACHE_DIR=folder)[0] == 0
    assert [path.name for path in folder.iterdir()] == ["notes.so"]
    assert genlib(folder, "cache", "info", GENLIB_CACHE_DIR=folder / "no")[1].endswith(": empty\n")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_terminal_is_told_once_of_a_long_wait(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(misses, "_waited", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for seconds, is_due in ((1.5, False), (1, True), (9, False)):
        misses._note_wait(seconds)
        assert ("compiling kernels" in capsys.readouterr().err) == (is_due and is_terminal)
