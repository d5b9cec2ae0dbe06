"""Imports, threads and forks, each in a process of its own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import genlib as gl
from support.processes import finish, python, start


def test_import_is_light():
    for package in ("genlib", "genlib_kernels"):
        loaded = finish(start("-c", f"import sys, {package}; print(*sys.modules)")).split()
        assert not {"numba", "llvmlite", "jinja2", "click"} & set(loaded)


def test_every_public_name_loads():
    assert all(getattr(gl, name).__doc__ for name in gl.__all__)
    assert not hasattr(gl, "transfer")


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
