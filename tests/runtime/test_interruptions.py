"""Ctrl-C and fork, each in a process of its own. The timeouts only turn a hang into a failure."""

import pytest

from support.depth import sweep
from support.processes import python

START = """
import os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(100)
a = np.arange(100.0)

def on_import(module, action):
    class Finder:
        def find_spec(name, *args):
            if name == module:
                sys.meta_path.remove(Finder)
                action()
    sys.meta_path.insert(0, Finder)

def interrupted(call):
    try:
        call()
    except KeyboardInterrupt:
        return True
"""
MODULES = [
    "genlib.traversals.folds.programs",
    "jinja2.lexer",
    "llvmlite.binding.ffi",
    "numba.core.typing.npydecl",
]


@pytest.mark.parametrize("module", sweep(MODULES, MODULES[-1]))
def test_ctrl_c_in_the_middle_of_an_import(tmp_path, module):
    code = f"""
on_import({module!r}, lambda: signal.raise_signal(signal.SIGINT))
print(interrupted(lambda: gl.sum(gl.lazy(a) * 2)), gl.sum(gl.lazy(a) * 2))
print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    assert python(START + code, GENLIB_CACHE_DIR=tmp_path).split() == ["True", "9900.0", "True"]


@pytest.mark.parametrize("module", sweep(MODULES, MODULES[-1]))
def test_a_fork_in_the_middle_of_another_threads_import(tmp_path, module):
    code = f"""
importing = threading.Event()
on_import({module!r}, lambda: (importing.set(), time.sleep(0.3)))
threading.Thread(target=lambda: gl.sum(gl.lazy(a) * 2)).start()
importing.wait()
if os.fork() == 0:
    signal.alarm(100)
    os._exit(int(gl.sum(gl.lazy(a) * 2) != 9900))
print(os.wait()[1])
"""
    assert python(START + code, GENLIB_CACHE_DIR=tmp_path, PYTHONWARNINGS="ignore") == "0"


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_stops_a_call_that_would_take_days(count):
    code = """
def total(length):
    return gl.sum(np.broadcast_to(a[1], (length, 1 << 20)))
total(9)
ticks = []
def tick(*args):
    ticks.append(gl.sum(a))
    if len(ticks) == 3:
        signal.setitimer(signal.ITIMER_PROF, 0)
        raise KeyboardInterrupt
signal.signal(signal.SIGPROF, tick)
signal.setitimer(signal.ITIMER_PROF, 0.1, 0.1)
print(interrupted(lambda: total(1 << 33)), set(ticks) == {4950}, total(9) == 9 << 20)
"""
    assert python(START + code, GENLIB_NUM_THREADS=count) == "True True True"


def test_idle_threads_are_gone_at_a_fork_and_come_back():
    code = """
big = np.ones(4_000_000, "f4")
gl.sum(big)
counts = [threading.active_count()]
if os.fork() == 0:
    os._exit(0)
counts.append(len(os.listdir("/proc/self/task")))
print(*counts, int(gl.sum(big)), threading.active_count())
"""
    assert python(START + code, GENLIB_NUM_THREADS=3, OPENBLAS_NUM_THREADS=1) == "3 1 4000000 3"
