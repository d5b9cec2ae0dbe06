"""Imports, threads, forks and the cache, each in a process of its own."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import genlib as gl
from support.processes import ROOT, finish, python, start

SUM = "import sys; print(gl.sum(np.arange(1000, dtype='>i4')), 'numba' in sys.modules)"


def test_import_is_light():
    for package in ("genlib", "genlib_kernels"):
        loaded = finish(start("-c", f"import sys, {package}; print(*sys.modules)")).split()
        assert not {"numba", "llvmlite", "jinja2", "click"} & set(loaded)


def test_every_public_name_loads():
    assert all(getattr(gl, name).__doc__ for name in gl.__all__)
    assert not hasattr(gl, "transfer")


def test_cache_is_used_mended_and_private(tmp_path):
    folder = tmp_path / "caché dir"
    racers = [
        start("-c", f"import numpy as np, genlib as gl; {SUM}", GENLIB_CACHE_DIR=folder)
        for _ in range(3)
    ]
    assert [finish(racer).split()[0] for racer in racers] == ["499500"] * 3
    assert python(SUM, GENLIB_CACHE_DIR=folder) == "499500 False"
    entries = sorted(folder.iterdir())
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *entries))
    entries[0].write_bytes(entries[0].read_bytes()[:-9])
    entries[1].write_bytes(entries[2].read_bytes())
    assert python(SUM, GENLIB_CACHE_DIR=folder) == "499500 True"
    assert python(SUM, GENLIB_CACHE_DIR=folder) == "499500 False"
    entries[2].chmod(0o666)
    assert python(SUM, GENLIB_CACHE_DIR=folder) == "499500 True"


def test_no_writable_cache_and_numba_switched_off(tmp_path):
    (tmp_path / "file").touch()
    assert (
        python(SUM, GENLIB_CACHE_DIR=tmp_path / "file" / "cache", NUMBA_DISABLE_JIT=1)
        == "499500 True"
    )


def test_an_edit_to_anything_inlined_is_never_served_stale(tmp_path):
    shutil.copytree(ROOT / "genlib", tmp_path / "genlib")
    shutil.copytree(ROOT / "generated", tmp_path / "genlib_kernels")

    def run(path, old, new):
        source = (tmp_path / path).read_text()
        assert old in source
        (tmp_path / path).write_text(source.replace(old, new))
        code = "print(gl.max(np.array([1, 9, 4], 'i4')))"
        return python(
            code, tmp_path, GENLIB_CACHE_DIR=tmp_path / "cache", PYTHONDONTWRITEBYTECODE=1
        )

    assert run("genlib/abi.py", "", "") == "9"
    assert run("genlib_kernels/reduce/int32.py", "= acc.high\n", "= acc.high + 100\n") == "109"
    assert run("genlib/lanes/_operators.py", "else a + b", "else a - b") == "-91"


def test_many_callers_at_once(threads):
    threads(3)
    arrays = [np.full(1_000_003 + n, n, ">i4") for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        totals = list(pool.map(lambda a: gl.sum(gl.astype(a, "f8")), arrays * 5))
    assert totals == [n * (1_000_003 + n) for n in range(6)] * 5


def test_fork_while_other_threads_compile_and_run(tmp_path):
    code = """
import atexit, os, threading, warnings
warnings.simplefilter("ignore")
a = np.ones(4_000_000, "f4")
assert gl.sum(a) == a.size
busy = threading.Thread(target=lambda: [gl.max(a) for _ in range(50)])
busy.start()
for _ in range(2):
    if os.fork() == 0:
        os._exit(0 if (gl.sum(a), gl.min(a), threading.active_count()) == (a.size, 1, 2) else 1)
    print(os.wait()[1])
busy.join()
atexit.register(lambda: print(int(gl.sum(a))))
"""
    assert python(code, GENLIB_NUM_THREADS=2, GENLIB_CACHE_DIR=tmp_path).split() == [
        "0",
        "0",
        "4000000",
    ]


@pytest.mark.parametrize(
    ("own", "openmp", "want"), [("5", "7", "5"), ("", "7,2", "7"), (" 3 ", "x", "3")]
)
def test_default_thread_count(own, openmp, want):
    assert (
        python("print(gl.get_num_threads())", GENLIB_NUM_THREADS=own, OMP_NUM_THREADS=openmp)
        == want
    )


def test_bad_thread_counts():
    for count, error in ((0, ValueError), (10**6, ValueError), (1.5, TypeError)):
        with pytest.raises(error):
            gl.set_num_threads(count)
    with pytest.raises(AssertionError, match="GENLIB_NUM_THREADS must be a positive integer"):
        python("gl.get_num_threads()", GENLIB_NUM_THREADS="many")
